"""Tracing of the borders between the regions of a label map, along the edges of its pixels."""

import numpy as np

from celwright.array_types import IndexArray
from celwright.jit import jit_inline, jit_kernel
from celwright.strokes.polylines import Strokes

OUTSIDE = 0  # the region index of the pixels that get no outline


@jit_inline
def get_sides(padded: IndexArray, x: int, y: int, direction: int) -> tuple[int, int]:
    """The regions to the left and right of the edge that leaves corner (x, y) east (0), south, west or north (3)."""
    if direction == 0:
        return padded[y, x + 1], padded[y + 1, x + 1]
    if direction == 1:
        return padded[y + 1, x + 1], padded[y + 1, x]
    if direction == 2:
        return padded[y + 1, x], padded[y, x]
    return padded[y, x], padded[y, x + 1]


@jit_kernel
def walk_borders(padded: IndexArray, edge_count: int) -> tuple[Strokes, IndexArray]:
    height, width = padded.shape[0] - 2, padded.shape[1] - 2
    pending = np.zeros((height + 1, width + 1), np.uint8)  # a bit for each direction that has an untraced edge
    is_junction = np.zeros((height + 1, width + 1), np.bool_)
    for y in range(height + 1):
        for x in range(width + 1):
            degree = 0
            for direction in range(4):
                left, right = get_sides(padded, x, y, direction)
                if left != right:
                    pending[y, x] |= 1 << direction
                    degree += 1
            is_junction[y, x] = degree > 2 or (x in (0, width) and y in (0, height))
    points, starts = np.zeros((3 * edge_count, 3), np.float32), np.zeros(edge_count + 1, np.int64)
    sides, point_count, border_count = np.zeros((edge_count, 2), np.int64), 0, 0
    for is_loop in (False, True):  # what remains after the first pass has no junction
        for start_y in range(height + 1):
            for start_x in range(width + 1):
                while pending[start_y, start_x] and (is_loop or is_junction[start_y, start_x]):
                    x, y, first = start_x, start_y, point_count
                    point_count += not is_loop
                    points[first, 0], points[first, 1] = x, y
                    while True:
                        direction = 0
                        while not pending[y, x] >> direction & 1:
                            direction += 1
                        sides[border_count, 0], sides[border_count, 1] = get_sides(padded, x, y, direction)
                        dx, dy = (1, 0, -1, 0)[direction], (0, 1, 0, -1)[direction]
                        points[point_count, 0], points[point_count, 1] = x + dx / 2, y + dy / 2
                        pending[y, x] ^= 1 << direction
                        x, y, point_count = x + dx, y + dy, point_count + 1
                        pending[y, x] ^= 1 << (direction ^ 2)
                        if is_junction[y, x] or not pending[y, x]:
                            break
                    points[point_count, 0] = points[first, 0] if is_loop else x
                    points[point_count, 1] = points[first, 1] if is_loop else y
                    point_count, border_count = point_count + 1, border_count + 1
                    starts[border_count] = point_count
    return Strokes(points[:point_count], starts[: border_count + 1]), sides[:border_count]


def trace_borders(regions: IndexArray) -> tuple[Strokes, IndexArray]:
    """Each border of `regions` (HxW) once, from junction to junction, and the regions to its left and right (Nx2)."""
    padded = np.pad(regions.astype(np.int32, copy=False), 1, constant_values=OUTSIDE)
    edge_count = np.count_nonzero(padded[1:] != padded[:-1]) + np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    return walk_borders(padded, int(edge_count))
