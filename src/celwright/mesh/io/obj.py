"""Wavefront OBJ. trimesh's reader triangulates concave faces and resolves relative indices incorrectly."""

from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from celwright.mesh.data import MeshPart, flip_v_axis
from celwright.mesh.io.mtl import Material, find_material, read_libraries
from celwright.mesh.io.sidecars import decode_name, warn_skipped
from celwright.mesh.io.tokenizer import parse_float, tokenize_lines
from celwright.mesh.io.triangulation import triangulate_polygons
from celwright.mesh.materials import BLEND


def read_obj(path: Path) -> list[MeshPart]:
    vertices, texcoords = array("d"), array("d")
    groups: dict[tuple[bytes, bool], tuple[array[int], array[int]]] = defaultdict(lambda: (array("i"), array("i")))
    materials: dict[bytes, Material] = {}
    name = b""
    for keyword, *values in tokenize_lines(path.read_bytes()):
        if keyword == b"v":
            x, y, z, *color = map(float, values)
            vertices.extend((x, y, z, *(color[:3] if len(color) >= 3 else (-1, -1, -1))))
        elif keyword == b"vt":
            texcoords.extend((parse_float(values[0]), parse_float(values[1]) if values[1:] else 0))
        elif keyword == b"f" and values:
            corners, sizes = groups[name, b"/" in values[0] and b"//" not in values[0]]
            sizes.append(len(values))
            for value in values:
                vertex_text, _, rest = value.partition(b"/")
                vertex, texcoord = int(vertex_text), int(rest.partition(b"/")[0] or 0)
                corners.append(vertex - 1 if vertex >= 0 else len(vertices) // 6 + vertex)
                corners.append(texcoord - 1 if texcoord >= 0 else len(texcoords) // 2 + texcoord)
        elif keyword == b"usemtl":
            name = b" ".join(values)
        elif keyword == b"mtllib":
            materials |= read_libraries(path, b"".join(values))
    (points, vertex_colors), uv = np.hsplit(np.reshape(vertices, (-1, 6)), 2), np.reshape(texcoords, (-1, 2))
    parts = [MeshPart(points, np.empty((0, 3), int))]  # so that a file with no faces is reported as a point cloud
    for (name, _), (corners, sizes) in groups.items():
        indices, uv_indices = np.reshape(corners, (-1, 2)).T
        faces = triangulate_polygons(points, indices, np.asarray(sizes))
        if (material := find_material(materials, name)) is None:
            material = Material()
            if name and materials:
                warn_skipped(f"{path}: its libraries lack the material {next(decode_name(name))}")
        colors = material.color
        if material.texture and len(uv_indices) and uv_indices.min() >= 0:
            corner_uv = flip_v_axis(uv[uv_indices] * material.scale + material.offset)
            part = MeshPart(points[indices], faces, colors if material.is_tinted else None, corner_uv, material.texture)
        else:
            indices, inverse = np.unique(indices, return_inverse=True)
            if len(indices) and (rgb := vertex_colors[indices]).min() >= 0:
                colors = rgb / (255 if rgb.max() > 1.5 else 1)
            part = MeshPart(points[indices], inverse[faces], colors)
        parts.append(part._replace(opacity=material.opacity, cutoff=BLEND))
    return parts
