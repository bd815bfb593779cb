"""Piecewise cubic Bezier fitting (Schneider 1990) that preserves corners. Points are complex numbers."""

import math

import numpy as np
from numpy.typing import NDArray

from celwright.array_types import FloatArray, IndexArray
from celwright.jit import jit_inline, jit_kernel
from celwright.strokes.polylines import Strokes, X, Y, compute_direction, point_distance

TOLERANCE = 0.2  # pixels
TANGENT_WINDOW = 1.5
CORNER_COSINE = 0.85  # the cosine of the smallest turning angle that is a corner
ITERATION_COUNT = 3
MAX_RECOVERABLE_ERROR = 4 * TOLERANCE  # reparameterization rarely brings a larger error within TOLERANCE


@jit_inline
def get_point(points: FloatArray, index: int) -> complex:
    return complex(points[index, X], points[index, Y])


@jit_inline
def dot_complex(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@jit_inline
def estimate_tangent(points: FloatArray, index: int, toward: int, first: int, last: int) -> complex:
    """The unit tangent at `index`, pointing to `toward`. Adjacent spans share it, except at a corner."""
    tangent = complex(*compute_direction(points, index, toward, TANGENT_WINDOW))
    if index in (first, last):
        return tangent
    other = complex(*compute_direction(points, index, first if toward > index else last, TANGENT_WINDOW))
    return tangent if -dot_complex(tangent, other) < CORNER_COSINE else (tangent - other) / abs(tangent - other)


@jit_inline
def find_chord_deviation(points: FloatArray, start: int, end: int) -> tuple[float, int]:
    """The largest distance from a span to its chord, and the index of that point."""
    origin, chord = get_point(points, start), get_point(points, end) - get_point(points, start)
    max_error, max_index = 0.0, (start + end) // 2
    for index in range(start + 1, end):
        offset = get_point(points, index) - origin
        t = min(max(dot_complex(offset, chord) / (dot_complex(chord, chord) + 1e-12), 0.0), 1.0)
        squared_distance = dot_complex(offset - chord * t, offset - chord * t)
        if squared_distance > max_error:
            max_error, max_index = squared_distance, index
    return math.sqrt(max_error), max_index


@jit_inline
def fit_handles(
    points: FloatArray, times: FloatArray, start: int, end: int, tangent_b: complex, tangent_c: complex
) -> tuple[complex, complex, float]:
    """Least-squares control points b and c along two tangents, with reparameterization; and the largest error."""
    a, d = get_point(points, start), get_point(points, end)
    b, c, max_error, length = a, d, np.inf, 0.0
    times[start] = 0
    for index in range(start + 1, end + 1):
        length += point_distance(points, index - 1, index)
        times[index] = length
    for index in range(start, end + 1):
        times[index] /= length
    for _ in range(ITERATION_COUNT):
        bb, bc, cc, rhs_b, rhs_c = 1e-9, 0.0, 1e-9, 0.0, 0.0
        for index in range(start + 1, end):
            t, s = times[index], 1 - times[index]
            basis_b, basis_c = 3 * s * s * t, 3 * s * t * t
            residual = get_point(points, index) - a * (s * s * s + basis_b) - d * (t * t * t + basis_c)
            bb, cc = bb + basis_b * basis_b, cc + basis_c * basis_c
            bc += basis_b * basis_c * dot_complex(tangent_b, tangent_c)
            rhs_b += basis_b * dot_complex(residual, tangent_b)
            rhs_c += basis_c * dot_complex(residual, tangent_c)
        determinant = bb * cc - bc * bc
        length_b, length_c = (rhs_b * cc - rhs_c * bc) / determinant, (rhs_c * bb - rhs_b * bc) / determinant
        if not (0 < length_b < length and 0 < length_c < length):
            length_b = length_c = length / 3
        b, c, max_error = a + tangent_b * length_b, d + tangent_c * length_c, 0.0
        for index in range(start + 1, end):
            t, s = times[index], 1 - times[index]
            error = get_point(points, index) - (s * s * (a * s + 3 * b * t) + t * t * (3 * c * s + d * t))
            derivative = 3 * ((b - a) * s * s + 2 * (c - b) * s * t + (d - c) * t * t)
            step = dot_complex(error, derivative) / (dot_complex(derivative, derivative) + 1e-12)
            times[index] = min(max(t + step, 0.0), 1.0)
            max_error = max(max_error, dot_complex(error, error))
            if max_error > MAX_RECOVERABLE_ERROR**2:
                return b, c, np.inf
    return b, c, math.sqrt(max_error)


@jit_kernel
def fit_bezier_curves(strokes: Strokes) -> tuple[NDArray[np.complex128], IndexArray]:
    """Nx3 curves (two control points, NaN for a straight line, and the end), and each stroke's offset in them."""
    points, starts = strokes
    curves, offsets = np.empty((len(points), 3), np.complex128), np.zeros(len(starts), np.int64)
    times, stack, count = np.empty(len(points)), np.empty(len(points), np.int64), 0
    for stroke in range(len(starts) - 1):
        first, last = starts[stroke], starts[stroke + 1] - 1
        start, stack[0], depth = first, last, 1
        while depth:
            end = stack[depth - 1]
            error, split = find_chord_deviation(points, start, end)
            b = c = complex(np.nan)
            if error > TOLERANCE / 2:
                tangent_b = estimate_tangent(points, start, end, first, last)
                tangent_c = estimate_tangent(points, end, start, first, last)
                b, c, error = fit_handles(points, times, start, end, tangent_b, tangent_c)
            if error > TOLERANCE:
                stack[depth], depth = split, depth + 1
            else:
                curves[count, 0], curves[count, 1], curves[count, 2] = b, c, get_point(points, end)
                start, depth, count = end, depth - 1, count + 1
        offsets[stroke + 1] = count
    return curves[:count], offsets
