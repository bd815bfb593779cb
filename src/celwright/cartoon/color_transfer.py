"""Color transfer from a reference to a photo, by optimal transport between their histograms.

A color stays on its side of the hue circle and gray stays gray, so there is no cast.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.palette import PAPER_LIGHTNESS, compute_redness
from celwright.cartoon.skin import compute_faint_skin_score
from celwright.cartoon.style_metrics import remove_lines
from celwright.imgproc.ops import apply_smoothstep, compute_chroma, rgb_to_lab

HISTOGRAM_BIN_SIZE, MAX_HISTOGRAM_BINS = 8, 160
SINKHORN_EPSILON, SINKHORN_BALANCE = 70, 0.93
SMOOTHING_BANDWIDTH = 2 * 8**2  # of the Gaussian kernel that averages color shifts, which keeps gradients smooth
SKY_HUE = -1.9  # in radians
SAMPLE_SIDE, BINS_PER_CHANNEL = 128, 16  # of `count_colors`


class ColorHistogram(NamedTuple):
    colors: FloatArray  # Nx3, Lab
    shares: FloatArray  # N weights

    @classmethod
    def from_colors(
        cls, lab: FloatArray, bin_size: float = HISTOGRAM_BIN_SIZE, weights: FloatArray | None = None
    ) -> Self:
        """Bin Nx3 Lab colors, and keep the weighted mean of each occupied bin."""
        weights = np.ones(len(lab)) if weights is None else weights
        _, bins = np.unique(np.rint(lab / bin_size) @ (1e6, 1e3, 1), return_inverse=True)
        shares, *sums = (np.bincount(bins, weights * values) for values in (1, *lab.T))
        return cls(np.stack(sums, 1) / shares[:, None], shares / shares.sum())

    def keep_largest(self, count: int = MAX_HISTOGRAM_BINS) -> Self:
        indices = np.argsort(-self.shares, kind="stable")[:count]
        return type(self)(self.colors[indices], self.shares[indices] / self.shares[indices].sum())


def compute_affinity(first: FloatArray, second: FloatArray, bandwidth: float) -> FloatArray:
    """The NxM Gaussian kernel `exp(-squared_distance / bandwidth)` between NxD and MxD points."""
    return np.exp((2 * first @ second.T - np.square(first).sum(1)[:, None] - np.square(second).sum(1)) / bandwidth)


def solve_sinkhorn(
    kernel: FloatArray, source_weights: FloatArray, target_weights: FloatArray, balance: float, iterations: int
) -> FloatArray:
    """The target scaling vector of unbalanced Sinkhorn iteration. At a `balance` of 1, both marginals are matched."""
    scaling = target_weights
    for _ in range(iterations):
        scaling = target_weights / (source_weights / (kernel @ scaling) @ kernel) ** balance
    return scaling


def measure_color_histogram(reference: UInt8Array) -> ColorHistogram:
    lab = rgb_to_lab(remove_lines(reference)[::3, ::3]).reshape(-1, 3)
    is_paper = (lab[:, 0] > PAPER_LIGHTNESS) & (compute_chroma(lab) < 6)
    colors, shares = ColorHistogram.from_colors(lab, weights=np.where(is_paper, 0.25, 1)).keep_largest()
    return ColorHistogram(colors, shares**0.8 / np.sum(shares**0.8))  # the exponent favors small accent colors


def count_colors(photo: UInt8Array) -> FloatArray:
    """An RGB histogram that can be averaged over frames. Its 4 rows are each bin's share, and share times R, G, B."""
    rgb = cv2.resize(photo, (SAMPLE_SIDE, SAMPLE_SIDE), interpolation=cv2.INTER_LINEAR).reshape(-1, 3)
    bins = rgb.astype(int) // (256 // BINS_PER_CHANNEL) @ BINS_PER_CHANNEL ** np.arange(3)
    return np.array([np.bincount(bins, row, BINS_PER_CHANNEL**3) for row in (None, *rgb.T)], np.float32) / len(rgb)


