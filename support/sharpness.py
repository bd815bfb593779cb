"""Measurement of edge sharpness."""

import cv2
import numpy as np

from celwright.imgproc.ops import rescale_image

HALF_PROFILE = 10  # pixels on each side of an edge
STEPS_PER_PIXEL = 4


def measure_edge_widths(image, min_contrast=40):
    """Return the 10-90% rise distance in pixels at points on the main edges.

    Edges are detected in a downscaled copy, so that soft and hard ones are equally likely to be sampled.
    """
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    factor = 1000 / max(gray.shape)
    edges = cv2.Canny(rescale_image(gray, factor), 100, 200)
    ys, xs = (np.float32((axis + 0.5) / factor) for axis in np.nonzero(edges))
    luma = gray.astype(np.float32)
    smooth = cv2.GaussianBlur(luma, (0, 0), 2)
    points = list(zip(xs, ys, strict=True))
    widths = [measure_profile_width(luma, smooth, x, y, min_contrast) for x, y in points[:: len(points) // 2000 + 1]]
    return np.array([width for width in widths if width is not None])


def measure_profile_width(luma, smooth, x, y, min_contrast):
    patch = cv2.getRectSubPix(smooth, (9, 9), (float(x), float(y)))
    dy, dx = (part.mean() for part in np.gradient(patch))
    offsets = np.arange(-HALF_PROFILE, HALF_PROFILE, 1 / STEPS_PER_PIXEL, np.float32)[None] / (np.hypot(dx, dy) + 1e-6)
    profile = cv2.remap(luma, x + dx * offsets, y + dy * offsets, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
    # The low and high levels are the extremes within 6 pixels on each side of the steepest rise.
    middle, radius = int(np.diff(profile).argmax()), 6 * STEPS_PER_PIXEL
    before, after = profile[max(middle - radius, 0) : middle + 1][::-1], profile[middle + 1 : middle + radius + 1]
    low, high = before.min(), after.max()
    if high - low < min_contrast:
        return None
    margin = 0.1 * (high - low)
    return ((before <= low + margin).argmax() + (after >= high - margin).argmax() + 1) / STEPS_PER_PIXEL
