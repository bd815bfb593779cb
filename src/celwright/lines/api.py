"""The public function and class of the line job."""

import os
from pathlib import Path
from typing import Any, Self, overload

from celwright.errors import UsageError
from celwright.inference.options import Device
from celwright.lines.options import LineKind, LineOptions
from celwright.lines.pipeline import LinePipeline
from celwright.media.files import AnyPath, atomic_write, check_writable
from celwright.media.image_reader import ImageSource, count_pages, read_image, read_pages
from celwright.media.image_writer import DRAWING_SUFFIXES, check_side_length, check_suffix, write_pages
from celwright.strokes.drawing import Drawing
from celwright.strokes.options import Background
from celwright.strokes.pdf import render_pdf
from celwright.temporal.converter import MediaConverter


class LineExtractor(MediaConverter):
    """Loads a model once, to convert any number of cartoons. Thread-safe.

    Args:
        kind: `form` for the lines that show shape, `ink` for those that the artist drew, or `all`.
        closed: Make a coloring page: close the gaps in outlines, so that a flood fill stays inside, and drop specks.
        scale: "auto" resizes the image into the model's training range, "native" does not, and a number is a factor.
        tile: The tile size in pixels, or 0 for no tiling. It affects memory and time, not the drawing.
        model: `fast`, or a model file.
        device: Where the network runs.
        threads: The number of CPU cores to use; all by default.
        width, background, page, margin: The drawing's options, as the flags of `celwright lines`.
    """

    def __init__(
        self,
        *,
        kind: LineKind = LineOptions.kind,
        closed: bool = False,
        scale: str | float = LineOptions.scale,
        tile: int | None = None,
        model: AnyPath = LineOptions.model,
        device: Device = LineOptions.device,
        threads: int | None = None,
        width: float | None = None,
        background: Background = LineOptions.background,
        page: str | None = None,
        margin: str | float | None = None,
    ) -> None:
        options = LineOptions(width, background, page, margin, kind, scale, tile, model, device, closed)
        self._pipeline = LinePipeline(options, threads)
        self._threads = self._pipeline.model.threads

    @classmethod
    def from_options(cls, options: LineOptions, threads: int | None = None) -> Self:
        return cls(**vars(options), threads=threads)

    def __call__(self, cartoon: ImageSource) -> Drawing:
        return self._pipeline.make_drawing(read_image(cartoon))

    def _convert_still(self, source: Path, target: Path, overwrite: bool) -> None:
        check_suffix(target, DRAWING_SUFFIXES)
        check_writable(target, overwrite)
        if (page_count := count_pages(source)) <= 1:
            image = read_image(source)
            canvas_size, _ = self._pipeline.options.compute_canvas(image.rgb.shape[1::-1], image.dpi)
            check_side_length(max(canvas_size), target)
            self._pipeline.make_drawing(image).save(target, overwrite)
            return
        drawings = map(self._pipeline.make_drawing, read_pages(source))
        if target.suffix.lower() == ".pdf":
            with atomic_write(target, overwrite) as stream:
                stream.write(render_pdf(drawing.to_vector_page(drawing.style) for drawing in drawings))
        else:
            write_pages((drawing.to_image_data() for drawing in drawings), page_count, source, target, overwrite)

    def _make_video_pipeline(self, threads: int) -> LinePipeline:
        return LinePipeline(self._pipeline.options, threads)


# The overloads differ only in their first line and return type, which one parameter per line would obscure.
# fmt: off
@overload
def extract_lines(cartoon: AnyPath, *, output: AnyPath, overwrite: bool = False, kind: LineKind = ...,
    closed: bool = False, scale: str | float = ..., tile: int | None = None, model: AnyPath = ..., device: Device = ...,
    threads: int | None = None, width: float | None = None, background: Background = ..., page: str | None = None,
    margin: str | float | None = None) -> Path: ...
@overload
def extract_lines(cartoon: ImageSource, *, kind: LineKind = ...,
    closed: bool = False, scale: str | float = ..., tile: int | None = None, model: AnyPath = ..., device: Device = ...,
    threads: int | None = None, width: float | None = None, background: Background = ..., page: str | None = None,
    margin: str | float | None = None) -> Drawing: ...
# fmt: on
def extract_lines(
    cartoon: Any,
    *,
    output: AnyPath | None = None,
    overwrite: bool = False,
    kind: LineKind = LineOptions.kind,
    closed: bool = False,
    scale: str | float = LineOptions.scale,
    tile: int | None = None,
    model: AnyPath = LineOptions.model,
    device: Device = LineOptions.device,
    threads: int | None = None,
    width: float | None = None,
    background: Background = LineOptions.background,
    page: str | None = None,
    margin: str | float | None = None,
) -> Path | Drawing:
    """Return the line drawing of a path, a Pillow image or a uint8 array. The keywords are those of `LineExtractor`.

    With `output`, convert an image, video or animation file to that file, and return its path.
    """
    options = LineOptions(width, background, page, margin, kind, scale, tile, model, device, closed)
    extractor = LineExtractor.from_options(options, threads)
    if output is None:
        return extractor(cartoon)
    if not isinstance(cartoon, str | os.PathLike):
        raise UsageError("with output, cartoon must be a path; for an image in memory, call save on the drawing")
    return extractor.convert(cartoon, output, overwrite)
