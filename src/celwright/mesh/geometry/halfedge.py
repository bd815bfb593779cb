"""The half-edge mesh and its vertex rings. Half-edge `3 * face + corner` starts at that corner of the face."""

from typing import Any, NamedTuple

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.jit import jit_inline, jit_kernel, to_int64
from celwright.mesh.geometry.vectors import Vector, cross_vec, normalize_vec, sub_rows
from celwright.parallel import run_chunks

Indices = Any  # one index in a kernel, or an IndexArray in Python
# Edge tags. All but SMOOTH are cuts. A seam is a non-manifold or non-orientable edge, and is not drawn.
SMOOTH, CREASE, BOUNDARY, SEAM = 0, 1, 2, 3
# Subdivision rules of vertices.
FREE, ON_CUT, PINNED = 0, 1, 2


class HalfEdgeMesh(NamedTuple):
    """A triangle mesh that is split along its cuts, so that each vertex has one fan of faces and one normal."""

    points: FloatArray  # Vx3
    tails: IndexArray  # the start vertex of each half-edge, which is the flattened Fx3 face array
    twins: IndexArray  # the opposite half-edge, also across a crease, or -1
    tags: IndexArray  # the edge tag of each half-edge
    fans: IndexArray  # the first half-edge of each vertex's fan
    rules: IndexArray  # the subdivision rule of each vertex

    @property
    def face_count(self) -> int:
        return len(self.tails) // 3


class VertexRings(NamedTuple):
    """The one-ring of each vertex, in compressed sparse row layout."""

    starts: IndexArray  # V + 1 offsets into the other arrays
    edges: IndexArray  # the outgoing half-edges
    heads: IndexArray  # the end vertex of each
    apexes: IndexArray  # the third vertex of its face


@jit_inline
def get_next_halfedge(edge: Indices) -> Indices:
    return edge + 1 - 3 * (np.uint32(edge) % np.uint32(3) == 2)


@jit_inline
def get_prev_halfedge(edge: Indices) -> Indices:
    return edge - 1 + 3 * (np.uint32(edge) % np.uint32(3) == 0)


@jit_inline
def get_head(tails: IndexArray, edge: Indices) -> Indices:
    """Return the end vertex of a half-edge."""
    return tails[get_next_halfedge(edge)]


@jit_inline
def get_apex(tails: IndexArray, edge: Indices) -> Indices:
    """Return the vertex opposite a half-edge in its face."""
    return tails[get_prev_halfedge(edge)]


@jit_inline
def advance_fan(twins: IndexArray, tags: IndexArray, edge: int, first: int) -> int:
    """Return the next outgoing half-edge of the same vertex, or -1 at the end of the fan that starts at `first`."""
    incoming: int = get_prev_halfedge(edge)
    return -1 if tags[incoming] != SMOOTH or twins[incoming] == first else twins[incoming]


@jit_inline
def get_corners(tails: IndexArray, face: int) -> tuple[int, int, int]:
    return tails[3 * face], tails[3 * face + 1], tails[3 * face + 2]


@jit_inline
def get_area_vector(points: FloatArray, tails: IndexArray, face: int) -> Vector:
    """Return the face's normal, with a length of twice its area."""
    a, b, c = get_corners(tails, face)
    return cross_vec(sub_rows(points, b, a), sub_rows(points, c, a))


@jit_inline
def get_face_normal(points: FloatArray, tails: IndexArray, face: int) -> Vector:
    return normalize_vec(get_area_vector(points, tails, face))


@jit_kernel
def find_fans(tails: IndexArray, twins: IndexArray, tags: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return the fan index of each half-edge, and the first half-edge of each fan."""
    fan_indices, first_edges, count = np.full(len(tails), -1, np.int32), np.empty(len(tails), np.int32), 0
    for is_closed in (False, True):
        for first in range(len(tails)):
            if fan_indices[first] < 0 and (is_closed or tags[first] != SMOOTH):
                first_edges[count], edge = first, first
                while edge >= 0:
                    fan_indices[edge] = count
                    edge = advance_fan(twins, tags, edge, first)
                count += 1
    return fan_indices, first_edges[:count]


def split_vertex_fans(
    points: FloatArray, tails: IndexArray, twins: IndexArray, tags: IndexArray, corner_angle: float
) -> HalfEdgeMesh:
    """Give each fan its own vertex, keeping the order of `points`."""
    fan_indices, first_edges = find_fans(tails, twins, tags)
    order = np.argsort(tails[first_edges], kind="stable")
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    fans = first_edges[order]
    rules = assign_vertex_rules(points, tails, np.flatnonzero(tags), corner_angle)[tails[fans]]
    rules[tags[fans] == SMOOTH] = FREE
    return HalfEdgeMesh(points[tails[fans]], rank[fan_indices], twins, tags, fans, rules)


def assign_vertex_rules(points: FloatArray, tails: IndexArray, cuts: IndexArray, corner_angle: float) -> IndexArray:
    """Pin the vertices where `cuts` branch, or turn by more than `corner_angle` degrees."""
    ends = np.sort([tails[cuts], get_head(tails, cuts)], axis=0).astype(np.int64)
    low, high = np.divmod(np.unique(ends[0] * len(points) + ends[1]), len(points))
    tangents = points[high] - points[low]
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    vertices, inverse, degree = np.unique(np.concatenate([low, high]), return_inverse=True, return_counts=True)
    tangent_sums = np.zeros((len(vertices), 3))
    np.add.at(tangent_sums, inverse, np.concatenate([tangents, -tangents]))
    is_corner = np.linalg.norm(tangent_sums, axis=1) > 2 * np.sin(np.radians(corner_angle) / 2) + 1e-9
    rules = np.full(len(points), FREE, np.uint8)
    rules[vertices] = np.select([degree == 1, (degree == 2) & ~is_corner], [FREE, ON_CUT], PINNED)
    return rules


def build_vertex_rings(surface: HalfEdgeMesh, threads: int) -> VertexRings:
    starts = np.zeros(len(surface.points) + 2, np.uint32)
    rings = VertexRings(starts[:-1], *np.empty((3, len(surface.tails)), np.uint32))
    sort_by_tail(surface.tails.view(np.uint32), starts, rings.edges)
    run_chunks(fill_ring_neighbors, len(surface.tails), threads, surface.tails, rings, chunk_size=1 << 18)
    return rings


@jit_kernel
def sort_by_tail(tails: IndexArray, starts: IndexArray, edges: IndexArray) -> None:
    """Counting sort of the half-edges by start vertex, into `edges` and the zeroed offsets `starts`."""
    counts, cursors = starts[2:], starts[1:]
    for tail in tails:
        counts[tail] += 1
    for vertex in range(1, len(counts)):
        counts[vertex] += counts[vertex - 1]
    for edge in range(len(tails)):
        edges[cursors[tails[edge]]] = edge
        cursors[tails[edge]] += 1


@jit_kernel
def fill_ring_neighbors(start: int, stop: int, tails: IndexArray, rings: VertexRings) -> None:
    _, edges, heads, apexes = rings
    for index in range(start, stop):
        edge = to_int64(edges[index])
        heads[index], apexes[index] = get_head(tails, edge), get_apex(tails, edge)
