"""STL. Normals and attribute bytes are never parsed, as exporters leave anything in them."""

import re
from pathlib import Path

import numpy as np

from celwright.mesh.data import MeshPart
from celwright.mesh.io.tokenizer import parse_floats
from celwright.mesh.io.triangulation import triangulate_polygons

HEADER_SIZE = 84
RECORD = np.dtype([("normal", "V12"), ("vertices", "<f4", (3, 3)), ("attributes", "V2")])


def read_stl(path: Path) -> list[MeshPart]:
    contents = path.read_bytes()
    return [parse_text(contents) if is_text_stl(contents, len(contents)) else parse_binary(contents)]


def read_declared_count(header: bytes) -> int:
    return int.from_bytes(header[80:HEADER_SIZE], "little")


def matches_binary_size(header: bytes, file_size: int) -> bool:
    """Return whether the declared triangle count explains `file_size`, allowing a few trailing bytes."""
    return (file_size - HEADER_SIZE) // RECORD.itemsize == read_declared_count(header)


def is_text_stl(header: bytes, file_size: int) -> bool:
    """A binary header may start with "solid" too, so the keyword alone does not decide."""
    text = header[: 1 << 16].lower()
    has_keywords = re.search(rb"outer\s+loop|end\s?solid", text) or (b"solid" in text and b"\0" not in text)
    return bool(has_keywords) and not matches_binary_size(header, file_size)


def parse_binary(contents: bytes) -> MeshPart:
    available = (len(contents) - HEADER_SIZE) // RECORD.itemsize
    count = read_declared_count(contents) or available  # streaming exporters leave it at 0
    if not 0 <= count <= available:
        raise ValueError(f"the header declares {count} triangles, but the file contains {max(available, 0)}")
    points = np.frombuffer(contents, RECORD, count, HEADER_SIZE)["vertices"].reshape(-1, 3)
    return MeshPart(points, np.arange(len(points)).reshape(-1, 3))


def parse_text(contents: bytes) -> MeshPart:
    contents = contents.lower()
    if not re.search(rb"end\s?solid", contents[max(contents.rfind(b"endloop"), 0) :]):
        raise ValueError("endsolid is missing")
    loops = re.findall(rb"outer\s+loop\s+(vertex[^l]*)", contents)  # up to the "l" of "endloop"
    sizes = np.array([loop.count(b"vertex") for loop in loops], int)
    coordinates = parse_floats(b" ".join(loops).replace(b"vertex", b" ").replace(b"end", b" "))
    if len(coordinates) != 3 * sizes.sum():
        raise ValueError(f"{sizes.sum()} vertices have {len(coordinates)} coordinates")
    points = coordinates.reshape(-1, 3)
    return MeshPart(points, triangulate_polygons(points, np.arange(len(points)), sizes))
