"""Classifies an image's regions as subject or background, with a random walker on their graph (Grady 2006).

Priors are spread across weak borders, so an outline needs no evidence along its whole length. They assume a subject
that is central and in focus, and that may be cut off by the bottom of the image.
"""

import copy
import math

import numpy as np

from celwright.array_types import BoolArray, FloatArray, IndexArray
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur
from celwright.imgproc.region_graph import RegionGraph

MIN_AREA_FRACTION = 0.001  # smaller regions join a neighbor, which bounds the size of the dense system
STRENGTH_DECAY, UNIT_STRENGTH = 8.0, 0.3  # a border conducts exp(-STRENGTH_DECAY * (strength - UNIT_STRENGTH))
# Priors are positive for the subject. Those of the sides are per pixel, and the others per row of pixels.
TOP_PRIOR, SIDE_PRIOR, BOTTOM_PRIOR = -0.2, -0.8, 1.4
AREA_PRIOR, LINE_PRIOR, DETAIL_PRIOR, CENTER_PRIOR = -0.7, 3.0, 3.2, 2.2
DETAIL_RANGE = 0.2, 0.6  # the amplitude of fine texture that is in focus, in L* units


def compute_prior(lightness: FloatArray, lines: FloatArray) -> FloatArray:
    """Each pixel's evidence for the subject (HxW). `lines` is the line coverage, from 0 to 1."""
    y, x = (np.linspace(0, 1, side, dtype=np.float32) for side in lines.shape)
    detail = gaussian_blur(np.abs(gaussian_blur(lightness, 0.7) - gaussian_blur(lightness, 1.4)), 2)
    centrality = np.outer(np.exp(-(((y - 0.6) / 0.4) ** 2)), np.exp(-(((x - 0.5) / 0.3) ** 2)))
    prior = AREA_PRIOR + LINE_PRIOR * lines + CENTER_PRIOR * centrality
    prior = (prior + DETAIL_PRIOR * apply_smoothstep(detail, *DETAIL_RANGE)) / math.sqrt(lines.size)
    prior[0] += TOP_PRIOR
    prior[:, [0, -1]] += SIDE_PRIOR * (1 - y[:, None])
    prior[-1] += BOTTOM_PRIOR * 4 * x * (1 - x)
    return prior


def classify_subject(graph: RegionGraph, basins: IndexArray, prior: FloatArray) -> BoolArray:
    """Whether each label of `basins` (HxW), and so each region of `graph`, is part of the subject."""
    coarse = copy.deepcopy(graph)
    coarse.merge_regions(lambda a, b: math.inf if min(coarse.areas[a], coarse.areas[b]) < MIN_AREA_FRACTION else -1)
    labels, nodes = np.unique(coarse.get_regions(), return_inverse=True)
    weights = np.zeros((len(labels), len(labels)))
    for node, label in enumerate(labels.tolist()):
        for other, (total, length) in coarse.borders[label].items():
            weights[node, nodes[other]] = length * math.exp(-STRENGTH_DECAY * (total / length - UNIT_STRENGTH))
    priors = np.bincount(nodes[basins].ravel(), prior.ravel(), len(labels))
    return np.linalg.solve(np.diag(weights.sum(1) + np.abs(priors) + 1e-9) - weights, priors)[nodes] > 0
