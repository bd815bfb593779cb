"""The ICC profile that a BMP file can embed, which Pillow ignores."""

import struct
from pathlib import Path

SIGNATURE, FILE_HEADER_SIZE, V5_HEADER_SIZE, PROFILE_EMBEDDED = b"BM", 14, 124, b"DEBM"
V5_FIELDS = struct.Struct("<14xI52x4s52xII")  # bV5Size, bV5CSType, bV5ProfileData and bV5ProfileSize


def read_color_info(path: Path) -> dict[str, bytes]:
    """The profile as an `Image.info` entry, if the file has one."""
    with path.open("rb") as stream:
        header_size, space_type, offset, size = V5_FIELDS.unpack(stream.read(V5_FIELDS.size).ljust(V5_FIELDS.size))
        if header_size != V5_HEADER_SIZE or space_type != PROFILE_EMBEDDED:
            return {}
        stream.seek(FILE_HEADER_SIZE + offset)
        return {"icc_profile": stream.read()[:size]}
