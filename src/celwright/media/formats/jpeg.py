"""Recovery of JPEG files that have all their pixel data, but a faulty metadata segment or no end marker."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from PIL import Image

SIGNATURE, END_MARKER = b"\xff\xd8\xff", b"\xff\xd9"
SEGMENT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # those that are followed by a length
END_OF_SCAN = re.compile(rb"\xff[^\x00\xd0-\xd7]|\xff?\Z")
START_OF_SCAN, APP0, APP15 = 0xDA, 0xE0, 0xEF
PROGRESSIVE_FRAMES = {0xC2, 0xCA}
COLOR_SEGMENT_LENGTHS = {b"JFIF\0": 14, b"Adobe": 12, b"ICC_PROFILE\0": 15}  # the minimum, by identifier
# Arbitrary entropy-coded data, in each of the eight restart intervals.
PADDING = b"".join(bytes(range(37 + index, 255, 3)) + bytes([0xFF, 0xD0 + index % 8]) for index in range(16))
MAX_ZERO_BYTES = 4  # that may end the entropy-coded data, ahead of zero padding


def iterate_segments(contents: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the marker, the start offset and the end offset of each segment."""
    end = 0
    while match := SEGMENT_MARKER.search(contents, end):
        end = match.end() + int.from_bytes(contents[match.end() : match.end() + 2])
        yield match[0][1], match.start(), end


def strip_metadata(contents: bytes) -> tuple[bytes, dict[str, Any]]:
    """The file with only the application segments that affect color, and its EXIF as an `Image.info` entry."""
    parts, kept_start = [], 0
    info: dict[str, Any] = {}
    for marker, start, end in iterate_segments(contents):
        if marker == START_OF_SCAN:
            break
        body = contents[start + 4 : end]
        affects_color = any(body.startswith(name) and len(body) >= size for name, size in COLOR_SEGMENT_LENGTHS.items())
        if APP0 <= marker <= APP15 and not affects_color:
            parts.append(contents[kept_start:start])
            kept_start = end
            if body.startswith(b"Exif\0\0"):
                info.setdefault("exif", body)
    return b"".join([*parts, contents[kept_start:]]), info


def find_data_end(contents: bytes) -> int | None:
    """The end offset of the scan that completes all 64 coefficients of every component, or None if none does."""
    missing: set[tuple[int, int]] = set()
    is_progressive = False
    for marker, start, end in iterate_segments(contents):
        body = contents[start + 4 : end]
        if marker in (0xC0, 0xC1, 0xC9, *PROGRESSIVE_FRAMES):
            is_progressive = marker in PROGRESSIVE_FRAMES
            missing = {(component, index) for component in body[6::3] for index in range(64)}
        elif marker == START_OF_SCAN and end < len(contents):
            first, last, approximation = body[-3:] if is_progressive else (0, 63, 0)
            if not approximation & 0x0F:
                missing -= {(component, index) for component in body[1:-3:2] for index in range(first, last + 1)}
            if not missing and (match := END_OF_SCAN.search(contents, end)):
                return match.start()
    return None


def decode_if_complete(contents: bytes) -> Image.Image | None:
    """libjpeg fills in missing data silently, so the data is complete only if padding it changes no pixel."""
    image, padded = (Image.open(io.BytesIO(contents + tail + END_MARKER), formats=["JPEG"]) for tail in (b"", PADDING))
    return image if image.tobytes() == padded.tobytes() else None


def decode_unterminated(contents: bytes) -> Image.Image | None:
    """Decode a file that has no end marker. Return None if pixel data is missing too."""
    if (data_end := find_data_end(contents)) is None:
        return None
    contents = contents[:data_end]  # a trailer can contain invalid markers
    # An interrupted download can be zero-filled, and zeros decode as pixels. A long run of them counts as data only if
    # the image ends exactly where the file does, as a flat image with optimized Huffman tables can.
    unpadded = contents[: len(contents.rstrip(b"\0")) + MAX_ZERO_BYTES]
    image = decode_if_complete(unpadded)
    if image is None and unpadded != contents and decode_if_complete(contents[:-MAX_ZERO_BYTES]) is None:
        return decode_if_complete(contents)
    return image


def is_zero_filled(stream: IO[bytes]) -> bool:
    """Whether the file ends in zeros with no end marker before them. Pillow decodes such zeros as pixels."""
    stream.seek(-2 * MAX_ZERO_BYTES, io.SEEK_END)
    if any(stream.read()):
        return False
    stream.seek(0)
    contents = stream.read()
    scan_start = next((end for marker, _, end in iterate_segments(contents) if marker == START_OF_SCAN), 0)
    return contents.find(END_MARKER, scan_start) < 0


def load_pixels(image: Image.Image) -> Image.Image:
    """Load `image`, whether or not its file has an end marker. Raise OSError if pixel data is missing."""
    if not getattr(image, "tile", None) or not (stream := getattr(image, "fp", None)):  # already loaded or closed
        return image
    if not is_zero_filled(stream):
        with suppress(OSError):
            image.load()
            return image
    stream.seek(0)
    if (decoded := decode_unterminated(stream.read())) is None:
        raise OSError("pixel data is missing")
    return decoded
