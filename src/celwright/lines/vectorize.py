"""Vectorization of a line map: one stroke along the centerline of each line. Lengths are in the map's pixels."""

from functools import cache, cached_property
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import AnyArray, BoolArray, FloatArray, IndexArray, UInt8Array
from celwright.imgproc.ops import resize_image
from celwright.jit import jit_kernel
from celwright.lines.fills import fill_marks, find_marks
from celwright.lines.options import LineOptions
from celwright.strokes import polylines
from celwright.strokes.chaining import bridge_gaps, chain_segments, get_endpoint_indices
from celwright.strokes.drawing import Drawing, StrokeLayer
from celwright.strokes.options import DrawingOptions
from celwright.strokes.polylines import Strokes, integrate_strokes, select_strokes
from celwright.strokes.raster import draw_varying_strokes
from celwright.strokes.tracing import trace_mask

COVERAGE_THRESHOLD = 110  # the coverage that counts as a line
MAX_GAP, DIRECTION_WINDOW, SMOOTHING_RADIUS, MIN_STROKE_LENGTH = 8.0, 10.0, 4.0, 4.0
MIN_BROAD_LENGTH = 15  # in points along a stroke
MARK_WIDTH = 4.5  # the mean width from which a short stroke is a filled mark
JUNCTION_GAP = 1.5  # the gap between segments that share a junction

LAYER_WIDTH_RANGES = {"bold": (5.0, np.inf), "medium": (2.8, 5.0), "fine": (0.0, 2.8)}  # the widths that each draws
EDGE_COVERAGE = 118  # the coverage at a line's border
CLOSED_GAIN = 0.7  # the squared scale below which the lines of a coloring page are darkened
FILL_PEN, FILL_WIDTH = "fine", 2.0  # the pen that fills marks, and its width if it draws no line
TOLERANCE = 1.0  # how far ink may lie outside a stroke and still count as drawn
MIN_ELONGATION = 8  # the length of a line over its width; a shorter stroke may be the axis of a mark


@cache
def make_thinning_lut() -> UInt8Array:
    """2x256 deletion flags of Guo-Hall thinning (1989), by pass and by neighbor bits, clockwise from north."""
    n, ne, e, se, s, sw, w, nw = (np.arange(256) >> bit & 1 for bit in range(8))
    runs = (~n & (ne | e)) + (~e & (se | s)) + (~s & (sw | w)) + (~w & (nw | n))
    count = np.minimum((nw | n) + (ne | e) + (se | s) + (sw | w), (n | ne) + (e | se) + (s | sw) + (w | nw))
    return (runs == 1) & (count >= 2) & (count <= 3) & (np.array([(s | sw | ~nw) & w, (n | ne | ~se) & e]) == 0)


@jit_kernel
def thin_mask(mask: UInt8Array, width: int, remaining: IndexArray, lut: UInt8Array) -> None:
    """Thin a flattened, zero-padded binary `mask` in place, visiting only the foreground indices `remaining`.

    `cv2.ximgproc.thinning` gives the same skeleton, but takes 8 to 15 times as long on line maps.
    """
    offsets = (-width, 1 - width, 1, width + 1, width, width - 1, -1, -width - 1)
    deletions, count, idle_passes, pass_index = np.empty(len(remaining), np.int64), len(remaining), 0, 0
    while idle_passes < 2:
        kept = removed = 0
        for index in remaining[:count]:
            code = 0
            for bit in range(8):
                code |= mask[index + offsets[bit]] << bit
            if lut[pass_index % 2, code]:
                deletions[removed], removed = index, removed + 1
            else:
                remaining[kept], kept = index, kept + 1
        for index in deletions[:removed]:
            mask[index] = 0
        count, idle_passes, pass_index = kept, 0 if removed else idle_passes + 1, pass_index + 1


