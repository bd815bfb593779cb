"""Removal of strokes that run along other strokes."""

import numpy as np

from celwright.array_types import IndexArray, UInt8Array
from celwright.jit import jit_kernel
from celwright.strokes.polylines import Strokes, X, Y, point_distance
from celwright.strokes.raster import rasterize_strokes


@jit_kernel
def remove_overlaps(occupancy: UInt8Array, strokes: Strokes, order: IndexArray, clearance: float) -> Strokes:
    """Keep the parts of dense strokes that are outside `occupancy`, and add them to it, in the given `order`.

    A part extends 1.5 `clearance` pixels into occupied regions, so that strokes still cross and meet.
    """
    points, starts = strokes
    kept, new_starts = np.empty((len(points), 3), np.float32), np.zeros(len(points) + 1, np.int64)
    distances, count, stroke_count = np.empty(len(points)), 0, 0
    for stroke in order:
        first, last, first_new = starts[stroke], starts[stroke + 1] - 1, stroke_count
        for index in range(first, last + 1):
            row = min(max(int(points[index, Y]), 0), occupancy.shape[0] - 1)
            is_free = occupancy[row, min(max(int(points[index, X]), 0), occupancy.shape[1] - 1)] < 128
            distance = np.inf if index == first else distances[index - 1] + point_distance(points, index - 1, index)
            distances[index] = 0 if is_free else distance
        for index in range(last - 1, first - 1, -1):
            distances[index] = min(distances[index], distances[index + 1] + point_distance(points, index, index + 1))
        free_length = 0.0
        for index in range(first, last + 2):
            if index <= last and distances[index] <= 1.5 * clearance:
                if distances[index] == 0 and index > first:
                    free_length += point_distance(points, index - 1, index)
                for axis in range(3):
                    kept[count, axis] = points[index, axis]
                count += 1
            elif free_length > clearance and count - new_starts[stroke_count] > 1:
                stroke_count += 1
                new_starts[stroke_count], free_length = count, 0.0
            else:
                count, free_length = new_starts[stroke_count], 0.0
        rasterize_strokes(occupancy, Strokes(kept, new_starts[first_new : stroke_count + 1]), 2 * clearance, clearance)
    return Strokes(kept[:count], new_starts[: stroke_count + 1])
