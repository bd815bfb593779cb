"""PNG chunk filtering. Pillow rejects a file for one faulty or large ancillary chunk, which browsers skip."""

import io
import struct
import zlib
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import Image

SIGNATURE = b"\x89PNG\r\n\x1a\n"
ANIMATION_CHUNKS = {b"acTL", b"fcTL", b"fdAT"}
FIXED_LENGTHS = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"cICP": 4, b"pHYs": 9}
TRANSPARENCY_LENGTHS = {0: 2, 2: 6}  # by color type
TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}
MAX_METADATA_BYTES = 1 << 25  # of one chunk, after decompression
XMP_KEYWORD, EXIF_KEYWORD = b"XML:com.adobe.xmp", b"Raw profile type exif"


def decompress_metadata(compressed: bytes) -> bytes:
    return zlib.decompressobj().decompress(compressed, MAX_METADATA_BYTES)


def parse_text(chunk_type: bytes, body: bytes) -> dict[str, Any]:
    """The `Image.info` entry of a text chunk that can state an orientation."""
    keyword, _, text = body.partition(b"\0")
    if keyword not in (XMP_KEYWORD, EXIF_KEYWORD):
        return {}
    if chunk_type == b"zTXt":
        text = decompress_metadata(text[1:])
    elif chunk_type == b"iTXt":
        is_compressed, text = text.startswith(b"\1"), text[2:].split(b"\0", 2)[-1]
        text = decompress_metadata(text) if is_compressed else text
    return {"xmp": text} if keyword == XMP_KEYWORD else {keyword.decode(): text.decode("latin-1")}


def parse_metadata(chunk_type: bytes, body: bytes) -> dict[str, Any]:
    """The `Image.info` entries of the chunks that Pillow ignores or limits in size."""
    with suppress(zlib.error):
        if chunk_type == b"cICP" and len(body) == 4:
            return {"cicp": (body[0], body[1], bool(body[3]))}
        if chunk_type == b"iCCP":
            return {"icc_profile": decompress_metadata(body.partition(b"\0")[2][1:])}
        if chunk_type in TEXT_CHUNKS:
            return parse_text(chunk_type, body)
    return {}


def filter_chunks(stream: BinaryIO) -> tuple[bytes | None, dict[str, Any]]:
    """The file without text, profile and faulty ancillary chunks (None if it has none), and their metadata."""
    file_size = stream.seek(0, io.SEEK_END)
    stream.seek(25)
    lengths = FIXED_LENGTHS | {b"tRNS": TRANSPARENCY_LENGTHS.get(int.from_bytes(stream.read(1)))}
    info: dict[str, Any] = {}
    kept_ranges, kept_start, offset = [], 0, len(SIGNATURE)
    while offset + 8 <= file_size:
        stream.seek(offset)
        length, chunk_type = struct.unpack(">I4s", stream.read(8))
        if chunk_type == b"IEND" or not chunk_type.isalpha():
            break
        start, offset = offset, min(offset + length + 12, file_size)
        if chunk_type[:1].isupper() or chunk_type in ANIMATION_CHUNKS:
            continue
        body = stream.read(min(length, MAX_METADATA_BYTES))
        is_valid = stream.read(4) == zlib.crc32(body, zlib.crc32(chunk_type)).to_bytes(4)
        if is_valid:
            info = parse_metadata(chunk_type, body) | info
        if not is_valid or lengths.get(chunk_type) not in (None, length) or chunk_type in (b"iCCP", *TEXT_CHUNKS):
            kept_ranges.append((kept_start, start))
            kept_start = offset
    if not kept_ranges:
        return None, info
    stream.seek(0)
    contents = memoryview(stream.read())
    return b"".join(contents[start:end] for start, end in [*kept_ranges, (kept_start, file_size)]), info


def decode_low_bytes(image: Any) -> Image.Image | None:
    """The low byte of each sample of an unloaded 16-bit color still, of which Pillow decodes the high byte only."""
    if not image.tile or image.is_animated or image.png.im_rawmode not in ("RGB;16B", "RGBA;16B"):
        return None
    image.fp.seek(0)
    copy = Image.open(io.BytesIO(image.fp.read()), formats=["PNG"])
    raw_mode = f"{image.mode};16L"
    copy.tile = [copy.tile[0]._replace(args=(raw_mode, 1) if image.info.get("interlace") else raw_mode)]
    return copy
