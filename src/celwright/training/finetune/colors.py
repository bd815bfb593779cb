"""Color transfer from natural photos to a set of cartoons, by unbalanced optimal transport."""

from collections.abc import Sequence

import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.color_transfer import ColorHistogram, compute_affinity, solve_sinkhorn
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.lut import ColorLut, make_lab_grid, make_lut_from_lab
from celwright.imgproc.ops import apply_smoothstep, rgb_to_lab
from celwright.training.data.dead_leaves import sample_natural_colors

HISTOGRAM_BIN_SIZE = 6  # in Lab
SINKHORN_EPSILON = 2 * 11**2
SINKHORN_BALANCE = 0.86  # at 1, photos would match the cartoons' color proportions exactly, blank paper included
LAB_WEIGHTS = np.array([1.3, 1, 1])  # lightness changes cost more, since lightness carries the shapes
MAX_SKIN_LIGHTNESS_SHIFT = 6  # the soft limit on the change of L* on skin


def transport_colors(lab: FloatArray, source: FloatArray, target: FloatArray) -> FloatArray:
    """Map Nx3 `lab` by the barycentric projection of the transport plan from `source` to `target` colors."""
    sources, targets = (ColorHistogram.from_colors(colors, HISTOGRAM_BIN_SIZE) for colors in (source, target))
    bins = targets.colors * LAB_WEIGHTS
    kernel, affinity = (compute_affinity(rows * LAB_WEIGHTS, bins, SINKHORN_EPSILON) for rows in (sources.colors, lab))
    plan = affinity * solve_sinkhorn(kernel, sources.shares, targets.shares, SINKHORN_BALANCE, 30)
    return plan @ targets.colors / plan.sum(1, keepdims=True)


def fit_color_lut(cartoons: Sequence[UInt8Array], amount: float) -> ColorLut:
    """Fit a LUT that shifts natural colors toward those of `cartoons` by `amount`, mostly preserving skin hue."""
    target = np.concatenate([rgb_to_lab(cartoon[::8, ::8]).reshape(-1, 3) for cartoon in cartoons])
    natural, lab = sample_natural_colors(np.random.default_rng(0), 50_000), make_lab_grid()
    has_color = apply_smoothstep(np.percentile(np.hypot(*target[:, 1:].T), 99), 3, 10)  # 0 for grayscale art
    # Subtract the entropic bias, which contracts colors even between equal distributions.
    shift = transport_colors(lab, natural, target) - transport_colors(lab, natural, natural)
    hue = lab[:, 1:] / (np.hypot(*lab[:, 1:].T)[:, None] + 1e-3)
    chroma_shift = np.clip((shift[:, 1:] * hue).sum(1, keepdims=True), -4, 8)
    skin_shift = np.hstack([shift[:, :1].clip(-MAX_SKIN_LIGHTNESS_SHIFT, MAX_SKIN_LIGHTNESS_SHIFT), chroma_shift * hue])
    shift += 0.7 * has_color * compute_skin_score(lab)[:, None] * (skin_shift - shift)
    shift[:, 1:] = has_color * (lab + shift)[:, 1:] - lab[:, 1:]
    return make_lut_from_lab(lab + amount * shift)
