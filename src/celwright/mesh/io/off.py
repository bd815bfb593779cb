"""OFF. trimesh's reader drops its colors, and triangulates concave faces incorrectly."""

from pathlib import Path

import numpy as np

from celwright.mesh.data import MeshPart
from celwright.mesh.io.tokenizer import tokenize_lines
from celwright.mesh.io.triangulation import triangulate_polygons


def read_off(path: Path) -> list[MeshPart]:
    lines = tokenize_lines(path.read_bytes())
    prefix, keyword, counts = b" ".join(next(lines, [])).partition(b"OFF")
    if not keyword:
        raise ValueError("the OFF keyword is missing")
    vertex_count, face_count, *_ = map(int, counts.split() or next(lines, []))
    if len(rows := list(lines)) < vertex_count + face_count:
        raise ValueError(f"expected {vertex_count} vertices and {face_count} faces, but found {len(rows)} rows")
    polygons = rows[vertex_count : vertex_count + face_count]
    table, sizes = np.array(rows[:vertex_count], float), np.array([row[0] for row in polygons], int)
    vertices = np.array([token for row, size in zip(polygons, sizes, strict=True) for token in row[1 : size + 1]], int)
    points, faces = table[:, :3], triangulate_polygons(table[:, :3], vertices, sizes)
    face_colors = [row[size + 1 : size + 4] for row, size in zip(polygons, sizes, strict=True)]
    if face_colors and all(len(color) == 3 for color in face_colors):
        points, colors = points[vertices], np.repeat(np.array(face_colors, float), sizes, axis=0)
    elif b"C" in prefix:
        faces, colors = vertices[faces], table[:, 6:9] if b"N" in prefix else table[:, 3:6]
    else:
        return [MeshPart(points, vertices[faces])]
    return [MeshPart(points, faces, colors / (255 if colors.max() > 1 else 1))]
