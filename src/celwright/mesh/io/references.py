"""The external files that a mesh file references, found without loading its geometry."""

import re
from contextlib import suppress
from pathlib import Path

from celwright.media.files import hash_file
from celwright.mesh.io.gltf_data import GltfData
from celwright.mesh.io.mtl import find_library_files
from celwright.mesh.io.ply import list_texture_names
from celwright.mesh.io.reader import detect_format, read_header
from celwright.mesh.io.sidecars import find_sidecar_file
from celwright.mesh.io.tokenizer import tokenize_lines


def list_referenced_files(path: Path) -> list[Path]:
    """Return the existing material libraries, buffers and textures that the mesh at `path` names."""
    files: list[Path | None] = []
    with suppress(Exception):  # `read_mesh` reports a damaged file, with its cause
        match detect_format(path, header := read_header(path)):
            case ".obj":
                for line in re.findall(rb"mtllib[ \t](?:\\\r?\n|[^\r\n])*", path.read_bytes()):
                    for _, *names in tokenize_lines(line):
                        files += find_library_files(path, b"".join(names))
            case ".ply":
                files += (find_sidecar_file(path, name) for name in list_texture_names(header))
            case ".glb" | ".gltf" | ".vrm":
                files += GltfData(path).find_external_files()
    return [file for file in dict.fromkeys(files) if file]


def digest_referenced_files(path: Path) -> str:
    """Return the digests of `list_referenced_files`, concatenated; empty for a self-contained mesh."""
    return "".join(map(hash_file, list_referenced_files(path)))
