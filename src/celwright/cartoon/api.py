"""The public functions and class of the cartoon job."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
from PIL import Image

from celwright.array_types import AnyArray
from celwright.cartoon.options import (
    DEFAULT_IMAGE_MODEL,
    DEFAULT_VIDEO_MODEL,
    CartoonBackground,
    CartoonOptions,
    StyleSources,
    Subject,
)
from celwright.cartoon.outputs.artwork import Artwork, check_cartoon_suffix
from celwright.cartoon.pipeline import CartoonPipeline, make_pipeline
from celwright.cartoon.style_encoder import get_builtin_styles
from celwright.errors import UsageError
from celwright.inference.model import load_model
from celwright.inference.options import Device
from celwright.media.arrays import Tensor, convert_like, get_image_shape, is_array
from celwright.media.files import AnyPath, atomic_write, check_writable
from celwright.media.image import ImageData
from celwright.media.image_reader import ImageSource, count_pages, read_image, read_pages
from celwright.media.image_writer import write_pages
from celwright.media.video.detection import is_clip
from celwright.progress import FrameProgressCallback
from celwright.temporal.converter import MediaConverter


class Cartoonizer(MediaConverter):
    """Loads a model and encodes a style once, to convert any number of photos. Thread-safe.

    Args:
        style: A built-in style's name, a reference image, or a list of them to blend with equal weights.
        strength: How far shapes are simplified, from 0 to 2.
        ink: The weight of the lines, from 0 (none) to 2.
        color: How far colors move to the reference's palette, from 0 (the photo's own) to 2.
        scale: "auto" for the same look at any resolution, "native" to run the network at the photo's resolution, or
            the factor by which the photo is resized for the network.
        tile: The tile size in pixels, or 0 for no tiling. It changes memory use and time, not the result.
        model: `best`, `fast` or a model file. By default `best` for still images and `fast` for video.
        device: Where the network runs.
        threads: How many cores to use; all by default.
        colors: The number of flat colors, including the ink's, from 2 to 64. By default 24 in an SVG, else unlimited.
        background: `transparent` cuts out the subject, by the photo's own alpha or else with the `sticker` extra.
        subject: An (x, y) pixel on the subject, or a list of them for several subjects. By default the most salient.
        border: The width in pixels of a white die-cut border. The image grows on the sides where it would not fit.
        segmenter: The SAM 2 model that finds the subject: a Hugging Face name, or a directory.
    """

    def __init__(
        self,
        style: StyleSources = None,
        *,
        strength: float = CartoonOptions.strength,
        ink: float = CartoonOptions.ink,
        color: float = CartoonOptions.color,
        scale: str | float = CartoonOptions.scale,
        tile: int | None = None,
        model: AnyPath | None = None,
        device: Device = CartoonOptions.device,
        threads: int | None = None,
        colors: int | None = None,
        background: CartoonBackground = CartoonOptions.background,
        subject: Subject = None,
        border: int = CartoonOptions.border,
        segmenter: AnyPath = CartoonOptions.segmenter,
    ) -> None:
        self._options = CartoonOptions(
            style, strength, ink, color, scale, tile, model, device, colors, background, subject, border, segmenter
        )
        self._pipeline = make_pipeline(self._options, threads)
        self._threads = self._pipeline.model.threads

    @classmethod
    def from_options(cls, options: CartoonOptions, threads: int | None = None) -> Self:
        return cls(**vars(options), threads=threads)

    @overload
    def __call__(self, photo: AnyPath | Image.Image) -> Image.Image: ...
    @overload
    def __call__[Array: AnyArray | Tensor](self, photo: Array) -> Array: ...
    @overload
    def __call__(self, photo: list[Any] | tuple[Any, ...]) -> list[Any]: ...
    def __call__(self, photo: Any) -> Any:
        """Return the cartoon in the type of `photo`, or as a Pillow image for a path. A list or BxHxWxC is a batch."""
        if isinstance(photo, list | tuple):
            return [self(item) for item in photo]
        if not is_array(photo):
            return self._render(photo).to_image()
        if photo.ndim != 4:
            return convert_like(self._render(photo).to_array(), photo)
        get_image_shape(photo)  # an error then names the whole batch's shape
        if (image_count := photo.shape[0]) == 0:
            raise UsageError(f"the batch of shape {tuple(photo.shape)} has no images")
        if image_count > 1 and self._options.border:
            raise UsageError("border can enlarge each image differently, so pass a list, not a BxHxWxC batch")
        return convert_like(np.stack([self._render(photo[index]).to_array() for index in range(image_count)]), photo)

    def to_svg(self, photo: ImageSource) -> str:
        """The cartoon as a color SVG document."""
        return self._make_artwork(photo).to_svg()

    def to_layers(self, photo: ImageSource) -> dict[str, Image.Image]:
        """The layers of a PSD or OpenRaster file by name, from the bottom. All but `photo` compose the cartoon."""
        return {layer.name: layer.image.to_image() for layer in self._make_artwork(photo).to_layers()}

    def convert(
        self,
        source: ImageSource,
        target: AnyPath,
        overwrite: bool = False,
        progress: FrameProgressCallback | None = None,
    ) -> Path:
        """Convert an image, or a video or animation file. `progress` receives the completed and total frame count."""
        if not isinstance(source, str | os.PathLike):
            self._write_still(source, Path(target), overwrite)
            return Path(target)
        if is_clip(Path(source)):
            self._options.check_clip(source)
        return super().convert(source, target, overwrite, progress)

    def _make_artwork(self, photo: ImageSource) -> Artwork:
        return Artwork(self._pipeline, read_image(photo))

    def _render(self, photo: ImageSource) -> ImageData:
        return self._make_artwork(photo).to_image_data()

    def _write_still(self, photo: ImageSource, target: Path, overwrite: bool) -> None:
        check_cartoon_suffix(target, self._options)
        check_writable(target, overwrite)
        artwork = self._make_artwork(photo)
        with atomic_write(target, overwrite) as stream:
            artwork.encode(stream, target)

    def _convert_still(self, source: Path, target: Path, overwrite: bool) -> None:
        if (page_count := count_pages(source)) > 1:
            pages = (Artwork(self._pipeline, page).to_image_data() for page in read_pages(source))
            write_pages(pages, page_count, source, target, overwrite)
        else:
            self._write_still(source, target, overwrite)

    def _make_video_pipeline(self, threads: int) -> CartoonPipeline:
        return make_pipeline(replace(self._options, model=self._options.model or DEFAULT_VIDEO_MODEL), threads)


# The overloads differ only in their first line and return type, which one parameter per line would obscure.
# fmt: off
@overload
def cartoonize(photo: ImageSource, style: StyleSources = None, *, output: AnyPath, overwrite: bool = False,
    strength: float = ..., ink: float = ..., color: float = ..., scale: str | float = ..., tile: int | None = None,
    model: AnyPath | None = None, device: Device = ..., threads: int | None = None, colors: int | None = None,
    background: CartoonBackground = ..., subject: Subject = None, border: int = ..., segmenter: AnyPath = ...,
) -> Path: ...
@overload
def cartoonize(photo: AnyPath | Image.Image, style: StyleSources = None, *,
    strength: float = ..., ink: float = ..., color: float = ..., scale: str | float = ..., tile: int | None = None,
    model: AnyPath | None = None, device: Device = ..., threads: int | None = None, colors: int | None = None,
    background: CartoonBackground = ..., subject: Subject = None, border: int = ..., segmenter: AnyPath = ...,
) -> Image.Image: ...
@overload
def cartoonize[Array: AnyArray | Tensor](photo: Array, style: StyleSources = None, *,
    strength: float = ..., ink: float = ..., color: float = ..., scale: str | float = ..., tile: int | None = None,
    model: AnyPath | None = None, device: Device = ..., threads: int | None = None, colors: int | None = None,
    background: CartoonBackground = ..., subject: Subject = None, border: int = ..., segmenter: AnyPath = ...,
) -> Array: ...
@overload
def cartoonize(photo: list[Any] | tuple[Any, ...], style: StyleSources = None, *,
    strength: float = ..., ink: float = ..., color: float = ..., scale: str | float = ..., tile: int | None = None,
    model: AnyPath | None = None, device: Device = ..., threads: int | None = None, colors: int | None = None,
    background: CartoonBackground = ..., subject: Subject = None, border: int = ..., segmenter: AnyPath = ...,
) -> list[Any]: ...
# fmt: on
def cartoonize(
    photo: Any,
    style: StyleSources = None,
    *,
    output: AnyPath | None = None,
    overwrite: bool = False,
    strength: float = CartoonOptions.strength,
    ink: float = CartoonOptions.ink,
    color: float = CartoonOptions.color,
    scale: str | float = CartoonOptions.scale,
    tile: int | None = None,
    model: AnyPath | None = None,
    device: Device = CartoonOptions.device,
    threads: int | None = None,
    colors: int | None = None,
    background: CartoonBackground = CartoonOptions.background,
    subject: Subject = None,
    border: int = CartoonOptions.border,
    segmenter: AnyPath = CartoonOptions.segmenter,
) -> Any:
    """Return a cartoon at the size of `photo`, in its type, or as a Pillow image for a path.

    An array or PyTorch tensor has its channels last, and is uint8 or float from 0 to 1. A list or BxHxWxC is a batch.
    With `output`, write an image, SVG, PSD, OpenRaster or video file and return its path.
    See `Cartoonizer` for the options.
    """
    options = CartoonOptions(
        style, strength, ink, color, scale, tile, model, device, colors, background, subject, border, segmenter
    )
    cartoonizer = Cartoonizer.from_options(options, threads)
    return cartoonizer(photo) if output is None else cartoonizer.convert(photo, output, overwrite)


def styles(model: AnyPath | None = None) -> dict[str, str]:
    """Map the names of a model's built-in styles, the default first, to one-line summaries."""
    builtin_styles = get_builtin_styles(load_model(model or DEFAULT_IMAGE_MODEL, "cartoon", "cpu"))
    return {name: style.summary for name, style in builtin_styles.items()}
