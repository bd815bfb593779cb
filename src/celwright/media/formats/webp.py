"""Recovery of WebP files that are truncated in the metadata that follows the pixel data."""

import struct

METADATA_CHUNKS = (b"EXIF", b"XMP ")


def strip_truncated_metadata(contents: bytes) -> bytes:
    """Remove an incomplete last metadata chunk, and correct the RIFF size."""
    offset = 12
    while offset + 8 <= len(contents):
        chunk_type, length = struct.unpack_from("<4sI", contents, offset)
        if chunk_type in METADATA_CHUNKS and offset + 8 + length + length % 2 > len(contents):
            return b"RIFF" + struct.pack("<I", offset - 8) + contents[8:offset]
        offset += 8 + length + length % 2
    return contents
