"""The figure's mask at the input's resolution, from the network's coarser one."""

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, UInt8Array
from celwright.imgproc.components import keep_seeded_components, sum_over_components
from celwright.imgproc.ops import apply_smoothstep, extend_masked, gaussian_blur, rescale_image, resize_image

MAX_REFINED_SIDE = 2048
BAND_RADIUS = 2  # in the network's pixels: how far an edge of the image can move the silhouette
MIN_PART_AREA = 0.004  # of the whole figure's
MAX_GAP = 0.004  # of the longer side: the gaps in an outline that are closed
MAX_OPEN_FRACTION = 0.15  # of the network's mask
CONTRAST_RANGE = (12, 72)  # in 8-bit levels: the difference from the background at a coverage of 0 and of 1


def remove_small_parts(mask: BoolArray) -> BoolArray:
    """Drop the components that are specks beside the largest."""
    areas = sum_over_components(mask, mask)
    return areas > MIN_PART_AREA * areas.max()


def resize_sharply(coverage: FloatArray, height: int, width: int) -> UInt8Array:
    """Resize `coverage` (0 to 1) to 8 bits. Enlarged edges stay about one pixel wide."""
    gain = max(height / coverage.shape[0], 1)
    return cv2.convertScaleAbs(((resize_image(coverage, height, width) - 0.5) * gain + 0.5).clip(0, 1), alpha=255)


def measure_contrast(rgb: UInt8Array, is_background: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return how much each pixel differs from the nearby background, and how plain that is, both from 0 to 1."""
    small, weights = resize_image(rgb, *is_background.shape).astype(np.float32), is_background.astype(np.float32)
    totals = gaussian_blur(weights, 3) + 1e-6
    color = gaussian_blur(small * weights[..., None], 3) / totals[..., None]
    deviation = gaussian_blur(abs(small - color).max(2) * weights, 3) / totals
    color, deviation = (resize_image(extend_masked(item, is_background), *rgb.shape[:2]) for item in (color, deviation))
    difference = np.maximum.reduce(cv2.split(cv2.absdiff(rgb.astype(np.float32), color)))
    return apply_smoothstep(difference, *CONTRAST_RANGE), apply_smoothstep(deviation, 14, 6)


def fill_outline(rgb: UInt8Array, background: FloatArray, probability: FloatArray) -> FloatArray | None:
    """The coverage of the marks on a plain `background` and of the regions that they enclose, by the network's vote.

    Return None if much of the network's figure is open to the outside, as in a sketch with gaps.
    """
    difference = np.maximum.reduce(cv2.split(cv2.absdiff(rgb, (*background, 0))))
    contrast, is_figure = apply_smoothstep(difference.astype(np.float32), *CONTRAST_RANGE), probability > 0.5
    kernel = np.ones((2 * round(MAX_GAP * max(rgb.shape) / 2) + 1,) * 2, np.uint8)
    is_blank = cv2.morphologyEx(difference, cv2.MORPH_CLOSE, kernel) < 2 * CONTRAST_RANGE[0]
    is_border = np.ones_like(is_blank)
    is_border[1:-1, 1:-1] = False
    is_outside = keep_seeded_components(is_blank, is_border, 1)
    if np.sum(is_outside & is_figure) > MAX_OPEN_FRACTION * is_figure.sum():
        return None
    # In a colored figure, a blank region is more often a gap between limbs.
    is_colored = np.sum(is_blank & is_figure) < 0.3 * is_figure.sum()
    votes = sum_over_components(is_blank, probability - (0.9 if is_colored else 0.3))
    is_background = is_outside | (votes < 0)
    coverage = np.where(cv2.dilate(is_background.view(np.uint8), None), contrast, 1)
    coverage *= cv2.dilate((~is_background).view(np.uint8), None)
    return keep_seeded_components(coverage, is_figure, round(MIN_PART_AREA * is_figure.sum()))


def snap_contour(rgb: UInt8Array, probability: FloatArray) -> FloatArray:
    """The network's coverage at the size of `rgb`, with its contour moved to nearby edges on a smooth background."""
    is_figure, size = remove_small_parts(probability > 0.5), rgb.shape[:2]
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * BAND_RADIUS + 1,) * 2)
    outer, inner = cv2.dilate(is_figure.view(np.uint8), kernel), cv2.erode(is_figure.view(np.uint8), kernel)
    coverage = resize_sharply(gaussian_blur(probability * outer, 0.7), *size) / np.float32(255)
    if outer.all():
        return coverage
    contrast, plainness = measure_contrast(rgb, outer == 0)
    is_outer, is_inner = (resize_image(item * np.uint8(255), *size) > 127 for item in (outer, inner))
    # Pixels of the background's color that the outline encloses belong to the figure.
    is_exposed = keep_seeded_components((contrast < 0.5) & ~is_inner, ~is_outer, 1)
    snapped = np.where(cv2.dilate(is_exposed.view(np.uint8), None), contrast, 1)
    # A thin part that the network misses, such as a whisker, stays if it is attached.
    snapped = keep_seeded_components(snapped * (is_outer | (plainness > 0.99)), coverage > 0.5, 1)
    # With no edge nearby, as at a gap in the outline or on a pale figure, the network's contour stands.
    has_edge = cv2.dilate(resize_image(contrast, *probability.shape), kernel, iterations=2)
    weights = plainness * resize_image(apply_smoothstep(has_edge, 0.05, 0.2), *size).clip(0, 1)
    return coverage + (snapped - coverage) * weights


def refine_mask(probability: FloatArray, rgb: UInt8Array, background: FloatArray | None = None) -> UInt8Array:
    """Resize `probability` to the size of `rgb`, following its edges. `background` is its color, if it has one."""
    small, coverage = rescale_image(rgb, min(MAX_REFINED_SIDE / max(rgb.shape), 1)), None
    if background is not None:
        coverage = fill_outline(small, background, resize_image(probability, *small.shape[:2]))
    return resize_sharply(snap_contour(small, probability) if coverage is None else coverage, *rgb.shape[:2])
