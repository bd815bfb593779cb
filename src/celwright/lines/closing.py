"""Gap closing for coloring pages. Lengths are in the line map's pixels.

The image is split into watershed basins, which are merged wherever their common border is mostly neither a line nor a
color edge (as in the ultrametric contour map of Arbelaez 2006). The borders that remain are closed by construction.
"""

import math

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, IndexArray, UInt8Array
from celwright.imgproc.components import keep_long_components
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur, rgb_to_lab
from celwright.imgproc.region_graph import RegionGraph
from celwright.imgproc.watershed import find_basins
from celwright.lines.figure_ground import classify_subject, compute_prior
from celwright.lines.vectorize import COVERAGE_THRESHOLD, skeletonize_mask
from celwright.strokes.polylines import densify_strokes, smooth_strokes
from celwright.strokes.raster import rasterize_strokes
from celwright.strokes.tracing import trace_mask

# A border stays if its mean strength, which is 1 on a line, reaches a threshold. That depends on the smaller region's
# fraction of the image: the subject's outline is completed on weak evidence, and a detail only if it is almost closed.
SMALL_FRACTION, LARGE_FRACTION = 0.002, 0.08
INNER_THRESHOLDS, OUTLINE_THRESHOLDS = (0.95, 0.72), (0.5, 0.3)  # for a small and for a large region
MIN_THRESHOLD, POCKET_THRESHOLDS = 0.22, (0.4, 0.34)  # the pair is within a class, and between the classes
SAME_COLOR_DISTANCE = 1.0  # in CIELAB units
SAME_COLOR_THRESHOLD = 0.88
SHADOW_GAIN, SHADOW_RANGE = 8.0, 6.0  # in L* units; stretches the shadows, to find dark hair on a dark background
CHROMA_WEIGHT = 0.5  # compression leaves steps in the chroma of plain areas
TEXTURE_SIGMA, TEXTURE_WEIGHT = 8.0, 0.5  # the mean gradient around an edge weakens it
EDGE_SIGMA, COARSE_SIGMA = 1.2, 3.6
SHARPNESS_RANGE = 1.25, 1.75  # the ratio of the gradients at those two scales, from a blurred edge to a sharp one
BLURRED_EDGE_WEIGHT = 0.5
HALF_EDGE_GRADIENT = 0.3  # in CIELAB units per pixel; a color edge with it has half of MAX_EDGE_STRENGTH
FAINT_EDGE_STRENGTH, MAX_EDGE_STRENGTH = 0.2, 0.8
GAP_DISTANCE_RANGE = 10.0, 35.0
LINE_CLEARANCE = 4.0  # within it, a color edge is the side of the line
MIN_MARK_EXTENT, MIN_GROUP_EXTENT = 4, 16  # a smaller mark, or a smaller group of marks, is a speck
GROUP_DISTANCE = 14  # between the marks of a group, such as the features of a small face
MAX_PINHOLE_AREA = 12
LINE_WIDTH, SMOOTHING_RADIUS = 2.2, 5.0


def close_line_map(line_map: UInt8Array, rgb: UInt8Array, follows_edges: bool) -> UInt8Array:
    """Complete the outlines of `line_map` (HxW), optionally along the color edges of `rgb`, and drop specks."""
    is_line = line_map >= COVERAGE_THRESHOLD
    distance = cv2.distanceTransform((~is_line).view(np.uint8), cv2.DIST_L2, 5)
    lab = convert_to_edge_space(rgb)
    edges = compute_edge_strength(lab) if follows_edges else np.zeros_like(distance)
    lines = line_map.astype(np.float32) / 255
    # The distance term puts the border across a gap without an edge at the gap's narrowest point.
    elevation = gaussian_blur(lines, 1.0) + edges * np.minimum(distance / LINE_CLEARANCE, 1) / 2 + 8 / (8 + distance)
    basins = find_basins(elevation)
    # Far from any line and edge, a border has negative strength, so that no long line is invented.
    penalty = apply_smoothstep(distance, *GAP_DISTANCE_RANGE) * apply_smoothstep(edges, FAINT_EDGE_STRENGTH, 0)
    lines = cv2.dilate(lines, None)
    graph = RegionGraph(basins, np.maximum(lines, edges) - penalty)
    graph.merge_regions(lambda a, b: MIN_THRESHOLD)
    merge_same_colors(graph, basins, lab, distance > LINE_CLEARANCE)
    merge_by_class(graph, classify_subject(graph, basins, compute_prior(lab[..., 0], lines)).tolist())
    regions = graph.get_regions()[basins]
    borders = smooth_strokes(densify_strokes(trace_mask(mask_borders(regions)), 1.0), SMOOTHING_RADIUS)
    closed = line_map.copy()
    rasterize_strokes(closed, borders, LINE_WIDTH, 1.0)
    return fill_pinholes(drop_short_marks(closed))


