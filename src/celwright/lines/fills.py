"""Plotter fills for dots and solid marks, which have no centerline. Lengths are in line map pixels."""

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, UInt8Array
from celwright.imgproc.components import keep_seeded_components
from celwright.strokes.polylines import Strokes, densify_strokes, pack_strokes, smooth_strokes

MIN_AREA = 3  # of undrawn ink; a smaller region is noise
MARGIN, THIN_MARGIN = 7, 2  # how far a mark extends from its undrawn pixels, through broad and through thin ink
SUPERSAMPLING = 3
RING_SPACING = 0.7  # as a fraction of the pen width; the overlap closes the gaps at corners
MIN_OVERLAP = 0.6  # between rings, or antialiasing leaves them gray
DOT_LENGTH = 0.1  # plotter programs discard paths of zero length


def find_marks(solid: BoolArray, undrawn: BoolArray) -> list[tuple[FloatArray, UInt8Array]]:
    """The (x, y) origin and the mask of each region of `solid` around `undrawn` pixels."""
    mask = keep_seeded_components(undrawn, undrawn, MIN_AREA).view(np.uint8)
    # The whole mark is filled, so that it stays solid when the lines through it are drawn thinner.
    if not mask.any():
        return []
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    broad: UInt8Array = cv2.morphologyEx(solid.view(np.uint8), cv2.MORPH_OPEN, disk)
    grown = np.empty_like(mask)
    for step in range(MARGIN):
        element = cv2.getStructuringElement(cv2.MORPH_RECT if step % 2 else cv2.MORPH_CROSS, (3, 3))
        cv2.dilate(mask, element, grown)
        grown &= solid.view(np.uint8) if step < THIN_MARGIN else broad
        mask |= grown
    # Outer contours give the bounding boxes faster than `connectedComponentsWithStats`, which visits every pixel.
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    marks = []
    for contour, (*_, parent) in zip(contours, hierarchy[0].tolist(), strict=True):
        if parent < 0:
            left, top, width, height = cv2.boundingRect(contour)
            box, seed = mask[top : top + height, left : left + width].copy(), contour[0, 0] - (left, top)
            cv2.floodFill(box, None, seed.tolist(), 2, flags=8)  # excludes the other marks in the box
            marks.append((np.array([left, top]), (box == 2).view(np.uint8)))
    return marks


def fill_marks(marks: list[tuple[FloatArray, UInt8Array]], pen_width: float) -> Strokes:
    """Strokes that cover each mark when drawn `pen_width` wide."""
    spirals = [origin + spiral for origin, mask in marks for spiral in fill_mask(mask, pen_width)]
    return smooth_strokes(densify_strokes(pack_strokes(spirals), 0.5), 1.0)


def fill_mask(mask: UInt8Array, pen_width: float) -> list[FloatArray]:
    """Concentric rings from the border inward, joined into spirals where they are adjacent."""
    padded = cv2.copyMakeBorder(mask * 255, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    enlarged = cv2.resize(padded, None, fx=SUPERSAMPLING, fy=SUPERSAMPLING) > 127
    depth = cv2.distanceTransform(enlarged.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) / SUPERSAMPLING
    spacing = max(min(RING_SPACING * pen_width, pen_width - MIN_OVERLAP), 1 / SUPERSAMPLING)
    max_depth = float(depth.max())
    # A mark that is thinner than the pen still gets one ring.
    first_level = min(pen_width / 2, 0.75 * max_depth)
    spirals: list[list[FloatArray]] = []
    for level in np.arange(first_level, max_depth, spacing):
        for contour in cv2.findContours((depth > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            ring = (contour[:, 0] + 0.5) / SUPERSAMPLING - 1
            if len(ring) == 1:
                ring = np.vstack([ring, ring + np.array([DOT_LENGTH, 0])])
            append_ring(spirals, ring, 2 * spacing)
    return [np.concatenate(spiral) for spiral in spirals]


def append_ring(spirals: list[list[FloatArray]], ring: FloatArray, max_jump: float) -> None:
    """Continue the last spiral with `ring` if its end is within `max_jump`, or else start a spiral."""
    if spirals and (distances := np.hypot(*(ring - spirals[-1][-1][-1]).T)).min() <= max_jump:
        start = distances.argmin()
    else:
        start = 0
        spirals.append([])
    spirals[-1] += ring[start:], ring[: start + 1]
