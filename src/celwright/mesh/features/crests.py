"""Ridges, valleys (Ohtake et al. 2004) and apparent ridges (Judd et al. 2007): the extrema of a curvature."""

from typing import NamedTuple

import numpy as np

from celwright.array_types import BoolArray, FloatArray
from celwright.jit import jit_kernel
from celwright.mesh.features.contours import get_principal_view
from celwright.mesh.features.segments import ViewState, append_segment, find_edge_zero, make_endpoint
from celwright.mesh.geometry import vectors as vec
from celwright.mesh.geometry.curvature import Curvature, find_largest_eigenpair
from celwright.mesh.geometry.halfedge import HalfEdgeMesh, VertexRings, get_area_vector, get_corners
from celwright.mesh.geometry.vectors import EPSILON, cross_vec, dot_vec, get_row, scale_vec, sub_rows, sub_vec
from celwright.mesh.render.raster import GROUP_SIZE
from celwright.parallel import run_chunks

RIDGE_THRESHOLD = 0.1  # of curvature x feature size
APPARENT_THRESHOLD = 0.1  # of its square


class CrestField(NamedTuple):
    """Per-vertex data. A crest runs where the strength is above 1, and has a maximum along the direction."""

    strengths: FloatArray
    slopes: FloatArray  # the derivative along the direction
    directions: FloatArray


