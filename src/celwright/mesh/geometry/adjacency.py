"""Half-edge pairing and consistent face orientation."""

import numpy as np

from celwright.array_types import BoolArray, FloatArray, IndexArray
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.geometry.halfedge import BOUNDARY, SEAM, SMOOTH, get_apex, get_area_vector, get_face_normal
from celwright.mesh.geometry.vectors import dot_vec, normalize_vec, sub_rows

MAX_FACES_PER_EDGE = 16  # further faces of a non-manifold edge are not paired
MAX_MISWOUND_FRACTION = 0.2  # of a component's faces; above it, the winding does not identify the front side


def sort_halfedges(tails: IndexArray, vertex_count: int) -> tuple[IndexArray, IndexArray]:
    """Return the half-edges grouped by undirected edge, and the offsets of the groups."""
    heads = tails.reshape(-1, 3)[:, [1, 2, 0]].ravel()
    keys = np.minimum(tails, heads).astype(np.int64) * vertex_count + np.maximum(tails, heads)
    order = np.argsort(keys)
    return order.astype(np.int32), np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))


@jit_kernel
def find_original_faces(tails: IndexArray, order: IndexArray, starts: IndexArray) -> IndexArray:
    """Map each face to the first face with the same three vertices, in either winding."""
    originals = np.arange(len(tails) // 3)
    for edge in range(len(starts) - 1):
        for i in range(starts[edge], starts[edge + 1]):
            for j in range(i + 1, min(starts[edge + 1], i + 64 * MAX_FACES_PER_EDGE)):
                if get_apex(tails, order[i]) == get_apex(tails, order[j]):
                    first, second = min(order[i], order[j]) // 3, max(order[i], order[j]) // 3
                    originals[second] = min(originals[second], first)
    return originals


@jit_inline
def compute_dihedral_cosine(points: FloatArray, tails: IndexArray, edge: int, other: int) -> float:
    """Return the cosine between the face normals of two half-edges on one edge (1 if flat), in either winding."""
    cosine = dot_vec(get_face_normal(points, tails, edge // 3), get_face_normal(points, tails, other // 3))
    return -cosine if tails[edge] == tails[other] else cosine


@jit_kernel
def pair_halfedges(
    points: FloatArray, tails: IndexArray, order: IndexArray, starts: IndexArray
) -> tuple[IndexArray, IndexArray, FloatArray]:
    """Return each half-edge's twin, tag and dihedral cosine. On a non-manifold edge, the flattest pair are twins."""
    twins, tags = np.full(len(tails), -1, np.int32), np.full(len(tails), SEAM, np.uint8)
    cosines = np.ones(len(tails), np.float32)
    for edge in range(len(starts) - 1):
        start, stop = starts[edge], min(starts[edge + 1], starts[edge] + MAX_FACES_PER_EDGE)
        max_cosine, a, b = -2.0, -1, -1
        for i in range(start, stop):
            for j in range(i + 1, stop):
                cosine = compute_dihedral_cosine(points, tails, order[i], order[j])
                if cosine > max_cosine:
                    max_cosine, a, b = cosine, order[i], order[j]
        if a < 0:
            tags[order[start]] = BOUNDARY
        else:
            twins[a], twins[b], cosines[a], cosines[b] = b, a, max_cosine, max_cosine
            tags[a] = tags[b] = SMOOTH if stop - start == 2 else SEAM
    return twins, tags, cosines


@jit_kernel
def find_flipped_faces(
    points: FloatArray, tails: IndexArray, twins: IndexArray, tags: IndexArray
) -> tuple[BoolArray, BoolArray]:
    """Orient each connected component: outward if it is closed, and otherwise like the majority of its area.

    Return masks of the faces to flip, and of the faces whose input winding contradicts their component.
    """
    count = len(tails) // 3
    flipped, is_miswound, visited = np.zeros(count, np.bool_), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    queue = np.empty(count, np.int32)
    for seed in range(count):
        if visited[seed]:
            continue
        queue[0], visited[seed], cursor, size = seed, True, 0, 1
        volume, signed_area, flip_count, is_closed, has_conflict = 0.0, 0.0, 0, True, False
        while cursor < size:
            face = queue[cursor]
            cursor, flip_count = cursor + 1, flip_count + flipped[face]
            sign, area = -1.0 if flipped[face] else 1.0, get_area_vector(points, tails, face)
            volume += sign * dot_vec(area, sub_rows(points, tails[3 * face], tails[3 * seed]))
            signed_area += sign * dot_vec(area, normalize_vec(area))
            for edge in range(3 * face, 3 * face + 3):
                twin = twins[edge]
                is_closed &= twin >= 0
                has_conflict |= tags[edge] == SMOOTH and tails[twin] == tails[edge]
                if twin >= 0 and not visited[twin // 3]:
                    visited[twin // 3], queue[size], size = True, twin // 3, size + 1
                    flipped[twin // 3] = flipped[face] != (tails[twin] == tails[edge])
        is_mixed = min(flip_count, size - flip_count) > MAX_MISWOUND_FRACTION * size
        for face in queue[:size]:
            is_miswound[face] = has_conflict and (is_mixed or flipped[face] == (2 * flip_count < size))
            flipped[face] = flipped[face] != ((volume if is_closed else signed_area) < 0)
    return flipped, is_miswound
