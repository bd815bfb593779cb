"""Polygon triangulation by ear clipping. A triangle fan would cover the notches of a concave polygon."""

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.data import check_vertex_indices
from celwright.mesh.geometry.vectors import Vector, add_vec, cross_vec, dot_vec, sub_rows


def triangulate_polygons(points: FloatArray, vertices: IndexArray, sizes: IndexArray) -> IndexArray:
    """Return Nx3 indices into `vertices`, the concatenated corners of polygons of the given `sizes`."""
    if len(vertices) != sizes.sum() or (sizes < 0).any():
        raise ValueError(f"the faces declare {sizes.sum()} vertex indices, but list {len(vertices)}")
    check_vertex_indices(vertices, len(points))
    if (sizes == 3).all():
        return np.arange(len(vertices)).reshape(-1, 3)
    return clip_ears(points[vertices].astype(np.float64, order="C"), sizes.astype(np.int64))


@jit_inline
def compute_signed_area(corners: FloatArray, a: int, b: int, c: int, normal: Vector) -> float:
    """Return a value that is positive if the triangle is counterclockwise about `normal`."""
    return dot_vec(cross_vec(sub_rows(corners, b, a), sub_rows(corners, c, a)), normal)


@jit_kernel
def clip_ears(corners: FloatArray, sizes: IndexArray) -> IndexArray:
    triangles, count, first = np.empty((len(corners), 3), np.int64), 0, 0
    successors = np.arange(1, len(corners) + 1)  # a circular linked list for each polygon
    for size in sizes:
        normal, a, remaining, miss_count = (0.0, 0.0, 0.0), first, size, 0
        for index in range(first + 1, first + size - 1):
            normal = add_vec(normal, cross_vec(sub_rows(corners, index, first), sub_rows(corners, index + 1, first)))
        if size:
            successors[first + size - 1] = first
        while remaining > 2:
            b, c = successors[a], successors[successors[a]]
            is_ear, other = compute_signed_area(corners, a, b, c, normal) > 0, successors[c]
            while is_ear and other != a:
                ab = compute_signed_area(corners, a, b, other, normal)
                bc = compute_signed_area(corners, b, c, other, normal)
                is_ear = ab <= 0 or bc <= 0 or compute_signed_area(corners, c, a, other, normal) < 0
                other = successors[other]
            if is_ear or miss_count > remaining:  # a self-intersecting polygon may have no ear
                triangles[count, 0], triangles[count, 1], triangles[count, 2], successors[a] = a, b, c, c
                a, remaining, count, miss_count = c, remaining - 1, count + 1, 0 if is_ear else miss_count
            else:
                a, miss_count = b, miss_count + 1
        first += size
    return triangles[:count]
