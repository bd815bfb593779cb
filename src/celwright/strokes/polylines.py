"""Polylines packed into two arrays, and operations along them. Lengths are in pixels."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from celwright.array_types import BoolArray, FloatArray, IndexArray
from celwright.jit import jit_inline, jit_kernel

X, Y, VALUE = range(3)  # the columns of `Strokes.points`


class Strokes(NamedTuple):
    points: FloatArray  # Nx3 float32; a closed stroke ends on its first point
    starts: IndexArray  # the offset of each stroke in `points`, and then N

    @property
    def xy(self) -> FloatArray:
        return self.points[:, :VALUE]

    @property
    def values(self) -> FloatArray:
        """A view of the per-point attribute: line width in traced strokes, feature strength in those of a mesh."""
        return self.points[:, VALUE]


def pack_strokes(polylines: Sequence[FloatArray]) -> Strokes:
    """Pack Nx2 polylines, with a value of 1 at each point."""
    points = np.ones((sum(map(len, polylines)), 3), np.float32)
    if len(points):
        points[:, :VALUE] = np.concatenate(polylines)
    return Strokes(points, np.cumsum([0, *map(len, polylines)]))


def unpack_strokes(strokes: Strokes) -> list[FloatArray]:
    return [strokes.xy[start:stop].copy() for start, stop in pairwise(strokes.starts)]


def select_strokes(strokes: Strokes, mask: BoolArray) -> Strokes:
    sizes = np.diff(strokes.starts)
    points = strokes.points.compress(np.repeat(mask, sizes), axis=0)  # several times faster than indexing
    return Strokes(points, np.concatenate([[0], np.cumsum(sizes[mask])]))


def concatenate_strokes(first: Strokes, second: Strokes) -> Strokes:
    starts = np.concatenate([first.starts, second.starts[1:] + first.starts[-1]])
    return Strokes(np.concatenate([first.points, second.points]), starts)


def integrate_strokes(strokes: Strokes, values: FloatArray | float = 1.0) -> FloatArray:
    """The line integral of per-point `values` along each stroke; by default, its arc length."""
    dx, dy = (np.diff(column, prepend=column[:1]) for column in strokes.xy.T)
    steps = np.sqrt(dx * dx + dy * dy)
    totals = np.cumsum(steps * values, dtype=np.float64)
    return totals[strokes.starts[1:] - 1] - totals[strokes.starts[:-1]]


@jit_inline
def point_distance(points: FloatArray, a: int, b: int) -> float:
    return math.sqrt((points[a, X] - points[b, X]) ** 2 + (points[a, Y] - points[b, Y]) ** 2)


@jit_inline
def compute_direction(points: FloatArray, start: int, limit: int, radius: float) -> tuple[float, float]:
    """The unit vector from point `start` to the first point that is `radius` away, or else to point `limit`."""
    step = 1 if limit > start else -1
    other = start + step
    while other != limit and point_distance(points, start, other) < radius:
        other += step
    length = point_distance(points, start, other) + 1e-12
    return (points[other, X] - points[start, X]) / length, (points[other, Y] - points[start, Y]) / length


@jit_kernel
def densify_strokes(strokes: Strokes, spacing: float) -> Strokes:
    """Subdivide segments to at most `spacing` long, and drop repeated points."""
    points, starts = strokes
    piece_counts = np.ones(len(points), np.int64)
    for stroke in range(len(starts) - 1):
        for index in range(starts[stroke] + 1, starts[stroke + 1]):
            min_count = 1 if index == starts[stroke] + 1 else 0
            piece_counts[index] = max(math.ceil(point_distance(points, index - 1, index) / spacing), min_count)
    resampled, new_starts, count = np.empty((piece_counts.sum(), 3), np.float32), np.zeros(len(starts), np.int64), 0
    for stroke in range(len(starts) - 1):
        for index in range(starts[stroke], starts[stroke + 1]):
            for piece in range(piece_counts[index]):
                fraction = 1 - (piece + 1) / piece_counts[index]
                for axis in range(3):
                    resampled[count, axis] = points[index, axis] * (1 - fraction) + points[index - 1, axis] * fraction
                count += 1
        new_starts[stroke + 1] = count
    return Strokes(resampled, new_starts)


@jit_kernel
def smooth_strokes(strokes: Strokes, radius: float) -> Strokes:
    """Smooth dense strokes with a biweight kernel of `radius`, which shrinks toward the fixed endpoints."""
    points, starts = strokes
    smoothed, arc_lengths = points.copy(), np.zeros(len(points))
    for stroke in range(len(starts) - 1):
        first, last = starts[stroke], starts[stroke + 1] - 1
        for index in range(first + 1, last + 1):
            arc_lengths[index] = arc_lengths[index - 1] + point_distance(points, index - 1, index)
        for index in range(first + 1, last):
            window, x, y, total = min(radius, arc_lengths[index], arc_lengths[last] - arc_lengths[index]), 0.0, 0.0, 0.0
            for step in (-1, 1):
                other = index if step == 1 else index - 1
                while abs(arc_lengths[other] - arc_lengths[index]) < window:
                    offset = (arc_lengths[other] - arc_lengths[index]) / window
                    weight = (1 - offset**2) ** 2 * (arc_lengths[other + 1] - arc_lengths[other - 1])
                    x, y, total = x + weight * points[other, X], y + weight * points[other, Y], total + weight
                    other += step
            if total > 0:
                smoothed[index, X], smoothed[index, Y] = x / total, y / total
    return Strokes(smoothed, starts)
