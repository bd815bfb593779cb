"""What sets a reference apart from opaque, full-color paint: one hue, night, screentone, hatching or watercolor."""

from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.skin import compute_faint_skin_score, compute_skin_score
from celwright.imgproc.ops import apply_smoothstep, compute_chroma, rgb_to_lab

TINT_LIGHTNESS = np.linspace(0, 100, 6)
MAX_TINT_CHROMA = 32
NIGHT_TINT_FRACTION = 0.45  # night scenes keep some local color
WASH_DILUTION = (0, 16, 50, 82, 100), (7, 11, 11, 9, 0)  # L*, and what is added to it
SKIN_LIFT = (0, 8, 16, 32), (0, 8, 7, 0)


@dataclass(frozen=True, eq=False)
class Medium:
    """Each amount runs from 0 to 1, and the defaults change nothing. The field names are keys in model files."""

    monochrome: float = 0.0
    night: float = 0.0
    screentone: float = 0.0
    hatching: float = 0.0
    wash: float = 0.0
    tint: FloatArray = field(default_factory=lambda: np.zeros((len(TINT_LIGHTNESS), 2), np.float32))  # a* and b*

    @property
    def is_neutral(self) -> bool:
        return not any((self.monochrome, self.night, self.screentone, self.hatching, self.wash))


NEUTRAL_MEDIUM = Medium()


def to_amount(value: SupportsFloat, zero: float, one: float) -> float:
    """The smoothstep of a scalar: 0 at `zero` and 1 at `one`."""
    return float(apply_smoothstep(np.array(float(value)), zero, one))


def measure_monochrome(lab: FloatArray) -> float:
    """1 for gray or for one muted hue such as sepia, and 0 for a reference with a second hue or a vivid color."""
    mean_ab = lab[:, 1:].mean(0)
    hue_axis = mean_ab / (np.hypot(*mean_ab) + 1e-6)
    off_axis = lab[:, 1:] - np.maximum(lab[:, 1:] @ hue_axis, 0)[:, None] * hue_axis
    off_axis_chroma, chroma = np.percentile([np.hypot(*off_axis.T), compute_chroma(lab)], 98, axis=1)
    return to_amount(off_axis_chroma, 9, 5) * to_amount(chroma, 34, 30)


def measure_medium(reference: UInt8Array, grain: float) -> Medium:
    """`reference` is at the reference size, and `grain` is its result from `measure_grain`."""
    lab = rgb_to_lab(reference[::2, ::2]).reshape(-1, 3)
    lightness, monochrome = lab[:, 0], measure_monochrome(lab)
    lightest_quartile = np.percentile(lightness, 75)
    # Pure black is ink or a backdrop, and a vivid blue has a low lightness: neither is evidence of night.
    painted = (lightness + 0.4 * compute_chroma(lab))[lightness > 2]
    middle, highlight = np.percentile(painted, (60, 90)) if painted.size else (100, 100)
    night = to_amount(middle, 45, 33) * to_amount(highlight, 92, 62)  # a bright subject on a dark ground is not night
    if not monochrome and not night:
        return NEUTRAL_MEDIUM
    weights = np.exp(-np.square((lightness - TINT_LIGHTNESS[:, None]) / 14))
    tint = weights @ lab[:, 1:] / (weights.sum(1, keepdims=True) + 0.005 * len(lab))
    # A night scene's light areas are lamps and accents, so its cast comes from the dark ones.
    tint = monochrome * tint + (1 - monochrome) * tint[1]
    tint *= np.minimum(MAX_TINT_CHROMA / (np.hypot(*tint.T) + 1e-6), 1)[:, None]
    on_paper = monochrome * to_amount(lightest_quartile, 78, 88)
    marks = lightness[lightness < lightest_quartile - 12]
    # Ink reaches black. Graphite stays gray, and has grain.
    is_ink = to_amount(np.percentile(marks, 12), 30, 18) if marks.size else 0
    screentone = on_paper * is_ink * to_amount(np.mean(lightness > lightest_quartile - 6), 0.3, 0.45)
    hatching = on_paper * (1 - is_ink) * min(grain / 2, 1)
    return Medium(monochrome, night, screentone, hatching, tint=tint.astype(np.float32))


def lighten_colors(lab: FloatArray, medium: Medium, amount: float) -> FloatArray:
    """Dilute Nx3 Lab colors for a wash, and lift dark skin to where a screen or hatching still shows its features."""
    lightness, skin = lab[:, 0], compute_faint_skin_score(lab)
    dilution = medium.wash * np.interp(lightness, *WASH_DILUTION) * (1 - 0.3 * skin)
    lift = max(medium.screentone, medium.hatching) * np.interp(lightness, *SKIN_LIFT) * skin
    lightened = lightness + amount * (dilution + lift)
    # At a constant chroma, lighter skin looks ashen.
    gain = ((lightened + 12) / (lightness + 12)) ** (0.5 + 0.3 * skin)
    return np.column_stack([lightened, lab[:, 1:] * gain[:, None]]).astype(np.float32)


def apply_toning(lab: FloatArray, medium: Medium, amount: float) -> FloatArray:
    """Darken and tint Nx3 Lab colors, keeping their order of lightness. `amount` is the `color` control."""
    if medium.wash or medium.screentone or medium.hatching:
        lab = lighten_colors(lab, medium, min(amount, 1))
    if not (medium.monochrome or medium.night):
        return lab
    night = medium.night * float(np.interp(amount, (0, 1, 2), (0, 1, 1.4)))
    lightness = np.interp(lab[:, 0], (0, 25, 70, 100), np.array((0, 25, 70, 100)) - night * np.array((0, 8, 22, 14)))
    tint = np.stack([np.interp(lightness, TINT_LIGHTNESS, channel) for channel in medium.tint.T], 1)
    # Skin takes less of a partial tint, or a dark forest would turn faces green.
    night_tint = NIGHT_TINT_FRACTION * night * (1 - 0.65 * compute_skin_score(lab))
    # So do vivid colors, which a complementary tint would turn gray.
    is_spared = np.maximum(compute_faint_skin_score(lab), 0.75 * apply_smoothstep(compute_chroma(lab), 10, 35))
    toning = medium.monochrome * min(amount, 1) * (1 - (1 - medium.monochrome**4) * is_spared)
    fraction = np.maximum(toning, night_tint)[:, None]
    return np.column_stack([lightness, lab[:, 1:] + fraction * (tint - lab[:, 1:])]).astype(np.float32)
