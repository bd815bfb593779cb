"""Principal curvatures and their derivatives, by the per-triangle least-squares fit of Rusinkiewicz (2004).

Each tensor is fitted in a face's tangent frame, then averaged at each vertex with Voronoi area weights.
"""

import math
from typing import NamedTuple

import numpy as np

from celwright.array_types import FloatArray
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.geometry import vectors as vec
from celwright.mesh.geometry.halfedge import HalfEdgeMesh, VertexRings, get_corners
from celwright.mesh.geometry.vectors import EPSILON, Vector, cross_vec, dot_vec, get_row, mix_vec, set_row, sub_rows
from celwright.parallel import run_chunks


class Curvature(NamedTuple):
    normals: FloatArray  # Vx3
    principal: FloatArray  # Vx2: k1 and k2, with |k1| >= |k2| and convex positive
    directions: FloatArray  # Vx3: the principal direction e1; e2 is normal x e1
    derivatives: FloatArray  # Vx4: the components 111, 112, 122 and 222 of the derivative tensor, in (e1, e2)


class FaceFrames(NamedTuple):
    tangents: FloatArray  # Fx3
    bitangents: FloatArray  # Fx3
    areas: FloatArray  # Fx3: the Voronoi area of each corner
    tensors: FloatArray  # Fx4: first the second fundamental form (e, f, g), then its derivative


def estimate_curvature(surface: HalfEdgeMesh, rings: VertexRings, normals: FloatArray, threads: int) -> Curvature:
    vertex_count, face_count = len(surface.points), surface.face_count
    curvature = Curvature(normals, *(np.empty((vertex_count, width), np.float32) for width in (2, 3, 4)))
    frames = FaceFrames(*(np.empty((face_count, width), np.float32) for width in (3, 3, 3, 4)))
    for fit, gather in ((fit_curvature, gather_curvature), (fit_derivatives, gather_derivatives)):
        run_chunks(fit, face_count, threads, surface, frames, curvature)
        run_chunks(gather, vertex_count, threads, rings, frames, curvature)
    return curvature


@jit_inline
def find_largest_eigenpair(a: float, b: float, c: float) -> tuple[float, float, float]:
    """Return the eigenvalue of [[a, b], [b, c]] with the larger magnitude, and x and y of its unit eigenvector."""
    value = (a + c) / 2 + math.copysign(math.sqrt((a - c) * (a - c) / 4 + b * b), a + c)
    x, y = (value - c, b) if abs(value - c) > abs(value - a) else (b, value - a)
    length = math.sqrt(x * x + y * y)
    return (value, x / length, y / length) if length > 0 else (value, 1.0, 0.0)


@jit_inline
def rotate_to_face_frame(direction: Vector, normal: Vector, tangent: Vector, bitangent: Vector) -> tuple[float, float]:
    """Rotate a vertex's tangent `direction` minimally into a face's plane, and return it in that face's frame."""
    face_normal = cross_vec(tangent, bitangent)
    offset = dot_vec(direction, face_normal) / max(1 + dot_vec(normal, face_normal), 1e-3)
    rotated = mix_vec(direction, 1.0, normal, -offset)
    return dot_vec(rotated, tangent), dot_vec(rotated, bitangent)


@jit_inline
def compute_voronoi_areas(squared_lengths: Vector, area: float) -> Vector:
    """Return the mixed Voronoi area (Meyer et al. 2003) of each corner, from the edges opposite the corners."""
    a, b, c = squared_lengths
    weight_a, weight_b, weight_c = a * (b + c - a), b * (c + a - b), c * (a + b - c)
    if weight_a <= 0:
        area_b, area_c = area * c / (2 * (c + a - b) + EPSILON), area * b / (2 * (a + b - c) + EPSILON)
        return area - area_b - area_c, area_b, area_c
    if weight_b <= 0:
        area_a, area_c = area * c / (2 * (b + c - a) + EPSILON), area * a / (2 * (a + b - c) + EPSILON)
        return area_a, area - area_a - area_c, area_c
    if weight_c <= 0:
        area_a, area_b = area * b / (2 * (b + c - a) + EPSILON), area * a / (2 * (c + a - b) + EPSILON)
        return area_a, area_b, area - area_a - area_b
    scale = area / (2 * (weight_a + weight_b + weight_c))
    return scale * (weight_b + weight_c), scale * (weight_c + weight_a), scale * (weight_a + weight_b)


