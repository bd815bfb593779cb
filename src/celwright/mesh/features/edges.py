"""Lines along mesh edges: boundaries, creases, silhouettes, and the fillet borders of machined parts."""

import math

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.features.segments import ViewState, append_segment
from celwright.mesh.geometry.adjacency import compute_dihedral_cosine
from celwright.mesh.geometry.halfedge import SMOOTH, HalfEdgeMesh, get_apex, get_area_vector, get_head
from celwright.mesh.geometry.vectors import Vector, dot_vec, get_norm, get_row, mix_vec, normalize_vec, sub_rows
from celwright.mesh.render.camera import Camera, get_depth, get_sample_size, get_view_direction
from celwright.parallel import run_chunks

MIN_FRONT_COSINE = 1e-7  # a face with a smaller n.v counts as back-facing
CREASE_DEPTH_BIAS = 2.0  # pixels; without it, the walls of a narrow groove would hide its crease
COPLANAR_COSINE, MAX_FILLET_COSINE = (math.cos(math.radians(degrees)) for degrees in (0.5, 2.0))
# The minimum width of the face beside a fillet: relative to the fillet's first strip, and in mesh radii.
MIN_WIDTH_RATIO, MIN_FACE_WIDTH = 4.0, 0.04


def select_unique_edges(surface: HalfEdgeMesh, edges: IndexArray) -> IndexArray:
    """Keep one half-edge of each pair of twins."""
    return edges[edges > surface.twins[edges]]


def extract_edge_segments(view: ViewState, edges: IndexArray, depth_bias: float, threads: int) -> FloatArray:
    """Return `edges` as segments. Those between two front faces move `depth_bias` pixels toward the eye."""
    return np.concatenate(run_chunks(trace_edges, len(edges), threads, view, edges, depth_bias, False))


def find_silhouette_edges(view: ViewState, edges: IndexArray, threads: int) -> FloatArray:
    """Return the segments of those `edges` that lie between a front face and a back face."""
    return np.concatenate(run_chunks(trace_edges, len(edges), threads, view, edges, 0.0, True))


@jit_inline
def offset_toward_eye(camera: Camera, point: Vector, pixels: float) -> Vector:
    distance = pixels * get_sample_size(camera, get_depth(camera, point), 1.0)
    return mix_vec(point, 1.0, get_view_direction(camera, point), distance)


@jit_kernel
def trace_edges(
    start: int, stop: int, view: ViewState, edges: IndexArray, depth_bias: float, silhouettes_only: bool
) -> FloatArray:
    camera, (points, tails, twins, _, _, _) = view.camera, view.surface
    segments, count = np.empty((stop - start, 2, 4), np.float32), 0
    for edge in edges[start:stop]:
        a, b, front_count = get_row(points, tails[edge]), get_row(points, get_head(tails, edge)), 0
        if twins[edge] >= 0:
            for face in (edge // 3, twins[edge] // 3):
                normal = normalize_vec(get_area_vector(points, tails, face))
                front_count += dot_vec(normal, get_view_direction(camera, a)) > MIN_FRONT_COSINE
        if front_count == 1 or not silhouettes_only:
            pixels = depth_bias if front_count == 2 else 0.0
            a, b = offset_toward_eye(camera, a, pixels), offset_toward_eye(camera, b, pixels)
            count = append_segment(segments, count, (a, 1.0), (b, 1.0))
    return segments[:count].copy()


def find_fillet_edges(surface: HalfEdgeMesh) -> IndexArray:
    """Return the half-edges where a wide face continues smoothly into a narrow strip, on the wide side."""
    cosines = compute_edge_cosines(surface)
    widths = compute_face_widths(surface, cosines)
    edges = np.flatnonzero((cosines < MAX_FILLET_COSINE) & (surface.tags == SMOOTH))
    edges = edges[widths[edges] > np.maximum(MIN_WIDTH_RATIO * widths[surface.twins[edges]], MIN_FACE_WIDTH)]
    # A strip with a crease along its far side is a bevel, which that crease already shows.
    vertices = surface.tails[edges], get_head(surface.tails, edges), get_apex(surface.tails, surface.twins[edges])
    is_tail_cut, is_head_cut, is_apex_cut = surface.tags[surface.fans[np.stack(vertices)]] != SMOOTH
    return edges[~is_apex_cut | (is_tail_cut & is_head_cut)]


@jit_kernel
def compute_edge_cosines(surface: HalfEdgeMesh) -> FloatArray:
    """Return the dihedral cosine of each half-edge; 1 if it has no twin."""
    points, tails, twins = surface.points, surface.tails, surface.twins
    cosines = np.ones(len(tails), np.float32)
    for edge in range(len(tails)):
        if twins[edge] > edge:
            cosines[edge] = cosines[twins[edge]] = compute_dihedral_cosine(points, tails, edge, twins[edge])
    return cosines


@jit_kernel
def compute_face_widths(surface: HalfEdgeMesh, cosines: FloatArray) -> FloatArray:
    """Return, per half-edge, the larger of its triangle's height and the mean width of its coplanar region."""
    points, tails, twins = surface.points, surface.tails, surface.twins
    widths, queue = np.zeros(len(tails), np.float32), np.empty(len(tails) // 3, np.int32)
    visited = np.zeros(len(queue), np.bool_)
    for seed in range(len(queue)):
        if visited[seed]:
            continue
        queue[0], visited[seed], cursor, size, region_area, perimeter = seed, True, 0, 1, 0.0, 1e-12
        while cursor < size:
            face, cursor = queue[cursor], cursor + 1
            area = get_norm(get_area_vector(points, tails, face))  # doubled, as is region_area
            region_area += area
            for edge in range(3 * face, 3 * face + 3):
                length = get_norm(sub_rows(points, tails[edge], get_head(tails, edge)))
                widths[edge] = area / length
                if twins[edge] < 0 or cosines[edge] < COPLANAR_COSINE:
                    perimeter += length
                elif not visited[twins[edge] // 3]:
                    visited[twins[edge] // 3], queue[size], size = True, twins[edge] // 3, size + 1
        for face in queue[:size]:
            for edge in range(3 * face, 3 * face + 3):
                widths[edge] = max(widths[edge], region_area / perimeter)
    return widths
