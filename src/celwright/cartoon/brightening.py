"""The lightness and chroma gain that the network is trained to apply, and its inverse."""

import numpy as np

from celwright.array_types import FloatArray
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.ops import apply_smoothstep, compute_chroma

BASE_LIGHTNESS, LIGHTNESS_OFFSETS = (0, 8, 25, 45, 70, 100), (3, 10, 13, 9, 3, 0)  # in L*


def apply_brightening(lab: FloatArray, illumination: FloatArray, skin: FloatArray) -> FloatArray:
    """Raise L* and chroma, less where `skin` is 1. The offset depends on `illumination` (L*), which keeps contrast."""
    lightness, chroma = lab[..., 0], compute_chroma(lab)
    offset = np.interp(illumination, BASE_LIGHTNESS, LIGHTNESS_OFFSETS).astype(np.float32) * (1 - 0.65 * skin)
    reflectance = np.clip((lightness + 2) / (illumination + 2), 0, 1.5)
    brightened = lightness + offset * reflectance * apply_smoothstep(lightness, 105, 70)
    vibrance = 0.25 * (1 - 0.8 * skin) * apply_smoothstep(chroma, 3, 12) * apply_smoothstep(chroma, 80, 25)
    gain = np.sqrt((brightened + 12) / (lightness + 12)) * (1 + vibrance)
    return np.concatenate([brightened[..., None], lab[..., 1:] * gain[..., None]], -1)


def invert_brightening(lab: FloatArray, applied: float, retained: float) -> FloatArray:
    """Invert the `applied` fraction of the brightening by fixed-point iteration, except for a `retained` fraction."""
    # Dark colors retain less, or they look hazy.
    original, amount = lab.copy(), applied * (1 - retained * (0.35 + 0.65 * apply_smoothstep(lab[..., :1], 18, 46)))
    for _ in range(8):
        original += 0.6 * (lab - apply_brightening(original, original[..., 0], compute_skin_score(original)))
        original[..., 0] = original[..., 0].clip(0)
    return lab + amount * (original - lab)
