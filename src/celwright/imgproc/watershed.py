"""The watershed transform of an elevation map. `cv2.watershed` floods by color differences instead."""

import cv2
import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.jit import jit_kernel

LEVEL_COUNT = 4096  # of the quantized elevation
SEED_WINDOW = np.ones((7, 7), np.uint8)  # a basin starts at each minimum over it


def find_basins(elevation: FloatArray) -> IndexArray:
    """Label each pixel of `elevation` (HxW) with its catchment basin, from 1."""
    levels = cv2.normalize(elevation, None, 0, LEVEL_COUNT - 1, cv2.NORM_MINMAX, cv2.CV_16U)
    seeds = cv2.connectedComponents((levels == cv2.erode(levels, SEED_WINDOW)).view(np.uint8), connectivity=4)[1]
    labels = np.pad(seeds, 1, constant_values=-1)
    flood_basins(np.pad(levels, 1).ravel(), labels.ravel(), labels.shape[1])
    return labels[1:-1, 1:-1]


@jit_kernel
def flood_basins(levels: IndexArray, labels: IndexArray, width: int) -> None:
    """Grow the positive `labels` into the zeros, lowest level first. Both images are flattened, and padded with -1."""
    # A FIFO queue for each level, as linked lists.
    heads, tails, links = np.full(LEVEL_COUNT, -1), np.full(LEVEL_COUNT, -1), np.full(len(labels), -1, np.int32)
    for index in range(len(labels)):
        if labels[index] > 0:
            level = levels[index]
            if heads[level] < 0:
                tails[level] = index
            links[index], heads[level] = heads[level], index
    for current in range(LEVEL_COUNT):
        index = heads[current]
        while index >= 0:
            for other in (index - 1, index + 1, index - width, index + width):
                if labels[other] == 0:
                    labels[other], level = labels[index], max(levels[other], current)
                    if heads[level] < 0:
                        heads[level] = other
                    else:
                        links[tails[level]] = other
                    tails[level] = other
            index = links[index]
