"""`Drawing`, the result of `extract_lines` and `draw_mesh`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from celwright.array_types import FloatArray, UInt8Array
from celwright.errors import CelwrightError
from celwright.media.files import AnyPath, atomic_write
from celwright.media.image import ImageData
from celwright.media.image_reader import MAX_PIXELS, TOO_LARGE_MESSAGE
from celwright.media.image_writer import DRAWING_SUFFIXES, VECTOR_SUFFIXES, check_suffix, write_image
from celwright.strokes.options import UNSET, Background, DrawingOptions, Unset
from celwright.strokes.ordering import sort_strokes
from celwright.strokes.paths import VectorPage
from celwright.strokes.pdf import render_pdf
from celwright.strokes.polylines import Strokes, unpack_strokes
from celwright.strokes.raster import rasterize_strokes
from celwright.strokes.svg import render_svg

MIN_RASTER_STEP = 0.7  # pixels
DEFAULT_OPTIONS = DrawingOptions()


class StrokeLayer(NamedTuple):
    strokes: Strokes
    weight: float = 1.0  # line width, relative to the drawing's


class Drawing:
    """Strokes in named layers, over an optional shaded image.

    The keywords of `to_image`, `to_svg`, `to_pdf` and `save` override the options that the drawing was made with.
    """

    dpi: tuple[float, float] | None = None

    def __init__(
        self,
        size: tuple[int, int],
        lines: Mapping[str, StrokeLayer],
        width: float,
        style: DrawingOptions = DEFAULT_OPTIONS,
        fill: ImageData | None = None,
    ) -> None:
        """`size` is (width, height). `width` is that of the heaviest lines in pixels, unless `style` sets one."""
        self.size, self._lines, self._width, self.style, self.fill = size, lines, width, style, fill

    def get_layers(self, width: float) -> Mapping[str, StrokeLayer]:
        """The layers to draw when the heaviest lines are `width` pixels wide."""
        return self._lines

    @cached_property
    def lines(self) -> Mapping[str, StrokeLayer]:
        return self.get_layers(self.style.width or self.default_width)

    @property
    def default_width(self) -> float:
        return self._width

    @cached_property
    def _sorted_layers(self) -> dict[str, Strokes]:
        return {name: sort_strokes(layer.strokes) for name, layer in self.lines.items()}

    @property
    def layers(self) -> dict[str, list[FloatArray]]:
        """Each layer's strokes, in plotting order. A stroke is an Nx2 array of x and y, in pixels from the top left."""
        return {name: unpack_strokes(strokes) for name, strokes in self._sorted_layers.items()}

    @property
    def strokes(self) -> list[FloatArray]:
        """The strokes of all layers."""
        return [stroke for strokes in self.layers.values() for stroke in strokes]

    def coverage(self, width: float | None = None) -> UInt8Array:
        """The antialiased line coverage (HxW), from 0 to 255."""
        coverage = np.zeros(self.size[::-1], np.uint8)
        width = width or self.style.width or self.default_width
        for strokes, weight in self.get_layers(width).values():
            rasterize_strokes(coverage, strokes, float(weight * width), MIN_RASTER_STEP)
        return coverage

    def to_image(
        self,
        *,
        width: float | Unset | None = UNSET,
        background: Background | Unset = UNSET,
        page: str | Unset | None = UNSET,
        margin: str | float | Unset | None = UNSET,
    ) -> Image.Image:
        """RGB, or RGBA on a transparent background. `page` and `margin` pad it; they never resample the drawing."""
        options = self.style.override(width=width, background=background, page=page, margin=margin)
        canvas_size, dpi = options.compute_canvas(self.size, self.dpi)
        if canvas_size != self.size and canvas_size[0] * canvas_size[1] > MAX_PIXELS:
            description = "with its page and margin, the {}x{} image".format(*canvas_size)
            raise CelwrightError(f"{description} is {TOO_LARGE_MESSAGE}; write an SVG")
        coverage = self.coverage(options.width)
        if options.background == "transparent":
            image = Image.new("RGBA", self.size)
            image.putalpha(Image.fromarray(coverage))
            image = Image.alpha_composite(self.fill.to_image(), image) if self.fill else image
        elif self.fill:
            image = Image.new("RGB", self.size, options.background)
            image.paste(shaded := self.fill.to_image(), mask=shaded)
            image.paste("black", mask=Image.fromarray(coverage))
        else:
            image = Image.fromarray(coverage if options.background == "black" else ~coverage).convert("RGB")
        if canvas_size != self.size:
            color = 0 if options.background == "transparent" else options.background
            canvas = Image.new(image.mode, canvas_size, color)
            canvas.paste(image, ((canvas.width - image.width) // 2, (canvas.height - image.height) // 2))
            image = canvas
        if dpi:
            image.info["dpi"] = dpi
        return image

    def to_image_data(self) -> ImageData:
        return to_image_data(self.to_image())

    def to_svg(
        self,
        *,
        width: float | Unset | None = UNSET,
        background: Background | Unset = UNSET,
        page: str | Unset | None = UNSET,
        margin: str | float | Unset | None = UNSET,
    ) -> str:
        options = self.style.override(width=width, background=background, page=page, margin=margin)
        return render_svg(self.to_vector_page(options))

    def to_pdf(
        self,
        *,
        width: float | Unset | None = UNSET,
        background: Background | Unset = UNSET,
        page: str | Unset | None = UNSET,
        margin: str | float | Unset | None = UNSET,
    ) -> bytes:
        options = self.style.override(width=width, background=background, page=page, margin=margin)
        return render_pdf([self.to_vector_page(options)])

    def to_vector_page(self, options: DrawingOptions) -> VectorPage:
        line_width = options.width or self.default_width
        layers = self.get_layers(line_width).items()
        sorted_layers = [(name, sort_strokes(strokes), weight * line_width) for name, (strokes, weight) in layers]
        return VectorPage(self.size, sorted_layers, options, self.fill)

    def save(
        self,
        path: AnyPath,
        overwrite: bool = True,
        *,
        width: float | Unset | None = UNSET,
        background: Background | Unset = UNSET,
        page: str | Unset | None = UNSET,
        margin: str | float | Unset | None = UNSET,
    ) -> None:
        """Write an SVG, a PDF or a raster image atomically, by the suffix of `path`."""
        path = Path(path)
        if (suffix := check_suffix(path, DRAWING_SUFFIXES)) in VECTOR_SUFFIXES:
            options = self.style.override(width=width, background=background, page=page, margin=margin)
            vector_page = self.to_vector_page(options)
            with atomic_write(path, overwrite) as stream:
                stream.write(render_svg(vector_page).encode() if suffix == ".svg" else render_pdf([vector_page]))
        else:
            image = self.to_image(width=width, background=background, page=page, margin=margin)
            write_image(to_image_data(image), path, overwrite)


def to_image_data(image: Image.Image) -> ImageData:
    return replace(ImageData.from_array(np.asarray(image)), dpi=image.info.get("dpi"))
