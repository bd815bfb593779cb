"""The SVG path data of a `RegionMap`. A kernel writes the text, which would otherwise take longer than the tracing."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from celwright.array_types import IndexArray, UInt8Array
from celwright.jit import jit_inline, jit_kernel
from celwright.strokes.borders import OUTSIDE
from celwright.strokes.regions import RegionMap


@jit_inline
def write_integer(text: UInt8Array, offset: int, value: int) -> int:
    """Write `value` at `offset`, after a space unless a command or its sign delimits it. Return the new offset."""
    if value < 0 or text[offset - 1] <= ord("9"):
        text[offset], offset = ord("-") if value < 0 else ord(" "), offset + 1
    value, end, power = abs(value), offset + 1, 10
    while power <= value:
        end, power = end + 1, power * 10
    for index in range(end - 1, offset - 1, -1):
        text[index], value = ord("0") + value % 10, value // 10
    return end


@jit_inline
def write_point(text: UInt8Array, offset: int, point: complex) -> int:
    return write_integer(text, write_integer(text, offset, int(point.real)), int(point.imag))


@jit_inline
def write_half_edge(
    text: UInt8Array, offset: int, curves: NDArray[np.complex128], starts: IndexArray, half_edge: int
) -> int:
    """Write the relative commands of border `half_edge // 2`, which is reversed if `half_edge` is odd."""
    first, last = starts[half_edge // 2], starts[half_edge // 2 + 1] - 1
    first, last, origin, step = (last, first, 3, -1) if half_edge % 2 else (first, last, 0, 1)
    for curve in range(first, last + step, step):
        is_line = np.isnan(curves[curve, 1].real)
        text[offset], offset = ord("l") if is_line else ord("c"), offset + 1
        for point in range(3 if is_line else 1, 4):
            offset = write_point(text, offset, curves[curve, origin + step * point] - curves[curve, origin])
    return offset


@jit_kernel
def write_loops(
    text: UInt8Array,
    curves: NDArray[np.complex128],
    starts: IndexArray,
    regions: IndexArray,
    origins: NDArray[np.complex128],
    order: IndexArray,
    successors: IndexArray,
) -> int:
    """Write a line for each region of the half-edges in `order`, and return the length. Consumes `successors`."""
    offset, region = 0, OUTSIDE
    for half_edge in order:
        if successors[half_edge] < 0 or regions[half_edge] == OUTSIDE:
            continue
        if regions[half_edge] != region:
            text[offset], offset, region = ord("\n"), offset + 1, regions[half_edge]
        text[offset] = ord("M")
        offset = write_point(text, offset + 1, origins[half_edge])
        while successors[half_edge] >= 0:
            offset = write_half_edge(text, offset, curves, starts, half_edge)
            successors[half_edge], half_edge = -1, successors[half_edge]
        text[offset], offset = ord("z"), offset + 1
    return offset


def format_region_paths(region_map: RegionMap, scale: float) -> Iterator[tuple[int, str]]:
    """The label and the path data of each region, with its holes. Coordinates are scaled, then rounded."""
    curves, starts = np.rint(region_map.curves * scale), region_map.starts
    # Each border is two half-edges, forward and backward, and each of them has its region on the left.
    regions = region_map.sides.ravel()
    origins = np.column_stack([curves[starts[:-1], 0], curves[starts[1:] - 1, 3]]).ravel()
    x, y = origins.real.astype(np.int64), origins.imag.astype(np.int64)
    points = y * (x.max(initial=0) + 1) + x
    keys = regions * (points.max(initial=0) + 1)
    # As many half-edges of a region leave a point as reach it, so sorting by either end pairs them.
    order, successors = np.argsort(keys + points, stable=True), np.empty_like(keys)
    successors[np.argsort(keys + points[np.arange(len(points)) ^ 1], stable=True)] = order
    number_size = len(str(-2 * int(np.nanmax(np.abs(curves.view(float)), initial=1))))
    text = np.empty(2 * len(curves) * (8 * number_size + 4), np.uint8)  # at most a move and a curve per direction
    length = write_loops(text, curves, starts, regions, origins, order, successors)
    return zip(region_map.labels[1:].tolist(), text[:length].tobytes().decode().split("\n")[1:], strict=True)
