"""Writing GIF files. FFmpeg's encoder compares indices across palettes, and Pillow's holds every frame in memory."""

import struct
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import GifImagePlugin, Image, ImageChops

from celwright.array_types import UInt8Array
from celwright.media.image import ImageData
from celwright.media.video.timestamps import quantize_durations
from celwright.media.video.types import Clip

TRANSPARENT_INDEX = MAX_COLORS = 255
MAX_ERROR_RATIO = 1.3  # a palette is replaced when its error exceeds this multiple of its initial error
MIN_DELAY, MAX_DELAY = 2, 0xFFFF  # centiseconds; browsers play a shorter delay as 10
DISPOSE_NONE, DISPOSE_BACKGROUND = 1, 2
TRAILER = b";"


class IndexedFrame(NamedTuple):
    indices: UInt8Array
    palette: UInt8Array  # 256x4 RGBA
    delay: int  # centiseconds


class GifQuantizer:
    """Reuses a palette while its error stays low, since per-frame palettes make flat regions flicker."""

    palette: Image.Image | None = None
    initial_error = 0.0

    def quantize(self, frame: ImageData, delay: int) -> IndexedFrame:
        image = Image.fromarray(frame.rgb)
        indexed = quantize_lossless(image) if image.getcolors(MAX_COLORS) else self._approximate(image)
        indices, palette = np.array(indexed), np.zeros((256, 4), np.uint8)
        colors = np.reshape(indexed.getpalette() or [], (-1, 3))[:MAX_COLORS]
        palette[: len(colors), :3], palette[:MAX_COLORS, 3] = colors, 255
        if frame.alpha is not None:
            indices[frame.alpha < 128] = TRANSPARENT_INDEX
        return IndexedFrame(indices, palette, delay)

    def _approximate(self, image: Image.Image) -> Image.Image:
        if self.palette is not None:
            indexed = image.quantize(palette=self.palette, dither=Image.Dither.NONE)
            if compute_quantization_error(indexed, image) <= MAX_ERROR_RATIO * self.initial_error + 1:
                return indexed
        self.palette = image.quantize(MAX_COLORS, Image.Quantize.FASTOCTREE)
        self.palette.putpalette((self.palette.getpalette() or [])[: 3 * MAX_COLORS])
        indexed = image.quantize(palette=self.palette, dither=Image.Dither.NONE)
        self.initial_error = compute_quantization_error(indexed, image)
        return indexed


def quantize_lossless(image: Image.Image) -> Image.Image:
    """Convert an image of at most MAX_COLORS colors without loss, which Pillow's quantizers do not guarantee."""
    pixels = np.asarray(image.convert("RGBA")).view(np.uint32)[..., 0]
    colors = np.unique(pixels)
    indexed = Image.fromarray(np.searchsorted(colors, pixels).astype(np.uint8))
    indexed.putpalette(colors.view(np.uint8).reshape(-1, 4)[:, :3].tobytes())
    return indexed


def compute_quantization_error(indexed: Image.Image, image: Image.Image) -> float:
    """The 4-norm of the difference, so that a small region in a new color counts."""
    counts = np.reshape(ImageChops.difference(indexed.convert("RGB"), image).histogram(), (3, 256)).sum(0)
    return float(np.average(np.arange(256.0) ** 4, weights=counts) ** 0.25)


def quantize_frames(clip: Clip) -> Iterator[IndexedFrame]:
    quantizer = GifQuantizer()
    for image, delay in quantize_durations(clip, 100, MIN_DELAY):
        frame = quantizer.quantize(image, delay)
        while delay > MAX_DELAY:
            yield frame._replace(delay=MAX_DELAY - MIN_DELAY)
            delay -= MAX_DELAY - MIN_DELAY
        yield frame._replace(delay=delay)


def encode_header(first: IndexedFrame, play_count: int) -> bytes:
    height, width = first.indices.shape
    header = struct.pack("<6sHHBBB", b"GIF89a", width, height, 0xF7, TRANSPARENT_INDEX, 0)  # 0xF7: 256 global colors
    repeat_count = min(max(play_count - 1, 0), 0xFFFF)
    loop_extension = b"!\xff\x0bNETSCAPE2.0" + struct.pack("<BBHB", 3, 1, repeat_count, 0)
    return header + first.palette[:, :3].tobytes() + (b"" if play_count == 1 else loop_extension)


def write_gif(clip: Clip, path: Path) -> None:
    """Store only the pixels of each frame that differ from the canvas."""
    frames = quantize_frames(clip)
    first = next(frames)
    canvas = np.zeros(first.indices.shape, np.uint32)  # packed RGBA
    with path.open("wb") as stream:
        stream.write(encode_header(first, clip.loop_count))
        for frame, next_frame in pairwise(chain([first], frames, [first])):
            pixels = frame.palette.view(np.uint32)[:, 0][frame.indices]
            changed = pixels != canvas
            # A frame cannot erase pixels, so its predecessor must dispose of them.
            must_clear = pixels[next_frame.indices == TRANSPARENT_INDEX].any()
            region = changed | (pixels != 0) if must_clear else changed
            x, y, width, height = cv2.boundingRect(region.view(np.uint8)) if region.any() else (0, 0, 1, 1)
            indices = np.where(changed, frame.indices, np.uint8(TRANSPARENT_INDEX))
            patch = Image.fromarray(indices[y : y + height, x : x + width])
            patch.putpalette(frame.palette[:, :3].tobytes())
            disposal = DISPOSE_BACKGROUND if must_clear else DISPOSE_NONE
            control = {"duration": 10 * frame.delay, "disposal": disposal, "transparency": TRANSPARENT_INDEX}
            has_local_palette = not np.array_equal(frame.palette, first.palette)
            blocks = GifImagePlugin.getdata(patch, (x, y), include_color_table=has_local_palette, **control)
            stream.writelines(blocks)
            blocks.clear()  # the list is a class attribute, which lives until the next garbage collection
            canvas = np.zeros_like(pixels) if must_clear else pixels
        stream.write(TRAILER)