def counts_to_lab(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mean Lab color and the share of each occupied bin of `count_colors`."""
    shares, *sums = counts[:, counts[0] > 1e-5]
    return rgb_to_lab((np.stack(sums, 1) / shares[:, None])[None])[0], shares


def to_hue_space(lab: FloatArray) -> FloatArray:
    """Compress chroma, so that dull and vivid colors of one hue are close."""
    return np.hstack([0.8 * lab[:, :1], lab[:, 1:] * (30 / (compute_chroma(lab)[:, None] + 10))])


def compute_color_shifts(photo: ColorHistogram, reference: ColorHistogram) -> FloatArray:
    """The change in L*, a*, b* and chroma of each bin of `photo`: the barycentric projection of the transport plan."""
    kernel = compute_affinity(to_hue_space(photo.colors), to_hue_space(reference.colors), SINKHORN_EPSILON) + 1e-30
    target_weights = reference.shares / reference.shares.sum()
    plan = kernel * solve_sinkhorn(kernel, photo.shares, target_weights, SINKHORN_BALANCE, 80)
    plan /= plan.sum(1, keepdims=True)
    targets = plan @ reference.colors
    # Averaging different hues loses chroma, so restore it.
    gain = plan @ compute_chroma(reference.colors) / (compute_chroma(targets) + 1e-3)
    targets[:, 1:] *= gain.clip(1, 1.6)[:, None]
    return np.column_stack([targets - photo.colors, compute_chroma(targets) - compute_chroma(photo.colors)])


def transfer_colors(
    lab: FloatArray, ungraded: FloatArray, photo: ColorHistogram, reference: ColorHistogram, amount: float
) -> FloatArray:
    """Shift Nx3 `lab` by the transport from `photo` to `reference`. `ungraded` is `lab` before palette grading."""
    weights = compute_affinity(lab, photo.colors.astype(np.float32), SMOOTHING_BANDWIDTH)
    weights = weights * (photo.shares**0.6).astype(np.float32)
    shifts = amount * (weights @ compute_color_shifts(photo, reference).astype(np.float32))
    delta_l, delta_a, delta_b, delta_chroma = (shifts / (weights.sum(1, keepdims=True) + 1e-4)).T
    lightness, a, b = lab.T
    chroma, ungraded_chroma, hue = compute_chroma(lab), compute_chroma(ungraded), np.arctan2(b, a)
    skin = compute_faint_skin_score(lab, max_hue=105)

    target_rotation = np.arctan2(b + delta_b, a + delta_a) - hue
    max_rotation = (0.32 - 0.2 * compute_redness(hue)) * (1 - skin)
    rotation = max_rotation * np.clip(1.6 * np.sin(target_rotation), -1, 1) * min(amount, 1)
    rotation *= apply_smoothstep(chroma, 6, 16)
    # A color that cannot reach its target hue is desaturated instead.
    target_chroma = (chroma + delta_chroma) * (0.5 + 0.5 * np.cos(target_rotation - rotation)) ** 1.5
    # A faint blue is sky or water. Other faint colors come from the illuminant; amplifying them turns teeth green.
    is_colored = apply_smoothstep(ungraded_chroma + 10 * apply_smoothstep(np.cos(hue - SKY_HUE), 0.5, 0.9), 14, 24)
    highlight_rolloff = 1 - 0.6 * apply_smoothstep(lightness, 82, 94)
    max_gain = 1 + 1.1 * is_colored * apply_smoothstep(lightness, 8, 30) * highlight_rolloff
    grading_excess = np.clip(1 - (1.15 * ungraded_chroma + 1) / (chroma + 1e-3), 0, 1)
    max_gain -= min(amount, 1) * (1 - is_colored) * grading_excess
    gain = np.clip(target_chroma / (chroma + 1e-3), 0.65, max_gain)
    gain += skin * (gain.clip(0.85, 1.15) - gain)

    shadow_rolloff = 0.3 + 0.7 * apply_smoothstep(lightness, 5, 30)
    offset = delta_l.clip(-7, 14) * apply_smoothstep(lightness, 100, 80) * shadow_rolloff
    offset += skin * (offset.clip(-2, 6) - offset)
    return np.stack([lightness + offset, *(gain * chroma * trig(hue + rotation) for trig in (np.cos, np.sin))], 1)
