"""A directional light whose intensity is quantized to a few tones."""

from dataclasses import dataclass

import numpy as np

from celwright.array_types import FloatArray
from celwright.errors import UsageError

MAX_TONES = 256

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Lighting:
    light: Vector = (-0.5, 0.6, 0.65)  # the direction to the light, in camera space: right, up and toward the eye
    tones: int = 3
    shadow: Vector = (0.58, 0.57, 0.68)  # the RGB multiplier of the darkest tone

    def __post_init__(self) -> None:
        if self.tones not in range(1, MAX_TONES + 1):
            raise UsageError(f"tones must be from 1 to {MAX_TONES}, not {self.tones}")
        if np.shape(self.light) != (3,) or not 0 < np.linalg.norm(self.light) < np.inf:
            raise UsageError(f"light must be a finite, nonzero direction of three numbers, not {self.light}")


def compute_tones(lighting: Lighting) -> tuple[FloatArray, FloatArray]:
    """The minimum n.l and the RGB multiplier of each tone, from dark to light."""
    thresholds = np.array([-2, *np.linspace(-0.15, 0.85, 2 * lighting.tones - 1)[1::2]], float)
    return thresholds, np.linspace((1, 1, 1), lighting.shadow, lighting.tones)[::-1].copy()
