"""The boxes of a HEIF or AVIF file (ISO/IEC 23008-12) that Pillow does not expose or tolerate."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

SEQUENCE_BRANDS = {b"msf1", b"hevc", b"hevx", b"hevm", b"hevs"}
EXIF_ITEM_TYPE = re.compile(rb"(infe(?:\x02.{7}|\x03.{9}))Exif", re.DOTALL)


def iterate_boxes(contents: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the type and the payload of each box at one level."""
    while len(contents) >= 8:
        size, box_type = struct.unpack_from(">I4s", contents)
        header_size = 16 if size == 1 else 8
        size = max(int.from_bytes(contents[8:16]) if size == 1 else size or len(contents), header_size)
        yield box_type, contents[header_size:size]
        contents = contents[size:]


def find_property_indices(associations: memoryview, item_id: int) -> list[int]:
    """The zero-based indices of an item's properties, from the payload of an `ipma` box."""
    id_size, index_size = 4 if associations[0] else 2, 2 if associations[3] & 1 else 1
    offset, index_mask = 8, (1 << 8 * index_size - 1) - 1  # the top bit marks an essential property
    while offset < len(associations):
        start = offset + id_size + 1
        end = start + index_size * associations[start - 1]
        if int.from_bytes(associations[offset : start - 1]) == item_id:
            entries = struct.iter_unpack(">B" if index_size == 1 else ">H", associations[start:end])
            return [(entry & index_mask) - 1 for (entry,) in entries if entry & index_mask]
        offset = end
    return []


def iterate_color_boxes(contents: memoryview) -> Iterator[memoryview]:
    """Yield the `colr` payloads of the first track, then of the primary item. Gain maps have their own."""
    boxes = dict(iterate_boxes(contents))
    if match := re.search(rb"colr(nclx.{7})", boxes.get(b"moov", b""), re.DOTALL):
        yield memoryview(match[1])
    meta = dict(iterate_boxes(boxes[b"meta"][4:]))
    item_properties = dict(iterate_boxes(meta[b"iprp"]))
    properties = list(iterate_boxes(item_properties[b"ipco"]))
    for index in find_property_indices(item_properties[b"ipma"], int.from_bytes(meta[b"pitm"][4:])):
        if properties[index][0] == b"colr":
            yield properties[index][1]


def parse_color_info(contents: bytes) -> dict[str, Any]:
    """The `nclx` code points as an `Image.info` entry. The decoder has already expanded a limited range."""
    with suppress(LookupError, struct.error):
        for payload in iterate_color_boxes(memoryview(contents)):
            if bytes(payload[:4]) == b"nclx":
                return {"cicp": (*struct.unpack_from(">HH", payload, 4), True)}
    return {}


def is_sequence(contents: bytes) -> bool:
    return contents[8:12] in SEQUENCE_BRANDS and b"moov" in dict(iterate_boxes(memoryview(contents)))


def strip_exif(contents: bytes) -> bytes:
    """Give EXIF items an unknown type, which decoders skip. Orientation is in the `irot` and `imir` boxes."""
    return EXIF_ITEM_TYPE.sub(rb"\1skip", contents)
