"""Image encoding, in the format that the file extension selects."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base

from celwright.errors import CelwrightError, UsageError, translate_errors
from celwright.media.files import atomic_write
from celwright.media.image import ImageData


class ImageFormat(NamedTuple):
    name: str
    max_side: int
    keeps_alpha: bool
    options: dict[str, Any]


# Chroma is not subsampled, which would blur colored edges.
JPEG = ImageFormat("JPEG", 65_500, False, {"quality": 92, "subsampling": 0})
TIFF = ImageFormat("TIFF", 2**31, True, {"compression": "tiff_lzw"})
WRITE_FORMATS = {
    ".png": ImageFormat("PNG", 2**31, True, {"compress_level": 3}),
    ".jpg": JPEG,
    ".jpeg": JPEG,
    ".webp": ImageFormat("WEBP", 16_383, True, {"quality": 92, "method": 2}),
    ".avif": ImageFormat("AVIF", 32_768, True, {"quality": 85, "subsampling": "4:4:4", "speed": 9}),
    ".tif": TIFF,
    ".tiff": TIFF,
    ".bmp": ImageFormat("BMP", 2**31, False, {}),
}
VECTOR_SUFFIXES = (".svg", ".pdf")
DRAWING_SUFFIXES = (*VECTOR_SUFFIXES, *WRITE_FORMATS)


class TiffPageWriter(TiffImagePlugin.AppendingTiffWriter):
    def close(self) -> None:
        """Do nothing: `newFrame` finalizes each page, and the finalizer may run after the stream is closed."""


def check_suffix(path: Path, allowed: Collection[str]) -> str:
    if path.suffix.lower() not in allowed:
        raise UsageError(f"{path}: the output must end in one of {', '.join(allowed)}")
    return path.suffix.lower()


def check_side_length(side: int, path: Path) -> None:
    """Raise if the extension of `path` selects a raster format that cannot hold `side` pixels."""
    if (image_format := WRITE_FORMATS.get(path.suffix.lower())) and side > image_format.max_side:
        limit = f"the {image_format.name} limit of {image_format.max_side}"
        raise CelwrightError(f"{path}: a side of {side} pixels exceeds {limit}; write a .png")


def write_image(image: ImageData, path: Path, overwrite: bool = False) -> None:
    check_suffix(path, WRITE_FORMATS)
    with atomic_write(path, overwrite) as stream:
        encode_image(image, stream, path)


def write_pages(pages: Iterable[ImageData], page_count: int, source: Path, path: Path, overwrite: bool = False) -> None:
    """Write the `page_count` pages converted from `source` to one TIFF, holding one in memory at a time."""
    if WRITE_FORMATS.get(path.suffix.lower()) is not TIFF:
        raise CelwrightError(f"{source}: has {page_count} pages, so the output must end in .tif or .tiff")
    with atomic_write(path, overwrite) as stream:
        writer = TiffPageWriter(stream)
        for page in pages:
            encode_image(page, writer, path)
            writer.newFrame()


def encode_image(image: ImageData, stream: BinaryIO, path: Path) -> None:
    """Write the pixels and the DPI, and no other metadata, to `stream` in the format of the extension of `path`."""
    image_format = WRITE_FORMATS[path.suffix.lower()]
    check_side_length(max(image.rgb.shape[:2]), path)
    if not image_format.keeps_alpha:
        image = ImageData(image.composite_on_white(), dpi=image.dpi)
    options = dict(image_format.options)
    if image.dpi:
        options["dpi"] = image.dpi
        if image_format.name in ("WEBP", "AVIF"):  # these store DPI only in EXIF
            options["exif"] = exif = Image.Exif()
            exif.update({Base.XResolution: image.dpi[0], Base.YResolution: image.dpi[1], Base.ResolutionUnit: 2})
    with translate_errors(path, "cannot be written", ValueError, RuntimeError):
        image.to_image().save(stream, image_format.name, **options)
