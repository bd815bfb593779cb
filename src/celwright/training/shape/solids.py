"""Implicit surfaces: smooth unions of tapered capsules, with painted regions, and their polygonization."""

import math
from typing import NamedTuple

import numpy as np

from celwright.array_types import FloatArray, IndexArray, UInt8Array
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.geometry.vectors import Vector, dot_vec, get_row, multiply_matrix, sub_vec

GRID_SIDE, COARSE_STRIDE = 132, 3  # cells along the longest side, and per cell of the pass that finds the surface
FAR = 99.0  # a distance beyond every solid
MAX_DISTANCE, CULLING_RADIUS = 0.1, 0.08


class Capsules(NamedTuple):
    """N capsules, each the hull of two spheres in its own linearly transformed space."""

    starts: FloatArray  # Nx3
    transforms: FloatArray  # Nx3x3, applied to offsets from the start
    axes: FloatArray  # Nx3, from the start to the end, transformed
    radii: FloatArray  # Nx2, at the start and at the end
    bounds: FloatArray  # Nx4: the center and the radius of a bounding sphere
    blends: FloatArray  # N: the width of the fillet with earlier chains
    chains: IndexArray  # N; the capsules of one chain are consecutive, and have no fillets between them
    regions: IndexArray  # N


@jit_inline
def get_capsule_distance(capsules: Capsules, item: int, point: Vector) -> float:
    matrix = capsules.transforms[item]
    rows = get_row(matrix, 0), get_row(matrix, 1), get_row(matrix, 2)
    offset, axis = multiply_matrix(rows, sub_vec(point, get_row(capsules.starts, item))), get_row(capsules.axes, item)
    length = math.sqrt(dot_vec(axis, axis)) + 1e-9
    along = dot_vec(offset, axis) / length
    across = math.sqrt(max(dot_vec(offset, offset) - along**2, 0))
    slope = (capsules.radii[item, 1] - capsules.radii[item, 0]) / length
    center = min(max(along + across * slope / math.sqrt(max(1 - slope**2, 1e-9)), 0), length)
    return math.sqrt(across**2 + (along - center) ** 2) - capsules.radii[item, 0] - slope * center


@jit_kernel
def evaluate_capsules(
    capsules: Capsules, points: FloatArray, is_paint: bool, out: FloatArray, labels: IndexArray
) -> None:
    """Write each point's signed distance to the union, and the region of the nearest capsule.

    Distances are lower bounds, and arbitrary above MAX_DISTANCE. With `is_paint`, the region is that of the last
    capsule that contains the point, if there is one.
    """
    candidates = np.empty(len(capsules.starts), np.int64)
    anchor, count = (FAR, FAR, FAR), 0
    for index in range(len(points)):
        point = get_row(points, index)
        if dot_vec(sub_vec(point, anchor), sub_vec(point, anchor)) > CULLING_RADIUS**2:  # consecutive points are close
            anchor, count = point, 0
            for item in range(len(candidates)):
                reach = CULLING_RADIUS + (0 if is_paint else MAX_DISTANCE + capsules.blends[item])
                candidates[count] = item
                count += get_capsule_distance(capsules, item, anchor) < reach
        union, chain, nearest = FAR, FAR, FAR
        for rank in range(count):
            item = candidates[rank]
            distance = get_capsule_distance(capsules, item, point)
            chain = min(chain, distance)
            if distance < (0 if is_paint else nearest):
                nearest, labels[index] = distance, capsules.regions[item]
            if rank == count - 1 or capsules.chains[candidates[rank + 1]] != capsules.chains[item]:
                blend = capsules.blends[item]
                union, chain = min(union, chain) - max(blend - abs(union - chain), 0) ** 2 / (4 * blend), FAR
        out[index] = union


def compute_distances(solids: Capsules, points: FloatArray) -> FloatArray:
    flat = np.ascontiguousarray(points.reshape(-1, 3), np.float64)
    distances = np.empty(len(flat), np.float64)
    evaluate_capsules(solids, flat, False, distances, np.empty(len(flat), np.uint8))
    return distances.reshape(points.shape[:-1])


def label_points(solids: Capsules, paints: Capsules, points: FloatArray) -> UInt8Array:
    """Return the region of each of the Nx3 surface `points`."""
    points, labels = np.ascontiguousarray(points, np.float64), np.zeros(len(points), np.uint8)
    for capsules, is_paint in ((solids, False), (paints, True)):
        evaluate_capsules(capsules, points, is_paint, np.empty(len(points), np.float64), labels)
    return labels


def polygonize_solids(solids: Capsules) -> tuple[FloatArray, IndexArray]:
    """Return the vertices and triangles of the union, by surface nets."""
    centers, radii = solids.bounds[:, :3], solids.bounds[:, 3:]
    low, high = (centers - radii).min(0), (centers + radii).max(0)
    step = float((high - low).max()) / GRID_SIDE
    low, high = low - 2 * COARSE_STRIDE * step, high + 2 * COARSE_STRIDE * step
    shape = np.ceil((high - low) / (step * COARSE_STRIDE)).astype(int).tolist()
    field = compute_distances(solids, low + (np.moveaxis(np.indices(shape), 0, -1) * COARSE_STRIDE + 1) * step)
    for axis in range(3):
        field = field.repeat(COARSE_STRIDE, axis)
    is_near = np.abs(field) < COARSE_STRIDE * step
    field[is_near] = compute_distances(solids, low + np.argwhere(is_near) * step)
    crossings, quads, is_inside = [], [], field < 0
    strides = np.array(is_inside.strides)
    for axis in range(3):
        edges = np.flatnonzero(is_inside.ravel()[: -strides[axis]] != is_inside.ravel()[strides[axis] :])
        first, second = field.ravel()[edges], field.ravel()[edges + strides[axis]]
        positions = np.stack(np.unravel_index(edges, field.shape), 1).astype(float)
        positions[:, axis] += first / (first - second)
        u, v = strides[(axis + 1) % 3], strides[(axis + 2) % 3]
        cells = edges[:, None] - (0, u, u + v, v)
        crossings.append(positions)
        quads.append(np.where(first[:, None] < 0, cells, cells[:, ::-1]))
    corners = np.unique(np.concatenate(quads), return_inverse=True)[1].reshape(-1, 4)
    sums = [np.bincount(corners.ravel(), values.repeat(4)) for values in np.concatenate(crossings).T]
    vertices = low + np.stack(sums, 1) / np.bincount(corners.ravel())[:, None] * step
    return project_to_surface(solids, vertices, step), corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def project_to_surface(solids: Capsules, vertices: FloatArray, step: float) -> FloatArray:
    """Take one Newton step of at most half a cell, which removes the grid's ripples."""
    offsets = np.vstack([np.zeros(3), np.eye(3)]) * step / 8
    distances = compute_distances(solids, vertices[:, None] + offsets)
    gradients = (distances[:, 1:] - distances[:, :1]) * (8 / step)
    norms = np.linalg.norm(gradients, axis=1, keepdims=True) + 1e-6
    return vertices - gradients / norms * (distances[:, :1] / norms).clip(-step / 2, step / 2)
