"""Resolving and reading the buffers, material libraries and textures that a model references."""

import io
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

import numpy as np
from PIL import Image

from celwright.array_types import UInt8Array
from celwright.errors import CelwrightError, translate_errors
from celwright.media.image import ImageData
from celwright.media.image_reader import READ_FORMATS, check_image_size, decode_pillow_image

MAX_TEXTURE_SIDE = 4096
MODEL_DIRECTORY = PureWindowsPath()
# Windows exporters write names in the system's code page. Latin-1 accepts any bytes.
NAME_ENCODINGS = ("utf-8", "cp1252", "cp932", "gbk", "cp949", "cp950", "cp1251", "cp1250", "latin-1")


def decode_name(name: bytes) -> Iterator[str]:
    """Yield each possible decoding of `name`, the most likely first."""
    for encoding in NAME_ENCODINGS:
        with suppress(UnicodeDecodeError):
            yield name.decode(encoding)


def normalize_name(name: str) -> str:
    """Return a key that ignores letter case, Unicode composition, and the encoding of a name on disk."""
    return unicodedata.normalize("NFC", next(decode_name(name.encode(errors="surrogateescape")))).casefold()


def match_path(directory: Path, parts: tuple[str, ...]) -> Path | None:
    """Return the file at `parts` below `directory`, comparing normalized names where there is no exact match.

    Nothing outside `directory` is listed or returned, so that a model cannot draw the user's other files.
    """
    path = directory
    with suppress(OSError, ValueError):  # a name that is too long or contains NUL, or a file used as a directory
        for part in parts:
            child, key = path / part, normalize_name(part)
            if not child.exists():
                child = min((entry for entry in path.iterdir() if normalize_name(entry.name) == key), default=child)
            if not (path := child.resolve()).is_relative_to(directory):
                return None
        return path if path.is_file() else None
    return None


def find_sidecar_file(model: Path, name: bytes, base: PureWindowsPath = MODEL_DIRECTORY) -> Path | None:
    """Resolve `name`, relative to `base`, in the directory of `model` or below it."""
    directory, decodings = model.parent.resolve(), [*decode_name(name.strip(b'"'))]
    for text in dict.fromkeys([*decodings, unquote(decodings[0])]):
        reference = PureWindowsPath(text)  # which accepts both path separators
        # Exporters write paths of the machine that they ran on, so the suffixes of the path are tried too.
        for parts in ((base / reference).parts, *(reference.parts[start:] for start in range(len(reference.parts)))):
            if path := match_path(directory, parts):
                return path
    return None


def read_sidecar_file(model: Path, name: bytes, base: PureWindowsPath = MODEL_DIRECTORY) -> bytes:
    if (path := find_sidecar_file(model, name, base)) is None:
        raise CelwrightError(f"{model}: needs {next(decode_name(name))}, which is not in its directory")
    with translate_errors(path, "cannot be read"):
        return path.read_bytes()


def decode_texture(model: Path, contents: bytes, ignore_metadata: bool = False) -> ImageData:
    """With `ignore_metadata`, return the stored values: no color profile, gamma or orientation is applied."""
    if contents.startswith(b"\xabKTX"):
        raise CelwrightError(f"{model}: has a KTX2 texture, which cannot be decoded")
    with translate_errors(model, "has a damaged texture", Exception):
        image = Image.open(io.BytesIO(contents), formats=(*READ_FORMATS, "TGA", "DDS"))
        check_image_size(image.width, image.height, f"{model}'s texture")
        if not ignore_metadata:
            decoded = decode_pillow_image(image, model)
        elif image.mode.startswith("I;16"):
            decoded = ImageData.from_array((np.asarray(image) >> 8).astype(np.uint8))
        else:
            decoded = ImageData.from_array(np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB")))
        return ImageData(shrink_texture(decoded.rgb), None if decoded.alpha is None else shrink_texture(decoded.alpha))


def shrink_texture(pixels: UInt8Array) -> UInt8Array:
    if max(pixels.shape) <= MAX_TEXTURE_SIDE:
        return pixels
    image = Image.fromarray(pixels)
    image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.asarray(image)


def warn_skipped(cause: object) -> None:
    warnings.warn(f"{cause}; drawn without it", stacklevel=1)


@contextmanager
def warn_on_error() -> Iterator[None]:
    """Turn an error in a material or texture into a warning: models are often distributed without them."""
    try:
        yield
    except CelwrightError as error:
        warn_skipped(error)
