"""Line cleanup: gap bridging, smoothing, and removal of short, weak and overlapping strokes."""

from typing import NamedTuple

import numpy as np

from celwright.parallel import map_parallel
from celwright.strokes.chaining import bridge_gaps
from celwright.strokes.drawing import StrokeLayer
from celwright.strokes.overlap import remove_overlaps
from celwright.strokes.polylines import Strokes, densify_strokes, integrate_strokes, select_strokes, smooth_strokes
from celwright.strokes.raster import rasterize_strokes


class LineFilterParams(NamedTuple):
    """All values are in line widths."""

    weight: float  # the width of this kind's strokes
    max_gap: float  # that is bridged
    smoothing: float
    clearance: float  # from strokes of higher priority
    min_length: float
    min_strength: float = 0  # the integral of strength - 1 along a stroke


FILTER_PARAMS = {
    "contours": LineFilterParams(1.0, 1.5, 1.0, 0.7, 1.5),
    "boundaries": LineFilterParams(0.85, 1.0, 0, 0.9, 1.5),
    "creases": LineFilterParams(0.7, 1.0, 0, 1.0, 1.5),
    "intersections": LineFilterParams(0.7, 2.0, 1.5, 1.2, 3.0),
    "markings": LineFilterParams(0.6, 2.0, 1.2, 1.3, 4.0),
    "apparent-ridges": LineFilterParams(0.7, 3.0, 3.0, 3.0, 7.0, 20),
    "valleys": LineFilterParams(0.7, 3.0, 3.0, 3.0, 6.0, 4),
    "suggestive-contours": LineFilterParams(0.7, 3.0, 3.0, 5.0, 10.0, 30),
    "ridges": LineFilterParams(0.6, 3.0, 3.0, 3.0, 10.0, 15),
}
FACETED_FILTER_PARAMS = FILTER_PARAMS | {
    "contours": LineFilterParams(1.0, 1.5, 0, 0.7, 1.5),
    "apparent-ridges": LineFilterParams(0.5, 1.0, 0, 1.5, 6.0),
}
MAX_STRENGTH = 4  # clamped, so that one spike does not keep a weak stroke


def make_raw_layers(lines: dict[str, Strokes]) -> dict[str, StrokeLayer]:
    """Join the strokes that touch, with no other cleanup."""
    return {kind: StrokeLayer(bridge_gaps(strokes, 0.01, 2.0)) for kind, strokes in lines.items()}


def postprocess_lines(
    lines: dict[str, Strokes], size: tuple[int, int], line_width: float, is_faceted: bool, threads: int
) -> dict[str, StrokeLayer]:
    """Clean up `lines`, which are in priority order. `size` (width, height) and `line_width` are in pixels."""
    params = FACETED_FILTER_PARAMS if is_faceted else FILTER_PARAMS

    def smooth_kind(kind: str) -> Strokes:
        strokes = densify_strokes(bridge_and_filter(lines[kind], params[kind], line_width), line_width / 2)
        return smooth_strokes(strokes, params[kind].smoothing * line_width)

    layers: dict[str, StrokeLayer] = {}
    for kind, strokes in zip(lines, map_parallel(smooth_kind, list(lines), threads), strict=True):
        if len(strokes.points):
            occupied, clearance = np.zeros(size[::-1], np.uint8), params[kind].clearance * line_width
            for layer in layers.values():
                rasterize_strokes(occupied, layer.strokes, 2 * clearance, clearance)
            longest_first = np.argsort(-integrate_strokes(strokes), kind="stable")
            strokes = remove_overlaps(occupied, strokes, longest_first, clearance)
        layers[kind] = StrokeLayer(bridge_and_filter(strokes, params[kind], line_width), params[kind].weight)
    return layers


def bridge_and_filter(strokes: Strokes, params: LineFilterParams, line_width: float) -> Strokes:
    """Bridge gaps, then drop the strokes that are too short or too weak."""
    strokes = bridge_gaps(strokes, params.max_gap * line_width, 2 * line_width)
    keep = integrate_strokes(strokes) >= params.min_length * line_width
    if params.min_strength:
        keep &= integrate_strokes(strokes, strokes.values.clip(1, MAX_STRENGTH) - 1) >= params.min_strength * line_width
    return select_strokes(strokes, keep)
