"""Image decoding, from a file, a Pillow image or an array."""

import ctypes
import io
import os
from collections.abc import Generator
from contextlib import closing, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from celwright.array_types import AnyArray
from celwright.errors import CelwrightError, UsageError, format_install_advice, translate_errors
from celwright.media.arrays import Tensor, convert_to_uint8, get_image_shape, is_array
from celwright.media.color_spaces import ColorSpace
from celwright.media.files import AnyPath
from celwright.media.formats import bmp, heif, jpeg, png, tiff, webp
from celwright.media.formats.pages import find_pages, seek_page
from celwright.media.image import ImageData
from celwright.media.srgb import convert_gray_to_8_bit, convert_image_to_srgb, get_color_space

ImageSource = AnyPath | Image.Image | AnyArray | Tensor

MAX_PIXELS = 250_000_000
# Naming the formats keeps Pillow from handing a file to an outside program, as it does with EPS.
READ_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "DIB", "GIF")
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jfi", ".jif", ".pjpeg", ".pjp", ".mpo", ".png", ".apng", ".gif", ".webp"),
    *(".avif", ".avifs", ".heic", ".heics", ".heif", ".heifs", ".hif", ".tif", ".tiff", ".btf", ".bmp", ".dib"),
}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3gpp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx", ".flv"),
    *(".wmv", ".asf", ".dvr-ms", ".wtv", ".ogv", ".ogm", ".mxf", ".dv", ".nut", ".rm", ".rmvb"),
    *(".mpg", ".mpeg", ".mpe", ".m2p", ".vob", ".vro", ".mod", ".ts", ".mts", ".m2ts", ".m2t", ".tod"),
    *(".m1v", ".m2v", ".mpv", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".ivf", ".y4m"),
}
HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"mif1", *heif.SEQUENCE_BRANDS}
ANIMATED_FORMATS = {"GIF", "PNG", "WEBP", "AVIF"}  # further frames of the others are previews, depth maps or pages
DAMAGED_IMAGE_MESSAGE = "truncated or damaged image"
STILL_REQUIRED_MESSAGE = "a still image is needed here; a clip is converted from file to file"
ORIENTATION_TRANSPOSES: dict[float, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
TOO_LARGE_MESSAGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels"

# Pillow's own limit is global, and would refuse photos from a 200-megapixel phone.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

# libtiff prints the errors that Pillow then raises. Where it is linked statically, it cannot be reached.
with suppress(AttributeError, OSError):
    ctypes.CDLL(Image.core.__file__).TIFFSetErrorHandler(None)  # type: ignore[attr-defined]


def read_image(source: ImageSource, allow_pages: bool = False) -> ImageData:
    """Decode `source`. A multi-page file is an error, unless `allow_pages` is set: then its first page is read."""
    if is_array(source):
        height, width = get_image_shape(source)[:2]
        check_image_size(width, height, "the array")
        return ImageData.from_array(convert_to_uint8(source))
    if not isinstance(source, str | os.PathLike | Image.Image):
        raise UsageError(f"an image must be a path, a Pillow image or an array, not {type(source).__name__}")
    name = (getattr(source, "filename", "") or "the image") if isinstance(source, Image.Image) else source
    # Decoders report damage with errors of almost any type.
    with translate_errors(name, DAMAGED_IMAGE_MESSAGE, Exception):
        if isinstance(source, Image.Image):
            return decode_pillow_image(source, name, read_color_info(source))
        if not allow_pages and (page_count := count_pages(Path(source))) > 1:
            raise CelwrightError(f"{name}: has {page_count} pages, but one is needed here; convert it to a .tif file")
        with closing(read_pages(Path(source))) as pages:
            return next(pages)


def read_pages(path: Path) -> Generator[ImageData]:
    """Decode the pages of a still image file one at a time."""
    with translate_errors(path, DAMAGED_IMAGE_MESSAGE, Exception), open_image(path) as image:
        check_image_size(image.width, image.height, path)
        if is_animated(image):
            raise CelwrightError(f"{path}: is animated, and {STILL_REQUIRED_MESSAGE}")
        if image.format == "HEIF" and heif.is_sequence(path.read_bytes()):  # only its cover image would be decoded
            raise CelwrightError(f"{path}: is a HEIF image sequence, which is not supported; export it as a video")
        for index in find_pages(image):
            seek_page(image, index)
            yield decode_pillow_image(image, path)


def count_pages(path: Path) -> int:
    """An unreadable file counts as one page; `read_pages` reports its error."""
    with suppress(Exception), open_image(path) as image:
        return len(find_pages(image))
    return 1


def read_color_info(image: Image.Image) -> dict[str, Any]:
    """The color metadata that Pillow omitted when the caller opened `image` from a file."""
    if image.format in ("PNG", "AVIF", "BMP") and (filename := getattr(image, "filename", None)):
        with suppress(Exception), open_image(Path(filename)) as reopened:
            key = "icc_profile" if image.format == "BMP" else "cicp"
            return {key: reopened.info.get(key)}
    return {}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_animated(image: Image.Image) -> bool:
    return image.format in ANIMATED_FORMATS and getattr(image, "is_animated", False)


def check_image_size(width: int, height: int, name: object) -> None:
    if width * height > MAX_PIXELS:
        raise CelwrightError(f"{name}: {width}x{height} is {TOO_LARGE_MESSAGE}")
    if width * height == 0:
        raise CelwrightError(f"{name}: has no pixels")


@cache
def register_heif_formats() -> tuple[str, ...]:
    if find_spec("pillow_heif") is None:
        return ()
    import pillow_heif

    pillow_heif.register_heif_opener()
    return ("HEIF",)


def open_with_info(source: Path | bytes, formats: tuple[str, ...], info: dict[str, Any]) -> Image.Image:
    image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=formats)
    image.info.update(info)
    return image


