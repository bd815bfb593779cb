"""The `FramePipeline` of each kind of cartoon model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.color_grading import ColorGrader
from celwright.cartoon.color_transfer import count_colors
from celwright.cartoon.compositing import Compositor
from celwright.cartoon.ink import CoverageRenderer
from celwright.cartoon.layers import CartoonLayers, InkRenderer, OutlineLayers
from celwright.cartoon.options import DEFAULT_IMAGE_MODEL, CartoonOptions
from celwright.cartoon.outlines import (
    MIN_OUTLINE_WIDTH,
    OutlineRenderer,
    compute_line_width,
    filter_outline_components,
    refine_creases,
)
from celwright.cartoon.shading import shade_fill
from celwright.cartoon.style import blend_styles
from celwright.cartoon.style_encoder import compute_feature_statistics, resolve_style
from celwright.cartoon.texture import Texture
from celwright.errors import CelwrightError
from celwright.imgproc.ops import rescale_image, resize_image
from celwright.inference.metadata import CARTOON_CONTROLS, CartoonKind, CartoonMetadata
from celwright.inference.model import Model, load_model
from celwright.inference.options import parse_scale
from celwright.inference.scaling import compute_scale_factor
from celwright.media.image import ImageData


class PhotoStatistics(NamedTuple):
    features: FloatArray | None  # the network's `photo` input, if it has one
    color_counts: FloatArray | None  # from `count_colors`, if the style needs color transfer


class CartoonPipeline:
    """The pipeline of a model whose output is the finished RGB image. Subclasses add an ink renderer."""

    def __init__(self, model: Model[CartoonMetadata], options: CartoonOptions) -> None:
        self.model, self.options, metadata = model, options, model.metadata
        for name in CARTOON_CONTROLS:
            if name not in metadata.controls and getattr(options, name) != getattr(CartoonOptions, name):
                raise CelwrightError(f"{model.path}: has no {name} control")
        sources: Sequence[Any] = options.style if isinstance(options.style, list | tuple) else [options.style]
        self.style = blend_styles([resolve_style(model, source) for source in sources or [None]])
        self.strength = self.style.resolve_strength(options.strength)
        self.hardness = min(2 * self.strength, 1)
        self.tile = metadata.tile if options.tile is None else options.tile
        is_auto = options.scale == "auto"
        self.scale = "native" if is_auto and not metadata.working_side else parse_scale(options.scale)
        # The receptive field bounds the size of a shape, so a higher strength lowers the working resolution.
        self.zoom = float(np.interp(self.strength, (0, 1, 2), (1.4, 1, 0.7))) if is_auto else 1
        self.grader = ColorGrader(self.style, options.color, self.hardness) if "color" in metadata.controls else None
        self.ink_renderer = self.make_ink_renderer()

    def make_ink_renderer(self) -> InkRenderer | None:
        return None

    def make_graph_inputs(self, statistics: PhotoStatistics) -> dict[str, FloatArray]:
        """The main graph's inputs, other than `tile`."""
        inputs = {"style": self.style.description}
        if statistics.features is not None:
            inputs["photo"] = statistics.features
        if "strength" in self.model.metadata.controls:
            inputs["strength"] = np.full((1, 1), self.strength, np.float32)
        return inputs

    def count_colors(self, rgb: UInt8Array) -> FloatArray | None:
        return count_colors(rgb) if self.grader and self.grader.transfer_amount else None

    def preprocess(self, image: ImageData) -> UInt8Array:
        height, width = image.rgb.shape[:2]
        factor = compute_scale_factor(height, width, self.scale, self.model.metadata.working_side * self.zoom)
        return rescale_image(image.inpaint_transparent(), factor)

    def compute_statistics(self, working: UInt8Array) -> PhotoStatistics:
        features = compute_feature_statistics(self.model, working, self.tile).as_photo
        return PhotoStatistics(features, self.count_colors(working))

    def infer(self, working: UInt8Array, statistics: PhotoStatistics) -> UInt8Array:
        """Return the layers, which do not depend on the `ink` and `color` options."""
        return self.model.predict(working, self.tile, **self.make_graph_inputs(statistics))

    def composite(self, layers: UInt8Array, image: ImageData, statistics: PhotoStatistics | None = None) -> ImageData:
        height, width = image.rgb.shape[:2]
        if self.ink_renderer is None:
            return replace(image, rgb=resize_image(cv2.merge(list(layers)), height, width))
        return replace(image, rgb=self.render(*self.make_compositor(layers, image, statistics), height, width))

    def make_compositor(
        self, layers: UInt8Array, image: ImageData, statistics: PhotoStatistics | None = None
    ) -> tuple[Compositor, UInt8Array]:
        """The compositor of a model that has ink, and the layers to pass to it."""
        assert self.ink_renderer is not None
        counts = statistics.color_counts if statistics else self.count_colors(image.inpaint_transparent())
        lut = self.grader.make_lut(counts) if self.grader else None
        medium, amount = self.style.medium, min(self.options.strength, 1)
        screens = (
            amount * min(self.options.color, 1) * part for part in (medium.screentone, medium.hatching, medium.wash)
        )
        texture = Texture(amount * self.style.grain, *screens)
        compositor = Compositor(self.ink_renderer, lut, self.model.threads, texture)
        if photo_weight := max(1 - 4 * self.options.color, 0):
            compositor, layers = compositor.match_photo_colors(layers, image.inpaint_transparent(), photo_weight)
        return compositor, layers

    def render(self, compositor: Compositor, layers: UInt8Array, height: int, width: int) -> UInt8Array:
        if self.scale == "native" and (height, width) == layers.shape[1:]:
            return compositor.composite(layers)
        return compositor.composite_at_size(layers, height, width, self.hardness)


