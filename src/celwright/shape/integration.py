"""Integration of normals into a depth map that keeps the jumps at occluding contours."""

import numpy as np

from celwright.array_types import BoolArray, FloatArray
from celwright.shape.poisson import PoissonSystem, sum_incident_edges

PRIOR_WAVELENGTH = 0.05  # of the longer side; the prior determines larger features, and the normals smaller ones
JUMP_SCALE = 0.6  # in pixels; an edge with this residual has half the weight
REWEIGHTING_ROUNDS = 3
MIN_NORMAL_Z = 0.12  # bounds the slope


def weigh_edges(normals: FloatArray, depth: FloatArray, mask: BoolArray, axis: int) -> tuple[FloatArray, FloatArray]:
    """The weight and the expected depth difference of each edge between neighbors along the array axis `axis`."""
    start, end = (np.s_[:, :-1], np.s_[:, 1:]) if axis else (np.s_[:-1], np.s_[1:])
    # A chord of a circle is perpendicular to the mean of the normals at its ends. Rows run against y.
    mean = (normals[start] + normals[end]) / 2
    normal_z = np.maximum(mean[..., 2], MIN_NORMAL_Z)
    difference = (-mean[..., 0] if axis else mean[..., 1]) / normal_z
    residual = normal_z * (np.diff(depth, axis=axis) - difference)
    return (mask[start] & mask[end]) * normal_z**2 / (1 + (residual / JUMP_SCALE) ** 2), difference


def integrate_normals(normals: FloatArray, prior: FloatArray, mask: BoolArray) -> FloatArray:
    """Return the depth, in pixels, that fits `normals` (HxWx3) and stays near `prior` inside `mask`.

    Iteratively reweighted least squares with a Cauchy loss: edges that contradict the normals become jumps.
    """
    screening = mask * np.float32(1 / max(PRIOR_WAVELENGTH * max(mask.shape), 1) ** 2)
    depth = prior
    for _ in range(REWEIGHTING_ROUNDS):
        (horizontal, dx), (vertical, dy) = (weigh_edges(normals, depth, mask, axis) for axis in (1, 0))
        right_side = screening * prior + sum_incident_edges(horizontal * dx, vertical * dy, -1)
        depth = PoissonSystem(screening, horizontal, vertical).solve(right_side, depth, tolerance=0.02)
    return depth
