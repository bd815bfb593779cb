"""Finds a photo's subject by prompting a segmentation model. Coordinates run from 0 to 1."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, UInt8Array
from celwright.imgproc.components import sum_over_components
from celwright.imgproc.ops import gaussian_blur, resize_image

GRID_POINTS = np.array(list(product((0.3, 0.5, 0.7), (0.3, 0.5, 0.72))))
FRAME_BOX = np.array((0.03, 0.03, 0.97, 1))
WHOLE_OBJECT = 0  # the index of that mask in SAM 2's output; the others are usually parts
REFINEMENT_POINT_COUNT = 5
MAX_SUPERSAMPLED_PIXELS = 32_000_000
MIN_ISLAND_SHARE, MIN_HOLE_SHARE = 0.1, 0.004  # of the subject's area
MAX_HOLE_SHARE = 0.5  # a larger hole is the content of a bowl or a frame
MAX_HOLE_LOGIT = -2.5  # a hole with a higher mean is an uncertain part of the subject


class Masks(NamedTuple):
    logits: FloatArray  # NxHxW, positive inside
    quality: FloatArray  # the IoU that the model predicts for each


MaskPredictor = Callable[[FloatArray, FloatArray | None], Masks]  # from Nx2 points on one object, and its box


def compute_iou(masks: BoolArray, mask: BoolArray) -> FloatArray:
    return (masks & mask).sum((1, 2)) / ((masks | mask).sum((1, 2)) + 1)


def score_salience(candidates: Masks) -> FloatArray:
    """High for a confident, large and central mask that several prompts agree on, and that avoids the frame."""
    masks = candidates.logits > 0
    rows, columns = (np.linspace(-1, 1, side) for side in masks.shape[1:])
    centrality = (masks * np.exp(-(rows[:, None] ** 2) / 0.8 - columns**2 / 0.5)).mean((1, 2))
    stability = (candidates.logits > 1).sum((1, 2)) / ((candidates.logits > -1).sum((1, 2)) + 1)
    agreement = np.array([np.sum(compute_iou(masks, mask) ** 2) for mask in masks])
    # A portrait is cut off by the bottom edge, but only a background spans the top or both sides.
    top, bottom, left, right = (edge.mean(1) for edge in (masks[:, 2], masks[:, -3], masks[..., 2], masks[..., -3]))
    contact = top + 0.2 * bottom + 0.5 * (left + right) + 2 * np.minimum(left, right)
    return np.sqrt(candidates.quality * centrality * agreement**0.5) * stability * np.exp(-2.5 * contact)


def sample_interior_points(mask: BoolArray) -> FloatArray:
    """Points far from the edge of `mask` and from each other."""
    free, points = np.pad(mask, 1).astype(np.uint8), []
    for _ in range(REFINEMENT_POINT_COUNT):
        _, depth, _, center = cv2.minMaxLoc(cv2.distanceTransform(free, cv2.DIST_L2, 5))
        if depth:
            points.append(center)
            cv2.circle(free, center, round(depth), 0, -1)
    return (np.array(points) - 0.5) / mask.shape[::-1]


def clean_logits(logits: FloatArray) -> FloatArray:
    """Drop islands, and fill the holes that are small, uncertain or very large."""
    logits = gaussian_blur(logits, 0.8)
    areas = sum_over_components(logits > 0, logits > 0)
    logits[(areas > 0) & (areas < MIN_ISLAND_SHARE * areas.max())] = -2
    is_outside, is_frame = logits <= 0, np.pad(np.zeros_like(logits[1:-1, 1:-1]), 1, constant_values=1)
    hole_areas, sums, contacts = (sum_over_components(is_outside, values) for values in (is_outside, logits, is_frame))
    shares = hole_areas / max(float(areas.max()), 1)
    is_filled = np.where(shares > MAX_HOLE_SHARE, contacts == 0, sums > MAX_HOLE_LOGIT * hole_areas)
    logits[is_outside & (is_filled | (shares < MIN_HOLE_SHARE))] = 2
    return logits


def refine_logits(predict: MaskPredictor, logits: FloatArray) -> FloatArray:
    """Prompt again with the mask's box and interior, which is unambiguous and so gives a cleaner mask."""
    logits = clean_logits(logits)
    if not (mask := logits > 0).any():
        return logits
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.array((left, top, left + width, top + height)) / np.tile(mask.shape[::-1], 2)
    refined = predict(sample_interior_points(mask), box)
    best = np.argmax(refined.quality * compute_iou(refined.logits > 0, mask))
    return clean_logits((refined.logits[best] + logits) / 2)


def find_subject(predict: MaskPredictor, points: FloatArray) -> FloatArray:
    """The logits of the objects at `points` (Nx2), or without points, of the most salient object."""
    if len(points):
        objects = [refine_logits(predict, predict(point[None], None).logits[WHOLE_OBJECT]) for point in points]
        return np.stack(objects).max(0)
    outputs = [predict(point[None], None) for point in GRID_POINTS] + [predict(points, FRAME_BOX)]
    candidates = Masks(*(np.array([field[WHOLE_OBJECT] for field in fields]) for fields in zip(*outputs, strict=True)))
    return refine_logits(predict, candidates.logits[score_salience(candidates).argmax()])


def render_alpha(logits: FloatArray, height: int, width: int) -> UInt8Array:
    """Threshold `logits` at `height` x `width`, and antialias the edge."""
    # Scaling the logits instead of supersampling would smear the edge where the model is uncertain.
    factor = int(np.clip((MAX_SUPERSAMPLED_PIXELS / (height * width)) ** 0.5, 1, 4))
    is_inside = resize_image(gaussian_blur(np.tanh(logits), 0.7), factor * height, factor * width) > 0
    return resize_image(gaussian_blur(is_inside * np.uint8(255), 0.7), height, width)
