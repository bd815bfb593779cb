"""A reference's histogram of lightness and hue, and the color grading that moves a photo toward it.

Each color moves to a nearby hue of the reference. Shifting the mean color instead would cause color casts.
"""

from dataclasses import dataclass

import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.skin import compute_faint_skin_score, compute_skin_score
from celwright.cartoon.style_metrics import remove_lines
from celwright.imgproc.ops import apply_smoothstep, rgb_to_lab

HUES = np.linspace(-np.pi, np.pi, 24, endpoint=False)
LIGHTNESS_LEVELS = np.linspace(15, 90, 6)  # bin centers, in L*
TONE_PERCENTILES = (3, 25, 50, 75)  # of L*
PHOTO_TONES, NEUTRAL_TONES = (10, 35, 54, 73), (22, 48, 62, 76)  # of typical fills; of a neutral reference
TYPICAL_CHROMA = 27.0  # of the colored parts of the fills
RED_HUE = 0.55  # in radians
PAPER_LIGHTNESS = 94  # lighter pixels count as unpainted
NO_MATCH_WEIGHT = 0.02  # of the fallback for a color that the reference lacks, which only lowers chroma
SKIN_SHIFTS = (-3.5, 2.0)  # the range in L*; the network has already brightened skin slightly


@dataclass(frozen=True, eq=False)
class Palette:
    shares: FloatArray  # of the image, for each of LIGHTNESS_LEVELS x HUES, flattened
    chroma_sums: FloatArray  # each share times its chroma
    tones: FloatArray  # L* at TONE_PERCENTILES


def measure_palette(rgb: UInt8Array) -> Palette:
    lightness, a, b = rgb_to_lab(remove_lines(rgb)[::2, ::2]).reshape(-1, 3).T
    chroma = np.hypot(a, b)
    hues = np.rint((np.arctan2(b, a) + np.pi) / (2 * np.pi) * len(HUES)).astype(int) % len(HUES)
    bins = np.digitize(lightness, (LIGHTNESS_LEVELS[1:] + LIGHTNESS_LEVELS[:-1]) / 2) * len(HUES) + hues
    # Paper, ink and grays have no meaningful hue.
    weights = apply_smoothstep(chroma, 5, 16)
    area = max(float((lightness < PAPER_LIGHTNESS).sum()), float(weights.sum()), 1)
    bin_count = len(LIGHTNESS_LEVELS) * len(HUES)
    shares, chromas = (np.bincount(bins, weights * value, bin_count) / area for value in (1, chroma))
    # A quarter of the paper pixels count, since mostly blank art looks light.
    is_counted = (lightness < PAPER_LIGHTNESS) | (np.arange(len(lightness)) % 4 == 0)
    return Palette(shares, chromas, np.percentile(lightness[is_counted], TONE_PERCENTILES))


def compute_tone_shift(lightness: FloatArray, palette: Palette) -> FloatArray:
    """The tone curve's offset in L*: positive for a light reference, negative for a dark one, and 0 at white."""
    shifts = np.clip(0.5 * (palette.tones - NEUTRAL_TONES), (-4, -9, -10, -9), (5, 9, 10, 7))
    return np.interp(lightness, (0, *PHOTO_TONES, 100), (max(shifts[0], 0), *shifts, 0))


def compute_redness(hue: FloatArray) -> FloatArray:
    return apply_smoothstep(np.cos(hue - RED_HUE), 0.75, 0.95)


def grade_colors(lab: FloatArray, palette: Palette, amount: float) -> FloatArray:
    """Grade Nx3 Lab colors by kernel regression. Grays stay gray, and skin keeps its hue and most of its lightness."""
    lightness, a, b = lab.T
    chroma, hue = np.hypot(a, b), np.arctan2(b, a)
    shift = compute_tone_shift(lightness, palette)
    hue_deltas, level_deltas = HUES - hue[:, None], LIGHTNESS_LEVELS - (lightness + shift)[:, None]
    hue_kernel, level_kernel = np.exp(4.5 * (np.cos(hue_deltas) - 1)), np.exp(-np.square(level_deltas / 34))
    # The exponent favors small accent colors over a large background.
    weights = palette.shares.reshape(len(LIGHTNESS_LEVELS), -1) ** 0.6
    chromas = (palette.chroma_sums / (palette.shares + 1e-9)).reshape(weights.shape)
    # Most references have many skin and earth tones, which would make a red shirt look like skin.
    bin_colors = np.stack([chromas, chromas * np.cos(HUES), chromas * np.sin(HUES)], -1)
    weights *= 1 - 0.85 * compute_skin_score(bin_colors, 85)
    hue_weights, level_weights = level_kernel @ weights * hue_kernel, hue_kernel @ weights.T * level_kernel
    total = hue_weights.sum(1) + NO_MATCH_WEIGHT
    delta_hue = (hue_weights * np.sin(hue_deltas)).sum(1) / total
    delta_l = (level_weights * level_deltas).sum(1) / total
    chroma_sum = (level_kernel @ (weights * chromas) * hue_kernel).sum(1)
    mean_chroma = (chroma_sum + NO_MATCH_WEIGHT * 0.6 * TYPICAL_CHROMA) / total

    non_skin = 1 - compute_skin_score(lab, max_hue=115)  # includes blond hair, which a small rotation makes olive
    max_rotation = 0.5 - 0.35 * compute_redness(hue)  # red tolerates little rotation
    rotation = non_skin * apply_smoothstep(chroma, 7, 16) * np.clip(delta_hue, -max_rotation, max_rotation)
    hue = hue + rotation * np.interp(amount, (0, 1, 3), (0, 0.85, 1.9))
    # Chroma moves toward the reference's, monotonically.
    gain = np.clip(mean_chroma / (TYPICAL_CHROMA**0.7 * (chroma + 3) ** 0.3), 0.62, 2.3) ** (0.8 * min(amount, 2.2))
    skin_gain = np.clip(gain, 0.85, 1 + 0.2 * min(amount, 2))
    gain = skin_gain + non_skin * (gain - skin_gain)
    # Near-grays would show a cast, and vivid colors would leave the gamut.
    gain = 1 + (gain - 1) * apply_smoothstep(chroma, 6, 18) * np.where(gain > 1, apply_smoothstep(chroma, 115, 35), 1)

    shift = (shift + np.clip(0.35 * delta_l, -6, 6) * apply_smoothstep(chroma, 8, 30)) * min(amount, 1.5)
    shift += compute_faint_skin_score(lab) * (np.clip(shift, *SKIN_SHIFTS) - shift)
    return np.stack([lightness + shift, gain * chroma * np.cos(hue), gain * chroma * np.sin(hue)], 1)
