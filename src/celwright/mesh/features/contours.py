"""Occluding contours and suggestive contours (DeCarlo et al. 2003), as zero crossings of per-vertex fields."""

from typing import NamedTuple

import numpy as np

from celwright.array_types import FloatArray
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.features.segments import ViewState, append_segment, find_edge_zero, make_endpoint
from celwright.mesh.geometry.curvature import Curvature, evaluate_cubic_form
from celwright.mesh.geometry.halfedge import get_corners
from celwright.mesh.geometry.vectors import EPSILON, Vector, cross_vec, dot_vec, get_row, lerp_vec
from celwright.mesh.render.camera import get_view_direction
from celwright.mesh.render.raster import GROUP_SIZE
from celwright.parallel import run_chunks

SUGGESTIVE_THRESHOLD = 0.01


class ContourField(NamedTuple):
    """Per-vertex data. A line runs where `values` is zero and its strength, numerator / denominator, is at least 1."""

    values: FloatArray
    numerators: FloatArray
    denominators: FloatArray


def find_contours(view: ViewState, normals: FloatArray, convexity: FloatArray | None, threads: int) -> FloatArray:
    """Return the segments where n.v = 0 and `convexity`, if given, is not negative."""
    ndotv, zeros = np.zeros((2, len(normals)), np.float32)
    run_chunks(compute_ndotv, len(normals), threads, view, normals, ndotv, chunk_size=1 << 17)
    return find_zero_crossings(view, ContourField(ndotv, zeros if convexity is None else convexity, zeros), threads)


def compute_radial_curvature(view: ViewState, curvature: Curvature, feature_size: float, threads: int) -> ContourField:
    """Return the field of suggestive contours: kr sin(theta)^2, with the derivative test as its strength."""
    field = ContourField(*np.empty((3, len(view.surface.points)), np.float32))
    threshold = SUGGESTIVE_THRESHOLD / feature_size**2
    run_chunks(fill_radial_curvature, len(field.values), threads, view, curvature, threshold, field)
    return field


def find_zero_crossings(view: ViewState, field: ContourField, threads: int) -> FloatArray:
    return np.concatenate(run_chunks(trace_zero_crossings, view.surface.face_count, threads, view, field))


@jit_kernel
def compute_ndotv(start: int, stop: int, view: ViewState, normals: FloatArray, out: FloatArray) -> None:
    camera, points = view.camera, view.surface.points
    for vertex in range(start, stop):
        out[vertex] = dot_vec(get_row(normals, vertex), get_view_direction(camera, get_row(points, vertex)))


@jit_inline
def get_principal_view(view: ViewState, curvature: Curvature, vertex: int) -> Vector:
    """Return the view direction in the vertex's principal frame (e1, e2, normal)."""
    vector = get_view_direction(view.camera, get_row(view.surface.points, vertex))
    normal, e1 = get_row(curvature.normals, vertex), get_row(curvature.directions, vertex)
    return dot_vec(vector, e1), dot_vec(vector, cross_vec(normal, e1)), dot_vec(vector, normal)


@jit_kernel
def fill_radial_curvature(
    start: int, stop: int, view: ViewState, curvature: Curvature, threshold: float, out: ContourField
) -> None:
    (_, principal, _, derivatives), (values, numerators, denominators) = curvature, out
    for vertex in range(start, stop):
        if not view.visible.vertices[vertex]:
            continue
        u, v, ndotv = get_principal_view(view, curvature, vertex)
        k1, k2, (a, b, c) = principal[vertex, 0], principal[vertex, 1], get_row(derivatives, vertex)
        cosecant_squared = 1 / (u * u + v * v + EPSILON)
        torsion = (k2 - k1) * u * v * cosecant_squared
        slope = evaluate_cubic_form(a, b, c, np.float64(derivatives[vertex, 3]), u, v) * cosecant_squared
        slope -= 2 * ndotv * torsion * torsion  # the radial direction itself varies over the surface
        values[vertex], denominators[vertex] = k1 * u * u + k2 * v * v, threshold * abs(ndotv)
        numerators[vertex] = slope if ndotv > 0 else -slope if view.is_two_sided else -abs(slope)


@jit_kernel
def trace_zero_crossings(start: int, stop: int, view: ViewState, field: ContourField) -> FloatArray:
    """Marching triangles. Each segment is clipped where its strength falls below 1."""
    points, tails, (values, numerators, denominators) = view.surface.points, view.surface.tails, field
    is_visible, segments, count = view.visible.groups, np.empty((stop - start, 2, 4), np.float32), 0
    for face in range(start, stop):
        if not is_visible[face // GROUP_SIZE]:
            continue
        a, b, c = get_corners(tails, face)  # reordered so that the sign at `a` differs from the other two
        if (values[a] > 0) == (values[b] > 0):
            if (values[a] > 0) == (values[c] > 0):
                continue
            a, c = c, a
        elif (values[a] > 0) == (values[c] > 0):
            a, b = b, a
        ab, ac = find_edge_zero(values, a, b), find_edge_zero(values, a, c)
        (p, num_p), (q, num_q) = make_endpoint(points, numerators, ab), make_endpoint(points, numerators, ac)
        (_, den_p), (_, den_q) = make_endpoint(points, denominators, ab), make_endpoint(points, denominators, ac)
        margin_p, margin_q = num_p - den_p, num_q - den_q
        if margin_p >= 0 or margin_q >= 0:
            clipped = (lerp_vec(p, q, margin_p / (margin_p - margin_q)), 1.0)
            first = (p, min(num_p / (den_p + EPSILON), 1e6)) if margin_p >= 0 else clipped
            last = (q, min(num_q / (den_q + EPSILON), 1e6)) if margin_q >= 0 else clipped
            count = append_segment(segments, count, first, last)
    return segments[:count].copy()
