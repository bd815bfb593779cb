"""PLY meshes, with colors on vertices or faces, and MeshLab's textures."""

import re
from pathlib import Path

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.mesh.data import MeshPart, Texture, flip_v_axis
from celwright.mesh.io.ply_elements import Column, read_elements, split_header
from celwright.mesh.io.sidecars import decode_texture, read_sidecar_file, warn_on_error
from celwright.mesh.io.triangulation import triangulate_polygons

Columns = dict[str, Column]

UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))


def list_texture_names(contents: bytes) -> list[bytes]:
    """Return the file names that `texnumber` indexes. `contents` need contain only the header."""
    lines = split_header(contents)[0].splitlines()
    return [match[1] for line in lines if (match := re.match(rb"(?i)\s*comment\s+TextureFile\s+(.*\S)", line))]


def read_ply(path: Path) -> list[MeshPart]:
    contents, elements = path.read_bytes(), {}
    for name, columns in read_elements(contents):
        elements[name] = columns
        if "vertex" in elements and name in ("face", "tristrips"):
            break
    if "vertex" not in elements:
        return []
    vertex, face = elements["vertex"], elements.get("face", {})
    if (points := stack_columns(vertex, ("x", "y", "z"))) is None:
        raise ValueError("element vertex lacks x, y or z")
    indices, sizes = get_polygons(elements)
    triangles, colors, face_colors = triangulate_polygons(points, indices, sizes), get_colors(vertex), get_colors(face)
    uv = get_corner_uv(vertex, face, indices, sizes) if (names := list_texture_names(contents)) else None
    if uv is None and face_colors is None:
        return [MeshPart(points, indices[triangles], colors)]
    colors = None if colors is None else colors[indices]  # from here on, per polygon corner
    colors = colors if face_colors is None else np.repeat(face_colors, sizes, axis=0)
    if uv is None:
        return [MeshPart(points[indices], triangles, colors)]
    texnumbers = np.repeat(face["texnumber"].values.astype(int), sizes) if "texnumber" in face else 0
    texture_indices = np.where(np.isnan(uv[:, 0]), -1, texnumbers)[triangles[:, 0]]
    parts = []
    for index in np.unique(texture_indices):
        corners = triangles[texture_indices == index].ravel()
        part = MeshPart(points[indices[corners]], np.arange(len(corners)).reshape(-1, 3))
        if 0 <= index < len(names) and (texture := load_texture(path, names[index])):
            parts.append(part._replace(uv=flip_v_axis(uv[corners]), texture=texture))
        else:
            parts.append(part._replace(colors=None if colors is None else colors[corners]))
    return parts


def load_texture(path: Path, name: bytes) -> Texture | None:
    with warn_on_error():
        return Texture(decode_texture(path, read_sidecar_file(path, name)).inpaint_transparent())
    return None


def stack_columns(columns: Columns, names: tuple[str, ...]) -> FloatArray | None:
    return np.column_stack([columns[name].values for name in names]) if columns.keys() >= set(names) else None


def get_colors(columns: Columns) -> FloatArray | None:
    for names in (("red", "green", "blue"), ("r", "g", "b")):
        if (colors := stack_columns(columns, names)) is not None:
            dtype, maximum = columns[names[0]].dtype, np.nanmax(colors)
            return colors / (1 if dtype.kind == "f" and maximum <= 1.5 else 255 if maximum <= 255 else 65535)
    return None


def get_polygons(elements: dict[str, Columns]) -> tuple[IndexArray, IndexArray]:
    """Return the vertex indices of all polygons, concatenated, and the size of each polygon."""
    for element in ("face", "tristrips"):
        for name, (values, lengths, _) in elements.get(element, {}).items():
            if name.startswith("vertex_ind") and lengths is not None:
                indices = values.astype(np.int64)
                if element == "face":
                    return indices, lengths
                indices = np.insert(indices, np.cumsum(lengths), -1)  # -1 restarts a strip; repair fixes the winding
                triangles = np.column_stack([indices[:-2], indices[1:-1], indices[2:]])
                triangles = triangles[(triangles >= 0).all(1)]
                return triangles.ravel(), np.full(len(triangles), 3)
    return np.empty(0, int), np.empty(0, int)


def get_corner_uv(vertex: Columns, face: Columns, indices: IndexArray, sizes: IndexArray) -> FloatArray | None:
    """Return the texture coordinates of each polygon corner; NaN for a polygon that has none."""
    if "texcoord" in face and (lengths := face["texcoord"].lengths) is not None:
        uv, is_mapped = np.full((len(indices), 2), np.nan), lengths == 2 * sizes
        uv[np.repeat(is_mapped, sizes)] = face["texcoord"].values[np.repeat(is_mapped, lengths)].reshape(-1, 2)
        return uv
    return next((stacked[indices] for names in UV_NAMES if (stacked := stack_columns(vertex, names)) is not None), None)
