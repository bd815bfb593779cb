"""Edge-preserving weighted least squares (WLS) smoothing, solved along rows and columns alternately."""

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.imgproc.ops import gaussian_blur
from celwright.jit import jit_kernel
from celwright.training.cartoon.teacher.filters import compute_norm

PASSES = (16 / 21, 4 / 21, 1 / 21)  # decreasing, so that each pass removes the previous one's streaks


@jit_kernel
def solve_columns(image: FloatArray, weights: FloatArray) -> FloatArray:
    """Solve each column's tridiagonal system (Thomas algorithm). `weights` couples a pixel to the one below it."""
    height, width, channels = image.shape
    result, upper = image.copy(), np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            above, below = weights[y - 1, x] if y else 0, weights[y, x] if y < height - 1 else 0
            scale = 1 / (1 + below + above * (1 - upper[y - 1, x]))
            upper[y, x] = below * scale
            for channel in range(channels):
                result[y, x, channel] = (result[y, x, channel] + above * result[y - 1, x, channel]) * scale
    for y in range(height - 2, -1, -1):
        for x in range(width):
            for channel in range(channels):
                result[y, x, channel] += upper[y, x] * result[y + 1, x, channel]
    return result


def apply_wls_smoothing(image: FloatArray, x_weights: FloatArray, y_weights: FloatArray) -> FloatArray:
    """Smooth an HxWxC `image`. The radius in pixels is about the square root of the neighbor weights."""
    x_weights = cv2.transpose(x_weights)
    for factor in PASSES:
        image = cv2.transpose(solve_columns(cv2.transpose(image), x_weights * factor))
        image = solve_columns(image, y_weights * factor)
    return image


def remove_texture(lab: FloatArray, amount: FloatArray | float, sigma: float, iterations: int) -> FloatArray:
    """Relative total variation (Xu et al., 2012): within a window, texture gradients cancel and edge gradients add."""
    result = lab
    for _ in range(iterations):
        gradients = np.diff(result, axis=1, append=result[:, -1:]), np.diff(result, axis=0, append=result[-1:])
        smoothness = amount / (np.hypot(*map(compute_norm, gradients)) + 0.6)
        weights = (smoothness / (compute_norm(gaussian_blur(gradient, sigma)) + 0.12) for gradient in gradients)
        result = apply_wls_smoothing(lab, *weights)
        sigma = max(sigma / 1.7, 0.6)
    return result
