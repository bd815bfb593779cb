"""Reduces a fill to a few flat colors, in regions that are large and smooth enough to print or cut."""

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, IndexArray, UInt8Array
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.components import label_regions
from celwright.imgproc.edges import compute_gradient_magnitude
from celwright.imgproc.ops import apply_smoothstep, lab_to_rgb, rgb_to_lab
from celwright.jit import jit_inline, jit_kernel

SAMPLE_ROWS = 200
BIN_SIZE = 4  # of the color histogram, in Lab units
BIN_WEIGHT_EXPONENT = 0.7  # below 1, an accent color outweighs a further shade of a large background
SKIN_WEIGHT = 2.0
LAB_WEIGHTS = np.array((1, 1.15, 1.15), np.float32)  # a wrong hue is more conspicuous than a missing shade
MIN_COLOR_DISTANCE = 4  # closer colors are not worth a separate region
ITERATION_COUNT, RESTART_COUNT = 16, 4
MIN_REGION_SALIENCE = 500  # area in pixels times Lab distance to a neighbor, so an eye's highlight outlasts a speck
MIN_REGION_AREA = 6


def compute_squared_distances(colors: FloatArray, centers: FloatArray) -> FloatArray:
    return np.maximum(np.square(colors).sum(1)[:, None] - 2 * colors @ centers.T + np.square(centers).sum(1), 0)