class CelPipeline(CartoonPipeline):
    """For a model that outputs a fill and `OutlineLayers`. Except at native scale, both are post-processed."""

    def make_ink_renderer(self) -> InkRenderer:
        line_width = compute_line_width(self.style.line_width, self.options.ink) * self.zoom
        return OutlineRenderer(
            line_width, self.style.line_colour * min(self.options.color, 1), self.style.medium.screentone
        )

    def infer(self, working: UInt8Array, statistics: PhotoStatistics) -> UInt8Array:
        layers = super().infer(working, statistics)
        if self.scale != "native":
            fill, ink = CartoonLayers.from_array(layers)
            cel_amount = float(np.interp(self.style.flatness, (0.2, 0.5), (0, 1)))
            shade_fill(fill, self.hardness, cel_amount, self.model.threads)
            outlines = OutlineLayers(*ink)
            outlines.weight[:] = filter_outline_components(outlines.distance, outlines.weight)
            outlines.creases[:] = refine_creases(*outlines)
        return layers


class InkPipeline(CartoonPipeline):
    """For a model that outputs a fill and ink coverage from a style code, without statistics of the photo."""

    def make_ink_renderer(self) -> InkRenderer:
        style, dilation = self.style, max(self.options.ink - 1, 0)
        width = min(style.line_width, MIN_OUTLINE_WIDTH) * min(self.options.ink, 1) + MIN_OUTLINE_WIDTH * dilation
        return CoverageRenderer(
            width, style.line_colour * min(self.options.color, 1), style.medium.screentone, dilation
        )

    def make_graph_inputs(self, statistics: PhotoStatistics) -> dict[str, FloatArray]:
        traits = np.array([[self.style.line_width, self.style.flatness]], np.float32)
        return super().make_graph_inputs(statistics) | {"traits": traits}

    def compute_statistics(self, working: UInt8Array) -> PhotoStatistics:
        return PhotoStatistics(None, self.count_colors(working))


PIPELINE_TYPES: dict[CartoonKind, type[CartoonPipeline]] = {
    "cel": CelPipeline,
    "paper": CartoonPipeline,
    "ink": InkPipeline,
}


def make_pipeline(options: CartoonOptions, threads: int | None = None) -> CartoonPipeline:
    """Load the model and encode the style of `options`."""
    model: Model[CartoonMetadata] = load_model(options.model or DEFAULT_IMAGE_MODEL, "cartoon", options.device, threads)
    return PIPELINE_TYPES[model.metadata.kind](model, options)
