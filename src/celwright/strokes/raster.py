"""Antialiased rasterization of strokes, with round caps and joins."""

import math

from celwright.array_types import FloatArray, UInt8Array
from celwright.jit import jit_inline, jit_kernel
from celwright.strokes.polylines import Strokes, X, Y, point_distance

MAX_SEGMENT_LENGTH = 12  # pixels, which keeps the bounding box of a diagonal segment small


@jit_inline
def rasterize_segment(coverage: UInt8Array, points: FloatArray, start: int, end: int, width: float) -> None:
    """Draw the segment between points `start` and `end` into `coverage` (HxW), keeping each pixel's maximum."""
    piece_count = max(math.ceil(point_distance(points, start, end) / MAX_SEGMENT_LENGTH), 1)
    dx, dy = (points[end, X] - points[start, X]) / piece_count, (points[end, Y] - points[start, Y]) / piece_count
    radius, inverse_square, peak = max(width, 1) / 2 + 0.5, 1 / (dx * dx + dy * dy + 1e-12), 255 * min(width, 1)
    for piece in range(piece_count):
        x, y = points[start, X] + piece * dx - 0.5, points[start, Y] + piece * dy - 0.5
        left, right = math.ceil(min(x, x + dx) - radius), math.floor(max(x, x + dx) + radius)
        top, bottom = math.ceil(min(y, y + dy) - radius), math.floor(max(y, y + dy) + radius)
        for row in range(max(top, 0), min(bottom + 1, coverage.shape[0])):
            for column in range(max(left, 0), min(right + 1, coverage.shape[1])):
                t = min(max(((column - x) * dx + (row - y) * dy) * inverse_square, 0.0), 1.0)
                distance = math.sqrt((column - x - t * dx) ** 2 + (row - y - t * dy) ** 2)
                coverage[row, column] = max(coverage[row, column], int(min(radius - distance, 1.0) * peak + 0.5))


@jit_kernel
def rasterize_strokes(coverage: UInt8Array, strokes: Strokes, width: float, step: float) -> None:
    """Draw strokes `width` pixels wide into `coverage`, skipping points within `step` of the last one drawn."""
    points, starts = strokes
    for stroke in range(len(starts) - 1):
        previous, last = starts[stroke], starts[stroke + 1] - 1
        for index in range(previous + 1, last + 1):
            is_far = point_distance(points, previous, index) >= step
            if index == last or is_far or point_distance(points, index, index + 1) >= 2 * step:
                rasterize_segment(coverage, points, previous, index, width)
                previous = index


@jit_kernel
def draw_varying_strokes(coverage: UInt8Array, strokes: Strokes, widths: FloatArray) -> None:
    """Draw dense strokes through every second point, with the per-point `widths`."""
    points, starts = strokes
    for stroke in range(len(starts) - 1):
        last = starts[stroke + 1] - 1
        for index in range(starts[stroke], last, 2):
            rasterize_segment(coverage, points, index, min(index + 2, last), widths[index])
