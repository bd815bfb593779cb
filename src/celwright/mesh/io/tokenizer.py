"""Tokenizing and number parsing for the text mesh formats."""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

import numpy as np

from celwright.array_types import FloatArray

# The argument of these statements is a name, which may contain "#" and runs of spaces.
NAME_KEYWORDS = {b"usemtl", b"mtllib", b"newmtl", b"map_kd", b"map_d"}
COMMENT = re.compile(rb"(?<!\S)#.*")


def tokenize_lines(text: bytes) -> Iterator[list[bytes]]:
    """Yield the tokens of each logical line; a name is one token. They stay bytes, as names have any encoding."""
    pending = b""
    for match in re.finditer(rb"[^\r\n]+", text.removeprefix(BOM_UTF8)):
        line, pending = pending + match[0], b""
        tokens = line.split()
        is_name = bool(tokens) and tokens[0].lower() in NAME_KEYWORDS
        if b"#" in line and not is_name:
            tokens = (line := strip_comment(line)).split()
        if line[-1:] == b"\\":
            pending = line[:-1] + b" "
        elif tokens:
            yield line.strip().split(None, 1) if is_name else tokens
    if tokens := pending.split():
        yield tokens


def strip_comment(line: bytes) -> bytes:
    return COMMENT.sub(b"", line).rstrip()


def parse_float(token: bytes) -> float:
    """Return NaN for a token that is not a number, such as the "-1.#IND00" of Microsoft's C library."""
    try:
        return float(token.replace(b",", b"."))
    except ValueError:
        return math.nan


def parse_floats(text: bytes) -> FloatArray:
    """Parse whitespace-separated numbers as `parse_float` does."""
    try:
        return np.fromstring(text.strip(), sep=" ")
    except ValueError:
        return np.fromiter(map(parse_float, text.split()), float)
