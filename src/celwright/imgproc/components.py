"""Filters on the 8-connected components of a mask, and the regions of a label map."""

import cv2
import numpy as np
from numpy.typing import NDArray

from celwright.array_types import AnyArray, BoolArray, FloatArray, IndexArray, UInt8Array
from celwright.jit import jit_inline, jit_kernel


def _sum_by_component(mask: BoolArray, values: AnyArray) -> tuple[IndexArray, FloatArray]:
    """The flat indices of the pixels of `mask`, and for each one the sum of `values` over its component."""
    indices = np.flatnonzero(mask)
    labels = np.take(cv2.connectedComponents(mask.view(np.uint8))[1], indices)
    return indices, np.bincount(labels, np.take(values, indices))[labels]


def sum_over_components(mask: BoolArray, values: AnyArray) -> FloatArray:
    """At each pixel of `mask` (HxW), the sum of `values` over its component; 0 elsewhere."""
    result = np.zeros(mask.shape, np.float32)
    result.put(*_sum_by_component(mask, values))
    return result


def keep_seeded_components[T: np.generic](image: NDArray[T], seeds: BoolArray, min_seed_count: int) -> NDArray[T]:
    """Hysteresis: zero each component of nonzero pixels that contains fewer than `min_seed_count` of `seeds`."""
    indices, seed_counts = _sum_by_component(image.astype(bool, copy=False), seeds)
    result = image.copy()
    result.put(indices[seed_counts < min_seed_count], 0)
    return result


def keep_long_components(mask: BoolArray, min_extent: int) -> BoolArray:
    """Keep the components whose bounding box is at least `min_extent` pixels wide or tall."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    extents = np.maximum(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    return np.take(extents >= min_extent, labels) & (labels > 0)


@jit_inline
def find_root(parents: IndexArray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@jit_kernel
def label_regions(labels: UInt8Array) -> tuple[IndexArray, IndexArray]:
    """Number the 4-connected regions of equal `labels` (HxW), and list their labels. Label 0 is all region 0."""
    height, width = labels.shape
    regions = np.zeros((height, width), np.int32)
    run_count = 0
    parents, run_labels = np.zeros(labels.size + 1, np.int32), np.zeros(labels.size + 1, np.uint8)
    for y in range(height):  # union-find over horizontal runs; a root is the first run of its region
        for x in range(width):
            label = labels[y, x]
            if label == 0:
                continue
            is_new_run = x == 0 or labels[y, x - 1] != label
            if is_new_run:
                run_count += 1
                parents[run_count], run_labels[run_count] = run_count, label
            regions[y, x] = run_count
            if y and labels[y - 1, x] == label and (is_new_run or labels[y - 1, x - 1] != label):
                a, b = find_root(parents, run_count), find_root(parents, regions[y - 1, x])
                parents[max(a, b)] = min(a, b)
    indices, region_labels = np.zeros(run_count + 1, np.int32), np.zeros(run_count + 1, np.int64)
    region_count = 1
    for run in range(1, run_count + 1):
        if parents[run] == run:
            indices[run], region_labels[region_count], region_count = region_count, run_labels[run], region_count + 1
        else:
            indices[run] = indices[parents[run]]
    for y in range(height):
        for x in range(width):
            regions[y, x] = indices[regions[y, x]]
    return regions, region_labels[:region_count]