def find_ridges(mesh: HalfEdgeMesh, curvature: Curvature, feature_size: float, sign: int, threads: int) -> FloatArray:
    """Return the segments of ridges if `sign` is 1, or of valleys if it is -1."""
    strengths = curvature.principal[:, 0] * np.float32(sign * feature_size / RIDGE_THRESHOLD)
    field = CrestField(strengths, curvature.derivatives[:, 0] * np.float32(sign), curvature.directions)
    all_groups = np.ones(mesh.face_count // GROUP_SIZE + 1, bool)
    return np.concatenate(run_chunks(trace_crests, mesh.face_count, threads, mesh, field, all_groups, False))


def find_apparent_ridges(
    view: ViewState, rings: VertexRings, curvature: Curvature, feature_size: float, threads: int
) -> FloatArray:
    mesh, count, scale = view.surface, len(view.surface.points), feature_size**2 / APPARENT_THRESHOLD
    strengths, ndotv, slopes = np.empty((3, count), np.float32)
    field = CrestField(strengths, slopes, np.empty((count, 3), np.float32))
    run_chunks(fill_view_curvature, count, threads, view, curvature, scale, ndotv, field)
    run_chunks(fill_view_slopes, count, threads, view, rings, curvature.normals, ndotv, field)
    return np.concatenate(run_chunks(trace_crests, mesh.face_count, threads, mesh, field, view.visible.groups, True))


@jit_kernel
def fill_view_curvature(
    start: int, stop: int, view: ViewState, curvature: Curvature, scale: float, ndotv: FloatArray, out: CrestField
) -> None:
    """Write n.v, and the squared view-dependent curvature (of the foreshortened shape operator) and its direction."""
    normals, principal, directions, _ = curvature
    for vertex in range(start, stop):
        u, v, cosine = get_principal_view(view, curvature, vertex)
        k1, k2, e1 = principal[vertex, 0], principal[vertex, 1], get_row(directions, vertex)
        stretch = (1 / max(abs(cosine), 1e-6) - 1) / (u * u + v * v + EPSILON)
        a, b, c, d = k1 * (1 + stretch * u * u), k1 * stretch * u * v, k2 * stretch * u * v, k2 * (1 + stretch * v * v)
        square, x, y = find_largest_eigenpair(a * a + c * c, a * b + c * d, b * b + d * d)
        out.strengths[vertex], ndotv[vertex] = min(square * scale, 1e20), cosine
        vec.set_row(out.directions, vertex, vec.mix_vec(e1, x, cross_vec(get_row(normals, vertex), e1), y))


@jit_kernel
def fill_view_slopes(
    start: int, stop: int, view: ViewState, rings: VertexRings, normals: FloatArray, ndotv: FloatArray, out: CrestField
) -> None:
    """Write screen-space slopes, by finite differences to the points where each direction crosses the one-ring."""
    points, (starts, _, heads, apexes), (strengths, slopes, directions) = view.surface.points, rings, out
    for vertex in range(start, stop):
        if not view.visible.vertices[vertex] or (ndotv[vertex] < -0.3 and not view.is_two_sided):
            slopes[vertex] = 0
            continue
        direction = get_row(directions, vertex)
        bitangent, total, count = cross_vec(get_row(normals, vertex), direction), 0.0, 0
        for index in range(starts[vertex], starts[vertex + 1]):
            head, apex = heads[index], apexes[index]
            a, b = sub_rows(points, head, vertex), sub_rows(points, apex, vertex)
            offset_a, offset_b = dot_vec(a, bitangent), dot_vec(b, bitangent)
            rise = (offset_a * strengths[apex] - offset_b * strengths[head]) - strengths[vertex] * (offset_a - offset_b)
            run = offset_a * dot_vec(b, direction) - offset_b * dot_vec(a, direction)
            is_crossing = (offset_a > 0) != (offset_b > 0)
            total, count = total + is_crossing * rise * run / (run * run + EPSILON), count + is_crossing
        total /= max(abs(ndotv[vertex]), 1e-6)
        slopes[vertex] = min(max(total / max(count, 1), -1e30), 1e30)


@jit_kernel
def trace_crests(
    start: int, stop: int, surface: HalfEdgeMesh, field: CrestField, visible_groups: BoolArray, strict: bool
) -> FloatArray:
    """Extract crest segments in faces `start:stop`. If `strict`, the vertex gradients must point toward each."""
    points, tails, (strengths, slopes, directions) = surface.points, surface.tails, field
    segments, count = np.empty((3 * (stop - start), 2, 4), np.float32), 0
    for face in range(start, stop):
        if not visible_groups[face // GROUP_SIZE]:
            continue
        a, b, c = get_corners(tails, face)
        if max(strengths[a], strengths[b], strengths[c]) <= 1 or min(strengths[a], strengths[b], strengths[c]) <= 0:
            continue
        grad_a = scale_vec(get_row(directions, a), np.float64(slopes[a]))
        grad_b = scale_vec(get_row(directions, b), np.float64(slopes[b]))
        grad_c = scale_vec(get_row(directions, c), np.float64(slopes[c]))
        on_ab, on_bc, on_ca = dot_vec(grad_a, grad_b) < 0, dot_vec(grad_b, grad_c) < 0, dot_vec(grad_c, grad_a) < 0
        if on_ab + on_bc + on_ca < 2:
            continue
        pa, pb, pc = get_row(points, a), get_row(points, b), get_row(points, c)
        if not strict:
            on_ab &= dot_vec(grad_a, sub_vec(pb, pa)) >= 0 or dot_vec(grad_b, sub_vec(pb, pa)) <= 0
            on_bc &= dot_vec(grad_b, sub_vec(pc, pb)) >= 0 or dot_vec(grad_c, sub_vec(pc, pb)) <= 0
            on_ca &= dot_vec(grad_c, sub_vec(pa, pc)) >= 0 or dot_vec(grad_a, sub_vec(pa, pc)) <= 0
        ab = make_endpoint(points, strengths, find_edge_zero(slopes, a, b))
        bc = make_endpoint(points, strengths, find_edge_zero(slopes, b, c))
        ca = make_endpoint(points, strengths, find_edge_zero(slopes, c, a))
        if on_ab and on_bc and on_ca:
            mean_strength = (np.float64(strengths[a]) + strengths[b] + strengths[c]) / 3
            centroid = scale_vec(vec.add_vec(vec.add_vec(pa, pb), pc), 1 / 3), mean_strength
            for end in (ab, bc, ca):
                if max(end[1], mean_strength) > 1:
                    count = append_segment(segments, count, end, centroid)
        elif on_ab + on_bc + on_ca == 2:
            if on_ca:  # rotate the names so that the segment runs from `ab` to `bc`, and separates corner b
                ab, bc = (ca, ab) if on_ab else (bc, ca)
                grad_a, grad_b, grad_c = (grad_c, grad_a, grad_b) if on_ab else (grad_b, grad_c, grad_a)
            toward_b = cross_vec(get_area_vector(points, tails, face), sub_vec(ab[0], bc[0]))
            is_peak = dot_vec(grad_b, toward_b) < 0 and dot_vec(grad_a, toward_b) > 0 and dot_vec(grad_c, toward_b) > 0
            if max(ab[1], bc[1]) > 1 and (is_peak or not strict):
                count = append_segment(segments, count, ab, bc)
    return segments[:count].copy()
