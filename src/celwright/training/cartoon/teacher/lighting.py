"""The teacher's lighting correction: lifted shadows, more chroma, and no specular highlights on skin."""

import numpy as np

from celwright.array_types import FloatArray
from celwright.cartoon.brightening import apply_brightening
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc import ops
from celwright.imgproc.edges import compute_gradient_magnitude
from celwright.imgproc.ops import apply_smoothstep, blend_images, compute_chroma, gaussian_blur
from celwright.training.cartoon.teacher.filters import apply_bilateral
from celwright.training.cartoon.teacher.wls_smoothing import apply_wls_smoothing


def correct_lighting(lab: FloatArray) -> FloatArray:
    illumination = apply_bilateral(apply_bilateral(ops.rescale_image(lab, 0.25), 16, 7), 16, 7)[..., 0]
    illumination = ops.resize_image(illumination, *lab.shape[:2]).clip(0)
    return apply_brightening(lab, illumination, gaussian_blur(compute_skin_score(lab), 2))


def remove_highlights(lab: FloatArray, photo: FloatArray) -> FloatArray:
    """Blend specular highlights toward the surrounding skin color, or they would become gray patches."""
    # Highlights have soft edges, whereas teeth and collars have sharp ones.
    fine, coarse = (compute_gradient_magnitude(gaussian_blur(photo, sigma)) for sigma in (1.4, 3.5))
    smoothness, chroma = 500 * np.exp(-np.square((fine - coarse).clip(0) / 1.1)), compute_chroma(lab)
    weight = compute_skin_score(lab) * apply_smoothstep(lab[..., 0], 6, 16) * apply_smoothstep(chroma, 4, 11) + 1e-3
    sums = apply_wls_smoothing(np.dstack([lab * weight[..., None], weight]), smoothness, smoothness)
    skin_color, is_skin = sums[..., :3] / sums[..., 3:], apply_smoothstep(sums[..., 3], 0.1, 0.35)
    lighter, paler = lab[..., 0] - skin_color[..., 0], compute_chroma(skin_color) - chroma
    highlight = apply_smoothstep(lighter, 1, 8) * apply_smoothstep(paler, -5, 1)
    pallor = apply_smoothstep(paler, 0, 5) * apply_smoothstep(lighter, -12, -4)
    warming = is_skin * (0.3 + 0.6 * np.maximum(highlight, pallor))
    warmed = blend_images(lab, skin_color * (1 + 0.15 * highlight[..., None]), warming)
    return np.dstack([lab[..., 0] - is_skin * lighter * (0.1 + 0.3 * highlight), warmed[..., 1:]])
