"""The header and the elements of a PLY file. trimesh's reader needs lists of one length and no trailing bytes."""

import re
import struct
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.mesh.io.tokenizer import parse_floats

TYPE_ALIASES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
BYTE_ORDERS: dict[str, Literal["=", "<", ">"]] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TEXT_TYPE = np.dtype(np.float64)


class Property(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    length_dtype: np.dtype[Any] | None  # of a list


class Element(NamedTuple):
    name: str
    row_count: int
    properties: list[Property]


class Column(NamedTuple):
    values: FloatArray  # flattened, for a list
    lengths: IndexArray | None
    dtype: np.dtype[Any]  # as declared


def split_header(contents: bytes) -> tuple[bytes, int]:
    """Return the header, and the offset of the body."""
    # A binary body may start with a line feed, so the header's first line decides which line ending is consumed.
    newline = rb"\r(?!\n)|\r\n" if contents.removeprefix(BOM_UTF8).startswith(b"ply\r") else rb"\r?\n"
    if not (end := re.search(rb"[\r\n][ \t]*end_header[ \t]*(?:%s|\n|\Z)" % newline, contents)):
        raise ValueError("end_header is missing")
    return contents[: end.start()], end.end()


def parse_header(header: bytes) -> tuple[bool, list[Element]]:
    """Return whether the body is text, and the declared elements."""
    encoding, elements = "ascii", []

    def parse_type(name: str) -> np.dtype[Any]:
        return np.dtype(TYPE_ALIASES.get(name, name)).newbyteorder(BYTE_ORDERS[encoding])

    for line in header.lower().splitlines():
        match line.decode("latin-1").split():
            case ["format", name, *_]:
                encoding = name
            case ["element", name, count, *_]:
                if int(count) < 0:
                    raise ValueError(f"element {name} has {count} rows")
                elements.append(Element(name, int(count), []))
            case ["property", "list", length_type, value_type, name, *_]:
                elements[-1].properties.append(Property(name, parse_type(value_type), parse_type(length_type)))
            case ["property", value_type, name, *_]:
                elements[-1].properties.append(Property(name.removeprefix("diffuse_"), parse_type(value_type), None))
    return encoding == "ascii", elements


def read_elements(contents: bytes) -> Iterator[tuple[str, dict[str, Column]]]:
    """Lazily yield the name and columns of each non-empty element. Trailing bytes are never read."""
    header, start = split_header(contents)
    is_text, elements = parse_header(header)
    lines = filter(bytes.strip, contents[start:].splitlines()) if is_text else iter(())
    for element in elements:
        if not (element.row_count and element.properties):
            continue
        if is_text:
            yield element.name, read_text_rows(lines, element)
        else:
            offsets = find_row_offsets(contents, start, element)
            yield element.name, read_columns(contents, offsets, element, is_text=False)
            start = int(offsets[-1])


def read_text_rows(lines: Iterator[bytes], element: Element) -> dict[str, Column]:
    if len(rows := list(islice(lines, element.row_count))) < element.row_count:
        raise ValueError(f"element {element.name} has {len(rows)} of {element.row_count} rows")
    offsets = np.cumsum([0, *map(len, map(bytes.split, rows))]) * TEXT_TYPE.itemsize
    return read_columns(parse_floats(b" ".join(rows)).tobytes(), offsets, element, is_text=True)


def gather_values(data: bytes, offsets: IndexArray, dtype: np.dtype[Any]) -> FloatArray:
    """Read one value at each of the byte `offsets`, which need no alignment."""
    return np.ndarray(max(len(data) - dtype.itemsize + 1, 0), dtype, data, strides=(1,))[offsets]


def read_columns(data: bytes, row_offsets: IndexArray, element: Element, is_text: bool) -> dict[str, Column]:
    """`row_offsets` has the start of each row in `data`, and the end of the last."""
    columns, offsets = {}, row_offsets[:-1]

    def skip_bytes(sizes: IndexArray | int) -> IndexArray:
        nonlocal offsets
        starts, offsets = offsets, offsets + sizes
        if (offsets > row_offsets[1:]).any() or (offsets < starts).any():
            raise ValueError(f"a row of element {element.name} is incomplete")
        return starts

    for name, declared, length_dtype in element.properties:
        dtype, lengths = TEXT_TYPE if is_text else declared, None
        if length_dtype is None:
            starts = skip_bytes(dtype.itemsize)
        else:
            length_dtype = TEXT_TYPE if is_text else length_dtype
            lengths = gather_values(data, skip_bytes(length_dtype.itemsize), length_dtype).astype(np.int64)
            starts = skip_bytes(lengths * dtype.itemsize) - (np.cumsum(lengths) - lengths) * dtype.itemsize
            starts = np.repeat(starts, lengths) + np.arange(lengths.sum()) * dtype.itemsize
        columns[name] = Column(gather_values(data, starts, dtype).astype(dtype.newbyteorder("=")), lengths, declared)
    return columns


def find_row_offsets(data: bytes, start: int, element: Element) -> IndexArray:
    """Return the offset of each binary row, and of the end of the last."""
    lists, gap = [], 0  # for each list: the bytes of scalars before it, its length's type, and its item size
    for _, dtype, length_dtype in element.properties:
        if length_dtype is None:
            gap += dtype.itemsize
        else:
            code = {1: "B", 2: "H", 4: "I", 8: "Q"}[length_dtype.itemsize]
            lists.append((gap, struct.Struct(length_dtype.str[0].replace("|", "<") + code), dtype.itemsize))
            gap = 0
    error = ValueError(f"element {element.name} has fewer than {element.row_count} rows")
    if element.row_count > len(data) - start:
        raise error
    offsets, position = np.empty(element.row_count + 1, np.int64), start
    for row in range(element.row_count):
        offsets[row], length_fields = position, []
        for skipped, field, item_size in lists:
            if (position := position + skipped) + field.size > len(data):
                raise error
            length_fields.append((position, field.size))
            position += field.size + item_size * field.unpack_from(data, position)[0]
        position += gap
        # Usually every row has the lengths of the first, and the loop is not needed.
        if row == 0 and start + (stride := position - start) * element.row_count <= len(data):
            fields = (np.ndarray(element.row_count, f"u{size}", data, pos, (stride,)) for pos, size in length_fields)
            if all((lengths == lengths[0]).all() for lengths in fields):
                return start + stride * np.arange(element.row_count + 1)
    if position > len(data):
        raise error
    offsets[-1] = position
    return offsets