@jit_inline
def get_edge_differences(values: FloatArray, a: int, b: int, c: int) -> vec.Matrix:
    """Return the change of `values` along the edge opposite each corner."""
    return sub_rows(values, c, b), sub_rows(values, a, c), sub_rows(values, b, a)


@jit_inline
def compute_gram_matrix(u: Vector, v: Vector) -> Vector:
    """Return (u.u, u.v, v.v), regularized so that the normal equations of a sliver stay solvable."""
    regularizer = 1e-9 * dot_vec(u, u) + 1e-30
    return dot_vec(u, u) + regularizer, dot_vec(u, v), dot_vec(v, v) + regularizer


@jit_kernel
def fit_curvature(start: int, stop: int, surface: HalfEdgeMesh, frames: FaceFrames, curvature: Curvature) -> None:
    """Build each face's frame, and fit its second fundamental form to the differences of the vertex normals."""
    points, tails, normals = surface.points, surface.tails, curvature.normals
    tangents, bitangents, areas, tensors = frames
    for face in range(start, stop):
        a, b, c = get_corners(tails, face)
        edges, normal_deltas = get_edge_differences(points, a, b, c), get_edge_differences(normals, a, b, c)
        area, tangent = cross_vec(edges[0], edges[1]), vec.normalize_vec(edges[0])
        bitangent = vec.normalize_vec(cross_vec(area, tangent))
        set_row(tangents, face, tangent)
        set_row(bitangents, face, bitangent)
        squared_lengths = dot_vec(edges[0], edges[0]), dot_vec(edges[1], edges[1]), dot_vec(edges[2], edges[2])
        set_row(areas, face, compute_voronoi_areas(squared_lengths, vec.get_norm(area) / 2))
        u, v = vec.multiply_matrix(edges, tangent), vec.multiply_matrix(edges, bitangent)
        du, dv = vec.multiply_matrix(normal_deltas, tangent), vec.multiply_matrix(normal_deltas, bitangent)
        uu, uv, vv = compute_gram_matrix(u, v)
        first, second, third = dot_vec(du, u) / uu, dot_vec(du, v) + dot_vec(dv, u), dot_vec(dv, v) / vv
        ratio_u, ratio_v = uv / uu, uv / vv
        mixed = (second - uv * (first + third)) / (uu + vv - uv * (ratio_u + ratio_v))
        set_row(tensors, face, (first - ratio_u * mixed, mixed, third - ratio_v * mixed))


@jit_kernel
def gather_curvature(start: int, stop: int, rings: VertexRings, frames: FaceFrames, curvature: Curvature) -> None:
    """Average the faces' tensors at each vertex, and diagonalize the result."""
    (starts, edges, _, _), (tangents, bitangents, areas, tensors) = rings, frames
    normals, principal, directions, _ = curvature
    for vertex in range(start, stop):
        normal = get_row(normals, vertex)
        axis = vec.normalize_vec(cross_vec(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.6 else (0.0, 1.0, 0.0)))
        total, weight = (0.0, 0.0, 0.0), EPSILON
        for index in range(starts[vertex], starts[vertex + 1]):
            face = edges[index] // np.uint32(3)
            c, s = rotate_to_face_frame(axis, normal, get_row(tangents, face), get_row(bitangents, face))
            e, f, g = get_row(tensors, face)
            uu, vv = e * c * c + 2 * f * c * s + g * s * s, e * s * s - 2 * f * c * s + g * c * c
            uv, area = (g - e) * c * s + f * (c * c - s * s), np.float64(areas[face, edges[index] % np.uint32(3)])
            total, weight = mix_vec(total, 1.0, (uu, uv, vv), area), weight + area
        k1, x, y = find_largest_eigenpair(total[0] / weight, total[1] / weight, total[2] / weight)
        principal[vertex, 0], principal[vertex, 1] = k1, (total[0] + total[2]) / weight - k1
        set_row(directions, vertex, mix_vec(axis, x, cross_vec(normal, axis), y))


