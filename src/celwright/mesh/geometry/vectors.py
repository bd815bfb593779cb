"""3D vectors as tuples, which Numba keeps in registers."""

import math

import numpy as np

from celwright.array_types import AnyArray, FloatArray
from celwright.jit import jit_inline

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]  # rows
EPSILON = 1e-300


@jit_inline
def get_row(array: AnyArray, index: int) -> Vector:
    row = np.uint64(index)  # unsigned, so that Numba omits the check for a negative index
    return np.float64(array[row, 0]), np.float64(array[row, 1]), np.float64(array[row, 2])


@jit_inline
def set_row(array: FloatArray, index: int, vector: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = vector


@jit_inline
def add_vec(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@jit_inline
def sub_vec(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@jit_inline
def sub_rows(array: FloatArray, a: int, b: int) -> Vector:
    """Return `array[a] - array[b]`."""
    return sub_vec(get_row(array, a), get_row(array, b))


@jit_inline
def scale_vec(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@jit_inline
def mix_vec(a: Vector, weight_a: float, b: Vector, weight_b: float) -> Vector:
    """Return the linear combination `weight_a * a + weight_b * b`."""
    return a[0] * weight_a + b[0] * weight_b, a[1] * weight_a + b[1] * weight_b, a[2] * weight_a + b[2] * weight_b


@jit_inline
def lerp_vec(a: Vector, b: Vector, t: float) -> Vector:
    """Interpolate linearly. The result is exact at `t` = 0 and 1."""
    return mix_vec(a, 1 - t, b, t)


@jit_inline
def dot_vec(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@jit_inline
def multiply_matrix(matrix: Matrix, a: Vector) -> Vector:
    return dot_vec(matrix[0], a), dot_vec(matrix[1], a), dot_vec(matrix[2], a)


@jit_inline
def cross_vec(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@jit_inline
def get_norm(a: Vector) -> float:
    return math.sqrt(dot_vec(a, a))


@jit_inline
def normalize_vec(a: Vector) -> Vector:
    """Scale to unit length. The zero vector is returned unchanged."""
    return scale_vec(a, 1 / math.sqrt(dot_vec(a, a) + EPSILON))
