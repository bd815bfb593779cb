"""Types and validation of the inference options. The CLI imports this module at startup, so it must not load NumPy."""

from contextlib import suppress
from typing import Literal

from celwright.errors import UsageError

Device = Literal["auto", "cpu", "cuda"]
Scale = Literal["auto", "native"] | float

MAX_SCALE = 4
MIN_TILE_SIZE = 32


def parse_scale(scale: str | float) -> Scale:
    if scale in ("auto", "native"):
        return "auto" if scale == "auto" else "native"
    with suppress(ValueError):
        if 0 < float(scale) <= MAX_SCALE:
            return float(scale)
    raise UsageError(f"scale must be auto, native or a number above 0 and up to {MAX_SCALE}, not {scale!r}")


def check_tile_size(tile: int | None) -> None:
    if tile and tile < MIN_TILE_SIZE:
        raise UsageError(f"tile must be 0 (no tiling) or at least {MIN_TILE_SIZE} pixels, not {tile}")
