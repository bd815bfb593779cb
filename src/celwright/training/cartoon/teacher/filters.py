"""The teacher's smoothing filters; sizes are in pixels."""

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.edges import sum_channels


def make_disk_kernel(radius: int) -> UInt8Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def compute_norm(vectors: FloatArray) -> FloatArray:
    return np.sqrt(sum_channels(np.square(vectors)))


def compute_median_magnitude(values: FloatArray, kernel_size: int) -> FloatArray:
    """Return the local median of |values|, capped near 6. Unlike a mean, it ignores an isolated edge or eye."""
    return cv2.medianBlur(cv2.convertScaleAbs(values, alpha=40), kernel_size).astype(np.float32) / 40


def apply_median_filter(lab: FloatArray) -> FloatArray:
    return cv2.medianBlur(cv2.medianBlur(lab, 5), 5)


def apply_bilateral(lab: FloatArray, sigma_color: float, sigma_space: float) -> FloatArray:
    return cv2.bilateralFilter(lab, 2 * round(1.5 * sigma_space) + 1, sigma_color, sigma_space)
