"""The teacher: a slow filter that turns a photo into the layers the network learns to predict."""

import numpy as np

from celwright.array_types import UInt8Array
from celwright.cartoon.outlines import DISTANCE_UNIT
from celwright.imgproc.ops import lab_to_rgb, rgb_to_lab
from celwright.training.cartoon.teacher.fill import extract_structure, generate_fills
from celwright.training.cartoon.teacher.lighting import correct_lighting
from celwright.training.cartoon.teacher.lines import detect_creases, detect_outlines
from celwright.training.cartoon.teacher.regions import compute_region_masks

TEACHER_VERSION = 2  # part of the cache key: raise it when the targets change
FILL_COUNT = 3
FIRST_LINE_LAYER = 3 + 3 * FILL_COUNT


def generate_targets(photo: UInt8Array) -> UInt8Array:
    """Return HxWx15 targets: the photo, FILL_COUNT RGB fills (mild to strong), outline distance, weight, creases."""
    lab = correct_lighting(rgb_to_lab(photo))
    masks = compute_region_masks(lab)
    structure = extract_structure(lab, masks)
    fills = generate_fills(lab, structure, masks)
    distance, weight = detect_outlines(lab, structure, fills[1], masks)
    lines = np.dstack([distance / DISTANCE_UNIT, weight * 255, detect_creases(lab, structure, masks) * 255])
    return np.dstack([photo, *map(lab_to_rgb, fills), lines.round().clip(0, 255).astype(np.uint8)])
