"""Seamless tiled inference, with tiles that overlap by the receptive radius."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from celwright.array_types import UInt8Array
from celwright.imgproc.ops import pad_to_multiple

MAX_UNTILED_PIXELS = 1920 * 1088  # by default, images up to this size are not tiled
DEFAULT_TILE_SIZE = 864


class TileRange(NamedTuple):
    """A tile's range on one axis: `inner` is the output range, and `outer` adds the margins."""

    inner: slice
    outer: slice

    @property
    def inner_in_outer(self) -> slice:
        return slice(self.inner.start - self.outer.start, self.inner.stop - self.outer.start)


def round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def split_axis(length: int, max_size: int, margin: int, multiple: int = 1) -> list[TileRange]:
    """Split an axis into nearly equal ranges that start on a `multiple`, so that network strides align."""
    step = round_up(math.ceil(length / math.ceil(length / max_size)), multiple)
    margin, padded = round_up(margin, multiple), round_up(length, multiple)
    ranges = [(start, start + step) for start in range(0, length, step)]
    return [
        TileRange(slice(start, min(stop, length)), slice(max(start - margin, 0), min(stop + margin, padded)))
        for start, stop in ranges
    ]


def plan_tiles(image: UInt8Array, tile: int | None, radius: int, multiple: int) -> list[tuple[TileRange, TileRange]]:
    """The row and column range of each tile. `tile` is the maximum size: 0 for no tiling, or None for the default."""
    height, width = image.shape[:2]
    if tile is None:
        tile = 0 if round_up(height, multiple) * round_up(width, multiple) <= MAX_UNTILED_PIXELS else DEFAULT_TILE_SIZE
    rows, columns = (split_axis(side, tile or side, radius, multiple) for side in (height, width))
    return list(product(rows, columns))


def run_tiled(
    network: Callable[[UInt8Array], UInt8Array], image: UInt8Array, tile: int | None, radius: int, multiple: int
) -> UInt8Array:
    """Apply a network from HxWx3 to CxHxW whose output at a pixel depends only on those within `radius`."""
    (height, width), tiles = image.shape[:2], plan_tiles(image, tile, radius, multiple)
    if len(tiles) == 1:
        return network(pad_to_multiple(image, multiple))[:, :height, :width]
    result = None
    for rows, columns in tiles:
        output = network(pad_to_multiple(image[rows.outer, columns.outer], multiple))
        if result is None:
            result = np.empty((len(output), height, width), output.dtype)
        result[:, rows.inner, columns.inner] = output[:, rows.inner_in_outer, columns.inner_in_outer]
    assert result is not None
    return result
