"""A cartoon as vector shapes in a few flat colors. The SVG and the raster image are both made from these shapes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from celwright.array_types import BoolArray, UInt8Array
from celwright.cartoon.outputs.quantization import compute_squared_distances, quantize_fill
from celwright.cartoon.outputs.separation import SeparatedCartoon
from celwright.imgproc.components import sum_over_components
from celwright.imgproc.ops import resize_image
from celwright.media.image import ImageData
from celwright.strokes.regions import RegionMap, rasterize_regions, trace_mask, trace_regions

INK_ZOOM = 2  # thin lines are traced at this multiple of the working resolution
MAX_TRACED_PIXELS = 16_000_000
MIN_INK_AREA = 10  # in working pixels
INK_TOLERANCE, FILL_TOLERANCE = 0.7, 0.6  # in traced pixels
SUPERSAMPLING = 3


def compute_visibility(photo: ImageData, height: int, width: int) -> BoolArray:
    return np.ones((height, width), bool) if photo.alpha is None else resize_image(photo.alpha, height, width) > 127


@dataclass(frozen=True)
class Poster:
    """Coordinates are in the photo's pixels."""

    size: tuple[int, int]
    working_pixel: float  # the side of one, in the photo's pixels
    fill: RegionMap
    colors: UInt8Array  # RGB, for the labels from 1. The ink has the last, which is the darkest
    silhouette: RegionMap | None  # of a photo that has alpha
    ink: RegionMap | None

    @classmethod
    def from_cartoon(cls, cartoon: SeparatedCartoon, photo: ImageData, color_count: int) -> Self:
        size, (height, width) = (photo.rgb.shape[1], photo.rgb.shape[0]), cartoon.working_shape
        zoom = min(INK_ZOOM, (MAX_TRACED_PIXELS / (height * width)) ** 0.5)
        ink_shape, shape = ((max(round(height * z), 1), max(round(width * z), 1)) for z in (zoom, min(zoom, 1)))
        coverage = cartoon.render_coverage(*ink_shape)
        # Thin lines are translucent, so the threshold is relative.
        is_ink = (coverage > coverage.max() // 2) & compute_visibility(photo, *ink_shape)
        is_ink = sum_over_components(is_ink, is_ink) >= MIN_INK_AREA * zoom**2
        ink, ink_color = None, None
        if is_ink.any():
            inked = cartoon.render_flat(*shape, is_textured=False)
            weights = (resize_image(is_ink * np.uint8(255), *shape) / np.float32(255)) ** 4
            ink_color = np.rint(np.tensordot(weights, inked, 2) / weights.sum()).astype(np.uint8)
            ink = trace_mask(is_ink, size, INK_TOLERANCE)
        is_visible = compute_visibility(photo, *shape)
        labels, colors = quantize_fill(cartoon.render_fill(*shape, False), is_visible, color_count, ink_color)
        silhouette = None if photo.alpha is None else trace_mask(is_visible, size, FILL_TOLERANCE)
        return cls(size, size[0] / shape[1], trace_regions(labels, size, FILL_TOLERANCE), colors, silhouette, ink)

    def rasterize(self) -> ImageData:
        """An image that has only the poster's colors, and binary alpha.

        Below the working resolution, lines would break into dots, so each pixel takes the color nearest to its mean.
        """
        factor = 1 if self.working_pixel >= 1 else SUPERSAMPLING
        labels = rasterize_regions(self.fill, self.size, factor)
        alpha = None if self.silhouette is None else (labels > 0) * np.uint8(255)
        if self.ink:
            labels[rasterize_regions(self.ink, self.size, factor) > 0] = len(self.colors)
        rgb = np.vstack([self.colors[:1], self.colors])[labels]
        if factor == 1:
            return ImageData(rgb, alpha)
        mean = ImageData.from_array(np.asarray(ImageData(rgb, alpha).to_image().reduce(factor)))
        nearest = compute_squared_distances(mean.rgb.reshape(-1, 3).astype(np.float32), self.colors.astype(np.float32))
        rgb = self.colors[nearest.argmin(1)].reshape(mean.rgb.shape)
        return ImageData(rgb, None if mean.alpha is None else (mean.alpha > 127) * np.uint8(255))

    def rasterize_coverage(self) -> UInt8Array:
        return rasterize_regions(self.ink, self.size) * 255 if self.ink else np.zeros(self.size[::-1], np.uint8)
