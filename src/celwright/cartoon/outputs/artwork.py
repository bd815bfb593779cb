"""One photo's cartoon in every still format: a flat image, layers, or a color SVG."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from celwright.array_types import UInt8Array
from celwright.cartoon.options import DEFAULT_SVG_COLORS, CartoonOptions
from celwright.cartoon.outputs.poster import Poster
from celwright.cartoon.outputs.separation import SeparatedCartoon, solve_overlay
from celwright.cartoon.outputs.sticker import Border, compute_padding, compute_subject_alpha, pad_image
from celwright.cartoon.outputs.svg import render_color_svg
from celwright.cartoon.pipeline import CartoonPipeline
from celwright.errors import UsageError
from celwright.media.image import ImageData
from celwright.media.image_writer import WRITE_FORMATS, check_side_length, check_suffix, encode_image
from celwright.media.layered import LAYERED_SUFFIXES, ImageLayer, check_psd_size, encode_ora, encode_psd

CARTOON_SUFFIXES = (*WRITE_FORMATS, ".svg", *LAYERED_SUFFIXES)


def check_cartoon_suffix(path: Path, options: CartoonOptions) -> str:
    suffix = check_suffix(path, CARTOON_SUFFIXES)
    if options.is_sticker and suffix in WRITE_FORMATS and not WRITE_FORMATS[suffix].keeps_alpha:
        raise UsageError(f"background transparent needs a format with alpha (.png, .svg, .webp, .psd), not {path}")
    return suffix


def distribute_alpha(alpha: UInt8Array, coverage: UInt8Array) -> tuple[UInt8Array, UInt8Array]:
    """The alpha of a color layer and of an ink layer above it, such that their composite has `alpha`."""
    ink_alpha = np.rint(coverage * (alpha / np.float32(255)))
    color_alpha = np.where(ink_alpha < 255, 255 * (alpha - ink_alpha) / np.maximum(255 - ink_alpha, 1), 255)
    return np.rint(color_alpha).astype(np.uint8), ink_alpha.astype(np.uint8)


class ArtworkInputs(NamedTuple):
    """At the size of the result, which a sticker's border can enlarge."""

    photo: ImageData
    subject: ImageData  # the photo, with a sticker's alpha
    border: Border | None


class Artwork:
    """Follows `pipeline.options`. Each network runs once, when the first result is requested."""

    def __init__(self, pipeline: CartoonPipeline, photo: ImageData) -> None:
        self._pipeline, self._options, self._source = pipeline, pipeline.options, photo

    @cached_property
    def _inputs(self) -> ArtworkInputs:
        if not self._options.is_sticker:
            return ArtworkInputs(self._source, self._source, None)
        alpha = compute_subject_alpha(self._source, self._options, self._pipeline.model.threads)
        padding = compute_padding(alpha, width := self._options.border)
        photo, subject = (pad_image(image, padding) for image in (self._source, replace(self._source, alpha=alpha)))
        return ArtworkInputs(photo, subject, Border.from_alpha(np.pad(alpha, padding), width) if width else None)

    @cached_property
    def _cartoon(self) -> SeparatedCartoon:
        return SeparatedCartoon(self._pipeline, self._inputs.subject)

    @cached_property
    def _poster(self) -> Poster:
        return Poster.from_cartoon(self._cartoon, self._inputs.subject, self._options.colors or DEFAULT_SVG_COLORS)

    @cached_property
    def _flat(self) -> ImageData:
        """The cartoon without its border."""
        if self._options.colors:
            return replace(self._poster.rasterize(), dpi=self._source.dpi)
        return replace(self._inputs.subject, rgb=self._cartoon.render_flat(*self._inputs.subject.rgb.shape[:2]))

    @cached_property
    def _border(self) -> ImageData | None:
        return self._inputs.border.rasterize(is_antialiased=not self._options.colors) if self._inputs.border else None

    def to_image_data(self) -> ImageData:
        if self._border is None:
            return self._flat
        composite = Image.alpha_composite(self._border.to_image(), self._flat.to_image())
        return replace(ImageData.from_array(np.array(composite)), dpi=self._source.dpi)

    def to_svg(self) -> str:
        border = self._inputs.border.trace() if self._inputs.border else None
        cut = (border or self._poster.silhouette) if self._options.is_sticker else None
        return render_color_svg(self._poster, border, cut)

    def to_layers(self) -> list[ImageLayer]:
        """From the bottom: the hidden photo, a sticker's border, the color, and the ink if the model draws any."""
        layers, flat = [ImageLayer("photo", self._inputs.photo, is_visible=False)], self._flat
        if self._border:
            layers.append(ImageLayer("border", self._border))
        if not self._cartoon.has_ink:
            return [*layers, ImageLayer("color", flat)]
        if self._options.colors:
            fill, coverage = replace(self._poster, ink=None).rasterize().rgb, self._poster.rasterize_coverage()
        else:
            height, width = flat.rgb.shape[:2]
            fill, coverage = self._cartoon.render_fill(height, width), self._cartoon.render_coverage(height, width)
        ink_rgb, coverage = solve_overlay(fill, flat.rgb, coverage)
        color_alpha, ink_alpha = (None, coverage) if flat.alpha is None else distribute_alpha(flat.alpha, coverage)
        color, ink = ImageData(fill, color_alpha, flat.dpi), ImageData(ink_rgb, ink_alpha, flat.dpi)
        return [*layers, ImageLayer("color", color), ImageLayer("ink", ink)]

    def encode(self, stream: BinaryIO, path: Path) -> None:
        """Write to `stream`, in the format of the extension of `path`."""
        match check_cartoon_suffix(path, self._options):
            case ".svg":
                stream.write(self.to_svg().encode())
            case ".psd":
                height, width = (side + 2 * self._options.border for side in self._source.rgb.shape[:2])
                check_psd_size(width, height, path)
                encode_psd(self.to_layers(), self.to_image_data(), stream)
            case ".ora":
                encode_ora(self.to_layers(), self.to_image_data(), stream)
            case _:
                check_side_length(max(self._source.rgb.shape[:2]), path)
                encode_image(self.to_image_data(), stream, path)
