"""Reading a mesh from a file, from trimesh or from arrays."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Union

import numpy as np
from numpy.typing import ArrayLike

from celwright.errors import CelwrightError, UsageError, translate_errors
from celwright.media.files import AnyPath
from celwright.mesh.data import MeshData, MeshPart, check_triangle_count, merge_parts
from celwright.mesh.io.gltf import GltfReader
from celwright.mesh.io.obj import read_obj
from celwright.mesh.io.off import read_off
from celwright.mesh.io.ply import read_ply
from celwright.mesh.io.stl import matches_binary_size, read_declared_count, read_stl
from celwright.mesh.io.triangle_count import count_min_triangles

if TYPE_CHECKING:
    import trimesh

MeshSource = Union[AnyPath, "trimesh.Trimesh", "trimesh.Scene", tuple[ArrayLike, ArrayLike]]

MESH_SUFFIXES = (".obj", ".ply", ".stl", ".off", ".glb", ".gltf", ".vrm")
UNSUPPORTED_FORMATS = {"fbx": "FBX", "blend": "Blender", "dae": "COLLADA", "3mf": "3MF", "step": "STEP", "stp": "STEP"}
SIGNATURES = {".glb": rb"glTF|\s*\{", ".ply": rb"ply\s", ".off": rb"\w{0,4}OFF", ".fbx": rb"Kaydara FBX|; FBX"}
HEADER_SIZE = 1 << 20  # bytes; enough for any PLY header


def read_mesh(source: MeshSource, levels: int = 0) -> MeshData:
    """Read `source`, rejecting it if `levels` subdivisions would exceed the triangle limit."""
    if isinstance(source, str | os.PathLike):
        # A damaged file can raise almost any exception type in a reader.
        with translate_errors(source, "truncated or damaged mesh", Exception), np.errstate(all="ignore"):
            return merge_parts(str(source), read_mesh_file(Path(source), levels), levels)
    if isinstance(source, tuple) and len(source) == 2:
        return merge_parts("the mesh", [convert_arrays(*source)], levels)
    if not any(base.__module__.startswith("trimesh.") for base in type(source).__mro__):
        raise UsageError(f"mesh must be a path, a trimesh mesh or (vertices, faces), not {type(source).__name__}")
    from celwright.mesh.io.trimesh_adapter import convert_scene

    return merge_parts("the mesh", convert_scene(source), levels)


def convert_arrays(vertices: ArrayLike, faces: ArrayLike) -> MeshPart:
    points, triangles = np.asarray(vertices), np.asarray(faces)
    if (points.shape[1:], triangles.shape[1:]) != ((3,), (3,)) or triangles.dtype.kind not in "iu":
        shapes = f"{points.shape} and {triangles.dtype} {triangles.shape}"
        raise UsageError(f"vertices must be Nx3 and faces Mx3 integers, not {shapes}")
    return MeshPart(points, triangles)


def read_header(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEADER_SIZE)


def detect_format(path: Path, header: bytes) -> str:
    """Return one of MESH_SUFFIXES, from the file's signature or else from its name."""
    if not header:
        raise CelwrightError(f"{path}: the file is empty")
    if matches_binary_size(header, path.stat().st_size) and read_declared_count(header):
        return ".stl"
    suffix = next((key for key, pattern in SIGNATURES.items() if re.match(pattern, header[:256])), path.suffix.lower())
    if suffix not in MESH_SUFFIXES:
        name = UNSUPPORTED_FORMATS.get(suffix[1:])
        cause = f"{name} files are not supported" if name else "not a mesh file"
        raise CelwrightError(f"{path}: {cause}; export the model as GLB, glTF, OBJ, PLY, STL or OFF")
    if header.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise CelwrightError(f"{path}: is UTF-16 text; save it as UTF-8")
    return suffix


def read_mesh_file(path: Path, levels: int) -> list[MeshPart]:
    suffix = detect_format(path, header := read_header(path))
    check_triangle_count(path, count_min_triangles(path, suffix, header), levels)
    readers = {".obj": read_obj, ".off": read_off, ".ply": read_ply, ".stl": read_stl}
    return readers[suffix](path) if suffix in readers else GltfReader(path).read_parts(levels)