def skeletonize_mask(mask: BoolArray, anchors: BoolArray | None = None) -> BoolArray:
    """The pixels of `mask` that are `anchors` stay in the skeleton."""
    padded = np.pad(mask, 1).astype(bool, copy=False)  # flatnonzero is several times faster on booleans
    removable = np.flatnonzero(padded if anchors is None else padded & ~np.pad(anchors, 1))
    thin_mask(padded.ravel().view(np.uint8), padded.shape[1], removable, make_thinning_lut())
    return padded[1:-1, 1:-1]


def mask_side_contacts(mask: BoolArray) -> BoolArray:
    """The middle pixel of each run of `mask` along a side of the image."""
    contacts = np.zeros_like(mask)
    for side in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
        runs = np.flatnonzero(np.diff(mask[side], prepend=False, append=False)).reshape(-1, 2)
        contacts[side][runs.sum(1) // 2] = True
    return contacts


def sample_at_points(image: AnyArray, strokes: Strokes) -> AnyArray:
    x, y = (strokes.points[:, axis].astype(np.intp) for axis in (polylines.X, polylines.Y))
    return image.take(y * image.shape[1] + x)


def trace_skeleton(line_map: UInt8Array, reaches_sides: bool = False) -> Strokes:
    """The skeleton's branches, from junction to junction. Each point's value is the line width there."""
    solid = line_map >= COVERAGE_THRESHOLD
    skeleton = skeletonize_mask(solid, mask_side_contacts(solid) if reaches_sides else None)
    strokes = trace_mask(skeleton)
    edge_distance = sample_at_points(cv2.distanceTransform(solid.view(np.uint8), cv2.DIST_L2, 3), strokes)
    # The distance transform has pixel resolution, so a fine line's width is taken from the ink around it.
    ink = sample_at_points(cv2.boxFilter(line_map, cv2.CV_16U, (5, 5), normalize=False), strokes)
    length = sample_at_points(cv2.boxFilter(skeleton.view(np.uint8), -1, (5, 5), normalize=False), strokes)
    strokes.values[:] = np.maximum(np.minimum(ink / length / 290, 2 * edge_distance + 0.5), 2 * edge_distance - 1)
    return strokes


def trace_closed_centerlines(line_map: UInt8Array) -> Strokes:
    """Like `trace_centerlines`, but keep every region closed: junctions stay fixed, and lines reach the sides."""
    strokes = trace_skeleton(line_map, reaches_sides=True)
    ends, size = get_endpoint_indices(strokes), line_map.shape[::-1]
    xy, reach = strokes.xy[ends], strokes.values[ends, None] + 1
    snapped = np.where(xy < reach, 0, np.where(xy > size - reach, size, xy))
    is_anchored = ((count_branches(strokes) > 1) | (snapped != xy).any(1)).reshape(-1, 2).all(1)
    is_kept = is_anchored | mask_non_spur_branches(strokes)
    strokes.xy[ends] = snapped
    strokes = select_strokes(strokes, is_kept)
    # Chaining again joins the two branches that remain where a spur was.
    first_points = np.delete(np.arange(len(strokes.points)), strokes.starts[1:] - 1)
    lines = chain_segments(strokes.points[first_points[:, None] + (0, 1)])
    lines = polylines.smooth_strokes(polylines.densify_strokes(lines, 1.0), SMOOTHING_RADIUS)
    return bridge_gaps(lines, 0.01, DIRECTION_WINDOW)


def trace_centerlines(line_map: UInt8Array) -> Strokes:
    """Smooth strokes that continue through junctions and gaps. Each point's value is the line width there."""
    strokes = trace_skeleton(line_map)
    is_line = mask_non_spur_branches(strokes)
    lines = bridge_gaps(select_strokes(strokes, is_line), MAX_GAP, DIRECTION_WINDOW, sideways=0.75)
    lines = select_strokes(lines, integrate_strokes(lines) >= MIN_STROKE_LENGTH)
    # Restore the short branches that no stroke covers, since they are not thinning artifacts.
    footprint = draw_footprint(lines, compute_widths(lines), line_map.shape, tolerance=0.5)
    is_undrawn = sample_at_points(footprint, strokes) == 0
    is_missing = np.diff(np.append(0, np.cumsum(is_undrawn))[strokes.starts]) > 0
    restored = bridge_gaps(select_strokes(strokes, is_missing & ~is_line), JUNCTION_GAP, DIRECTION_WINDOW, sideways=1.0)
    lines = bridge_gaps(polylines.concatenate_strokes(lines, restored), JUNCTION_GAP, DIRECTION_WINDOW, sideways=1.0)
    # A stroke that is hardly longer than it is wide is the axis of a dot or of a filled mark.
    widths, max_widths = compute_widths(lines), np.maximum.reduceat(lines.values, lines.starts[:-1])
    min_lengths = np.where(widths >= MARK_WIDTH, 3 * max_widths, np.maximum(widths, 2.0))
    lines = select_strokes(lines, integrate_strokes(lines) >= min_lengths)
    return polylines.smooth_strokes(polylines.densify_strokes(lines, 1.0), SMOOTHING_RADIUS)


def compute_widths(strokes: Strokes) -> FloatArray:
    """The mean width of each stroke."""
    return integrate_strokes(strokes, strokes.values) / np.maximum(integrate_strokes(strokes), 1e-6)


def draw_footprint(strokes: Strokes, widths: FloatArray, shape: tuple[int, ...], tolerance: float = 0.0) -> UInt8Array:
    """Nonzero within `tolerance` of a stroke drawn at its element of `widths`, or wider where it stays wider."""
    point_counts = np.diff(strokes.starts)
    # A broad part of a line is still that line. The opening removes the short bulges, which are marks.
    indices = np.arange(len(strokes.points)) + np.repeat(np.arange(len(point_counts)), point_counts) + 1
    profile = np.zeros((1, len(strokes.points) + len(strokes.starts)), np.float32)  # with a zero around each stroke
    profile[0, indices] = strokes.values
    sustained = cv2.morphologyEx(profile, cv2.MORPH_OPEN, np.ones((1, MIN_BROAD_LENGTH), np.uint8))[0, indices]
    footprint = np.zeros(shape, np.uint8)
    draw_varying_strokes(footprint, strokes, np.maximum(sustained, np.repeat(widths, point_counts)) + 2 * tolerance)
    return footprint


def count_branches(strokes: Strokes) -> IndexArray:
    """For each endpoint, the number of endpoints at its position."""
    x, y = strokes.xy[get_endpoint_indices(strokes)].T
    _, inverse, counts = np.unique(x + 1j * y, return_inverse=True, return_counts=True)
    return counts[inverse]


def mask_non_spur_branches(strokes: Strokes) -> BoolArray:
    """False for the short segments that thinning leaves inside junctions, and from them to bumps on a line's side."""
    junctions = (count_branches(strokes) > 2).reshape(-1, 2).sum(1)
    max_widths = strokes.values[get_endpoint_indices(strokes)].reshape(-1, 2).max(1)
    # A dot must not be bridged to its neighbors. Lines that cross at a slant share a longer piece.
    max_lengths = np.choose(junctions, [compute_widths(strokes), max_widths + 0.5, 2.5 * max_widths + 1])
    return integrate_strokes(strokes) > np.minimum(max_lengths, MAX_GAP - 1)


class Tracing(NamedTuple):
    """In the line map's pixels."""

    pens: dict[str, tuple[Strokes, float]]  # the centerlines and the width of each pen
    marks: list[tuple[FloatArray, UInt8Array]]  # as from `find_marks`


def trace_line_map(line_map: UInt8Array, closed: bool = False) -> Tracing:
    strokes = trace_closed_centerlines(line_map) if closed else trace_centerlines(line_map)
    lengths, widths = integrate_strokes(strokes), compute_widths(strokes)
    pens, drawn_widths = {}, np.zeros_like(widths)
    for name, (low, high) in LAYER_WIDTH_RANGES.items():
        if (uses_pen := (widths >= low) & (widths < high)).any():
            drawn_widths[uses_pen] = pen_width = float(np.average(widths[uses_pen], weights=lengths[uses_pen]))
            pens[name] = select_strokes(strokes, uses_pen), pen_width
    # A line that is wider than its pen is still one stroke.
    drawn_widths = np.maximum(drawn_widths, widths * (lengths >= MIN_ELONGATION * widths))
    footprint = draw_footprint(strokes, drawn_widths, line_map.shape, TOLERANCE)
    if marks := find_marks(line_map >= COVERAGE_THRESHOLD, (line_map > 127) & (footprint == 0)):
        pens.setdefault(FILL_PEN, (polylines.pack_strokes([]), FILL_WIDTH))
    return Tracing(pens, marks)


class TracedDrawing(Drawing):
    def __init__(
        self, line_map: UInt8Array, size: tuple[int, int], options: DrawingOptions, dpi: tuple[float, float] | None
    ) -> None:
        """`line_map` may differ in size from the drawing."""
        self._map, self.size, self.style, self.dpi, self.fill = line_map, size, options, dpi, None

    @property
    def _is_closed(self) -> bool:
        return isinstance(self.style, LineOptions) and self.style.closed

    @cached_property
    def _tracing(self) -> Tracing:
        return trace_line_map(self._map, self._is_closed)

    @property
    def _scale(self) -> FloatArray:
        """From the map's pixels to the drawing's, in x and y."""
        return np.divide(self.size, self._map.shape[::-1], dtype=np.float32)

    @property
    def default_width(self) -> float:
        return float(max((width for _, width in self._tracing.pens.values()), default=1.0) * self._scale.mean())

    def get_layers(self, width: float) -> dict[str, StrokeLayer]:
        """FILL_PEN also fills the marks, with rings spaced for its width."""
        pens, marks = self._tracing
        scale, layers = self._scale, {}
        for name, (strokes, pen_width) in pens.items():
            weight = pen_width / max(other for _, other in pens.values())
            if marks and name == FILL_PEN:
                spirals = fill_marks(marks, float(weight * width / scale.mean()))
                strokes = polylines.concatenate_strokes(strokes, spirals)
            points = strokes.points * np.append(scale, np.float32(1))
            layers[name] = StrokeLayer(Strokes(points, strokes.starts), weight)
        return layers

    def coverage(self, width: float | None = None) -> UInt8Array:
        """The map itself, unless a width is set: then the strokes are drawn."""
        if not (width or self.style.width):
            return self._resize_map(self._map)
        # Rasterized, the spiral of a pen under 2 pixels is gray, so the marks keep the map's own pixels.
        marks = np.zeros_like(self._map)
        for (left, top), mask in self._tracing.marks:
            box = np.s_[top : top + mask.shape[0], left : left + mask.shape[1]]
            marks[box] |= self._map[box] * mask
        return cv2.max(super().coverage(width), self._resize_map(marks))

    def _resize_map(self, line_map: UInt8Array) -> UInt8Array:
        resized, gain = resize_image(line_map, *self.size[::-1]), self.size[0] / self._map.shape[1]
        if gain <= 1:
            # A diagonal line's coverage at a pixel's corner falls with the square of `gain`, and must stop a fill.
            return cv2.convertScaleAbs(resized, alpha=max(CLOSED_GAIN / gain**2, 1) if self._is_closed else 1)
        # Upsampling blurred each edge over `gain` pixels; a contrast stretch restores it.
        low, high = EDGE_COVERAGE - EDGE_COVERAGE / gain, EDGE_COVERAGE + (255 - EDGE_COVERAGE) / gain
        return cv2.LUT(resized, np.interp(range(256), (low, high), (0, 255)).astype(np.uint8))
