"""Postprocessing of the network's line maps (HxW, 255 on a line)."""

import cv2
import numpy as np

from celwright.array_types import UInt8Array
from celwright.imgproc.components import keep_seeded_components

NEAR_KERNEL, RECONNECT_KERNEL = (cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)) for side in (7, 9))
ADJACENT_KERNEL = np.ones((3, 3), np.uint8)
STRONG_COVERAGE, MIN_STRONG_PIXELS = 160, 4


def merge_line_maps(form: UInt8Array, ink: UInt8Array | None = None) -> UInt8Array:
    """The union of `ink` and the `form` lines that do not run parallel to it. Form lines that meet ink stay joined."""
    if ink is None:
        return form
    is_ink, is_form = (cv2.threshold(line_map, 127, 255, cv2.THRESH_BINARY)[1] for line_map in (ink, form))
    # Where both maps have the same line, the form may fill a gap in the ink.
    near_ink = cv2.dilate(cv2.subtract(is_ink, cv2.dilate(is_form, ADJACENT_KERNEL)), NEAR_KERNEL)
    near_ink = cv2.max(near_ink, cv2.dilate(is_ink, ADJACENT_KERNEL))
    isolated_form = cv2.subtract(is_form, near_ink)
    return cv2.max(ink, cv2.min(form, cv2.max(cv2.bitwise_not(near_ink), cv2.dilate(isolated_form, RECONNECT_KERNEL))))


def remove_specks(line_map: UInt8Array) -> UInt8Array:
    """Hysteresis threshold: remove connected components with fewer than MIN_STRONG_PIXELS strong pixels."""
    return keep_seeded_components(line_map, line_map >= STRONG_COVERAGE, MIN_STRONG_PIXELS)
