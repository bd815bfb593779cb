"""Filled regions as closed Bezier paths. Two neighbors share one fitted border, so they neither overlap nor part."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from celwright.array_types import BoolArray, IndexArray, UInt8Array
from celwright.imgproc.components import label_regions
from celwright.strokes.bezier import TOLERANCE, fit_bezier_curves
from celwright.strokes.borders import trace_borders
from celwright.strokes.polylines import Strokes, smooth_strokes

SMOOTHING_RADIUS = 3.5  # in pixels of the label map


class RegionMap(NamedTuple):
    curves: NDArray[np.complex128]  # Nx4 control points; the inner two are NaN for a straight line
    starts: IndexArray  # the offset of each border in `curves`, and then N
    sides: IndexArray  # the regions to the left and right of each border
    labels: IndexArray  # of each region


def trace_regions(labels: UInt8Array, size: tuple[float, float], tolerance: float) -> RegionMap:
    """Trace the nonzero values of `labels` (HxW), in coordinates from 0 to `size` (width, height).

    `tolerance` is the largest error of a curve, in pixels of `labels`.
    """
    regions, region_labels = label_regions(labels)
    borders, sides = trace_borders(regions)
    # The fit has a constant tolerance, so the points are scaled to match it.
    points = smooth_strokes(borders, SMOOTHING_RADIUS).points * np.float32(TOLERANCE / tolerance)
    fitted, starts = fit_bezier_curves(Strokes(points, borders.starts))
    curves = np.column_stack([np.roll(fitted[:, 2], 1), fitted]) * (tolerance / TOLERANCE)
    # Junctions take their exact coordinates, so that borders meet after rounding too.
    exact_points = borders.xy.astype(float) @ (1, 1j)
    curves[starts[:-1], 0], curves[starts[1:] - 1, 3] = exact_points[[borders.starts[:-1], borders.starts[1:] - 1]]
    curves = curves.real * (size[0] / labels.shape[1]) + 1j * curves.imag * (size[1] / labels.shape[0])
    return RegionMap(curves, starts, sides, region_labels)


def trace_mask(mask: BoolArray, size: tuple[float, float], tolerance: float) -> RegionMap:
    return trace_regions(mask.view(np.uint8), size, tolerance)


def find_crossings(
    curves: NDArray[np.complex128], height: int
) -> tuple[IndexArray, IndexArray, IndexArray, IndexArray]:
    """Where curves cross the center of a pixel row: the curve, the row, the next column, and 1 if going down or -1."""
    curves = np.where(np.isnan(curves), curves[:, [0, 0, 3, 3]], curves)
    # The error of a chord falls with the square of the number of steps.
    step_counts = 2 + np.sqrt(4 * np.abs(np.diff(curves)).sum(1)).astype(int)
    owners, steps = enumerate_repeats(step_counts + 1)
    t, (a, b, c, d) = steps / step_counts[owners], curves[owners].T
    points = (1 - t) ** 2 * (a * (1 - t) + 3 * b * t) + t * t * (3 * c * (1 - t) + d * t)
    first_rows = np.floor(points.imag + 0.5).clip(0, height).astype(int)  # the first whose center is below the point
    chords, offsets = enumerate_repeats(np.abs(np.diff(first_rows)) * (steps[1:] > 0))
    rows = np.minimum(first_rows[chords], first_rows[chords + 1]) + offsets
    start, delta = points[chords], points[chords + 1] - points[chords]
    columns = np.floor(start.real + delta.real * (rows + 0.5 - start.imag) / delta.imag + 0.5).astype(int)
    return owners[chords], rows, columns, np.where(delta.imag > 0, 1, -1)


def enumerate_repeats(counts: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Each index of `counts` repeated that many times, and the number of each repeat from 0."""
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - (np.cumsum(counts) - counts)[indices]


def rasterize_regions(region_map: RegionMap, size: tuple[int, int], factor: int = 1) -> UInt8Array:
    """The label at each pixel's center, at `factor` times `size` (width, height). Higher labels are painted last."""
    height, width = size[1] * factor, size[0] * factor
    curves, rows, columns, directions = find_crossings(region_map.curves * factor, height)
    side_labels = np.repeat(region_map.labels[region_map.sides], np.diff(region_map.starts), axis=0)[curves]
    positions = rows * width + columns.clip(0, width)
    image = np.zeros(height * width, np.uint8)
    for label in np.unique(side_labels[side_labels > 0]):
        signs = directions * ((side_labels == label) @ (1, -1))
        own = np.flatnonzero(signs)
        own = own[np.argsort(positions[own])]
        # The signs of each row sum to 0, so the winding number runs on across rows.
        runs = (np.cumsum(np.r_[0, signs[own]]) != 0) * np.uint8(label)
        np.maximum(image, np.repeat(runs, np.diff(positions[own], prepend=0, append=len(image))), out=image)
    return image.reshape(height, width)
