"""Rendering of an ink coverage layer, at any resolution and line weight."""

from dataclasses import dataclass

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.outlines import OutlineRenderer
from celwright.imgproc.ops import gaussian_blur

# Training composites with these too. Ink is a mix of the line color and the fill, capped at a fraction of the fill.
LINE_COLOR_WEIGHT, FILL_WEIGHT, MAX_FILL_FRACTION = 0.4, 0.12, 0.5
EDGE_COVERAGE, PIXELS_PER_COVERAGE = 0.35, 1.25


@dataclass(frozen=True)
class CoverageRenderer(OutlineRenderer):
    """The network decides the line width, so `width` sets only the opacity, which is full at MIN_OUTLINE_WIDTH."""

    dilation: float = 0  # from 0 to 1; at 1, lines are about twice as wide

    def compute_ink_color(self, fill: UInt8Array) -> UInt8Array:
        levels = np.arange(256)[:, None]
        ink = np.minimum(LINE_COLOR_WEIGHT * self.color + FILL_WEIGHT * levels, MAX_FILL_FRACTION * levels)
        return cv2.LUT(fill, (ink * (1 - self.blackness)).astype(np.uint8)[None])

    def compute_signed_distance(self, ink: UInt8Array) -> FloatArray:
        """An approximate signed distance to the edge of a line, in working pixels, from 1xHxW coverage."""
        coverage = ink[0] / np.float32(255)
        if self.dilation:
            coverage = np.maximum(coverage, np.minimum((1 + 1.6 * self.dilation) * gaussian_blur(coverage, 1.2), 1))
        return (coverage - EDGE_COVERAGE) * PIXELS_PER_COVERAGE
