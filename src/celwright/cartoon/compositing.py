"""Renders a model's layers: grades the fill, resamples it, draws the ink and adds texture."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import cv2
import numpy as np

from celwright.array_types import UInt8Array
from celwright.cartoon.layers import CartoonLayers, InkRenderer
from celwright.cartoon.shading import denoise_fill
from celwright.cartoon.texture import NO_TEXTURE, SampleGrid, Texture, darken_edges
from celwright.cartoon.upsampling import EdgeAwareUpsampler
from celwright.imgproc.lut import ColorLut
from celwright.imgproc.ops import MAX_WARP_SIDE, gaussian_blur, rescale_image, resize_image
from celwright.inference.tiling import TileRange, split_axis
from celwright.parallel import map_parallel

BAND_PIXELS = 1 << 17  # processed at once, so that temporaries stay in the CPU cache
MARGIN = 12
BLOCK_ROWS = 160  # divides common working heights evenly among threads
COARSE_SCALE = 1 / 8


@dataclass(frozen=True)
class Compositor:
    ink_renderer: InkRenderer
    lut: ColorLut | None
    threads: int
    texture: Texture = NO_TEXTURE

    def grade_fill(self, fill: UInt8Array) -> UInt8Array:
        """Apply the LUT to a 3xHxW fill, and return HxWx3."""
        return self.lut(fill) if self.lut else cv2.merge(list(fill))

    def match_photo_colors(self, layers: UInt8Array, photo: UInt8Array, weight: float) -> tuple[Self, UInt8Array]:
        """Grade the fill, remove `weight` of its low-frequency difference from `photo`, and drop the LUT.

        A LUT alone cannot restore a color that brightening clipped to the gamut.
        """
        fill, ink = CartoonLayers.from_array(layers)
        graded = self.grade_fill(fill)
        coarse = rescale_image(graded, COARSE_SCALE)
        errors = cv2.medianBlur(resize_image(photo, *coarse.shape[:2]) - coarse.astype(np.float32), 5)
        correction = resize_image(np.rint(weight * gaussian_blur(errors, 1.5)).astype(np.int16), *graded.shape[:2])
        corrected = cv2.add(graded, correction, dtype=cv2.CV_8U)
        return replace(self, lut=None), np.concatenate([corrected.transpose(2, 0, 1), ink])

    def composite(self, layers: UInt8Array) -> UInt8Array:
        """Render CxHxW `layers` to HxWx3, without resampling or sharpening edges."""
        (height, width), renderer = layers.shape[1:], self.ink_renderer
        image = np.empty((height, width, 3), np.uint8)

        def render_band(rows: TileRange) -> None:
            fill, ink = CartoonLayers.from_array(layers[:, rows.outer])
            rgb = darken_edges(denoise_fill(self.grade_fill(fill), 3), self.texture.wash)
            if renderer.width:
                rgb = renderer.draw(rgb, renderer.compute_ink_color(rgb), renderer.compute_signed_distance(ink), 1.2)
            image[rows.inner] = self.texture.apply(rgb[rows.inner_in_outer], SampleGrid(0, rows.inner.start))

        margin = MARGIN if self.texture.wash else 2
        map_parallel(render_band, split_axis(height, max(BAND_PIXELS // width, 16), margin), self.threads)
        return image

    def composite_at_size(self, layers: UInt8Array, height: int, width: int, hardness: float) -> UInt8Array:
        """Render CxHxW `layers` to `height` x `width` x 3, with edges and lines antialiased over one output pixel."""
        source_height, source_width = layers.shape[1:]
        if height * width < source_height * source_width / 2:
            return resize_image(self.composite_at_size(layers, source_height, source_width, hardness), height, width)
        image = np.empty((height, width, 3), np.uint8)
        zoom_y, zoom_x = height / source_height, width / source_width

        def render_block(block: tuple[TileRange, TileRange]) -> None:
            rows, columns = block
            fill, ink = CartoonLayers.from_array(layers[:, rows.outer, columns.outer])
            graded = darken_edges(self.grade_fill(fill), self.texture.wash)
            upsampler = EdgeAwareUpsampler(graded, ink, self.ink_renderer, hardness)
            left, right = (round(x * zoom_x) for x in (columns.inner.start, columns.inner.stop))
            start_row, stop_row = (round(y * zoom_y) for y in (rows.inner.start, rows.inner.stop))
            if left == right:
                return
            step = max(BAND_PIXELS // (right - left), 1)
            xs = (np.arange(left, right, dtype=np.float32) + 0.5) / zoom_x - 0.5 - columns.outer.start
            for top in range(start_row, stop_row, step):
                bottom = min(top + step, stop_row)
                ys = (np.arange(top, bottom, dtype=np.float32) + 0.5) / zoom_y - 0.5 - rows.outer.start
                grid = SampleGrid(left / zoom_x, top / zoom_y, 1 / zoom_x, 1 / zoom_y)
                image[top:bottom, left:right] = self.texture.apply(upsampler.sample(xs, ys, zoom_x, zoom_y), grid)

        max_width = max(int(min(1024, MAX_WARP_SIDE / zoom_x)), 1)
        blocks = product(split_axis(source_height, BLOCK_ROWS, MARGIN), split_axis(source_width, max_width, MARGIN))
        map_parallel(render_block, list(blocks), self.threads)
        return image
