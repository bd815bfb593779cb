"""Skin detection by Lab hue and chroma."""

import numpy as np

from celwright.array_types import FloatArray
from celwright.imgproc.ops import apply_smoothstep, compute_chroma


def compute_skin_score(lab: FloatArray, max_hue: float = 95) -> FloatArray:
    """1 for skin colors, falling to 0 at a hue of `max_hue` degrees. Wood and sand match too, which is harmless."""
    chroma = compute_chroma(lab)
    hue = np.degrees(np.arctan2(lab[..., 2], lab[..., 1]))
    hue_score = apply_smoothstep(hue, -15, 12) * apply_smoothstep(hue, max_hue, max_hue - 23)
    return hue_score * apply_smoothstep(chroma, 2, 7) * apply_smoothstep(chroma, 68, 48)


def compute_faint_skin_score(lab: FloatArray, max_hue: float = 95) -> FloatArray:
    """`compute_skin_score`, extended to the darkest and the palest skin, which have low chroma."""
    return compute_skin_score(lab * (1, 1.7, 1.7) ** apply_smoothstep(compute_chroma(lab), 20, 5)[..., None], max_hue)
