"""Stroke ordering that reduces a plotter's pen-up travel."""

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.jit import jit_kernel
from celwright.strokes.chaining import get_endpoint_indices
from celwright.strokes.polylines import Strokes, X, point_distance


def sort_strokes(strokes: Strokes) -> Strokes:
    """Reorder and reverse strokes by the nearest-neighbor heuristic, starting at the top left."""
    if len(strokes.starts) <= 2:
        return strokes
    ends = get_endpoint_indices(strokes)
    points = strokes.points[ends]
    tour = find_greedy_tour(points, np.argsort(points[:, X], kind="stable"), int(np.argmin(strokes.xy[ends].sum(1))))
    sizes, direction = np.diff(strokes.starts)[tour // 2], 1 - 2 * (tour & 1)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    steps = np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)
    return Strokes(strokes.points.take(np.repeat(ends[tour], sizes) + np.repeat(direction, sizes) * steps, 0), starts)


@jit_kernel
def find_greedy_tour(points: FloatArray, x_order: IndexArray, end: int) -> IndexArray:
    """The endpoint at which each stroke starts. Unvisited endpoints form a doubly linked list, sorted by x."""
    neighbors, tour = np.full((len(points) + 1, 2), -1), np.empty(len(points) // 2, np.int64)
    for rank in range(1, len(points)):
        left, right = x_order[rank - 1], x_order[rank]
        neighbors[right, 0], neighbors[left, 1] = left, right
    for step in range(len(tour)):
        tour[step], pen, min_distance = end, end ^ 1, np.inf
        for visited in (end, pen):
            left, right = neighbors[visited, 0], neighbors[visited, 1]
            neighbors[left, 1], neighbors[right, 0] = right, left
        for side in range(2):
            other = neighbors[pen, side]
            while other >= 0 and abs(points[other, X] - points[pen, X]) < min_distance:
                if point_distance(points, pen, other) < min_distance:
                    min_distance, end = point_distance(points, pen, other), other
                other = neighbors[other, side]
    return tour