def fit_palette(lab: FloatArray, weights: FloatArray, fixed: FloatArray, color_count: int) -> FloatArray:
    """Weighted k-means on a histogram of Nx3 Lab colors. The result starts with the `fixed` colors (Kx3)."""
    bins = np.unique((lab // BIN_SIZE).astype(int) @ (1 << 16, 1 << 8, 1), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    colors = np.stack([np.bincount(bins, weights * channel) for channel in lab.T], 1) / totals[:, None]
    weights = totals**BIN_WEIGHT_EXPONENT * (1 + (SKIN_WEIGHT - 1) * compute_skin_score(colors / LAB_WEIGHTS))
    rng = np.random.default_rng(0)

    def run_kmeans() -> FloatArray:
        centers = np.array(fixed if len(fixed) else colors[[weights.argmax()]], float)
        while len(centers) < color_count:
            distances = compute_squared_distances(colors, centers).min(1)
            if not (scores := weights * distances * (distances > MIN_COLOR_DISTANCE**2)).any():
                break
            centers = np.vstack([centers, rng.choice(colors, p=scores / scores.sum())])
        for _ in range(ITERATION_COUNT):
            members = weights * (compute_squared_distances(colors, centers).argmin(1) == np.c_[: len(centers)])
            is_free = members.any(1) & (np.arange(len(centers)) >= len(fixed))
            centers[is_free] = members[is_free] @ colors / members[is_free].sum(1, keepdims=True)
        return centers

    candidates = (run_kmeans() for _ in range(RESTART_COUNT))
    return min(candidates, key=lambda centers: weights @ compute_squared_distances(colors, centers).min(1))


@jit_inline
def get_distance(lab: FloatArray, y: int, x: int, palette: FloatArray, label: int) -> float:
    """The squared distance from a pixel to a color."""
    total = 0.0
    for channel in range(3):
        total += (lab[y, x, channel] - palette[label, channel]) ** 2
    return total


@jit_kernel
def assign_labels(lab: FloatArray, palette: FloatArray, distances: FloatArray) -> UInt8Array:
    """The index of each pixel's nearest color. A pixel on an edge takes one side's color, not an intermediate one."""
    height, width = lab.shape[:2]
    nearest = np.zeros((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            min_distance = np.inf
            for label in range(len(palette)):
                distance = get_distance(lab, y, x, palette, label)
                if distance < min_distance:
                    min_distance, nearest[y, x] = distance, label
    labels = nearest.copy()
    for y in range(height):
        for x in range(width):
            own, max_contrast = nearest[y, x], 0.0
            for dx, dy in ((2, 0), (0, 2), (1, 1), (1, -1), (1, 0), (0, 1)):
                first = nearest[min(max(y - dy, 0), height - 1), max(x - dx, 0)]
                second = nearest[min(max(y + dy, 0), height - 1), min(x + dx, width - 1)]
                contrast, to_first, to_second = distances[first, second], distances[own, first], distances[own, second]
                if contrast > max(max_contrast, to_first, to_second):
                    is_first = get_distance(lab, y, x, palette, first) < get_distance(lab, y, x, palette, second)
                    max_contrast, labels[y, x] = contrast, first if is_first else second
    return labels


def apply_mode_filter(labels: UInt8Array, label_count: int) -> UInt8Array:
    """The most frequent label in a Gaussian 5x5 window."""
    scores = np.zeros(labels.shape, np.uint16)  # the votes in the high byte, and their label in the low byte
    for label in range(label_count):
        votes = cv2.GaussianBlur((labels == label) * np.uint8(255), (5, 5), 0)
        np.maximum(scores, votes * np.uint16(256) + label, out=scores)
    return scores.astype(np.uint8)


def list_adjacent_regions(regions: IndexArray) -> IndexArray:
    """The two regions at each pixel edge between different ones (2xN), in both orders."""
    shifts = (regions[1:], regions[:-1]), (regions[:, 1:], regions[:, :-1])
    pairs = np.hstack([[first[is_border := first != second], second[is_border]] for first, second in shifts])
    return np.hstack([pairs, pairs[::-1]])


def merge_small_regions(labels: UInt8Array, distances: FloatArray) -> UInt8Array:
    """Give each inconspicuous region the label of its most similar larger neighbor. Label 0 is left as it is."""
    regions, region_labels = label_regions(labels)
    areas = np.bincount(regions.ravel())
    source, target = list_adjacent_regions(regions)
    costs = distances[region_labels[source] - 1, region_labels[target] - 1]
    is_larger = (areas[target] > areas[source]) | ((areas[target] == areas[source]) & (target > source))
    is_small = (areas[source] * costs < MIN_REGION_SALIENCE) | (areas[source] < MIN_REGION_AREA)
    candidates = np.flatnonzero(is_larger & is_small & (source > 0) & (target > 0))
    candidates = candidates[np.argsort(costs[candidates], kind="stable")]
    merged, first_indices = np.unique(source[candidates], return_index=True)
    parents = np.arange(len(areas))
    parents[merged] = target[candidates[first_indices]]
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return region_labels[parents].astype(np.uint8)[regions]


def quantize_fill(
    fill: UInt8Array, is_visible: BoolArray, color_count: int, ink_color: UInt8Array | None
) -> tuple[UInt8Array, UInt8Array]:
    """Return labels (HxW, 0 where not visible) and the RGB color of each label from 1, from light to dark.

    `ink_color` is one of the `color_count` colors.
    """
    lab = cv2.bilateralFilter(rgb_to_lab(fill), 7, 8, 3) * LAB_WEIGHTS
    # The colors on edges are mixtures, which should not enter the palette.
    weights = is_visible * (apply_smoothstep(compute_gradient_magnitude(lab[..., 0]), 6, 1) + 1e-3) + 1e-9
    step = max(min(fill.shape[:2]) // SAMPLE_ROWS, 1)
    fixed = np.empty((0, 3)) if ink_color is None else rgb_to_lab(ink_color[None, None])[0] * LAB_WEIGHTS
    samples, weights = lab[::step, ::step].reshape(-1, 3), weights[::step, ::step].ravel()
    palette = fit_palette(samples, weights, fixed, color_count)
    palette = palette[np.argsort(-palette[:, 0])].astype(np.float32)
    distances = np.linalg.norm(palette[:, None] - palette, axis=2)
    labels = (apply_mode_filter(assign_labels(lab, palette, distances), len(palette)) + 1) * is_visible
    labels = merge_small_regions(merge_small_regions(labels, distances), distances)
    # The histogram's weights favor rare colors, so each color is refitted to the pixels that it covers.
    for index in range(len(palette) - len(fixed)):
        if (is_member := labels[::step, ::step].ravel() == index + 1).any():
            palette[index] = np.average(samples[is_member], 0, weights[is_member])
    return labels, lab_to_rgb(palette[None] / LAB_WEIGHTS)[0]
