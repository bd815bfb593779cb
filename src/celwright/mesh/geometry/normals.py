"""Vertex normal estimation and smoothing."""

import math

import numpy as np

from celwright.array_types import FloatArray
from celwright.jit import jit_kernel
from celwright.mesh.geometry import vectors as vec
from celwright.mesh.geometry.halfedge import VertexRings
from celwright.mesh.geometry.vectors import EPSILON, dot_vec, get_row, normalize_vec, set_row, sub_rows
from celwright.parallel import run_chunks

MAX_ITERATIONS = 12
MAX_STEP = 0.85  # the weight of the neighbors' mean in one iteration


def compute_vertex_normals(points: FloatArray, rings: VertexRings, is_faceted: bool, threads: int) -> FloatArray:
    """Use the weights of Max (1999), or angle x area if `is_faceted`, so that a small fillet tilts no flat face."""
    normals = np.empty((len(points), 3), np.float32)
    run_chunks(gather_normals, len(normals), threads, points, rings, is_faceted, normals)
    return normals


@jit_kernel
def gather_normals(
    start: int, stop: int, points: FloatArray, rings: VertexRings, is_faceted: bool, normals: FloatArray
) -> None:
    starts, _, heads, apexes = rings
    for vertex in range(start, stop):
        total = (0.0, 0.0, 1e-100)  # nonzero, in case the face normals cancel
        for index in range(starts[vertex], starts[vertex + 1]):
            a, b = sub_rows(points, heads[index], vertex), sub_rows(points, apexes[index], vertex)
            area, squared_lengths = vec.cross_vec(a, b), dot_vec(a, a) * dot_vec(b, b)
            weight = math.atan2(vec.get_norm(area), dot_vec(a, b)) if is_faceted else 1 / (squared_lengths + EPSILON)
            total = vec.add_vec(total, vec.scale_vec(area, weight))
        set_row(normals, vertex, normalize_vec(total))


def smooth_normals(
    points: FloatArray, rings: VertexRings, normals: FloatArray, sigma: float, edge_length: float, threads: int
) -> FloatArray:
    """Approximate a Gaussian blur of `sigma` by Laplacian smoothing, so that sub-pixel noise gives no lines."""
    iteration_count = min(math.ceil(3 * (sigma / edge_length) ** 2), MAX_ITERATIONS)
    steps, buffers = np.empty(len(points), np.float32), np.empty((2, *normals.shape), np.float32)
    run_chunks(compute_step_sizes, len(points), threads, points, rings, 2 * sigma**2 / iteration_count, steps)
    for iteration in range(iteration_count):
        run_chunks(diffuse_normals, len(points), threads, rings, steps, normals, buffers[iteration % 2])
        normals = buffers[iteration % 2]
    return normals


@jit_kernel
def compute_step_sizes(
    start: int, stop: int, points: FloatArray, rings: VertexRings, variance: float, steps: FloatArray
) -> None:
    """Set each vertex's step so that one iteration adds `variance`, whatever the local edge length."""
    starts, _, heads, _ = rings
    for vertex in range(start, stop):
        squared_sum = EPSILON
        for index in range(starts[vertex], starts[vertex + 1]):
            offset = sub_rows(points, heads[index], vertex)
            squared_sum += dot_vec(offset, offset)
        steps[vertex] = min(variance * (starts[vertex + 1] - starts[vertex]) / squared_sum, MAX_STEP)


@jit_kernel
def diffuse_normals(
    start: int, stop: int, rings: VertexRings, steps: FloatArray, normals: FloatArray, out: FloatArray
) -> None:
    starts, _, heads, _ = rings
    for vertex in range(start, stop):
        x = y = z = 0.0
        for head in heads[starts[vertex] : starts[vertex + 1]]:
            x, y, z = x + normals[head, 0], y + normals[head, 1], z + normals[head, 2]
        weight = (1.0 - steps[vertex]) * (starts[vertex + 1] - starts[vertex])
        set_row(out, vertex, normalize_vec(vec.mix_vec(get_row(normals, vertex), weight, (x, y, z), steps[vertex])))
