"""Loop subdivision. A cut follows the boundary rule on both sides, so creases stay sharp and watertight.

Face f becomes the faces 4f + corner, each with that corner first, and the central face 4f + 3.
"""

import math

import numpy as np

from celwright.array_types import IndexArray
from celwright.jit import jit_inline, jit_kernel, to_int64
from celwright.mesh.geometry import halfedge
from celwright.mesh.geometry.halfedge import FREE, ON_CUT, PINNED, SMOOTH, HalfEdgeMesh, get_apex, get_head
from celwright.mesh.geometry.vectors import Vector, add_vec, get_row, lerp_vec, mix_vec, scale_vec, set_row
from celwright.parallel import run_chunks


def subdivide_loop(surface: HalfEdgeMesh, threads: int) -> HalfEdgeMesh:
    """Apply one level of subdivision. The existing vertices keep their indices."""
    (midpoints, vertex_count), edge_count = index_midpoints(surface), 4 * len(surface.tails)
    tails, twins, tags = np.empty(edge_count, np.int32), np.empty(edge_count, np.int32), np.zeros(edge_count, np.uint8)
    fans, rules = np.empty(vertex_count, np.int32), np.empty(vertex_count, np.uint8)
    refined = HalfEdgeMesh(np.empty((vertex_count, 3)), tails, twins, tags, fans, rules)
    run_chunks(move_vertices, len(surface.points), threads, surface, refined)
    run_chunks(split_faces, surface.face_count, threads, surface, midpoints, refined)
    return refined


@jit_inline
def owns_midpoint(twins: IndexArray, tags: IndexArray, edge: int) -> bool:
    return tags[edge] != SMOOTH or edge < twins[edge]


@jit_kernel
def index_midpoints(surface: HalfEdgeMesh) -> tuple[IndexArray, int]:
    """Return the index of the new vertex on each half-edge, and the new vertex count."""
    twins, tags = surface.twins, surface.tags
    midpoints, count = np.empty(len(twins), np.int32), len(surface.points)
    for edge in range(len(twins)):
        if owns_midpoint(twins, tags, edge):
            midpoints[edge], count = count, count + 1
        else:
            midpoints[edge] = midpoints[twins[edge]]
    return midpoints, count


@jit_inline
def get_first_child(edge: int) -> int:
    """Return the refined half-edge from the tail of `edge` to its midpoint."""
    return 3 * (edge + edge // 3)


@jit_inline
def get_second_child(edge: int) -> int:
    """Return the refined half-edge from the midpoint of `edge` to its head."""
    return get_first_child(halfedge.get_next_halfedge(edge)) + 2


@jit_kernel
def move_vertices(start: int, stop: int, surface: HalfEdgeMesh, refined: HalfEdgeMesh) -> None:
    """Apply the stencil for existing (even) vertices."""
    (points, tails, twins, tags, fans, rules), (new_points, _, _, _, new_fans, new_rules) = surface, refined
    for vertex in range(start, stop):
        first = edge = last = to_int64(fans[vertex])
        ring_sum, valence, point = (0.0, 0.0, 0.0), 0, get_row(points, vertex)
        while edge >= 0:
            ring_sum, valence, last = add_vec(ring_sum, get_row(points, get_head(tails, edge))), valence + 1, edge
            edge = halfedge.advance_fan(twins, tags, edge, first)
        if rules[vertex] == ON_CUT:
            ends = add_vec(get_row(points, get_head(tails, first)), get_row(points, get_apex(tails, last)))
            point = mix_vec(point, 0.75, ends, 0.125)
        elif rules[vertex] != PINNED:
            weight = 0.375 if valence == 6 else 0.625 - (0.375 + 0.25 * math.cos(2 * math.pi / valence)) ** 2
            point = mix_vec(point, 1 - weight, ring_sum, weight / valence)
        set_row(new_points, vertex, point)
        new_fans[vertex], new_rules[vertex] = get_first_child(first), rules[vertex]


@jit_kernel
def split_faces(start: int, stop: int, surface: HalfEdgeMesh, midpoints: IndexArray, refined: HalfEdgeMesh) -> None:
    """Write the refined connectivity, and apply the stencil for new (odd) vertices."""
    points, tails, twins, tags, _, _ = surface
    new_points, new_tails, new_twins, new_tags, new_fans, new_rules = refined
    for edge in range(3 * start, 3 * stop):
        previous: int = halfedge.get_prev_halfedge(edge)
        twin, midpoint = twins[edge], midpoints[edge]
        child, inner = get_first_child(edge), 12 * (edge // 3) + 9 + previous % 3
        new_tails[child], new_tails[child + 1], new_tails[child + 2] = tails[edge], midpoint, midpoints[previous]
        new_tails[inner], new_twins[inner], new_twins[child + 1] = midpoints[previous], child + 1, inner
        new_twins[child] = get_second_child(twin) if twin >= 0 else -1
        new_twins[child + 2] = get_first_child(twins[previous]) if twins[previous] >= 0 else -1
        new_tags[child], new_tags[child + 2] = tags[edge], tags[previous]
        if owns_midpoint(twins, tags, edge):
            ends = add_vec(get_row(points, tails[edge]), get_row(points, get_head(tails, edge)))
            if tags[edge] == SMOOTH:
                apexes = add_vec(get_row(points, tails[previous]), get_row(points, get_apex(tails, twin)))
                set_row(new_points, midpoint, mix_vec(ends, 0.375, apexes, 0.125))
            else:
                set_row(new_points, midpoint, scale_vec(ends, 0.5))
            new_fans[midpoint], new_rules[midpoint] = get_second_child(edge), FREE if tags[edge] == SMOOTH else ON_CUT


@jit_inline
def to_base_face(face: int, weights: Vector, levels: int) -> tuple[int, Vector]:
    """Map a face and barycentric coordinates to those of the mesh before `levels` subdivisions."""
    for _ in range(levels):
        child, face = face & 3, face >> 2
        if child == 3:
            a, b, c = weights
            weights = (a + c) / 2, (a + b) / 2, (b + c) / 2
        else:
            a, b, c = lerp_vec(weights, (1.0, 0.0, 0.0), 0.5)
            weights = (a, b, c) if child == 0 else (c, a, b) if child == 1 else (b, c, a)
    return face, weights
