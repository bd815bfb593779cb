"""Post-processing and rendering of `OutlineLayers`."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.layers import OutlineLayers
from celwright.imgproc.components import sum_over_components
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur

DISTANCE_UNIT = 1 / 32  # pixels, in the distance layer
DISTANCE_SOFTENING = 0.5  # the layer holds hypot(distance, this), since a sharp minimum aliases when interpolated
MIN_OUTLINE_WIDTH = 1.6  # narrower lines break into dashes, so they are drawn with less opacity instead
MAX_OUTLINE_WIDTH = 6.0  # the layers are undefined further from a line


def compute_line_width(style_width: float, ink: float) -> float:
    """Scale a style's line width by the `ink` option. Above 1, `ink` adds lines even to a style that has none."""
    return float(style_width * min(ink, 1) + max(ink - 1, 0) * max(0.6 * style_width, 2.2))


def filter_outline_components(distance: UInt8Array, weight: UInt8Array) -> UInt8Array:
    """Return weights that keep or drop each connected outline as a whole; a per-pixel threshold gives dashes."""
    core = (distance < 1.35 / DISTANCE_UNIT) & (weight > 20)
    scores = sum_over_components(core, weight * np.float32(1 / 255) - 0.17)
    mask = cv2.dilate(cv2.convertScaleAbs(apply_smoothstep(scores, 11, 22), alpha=255), np.ones((5, 5), np.uint8))
    boosted = cv2.LUT(weight, (255 * np.linspace(0, 1, 256) ** 0.65).astype(np.uint8))
    return cv2.multiply(boosted, cv2.GaussianBlur(mask, (0, 0), 0.8), scale=1 / 255)


def refine_creases(distance: UInt8Array, weight: UInt8Array, creases: UInt8Array) -> UInt8Array:
    """Thin the creases, attenuate short ones, and attenuate those beside outlines, which they would thicken."""
    levels = np.arange(256, dtype=np.float32)
    is_near = cv2.LUT(distance, apply_smoothstep(levels * DISTANCE_UNIT, 3.0, 1.8))
    is_beside = is_near * cv2.LUT(weight, apply_smoothstep(levels, 60, 160))
    thinned = cv2.addWeighted(creases, 1.3, gaussian_blur(creases, 1.6), -0.5, 0)
    component_sums = sum_over_components(thinned > 70, thinned)
    is_long = cv2.dilate(apply_smoothstep(component_sums, 2500, 6000), np.ones((3, 3), np.uint8))
    return cv2.multiply(thinned, (1 - 0.6 * is_beside) * (0.4 + 0.6 * is_long), dtype=cv2.CV_8U)


@dataclass(frozen=True)
class OutlineRenderer:
    width: float  # in working pixels
    color: FloatArray
    blackness: float = 0  # from 0 to 1; replaces the ink's color and tint with black

    @cached_property
    def _depth_luts(self) -> tuple[FloatArray, FloatArray]:
        """The depth at an outline's center for each weight, and the depth for each crease level."""
        weights = np.linspace(0, 1, 256)
        pressure = apply_smoothstep(weights, 0.0, 0.75) ** 0.5
        width = np.clip(self.width, MIN_OUTLINE_WIDTH, MAX_OUTLINE_WIDTH)
        half_widths = np.hypot(width / 2 * pressure, DISTANCE_SOFTENING) - 0.9 * apply_smoothstep(weights, 0.3, 0.05)
        boldness = np.interp(width, (MIN_OUTLINE_WIDTH, MAX_OUTLINE_WIDTH), (1.4, 2.4))
        return half_widths.astype(np.float32), (boldness * weights - 0.65).astype(np.float32)

    @cached_property
    def _color_lut(self) -> UInt8Array:
        levels = np.arange(256)[:, None]
        # A thin line between light fills takes their color; black looks like wrinkles on a face.
        tint = 0.11 * levels + (levels - 115).clip(0) * np.interp(self.width, (2.5, 4), (0.6, 0.1))
        ink = np.minimum(self.color * (0.12 + levels / 900) + tint, 0.6 * levels)
        return (ink * (1 - self.blackness)).astype(np.uint8)[None]

    def compute_signed_distance(self, ink: UInt8Array) -> FloatArray:
        """The signed distance to the edge of a line, in working pixels and positive inside. It interpolates well."""
        layers, (outline_lut, crease_lut) = OutlineLayers(*ink), self._depth_luts
        half_width = cv2.LUT(layers.weight, outline_lut)
        outlines = cv2.addWeighted(half_width, 1, layers.distance, -DISTANCE_UNIT, 0, dtype=cv2.CV_32F)
        return cv2.max(outlines, cv2.LUT(layers.creases, crease_lut))

    def compute_ink_color(self, fill: UInt8Array) -> UInt8Array:
        """The line color, tinted by the darkest fill nearby and never lighter than it."""
        return cv2.LUT(cv2.erode(fill, np.ones((3, 3), np.uint8)), self._color_lut)

    def compute_coverage(self, distance: FloatArray, pixels_per_unit: float) -> UInt8Array:
        """Threshold `distance` at 0, antialiased over one output pixel."""
        coverage = cv2.addWeighted(distance, 255 * pixels_per_unit, distance, 0, 127.5, dtype=cv2.CV_8U)
        return cv2.convertScaleAbs(coverage, alpha=min(self.width / MIN_OUTLINE_WIDTH, 1))

    def draw(self, fill: UInt8Array, color: UInt8Array, distance: FloatArray, pixels_per_unit: float) -> UInt8Array:
        coverage = cv2.merge([self.compute_coverage(distance, pixels_per_unit)] * 3)
        return cv2.subtract(fill, cv2.multiply(cv2.subtract(fill, color), coverage, scale=1 / 255))
