"""Reading animated GIF, WebP, PNG and AVIF files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence
from PIL.GifImagePlugin import GifImageFile
from PIL.PngImagePlugin import Blend, Disposal, PngImageFile

from celwright.errors import translate_errors
from celwright.media.image import ImageData
from celwright.media.image_reader import DAMAGED_IMAGE_MESSAGE, check_image_size, decode_pillow_image, open_image
from celwright.media.video.gif import DISPOSE_BACKGROUND
from celwright.media.video.types import Clip, Frame

MIN_DURATION_MS, DEFAULT_DURATION_MS = 10, 100  # browsers play a duration up to the minimum as the default
# A graphic control extension with disposal method 2. A false match only adds an opaque alpha channel.
GIF_BACKGROUND_DISPOSAL = re.compile(rb"!\xf9\x04[\x08-\x0b]")


def get_frame_region(frame: Image.Image) -> tuple[int, int, int, int]:
    """The box that an APNG frame updates, after EXIF orientation."""
    mask = Image.new("1", frame.size)
    mask.paste(1, frame.info["bbox"])
    mask.info = frame.info.copy()
    return ImageOps.exif_transpose(mask).getbbox() or (0, 0, 0, 0)


def composite_apng(image: PngImageFile, path: Path) -> Iterator[ImageData]:
    """Pillow blends over the default image, and disposes to an opaque color in modes without an alpha channel."""
    canvas = None
    for index in range(int(image.default_image), image.n_frames):
        image.seek(index)
        image.blend_op = Blend.OP_SOURCE
        blend, disposal = image.info["blend"], image.info["disposal"]
        decoded, region = decode_pillow_image(image, path), get_frame_region(image)
        layer = decoded.to_image().convert("RGBA")
        canvas = canvas or Image.new("RGBA", layer.size)
        previous, patch = canvas.crop(region), layer.crop(region)
        canvas.paste(Image.alpha_composite(previous, patch) if blend == Blend.OP_OVER else patch, region)
        result = ImageData.from_array(np.asarray(canvas))
        is_opaque = decoded.alpha is None and np.all(result.alpha == 255)
        yield replace(result, alpha=None) if is_opaque else result
        if disposal != Disposal.OP_NONE:
            canvas.paste(previous if disposal == Disposal.OP_PREVIOUS else 0, region)


def composite_gif(image: GifImageFile, path: Path) -> Iterator[ImageData]:
    """Browsers dispose to transparent. Pillow does so only if this frame and the first have a transparent index."""
    image.im, image._mode, image.palette = image.convert("RGBA").im, "RGBA", None
    image.info.pop("transparency", None)
    if image.dispose:  # the first frame has no predecessor to restore
        image.disposal_method = DISPOSE_BACKGROUND
    for frame in ImageSequence.Iterator(image):
        yield decode_pillow_image(frame, path)
        if image.disposal_method == DISPOSE_BACKGROUND and image.dispose_extent:
            image.dispose = None
            image.im.paste((0, 0, 0, 0), image.dispose_extent)


def decode_images(image: Image.Image, path: Path) -> Iterator[ImageData]:
    if isinstance(image, PngImageFile):
        return composite_apng(image, path)
    if isinstance(image, GifImageFile) and GIF_BACKGROUND_DISPOSAL.search(path.read_bytes()):
        return composite_gif(image, path)
    return (decode_pillow_image(frame, path) for frame in ImageSequence.Iterator(image))


def iterate_frames(image: Image.Image, path: Path) -> Iterator[Frame]:
    time = 0.0  # rounding each duration would accumulate an error
    with translate_errors(path, DAMAGED_IMAGE_MESSAGE, Exception):
        check_image_size(image.width, image.height, path)
        for decoded in decode_images(image, path):
            duration = image.info.get("duration", 0)
            if image.format == "AVIF":  # Pillow has rounded its duration
                duration += image.info["timestamp"] - time
            elif duration <= MIN_DURATION_MS:
                duration = DEFAULT_DURATION_MS
            duration = max(duration, 1)
            yield Frame(decoded, round(time), round(time + duration) - round(time))
            time += duration


@contextmanager
def read_animation(path: Path) -> Iterator[Clip]:
    with translate_errors(path, DAMAGED_IMAGE_MESSAGE, Exception):
        image = open_image(path)
        frame_count = getattr(image, "n_frames", 1) - getattr(image, "default_image", False)
        play_count = image.info.get("loop", int(image.format == "GIF"))
        if image.format == "GIF" and image.info.get("loop"):
            play_count += 1  # GIF stores the number of repeats
    with image:
        yield Clip(iterate_frames(image, path), Fraction(1, 1000), Fraction(15), frame_count, play_count)
