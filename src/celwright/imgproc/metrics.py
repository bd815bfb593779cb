"""The boundary F-score of two line masks, with a distance tolerance."""

import cv2
import numpy as np

from celwright.array_types import AnyArray, BoolArray, FloatArray

MATCH_RADIUS = 2  # pixels


def dilate_mask(mask: AnyArray, radius: int = MATCH_RADIUS) -> BoolArray:
    """Dilate the nonzero pixels of `mask` with a disk."""
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return cv2.dilate(mask.astype(np.uint8), (x * x + y * y <= radius * radius).astype(np.uint8)) > 0


def count_matches(predicted: BoolArray, expected: BoolArray, radius: int = MATCH_RADIUS) -> FloatArray:
    """Pixel counts: predicted with a match, all predicted, expected with a match, and all expected."""
    masks = predicted & dilate_mask(expected, radius), predicted, expected & dilate_mask(predicted, radius), expected
    return np.array([np.count_nonzero(mask) for mask in masks], float)


def f_score_from_counts(counts: FloatArray) -> float:
    """The F1 score of a `count_matches` result, or of a sum of them. Two empty masks score 1."""
    correct, predicted, recalled, expected = counts
    denominator = correct * expected + recalled * predicted
    return float(2 * correct * recalled / denominator if correct else predicted == expected == 0)


def compute_f_score(predicted: BoolArray, expected: BoolArray, radius: int = MATCH_RADIUS) -> float:
    return f_score_from_counts(count_matches(predicted, expected, radius))
