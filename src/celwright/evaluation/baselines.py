"""Classical edge detectors, as baselines for line models. Each returns one mask per parameter setting."""

import cv2
import numpy as np

from celwright.array_types import BoolArray, UInt8Array
from celwright.imgproc.ops import gaussian_blur


def to_gray(rgb: UInt8Array) -> UInt8Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)


def detect_canny(rgb: UInt8Array) -> list[BoolArray]:
    """Canny on all three channels, with and without a prior blur, at eight thresholds."""
    images, thresholds = (rgb, gaussian_blur(rgb, 1.0)), (15, 30, 50, 80, 120, 170, 240, 340)
    return [cv2.Canny(image, high / 2, high, L2gradient=True) > 0 for image in images for high in thresholds]


def detect_xdog(rgb: UInt8Array) -> list[BoolArray]:
    """Winnemoeller's extended difference of Gaussians (XDoG), with and without its shading term."""
    masks = []
    for sigma in (0.6, 1.0, 1.6, 2.4):
        narrow, wide = gaussian_blur(to_gray(rgb), sigma), gaussian_blur(to_gray(rgb), 1.6 * sigma)
        masks += [narrow - tau * wide < -epsilon for tau in (1, 0.98) for epsilon in (0.3, 0.7, 1.5, 3, 6)]
    return masks


def detect_threshold(rgb: UInt8Array) -> list[BoolArray]:
    lightness = to_gray(rgb)
    return [lightness < threshold for threshold in (10, 20, 30, 45, 60, 80, 100, 130, 160)]


def detect_nothing(rgb: UInt8Array) -> list[BoolArray]:
    return [np.zeros(rgb.shape[:2], bool)]


BASELINES = {"Canny": detect_canny, "XDoG": detect_xdog, "Threshold": detect_threshold, "Blank page": detect_nothing}
