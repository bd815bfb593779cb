"""Evenly spaced streamlines of a line field (Jobard and Lefer 1997). Lengths are in the field's samples.

A line field has no sign, so it is stored as complex numbers with twice the angle, which can be averaged.
"""

import cmath
import math

import numpy as np
from numpy.typing import NDArray

from celwright.array_types import FloatArray, UInt8Array
from celwright.jit import jit_inline, jit_kernel
from celwright.strokes.polylines import VALUE, Strokes, X, Y

LineField = NDArray[np.complex64]  # HxW

# From other streamlines, as fractions of the spacing. Lines of later levels must fit through uneven gaps.
SEED_CLEARANCE, END_CLEARANCE, INFILL_END_CLEARANCE = 0.75, 0.6, 0.35
MIN_STEP_COSINE = 0.94  # a sharper turn ends a streamline, as at a singularity
MAX_TOTAL_TURN = 5.5  # radians; it keeps a streamline from circling onto itself
MIN_POINT_COUNT, MAX_STEP_COUNT = 9, 2048


@jit_inline
def sample_direction(field: LineField, point: complex, heading: complex) -> complex:
    """The field's unit direction at `point`, with the sign that is nearer to `heading`."""
    direction = cmath.exp(0.5j * cmath.phase(field[int(point.imag), int(point.real)]))
    return direction if (direction * heading.conjugate()).real >= 0 else -direction


@jit_inline
def is_free(levels: UInt8Array, distances: FloatArray, point: complex, level: int, clearance: float) -> bool:
    if not (0 <= point.real < levels.shape[1] and 0 <= point.imag < levels.shape[0]):
        return False
    row, column = int(point.imag), int(point.real)
    return levels[row, column] > level and distances[row, column] >= clearance * clearance


@jit_inline
def mark_point(distances: FloatArray, point: complex, radius: float) -> None:
    """Lower the squared `distances` to the nearest streamline within `radius` of `point`."""
    x, y = point.real - 0.5, point.imag - 0.5
    for row in range(max(math.ceil(y - radius), 0), min(int(y + radius) + 1, distances.shape[0])):
        for column in range(max(math.ceil(x - radius), 0), min(int(x + radius) + 1, distances.shape[1])):
            distances[row, column] = min(distances[row, column], (column - x) ** 2 + (row - y) ** 2)


@jit_kernel
def trace_streamlines(field: LineField, levels: UInt8Array, spacings: FloatArray) -> Strokes:
    """Fill the samples where `levels` (HxW) exceeds i with lines `spacings[i]` apart, between those of lower i."""
    height, width = levels.shape
    distances, path = np.full((height, width), np.inf, np.float32), np.empty(2 * MAX_STEP_COUNT + 1, np.complex128)
    points, starts = [0j][:0], [0]
    for level, spacing in enumerate(spacings):
        queue_index = scan_index = 0
        end_clearance = (INFILL_END_CLEARANCE if level else END_CLEARANCE) * spacing
        while queue_index < 2 * len(points) or scan_index < levels.size:
            if queue_index < 2 * len(points):  # a seed on each side of each point
                point = points[queue_index // 2]
                seed = point + sample_direction(field, point, 1 + 0j) * spacing * (1j if queue_index & 1 else -1j)
                queue_index += 1
            else:
                seed, scan_index = complex(scan_index % width + 0.5, scan_index // width + 0.5), scan_index + 3
            if not is_free(levels, distances, seed, level, SEED_CLEARANCE * spacing):
                continue
            first = last = MAX_STEP_COUNT
            path[first], total_turn = seed, 0.0
            for sign in (1, -1):
                point, heading = seed, sign * sample_direction(field, seed, 1 + 0j)
                for _ in range(MAX_STEP_COUNT):
                    point += heading
                    if not is_free(levels, distances, point, level, end_clearance):
                        break
                    direction = sample_direction(field, point, heading)
                    turn, heading = direction * heading.conjugate(), direction
                    total_turn += sign * turn.imag
                    if turn.real < MIN_STEP_COSINE or abs(total_turn) > MAX_TOTAL_TURN:
                        break
                    first, last = first - (sign < 0), last + (sign > 0)
                    path[last if sign > 0 else first] = point
            if last - first + 1 >= MIN_POINT_COUNT:
                for point in path[first : last + 1]:
                    points.append(point)
                    mark_point(distances, point, SEED_CLEARANCE * spacing)
                starts.append(len(points))
    packed = np.empty((len(points), 3), np.float32)
    for index, point in enumerate(points):
        packed[index, X], packed[index, Y], packed[index, VALUE] = point.real, point.imag, 1
    return Strokes(packed, np.array(starts))
