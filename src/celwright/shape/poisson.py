"""A solver for weighted, screened Poisson equations on a pixel grid: conjugate gradients with a multigrid cycle."""

from functools import cached_property

import numpy as np

from celwright.array_types import FloatArray

JACOBI_DAMPING = 0.8
MIN_GRID_SIDE = 4
MAX_ITERATIONS = 60


def sum_blocks(values: FloatArray, height: int, width: int) -> FloatArray:
    """Sum each block of `height` by `width` pixels, padding with zeros."""
    padded = np.pad(values, [(0, -values.shape[0] % height), (0, -values.shape[1] % width)])
    return np.add.reduce([padded[y::height, x::width] for y in range(height) for x in range(width)])


def sum_incident_edges(horizontal: FloatArray, vertical: FloatArray, start_sign: int) -> FloatArray:
    """At each pixel, the sum over the edges that end there, plus `start_sign` times that over those that start."""
    total = np.zeros((horizontal.shape[0], vertical.shape[1]), np.float32)
    total[:, 1:] += horizontal
    total[:, :-1] += start_sign * horizontal
    total[1:] += vertical
    total[:-1] += start_sign * vertical
    return total


class PoissonSystem:
    """The matrix of `sum(screening * z**2) + sum(weight * (z[end] - z[start])**2)`, over pixels and their edges.

    `screening` is HxW, and the weights `horizontal` and `vertical` are Hx(W-1) and (H-1)xW. Each connected set of
    pixels needs some screening. A pixel whose screening and weights are all 0 is not an unknown.
    """

    def __init__(self, screening: FloatArray, horizontal: FloatArray, vertical: FloatArray) -> None:
        self.screening, self.horizontal, self.vertical = screening, horizontal, vertical
        diagonal = screening + sum_incident_edges(horizontal, vertical, 1)
        self.jacobi_step = np.divide(JACOBI_DAMPING, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)

    @cached_property
    def coarse_system(self) -> "PoissonSystem":
        horizontal, vertical = sum_blocks(self.horizontal[:, 1::2], 2, 1), sum_blocks(self.vertical[1::2], 1, 2)
        return PoissonSystem(sum_blocks(self.screening, 2, 2), horizontal / 2, vertical / 2)

    def multiply(self, values: FloatArray) -> FloatArray:
        flows = self.horizontal * np.diff(values, axis=1), self.vertical * np.diff(values, axis=0)
        return self.screening * values + sum_incident_edges(*flows, -1)

    def run_v_cycle(self, residual: FloatArray) -> FloatArray:
        values, (height, width) = self.jacobi_step * residual, residual.shape
        if max(height, width) > MIN_GRID_SIDE:
            correction = self.coarse_system.run_v_cycle(sum_blocks(residual - self.multiply(values), 2, 2))
            values += correction.repeat(2, 0).repeat(2, 1)[:height, :width] * (self.jacobi_step > 0)
        return values + self.jacobi_step * (residual - self.multiply(values))

    def solve(self, right_side: FloatArray, initial: FloatArray | None = None, tolerance: float = 1e-3) -> FloatArray:
        """Iterate until the error's norm is about `tolerance` times that of `initial`, which is 0 by default."""
        values = np.zeros_like(self.screening) if initial is None else initial.copy()
        residual = right_side - self.multiply(values)
        direction = self.run_v_cycle(residual)
        error = initial_error = (residual * direction).sum()
        for _ in range(MAX_ITERATIONS):
            if error <= tolerance**2 * initial_error + 1e-12:
                break
            product = self.multiply(direction)
            step = error / (direction * product).sum()
            values += step * direction
            residual -= step * product
            preconditioned = self.run_v_cycle(residual)
            previous_error, error = error, (residual * preconditioned).sum()
            direction = preconditioned + error / previous_error * direction
        return values
