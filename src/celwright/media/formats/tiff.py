"""The image file directories (IFDs) of a TIFF file."""

import io
import struct
from collections.abc import Iterator
from typing import IO

from PIL import ExifTags, TiffTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

BYTE_ORDERS = {b"II": "<", b"MM": ">"}
BIGTIFF_VERSION = 43
REDUCED_RESOLUTION, TRANSPARENCY_MASK = 1, 4  # bits of NewSubfileType
OLD_REDUCED_RESOLUTION = 2  # a value of SubfileType


def iterate_directories(stream: IO[bytes]) -> Iterator[tuple[int, ImageFileDirectory_v2]]:
    """Yield the offset and the tags of each IFD, including a truncated last one."""
    stream.seek(0)
    header = stream.read(16)
    directory = ImageFileDirectory_v2(header if BIGTIFF_VERSION in header[2:4] else header[:8])
    visited: set[int] = set()
    while (offset := directory.next) and offset not in visited:
        visited.add(offset)
        stream.seek(offset)
        directory.load(stream)
        yield offset, directory


def find_page_indices(stream: IO[bytes]) -> list[int]:
    """The indices of the IFDs that are neither thumbnails nor masks. Pillow cannot seek to a mask."""
    return [
        index
        for index, (_, directory) in enumerate(iterate_directories(stream))
        if not directory.get(ExifTags.Base.NewSubfileType, 0) & (REDUCED_RESOLUTION | TRANSPARENCY_MASK)
        and directory.get(ExifTags.Base.SubfileType) != OLD_REDUCED_RESOLUTION
    ]


def retype_xmp(contents: bytes) -> bytes:
    """Change the type of XMP entries from ASCII, which some encoders write and Pillow rejects, to BYTE."""
    tag, patched = ExifTags.Base.XMLPacket, bytearray(contents)
    entry = struct.Struct(f"{BYTE_ORDERS[contents[:2]]}HH")
    for offset, directory in iterate_directories(io.BytesIO(contents)):
        if directory.tagtype.get(tag) == TiffTags.ASCII:
            entry.pack_into(patched, contents.index(entry.pack(tag, TiffTags.ASCII), offset), tag, TiffTags.BYTE)
    return bytes(patched)