def open_tolerantly(path: Path, header: bytes, formats: tuple[str, ...]) -> Image.Image:
    """Open `path`, skipping faulty metadata and adding the entries of `Image.info` that Pillow omits."""
    if header.startswith(png.SIGNATURE):
        with path.open("rb") as stream:
            contents, info = png.filter_chunks(stream)
        return open_with_info(contents or path, formats, info)
    if header.startswith(bmp.SIGNATURE):
        return open_with_info(path, formats, bmp.read_color_info(path))
    has_boxes = header[8:] in (*HEIF_BRANDS, b"avif", b"avis")
    info = heif.parse_color_info(path.read_bytes()) if has_boxes else {}
    try:
        return open_with_info(path, formats, info)
    except (OSError, ValueError, RuntimeError, ArithmeticError):
        if header.startswith(jpeg.SIGNATURE):
            contents, info = jpeg.strip_metadata(path.read_bytes())
        elif header[8:] == b"WEBP":
            contents = webp.strip_truncated_metadata(path.read_bytes())
        elif header.startswith(tuple(TiffImagePlugin.PREFIXES)):
            contents = tiff.retype_xmp(path.read_bytes())
        elif has_boxes:
            contents = heif.strip_exif(path.read_bytes())
        else:
            raise
    return open_with_info(contents, formats, info)


def open_image(path: Path) -> Image.Image:
    with path.open("rb") as stream:
        header = stream.read(12)
    if not header:
        raise CelwrightError(f"{path}: the file is empty")
    is_heif = header[8:] in HEIF_BRANDS
    try:
        return open_tolerantly(path, header, READ_FORMATS + (register_heif_formats() if is_heif else ()))
    except Image.DecompressionBombError:
        raise CelwrightError(f"{path}: {TOO_LARGE_MESSAGE}") from None
    except UnidentifiedImageError:
        if is_heif and not register_heif_formats():
            cause = f"reading HEIC needs the heic extra: {format_install_advice('heic')}"
        elif is_video(path):
            cause = f"is a video, and {STILL_REQUIRED_MESSAGE}"
        else:
            cause = f"not an image ({', '.join(READ_FORMATS)} or HEIC), or truncated"
        raise CelwrightError(f"{path}: {cause}") from None


def read_exif_number(image: Image.Image, tag: int, default: float) -> float:
    """The value of `tag`, or `default` if it is absent or malformed."""
    with suppress(Exception):  # the parser raises errors of almost any type
        return float(image.getexif()[tag])
    return default


def decode_pillow_image(image: Image.Image, name: object, extra_info: dict[str, Any] | None = None) -> ImageData:
    """Convert the current frame to upright 8-bit sRGB. `name` is for errors; `extra_info` extends `image.info`."""
    check_image_size(image.width, image.height, name)
    if image.mode in ("I", "F"):
        raise CelwrightError(f"{name}: 32-bit pixels (mode {image.mode}) have no defined range; save 8 or 16 bits")
    info, image_format = image.info | (extra_info or {}), image.format
    tiff_tags = getattr(image, "tag_v2", {})
    dpi = get_oriented_dpi(image)
    # Conversion from linear light or HDR expands the shadows, where 8 bits would show as banding.
    needs_16_bits = image_format == "PNG" and get_color_space(info) != ColorSpace()
    low_bytes = png.decode_low_bytes(image) if needs_16_bits else None
    loaded = jpeg.load_pixels(image) if image_format == "JPEG" else image
    loaded.load()  # which applies and removes the orientation of a TIFF
    transpose = ORIENTATION_TRANSPOSES.get(read_exif_number(image, ExifTags.Base.Orientation, 1))
    image = loaded if transpose is None else loaded.transpose(transpose)
    rgb16 = None
    if low_bytes is not None:
        low_bytes = low_bytes if transpose is None else low_bytes.transpose(transpose)
        rgb16 = (np.asarray(image, np.uint16) << 8 | np.asarray(low_bytes))[..., :3]
    if image.mode.startswith("I;16"):
        rgb16 = np.dstack([np.asarray(image, np.uint16)] * 3) if needs_16_bits else None
        image = convert_gray_to_8_bit(image, tiff_tags)
    alpha = None
    if image.has_transparency_data:
        color_mode = "L" if Image.getmodebase(image.mode) == "L" and image.mode != "PA" else "RGB"
        image = image.convert(color_mode + "A")
        alpha, image = np.asarray(image.getchannel("A")), image.convert(color_mode)
    return ImageData(convert_image_to_srgb(image, info, image_format, rgb16), alpha, dpi)


def get_oriented_dpi(image: Image.Image) -> tuple[float, float] | None:
    tags = ExifTags.Base
    # WebP, AVIF and HEIC keep it only in EXIF, where the unit is 2 for inches and 3 for centimeters.
    per_inch = {2.0: 1, 3.0: 2.54}.get(read_exif_number(image, tags.ResolutionUnit, 2), 0)
    exif_dpi = [per_inch * read_exif_number(image, tag, 0) for tag in (tags.XResolution, tags.YResolution)]
    try:
        x, y = (float(value) for value in image.info.get("dpi") or exif_dpi)
    except (TypeError, ValueError):
        return None
    # Pillow reports 1 for a TIFF that states none, and JPEG can store no more than 16 bits.
    if not (1 < x < 2**16 and 1 < y < 2**16):
        return None
    return (y, x) if read_exif_number(image, tags.Orientation, 1) in (5, 6, 7, 8) else (x, y)
