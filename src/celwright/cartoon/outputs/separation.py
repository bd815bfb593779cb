"""Renders a cartoon's fill and ink separately, with any `InkRenderer`."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.compositing import Compositor
from celwright.cartoon.layers import InkRenderer
from celwright.cartoon.pipeline import CartoonPipeline
from celwright.cartoon.texture import NO_TEXTURE
from celwright.imgproc.ops import gaussian_blur, resize_image
from celwright.media.image import ImageData
from celwright.temporal.pipeline import predict_layers

BAND_ROWS = 256  # bounds the float temporaries
OUTLINE_WIDTH = 2.4  # inside a sticker's silhouette, in working pixels


@dataclass(frozen=True)
class MatteRenderer:
    """Draws the lines of `renderer` in white on black, which gives their coverage. At `width` 0, the fill remains."""

    renderer: InkRenderer
    width: float

    def compute_ink_color(self, fill: UInt8Array) -> UInt8Array:
        return np.zeros_like(fill)

    def compute_signed_distance(self, ink: UInt8Array) -> FloatArray:
        return self.renderer.compute_signed_distance(ink)

    def draw(self, fill: UInt8Array, color: UInt8Array, distance: FloatArray, pixels_per_unit: float) -> UInt8Array:
        return ~self.renderer.draw(np.full_like(fill, 255), color, distance, pixels_per_unit)


def compute_outline_distance(alpha: UInt8Array) -> FloatArray:
    """An approximate signed distance to the edge of a line along the silhouette, in pixels and positive inside."""
    blurred = gaussian_blur(np.clip(alpha / np.float32(64) - 1.5, 0, 1), OUTLINE_WIDTH)
    # One sigma from a straight edge, a Gaussian's integral is 0.5 +- 0.34, and its slope is 0.24 / sigma.
    return (0.34 - np.abs(blurred - 0.5)) * (OUTLINE_WIDTH / 0.24)


class SeparatedCartoon:
    """Runs the network once. Each `render` method takes the height and width of its result."""

    def __init__(self, pipeline: CartoonPipeline, photo: ImageData) -> None:
        self._pipeline, self._layers = pipeline, predict_layers(pipeline, photo)
        self._compositor = None
        if pipeline.ink_renderer:
            self._compositor, self._layers = pipeline.make_compositor(self._layers, photo)
        self.working_shape: tuple[int, int] = self._layers.shape[1:]
        self.has_ink = bool(pipeline.ink_renderer and pipeline.ink_renderer.width)
        # The network sees no edge at a subject's silhouette, because transparent pixels are inpainted.
        self._outline = None
        if self.has_ink and pipeline.options.is_sticker and photo.alpha is not None:
            self._outline = compute_outline_distance(resize_image(photo.alpha, *self.working_shape))

    def _render(self, compositor: Compositor, height: int, width: int) -> UInt8Array:
        rgb, renderer = self._pipeline.render(compositor, self._layers, height, width), compositor.ink_renderer
        if self._outline is None or not renderer.width:
            return rgb
        distance, zoom = resize_image(self._outline, height, width), height / self.working_shape[0]
        # The distance levels off away from the line, so only a slope of 1 or more takes its coverage to 0.
        outlined = renderer.draw(rgb, renderer.compute_ink_color(rgb), distance, max(zoom, 1))
        return np.maximum(rgb, outlined) if isinstance(renderer, MatteRenderer) else outlined

    def render_flat(self, height: int, width: int, is_textured: bool = True) -> UInt8Array:
        if self._compositor is None:
            return resize_image(cv2.merge(list(self._layers)), height, width)
        compositor = self._compositor if is_textured else replace(self._compositor, texture=NO_TEXTURE)
        return self._render(compositor, height, width)

    def render_fill(self, height: int, width: int, is_textured: bool = True) -> UInt8Array:
        """The cartoon without its ink."""
        if self._compositor is None:
            return self.render_flat(height, width)
        renderer = MatteRenderer(self._compositor.ink_renderer, 0)
        texture = self._compositor.texture if is_textured else NO_TEXTURE
        compositor = replace(self._compositor, ink_renderer=renderer, texture=texture)
        return self._render(compositor, height, width)

    def render_coverage(self, height: int, width: int) -> UInt8Array:
        """The opacity of the ink, HxW."""
        if self._compositor is None or not self.has_ink:
            return np.zeros((height, width), np.uint8)
        renderer = MatteRenderer(self._compositor.ink_renderer, self._compositor.ink_renderer.width)
        compositor = replace(self._compositor, ink_renderer=renderer, lut=None, texture=NO_TEXTURE)
        return np.ascontiguousarray(self._render(compositor, height, width)[..., 0])


def solve_overlay(below: UInt8Array, flat: UInt8Array, coverage: UInt8Array) -> tuple[UInt8Array, UInt8Array]:
    """The RGB and alpha that give `flat` over `below` (HxWx3). Alpha is `coverage`, or more where a color needs it."""
    overlay = np.zeros((*coverage.shape, 4), np.uint8)
    for row in range(0, len(overlay), BAND_ROWS):
        rows = slice(row, row + BAND_ROWS)
        is_inked = (coverage[rows] > 0) | (flat[rows] != below[rows]).any(-1)
        start = below[rows][is_inked].astype(np.float32)
        change = flat[rows][is_inked] - start
        min_alpha = (np.abs(change) / np.maximum(np.where(change < 0, start, 255 - start), 1)).max(1)
        alpha = np.maximum(coverage[rows][is_inked], np.ceil(255 * min_alpha))[:, None]
        overlay[rows][is_inked] = np.rint(np.hstack([start + change * 255 / alpha, alpha])).clip(0, 255)
    return overlay[..., :3], overlay[..., 3]