@jit_kernel
def fit_derivatives(start: int, stop: int, surface: HalfEdgeMesh, frames: FaceFrames, curvature: Curvature) -> None:
    """Fit each face's derivative tensor to the differences of its vertices' curvature tensors."""
    points, tails, (tangents, bitangents, _, tensors) = surface.points, surface.tails, frames
    (normals, principal, directions, _), corner_tensors = curvature, np.empty((3, 3))
    for face in range(start, stop):
        tangent, bitangent = get_row(tangents, face), get_row(bitangents, face)
        for corner in range(3):
            vertex = tails[3 * face + corner]
            x, y = rotate_to_face_frame(get_row(directions, vertex), get_row(normals, vertex), tangent, bitangent)
            k1, k2 = principal[vertex, 0], principal[vertex, 1]
            set_row(corner_tensors, corner, (k1 * x * x + k2 * y * y, (k1 - k2) * x * y, k1 * y * y + k2 * x * x))
        a, b, c = get_corners(tails, face)
        edges, (da, db, dc) = get_edge_differences(points, a, b, c), get_edge_differences(corner_tensors, 0, 1, 2)
        u, v = vec.multiply_matrix(edges, tangent), vec.multiply_matrix(edges, bitangent)
        de, df, dg = (da[0], db[0], dc[0]), (da[1], db[1], dc[1]), (da[2], db[2], dc[2])
        uu, uv, vv = compute_gram_matrix(u, v)
        # The normal equations are tridiagonal: eliminate the two outer unknowns, and solve for the inner two.
        first, last, ratio_u, ratio_v = dot_vec(u, de) / uu, dot_vec(v, dg) / vv, uv / uu, uv / vv
        left, right = dot_vec(v, de) + 2 * dot_vec(u, df) - uv * first, 2 * dot_vec(v, df) + dot_vec(u, dg) - uv * last
        p, q, r = 2 * uu + vv - uv * ratio_u, 2 * uv, uu + 2 * vv - uv * ratio_v
        scale = 1 / (p * r - q * q)
        second, third = (left * r - right * q) * scale, (right * p - left * q) * scale
        set_row(tensors, face, (first - ratio_u * second, second, third))
        tensors[face, 3] = last - ratio_v * third


@jit_inline
def evaluate_cubic_form(a: float, b: float, c: float, d: float, x: float, y: float) -> float:
    """Apply the symmetric 2x2x2 tensor (a, b, c, d) to the direction (x, y) three times."""
    return x * x * (a * x + 3 * b * y) + y * y * (3 * c * x + d * y)


@jit_kernel
def gather_derivatives(start: int, stop: int, rings: VertexRings, frames: FaceFrames, curvature: Curvature) -> None:
    """Average the faces' derivative tensors in each vertex's principal frame."""
    (starts, edges, _, _), (tangents, bitangents, areas, tensors) = rings, frames
    normals, _, directions, derivatives = curvature
    for vertex in range(start, stop):
        normal, axis = get_row(normals, vertex), get_row(directions, vertex)
        total, vvv, weight = (0.0, 0.0, 0.0), 0.0, EPSILON
        for index in range(starts[vertex], starts[vertex + 1]):
            face = edges[index] // np.uint32(3)
            x, y = rotate_to_face_frame(axis, normal, get_row(tangents, face), get_row(bitangents, face))
            (a, b, c), d = get_row(tensors, face), np.float64(tensors[face, 3])
            uuv = x * x * (b * x + (2 * c - a) * y) + y * y * ((d - 2 * b) * x - c * y)
            uvv = x * x * (c * x + (d - 2 * b) * y) + y * y * ((a - 2 * c) * x + b * y)
            area = np.float64(areas[face, edges[index] % np.uint32(3)])
            total = mix_vec(total, 1.0, (evaluate_cubic_form(a, b, c, d, x, y), uuv, uvv), area)
            vvv, weight = vvv + area * evaluate_cubic_form(a, b, c, d, -y, x), weight + area
        set_row(derivatives, vertex, (total[0] / weight, total[1] / weight, total[2] / weight))
        derivatives[vertex, 3] = vvv / weight
