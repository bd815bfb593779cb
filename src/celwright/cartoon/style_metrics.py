"""Measurements of a reference image's lines, flatness and grain."""

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.edges import compute_gradient_magnitude
from celwright.imgproc.ops import gaussian_blur, rescale_image

REFERENCE_SIDE = 400  # line widths are measured at this short side
THIN_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))  # wider dark shapes are fills
WIDE_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (19, 19))


def resize_reference(rgb: UInt8Array) -> UInt8Array:
    short, long = sorted(rgb.shape[:2])
    return rescale_image(rgb, min(REFERENCE_SIDE / short, 4 * REFERENCE_SIDE / long))


def to_gray(rgb: UInt8Array) -> FloatArray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)


def remove_lines(rgb: UInt8Array) -> UInt8Array:
    return cv2.morphologyEx(rgb, cv2.MORPH_CLOSE, THIN_KERNEL)


def compute_black_hat(rgb: UInt8Array) -> FloatArray:
    """The morphological black top-hat of the gray image, which responds to thin dark lines."""
    return cv2.morphologyEx(to_gray(rgb), cv2.MORPH_BLACKHAT, THIN_KERNEL)


def measure_ink(rgb: UInt8Array) -> float:
    """The energy of thin dark lines relative to that of the edges that remain without them."""
    lines = compute_black_hat(rgb)
    edges = compute_gradient_magnitude(to_gray(rgb) + lines)
    return float(np.square(lines).mean() / (4 * np.square(edges).mean() + 1))


def compute_fill_gradients(gray: FloatArray) -> tuple[FloatArray, UInt8Array]:
    """The gradient magnitude, and a mask of the fills, which excludes edges and blank paper."""
    gradients = compute_gradient_magnitude(gaussian_blur(gray, 0.7))
    return gradients, (cv2.dilate(gradients, THIN_KERNEL) < 12) & (gray < 245)


def measure_flatness(rgb: UInt8Array) -> float:
    """From 0 for grainy paint to 1 for uniform fills."""
    gradients, is_fill = compute_fill_gradients(to_gray(rgb))
    return float(np.exp(-gradients[is_fill] / 0.7).mean()) if is_fill.any() else 1.0


def measure_grain(rgb: UInt8Array) -> float:
    """The amplitude of fine texture in the fills, in gray levels. Compression noise maps to 0."""
    gray = to_gray(rgb)
    residuals = np.abs(gray - gaussian_blur(gray, 2))[compute_fill_gradients(gray)[1]]
    return float(np.interp(np.median(residuals), (0.9, 1.6, 5), (0, 2.4, 8))) if residuals.size else 0.0


def measure_line_color(rgb: UInt8Array) -> FloatArray:
    """The mean color of the strongest lines, scaled so that no channel exceeds 100."""
    weights = np.square(np.square(compute_black_hat(rgb) / 255))
    color = (rgb * weights[..., None]).sum((0, 1), dtype=np.float64) / (weights.sum() + 1e-9)
    return np.asarray(color * min(1, 100 / (color.max() + 1e-9)), np.float32)


def measure_heavy_ink(rgb: UInt8Array) -> float:
    """The fraction of edge pixels on black strokes, including those too wide for `measure_ink`."""
    brightest = rgb.max(2)
    black = (brightest < 60).astype(np.uint8)
    strokes = cv2.dilate(cv2.morphologyEx(black, cv2.MORPH_TOPHAT, WIDE_KERNEL), THIN_KERNEL)
    edges = compute_gradient_magnitude(to_gray(rgb)) > 12
    # Night scenes are black too, but only ink has bright color nearby.
    beside_color = cv2.dilate(brightest, THIN_KERNEL) > 110
    return float((edges & beside_color & (strokes > 0)).sum() / (edges.sum() + 200))


def measure_outlined_fraction(rgb: UInt8Array) -> float:
    """The fraction of the edges between fills that have a dark line. Dark texture inside a fill does not count."""
    lines = compute_black_hat(rgb)
    fills = cv2.medianBlur(remove_lines(rgb), 9)
    edges = cv2.Canny(fills, 90, 180, L2gradient=True) > 0
    inked = cv2.dilate((lines > 12 + 0.2 * (to_gray(rgb) + lines)).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    return float(((edges & inked).sum() + 50) / (edges.sum() + 50))  # pure line art has no fills, and scores 1


def measure_line_width(rgb: UInt8Array) -> float:
    """The line width, in working pixels, that imitates the reference; 0 if it has no outlines."""
    outlined = measure_outlined_fraction(rgb)
    by_ink = np.interp(measure_ink(rgb), (0.45, 0.7, 1.2, 2.5, 5.0), (0, 1.8, 2.5, 3.3, 4.1))
    # `measure_ink` underestimates lines beside strong color edges, and misses very wide strokes.
    by_fraction = np.interp(outlined, (0.65, 0.85), (0, 2.2))
    by_heavy_ink = np.interp(measure_heavy_ink(rgb), (0.55, 0.8), (0, 4.1))
    return float(max(by_ink * np.interp(outlined, (0.38, 0.56), (0, 1)), by_fraction, by_heavy_ink))