def convert_to_edge_space(rgb: UInt8Array) -> FloatArray:
    """CIELAB, with stretched shadows and weaker chroma."""
    lab = rgb_to_lab(rgb) * np.array((1, CHROMA_WEIGHT, CHROMA_WEIGHT), np.float32)
    lab[..., 0] -= SHADOW_GAIN * np.exp(lab[..., 0] / -SHADOW_RANGE)
    return lab


def compute_color_gradient(lab: FloatArray, sigma: float) -> FloatArray:
    blurred = gaussian_blur(lab, sigma)
    dx, dy = (cv2.Sobel(blurred, cv2.CV_32F, *orders, scale=1 / 8) for orders in ((1, 0), (0, 1)))
    return np.sqrt((dx * dx + dy * dy) @ np.ones(3, np.float32))


def compute_edge_strength(lab: FloatArray) -> FloatArray:
    """From 0 to MAX_EDGE_STRENGTH. A faint edge that is in focus can outweigh a strong one that is blurred."""
    gradient = compute_color_gradient(lab, EDGE_SIGMA)
    sharpness = apply_smoothstep(gradient / (compute_color_gradient(lab, COARSE_SIGMA) + 0.02), *SHARPNESS_RANGE)
    contrast = gradient / (gradient + HALF_EDGE_GRADIENT + TEXTURE_WEIGHT * gaussian_blur(gradient, TEXTURE_SIGMA))
    return MAX_EDGE_STRENGTH * contrast * (BLURRED_EDGE_WEIGHT + (1 - BLURRED_EDGE_WEIGHT) * sharpness)


def merge_same_colors(graph: RegionGraph, basins: IndexArray, lab: FloatArray, is_clear: BoolArray) -> None:
    """Merge the regions at the image's sides that have one mean color over `is_clear`, unless a line divides them."""
    regions = graph.get_regions()[basins]
    labels, label_count = regions[is_clear], len(graph.areas)
    sums = np.stack([np.bincount(labels, channel, label_count) for channel in lab[is_clear].T], 1)
    counts = np.bincount(labels, minlength=label_count)
    side_labels = np.unique(np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]]))
    colors = {label: sums[label] / counts[label] for label in side_labels.tolist() if counts[label]}

    def get_threshold(a: int, b: int) -> float:
        is_same_color = a in colors and b in colors and math.dist(colors[a], colors[b]) < SAME_COLOR_DISTANCE
        return SAME_COLOR_THRESHOLD if is_same_color else 0

    graph.merge_regions(get_threshold)


def merge_by_class(graph: RegionGraph, is_subject: list[bool]) -> None:
    """Merge along weak borders, of which those between the subject and the background need the least strength."""

    def get_threshold(a: int, b: int) -> float:
        small, large = INNER_THRESHOLDS if is_subject[a] == is_subject[b] else OUTLINE_THRESHOLDS
        area = max(min(graph.areas[a], graph.areas[b]), SMALL_FRACTION)
        return small + (large - small) * min(math.log(area / SMALL_FRACTION, LARGE_FRACTION / SMALL_FRACTION), 1)

    # A pocket of background can be classified as subject. Its weak border would vanish in the whole outline's mean.
    within_class, between_classes = POCKET_THRESHOLDS
    graph.merge_regions(lambda a, b: within_class if is_subject[a] == is_subject[b] else 0)
    graph.merge_regions(lambda a, b: between_classes)
    # The subject's parts merge with each other first, or the background would absorb them one by one.
    graph.merge_regions(lambda a, b: get_threshold(a, b) if is_subject[a] == is_subject[b] else 0)
    graph.merge_regions(get_threshold)


def mask_borders(regions: IndexArray) -> BoolArray:
    """The one-pixel-wide borders between `regions`, which reach the sides of the image."""
    padded = np.pad(regions, 2, "edge")
    is_border = (np.diff(padded, axis=0)[:, :-1] != 0) | (np.diff(padded, axis=1)[:-1] != 0)
    return skeletonize_mask(is_border)[2:-1, 2:-1]


def drop_short_marks(line_map: UInt8Array) -> UInt8Array:
    is_kept = keep_long_components(line_map >= COVERAGE_THRESHOLD, MIN_MARK_EXTENT)
    groups = cv2.dilate(is_kept.view(np.uint8), np.ones((GROUP_DISTANCE + 1, GROUP_DISTANCE + 1), np.uint8))
    is_kept &= keep_long_components(groups.view(bool), MIN_GROUP_EXTENT + GROUP_DISTANCE)
    return line_map * cv2.dilate(is_kept.view(np.uint8), None)  # with the antialiased fringe


def fill_pinholes(line_map: UInt8Array) -> UInt8Array:
    """Fill the regions that are too small to color."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((line_map < 128).view(np.uint8), connectivity=4)
    is_pinhole = (stats[:, cv2.CC_STAT_AREA] <= MAX_PINHOLE_AREA)[labels] & (labels > 0) & line_map.any()
    return np.where(cv2.dilate(is_pinhole.view(np.uint8), None) & (line_map > 0) | is_pinhole, np.uint8(255), line_map)
