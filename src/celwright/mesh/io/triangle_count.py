"""A lower bound on a file's triangle count, found without loading the file."""

import re
from pathlib import Path

from celwright.mesh.data import MAX_TRIANGLES
from celwright.mesh.io.stl import is_text_stl, read_declared_count

BLOCK_SIZE = 1 << 24
COUNT_PATTERNS = {".ply": rb"element face +(\d+)", ".off": rb"OFF\s*(?:#.*\s+)*\d+\s+(\d+)"}


def count_occurrences(path: Path, marker: bytes) -> int:
    """Count `marker` until the count exceeds MAX_TRIANGLES. Return 0 for a file too small to exceed it."""
    count = 0
    if path.stat().st_size > 8 * MAX_TRIANGLES:
        with path.open("rb") as stream:
            while count <= MAX_TRIANGLES and (block := stream.read(BLOCK_SIZE)):
                count += block.count(marker)
    return count


def count_min_triangles(path: Path, suffix: str, header: bytes) -> int:
    if suffix == ".obj":
        return count_occurrences(path, b"\nf ")
    if suffix == ".stl":
        is_text = is_text_stl(header, path.stat().st_size)
        return count_occurrences(path, b"endfacet") if is_text else read_declared_count(header)
    match = re.search(COUNT_PATTERNS[suffix], header) if suffix in COUNT_PATTERNS else None
    return int(match[1]) if match else 0
