"""Channel bases (a transform coding) that minimize the effect of 8-bit rounding on the layers that follow."""

from collections.abc import Sequence

import numpy as np

from celwright.array_types import FloatArray


def compute_channel_ranges(pixels: FloatArray) -> FloatArray:
    """Return each channel's peak magnitude, with a floor for channels that were inactive in calibration."""
    peaks = np.abs(pixels).max(1).astype(float)
    return peaks.clip(0.05 * peaks.max() + 1e-3)


def compute_matrix_power(matrix: FloatArray, exponent: float) -> FloatArray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values.clip(1e-4 * values.max() + 1e-12) ** exponent @ vectors.T


def compute_min_error_basis(activations: Sequence[FloatArray], kernels: Sequence[FloatArray]) -> FloatArray:
    """Return a CxC basis for CxN `activations` that only the convolutions with these `kernels` consume.

    It balances the activations' covariance against the kernels' sensitivity. A Hartley transform then spreads the few
    directions that carry color over all channels, whose rounding errors average out.
    """
    covariance = np.mean([pixels.astype(float) @ pixels.T / pixels.shape[1] for pixels in activations], 0)
    sensitivity = np.sum([np.einsum("oiyx,ojyx->ij", weights, weights) for weights in kernels], 0)
    root = compute_matrix_power(sensitivity, 0.5)
    balanced = root @ covariance @ root
    count = len(covariance)
    angles = 2 * np.pi * np.outer(np.arange(count), np.arange(count)) / count
    mixing = (np.cos(angles) + np.sin(angles)) / np.sqrt(count)
    vectors = np.linalg.eigh(balanced)[1]
    vectors *= np.sign(vectors.sum(0) + 1e-9)
    return compute_matrix_power(sensitivity, -0.5) @ compute_matrix_power(balanced, 0.25) @ vectors @ mixing
