"""The training target inside faces: even skin with shaped shadows, and the photo's own eyes, brows, teeth and lips."""

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.edges import apply_shock_filter, compute_gradient_magnitude
from celwright.imgproc.ops import (
    apply_smoothstep,
    blend_images,
    compute_chroma,
    gaussian_blur,
    rescale_image,
    resize_image,
)
from celwright.training.cartoon.teacher.filters import apply_bilateral

NOMINAL_FACE_HEIGHT = 200  # filter sizes are for this height, in pixels
LIGHTNESS_FLOOR = 25  # added to L* in ratios, so that shading has the same steps on every skin tone
TONE_STEPS = ((-0.2, 0.09), (-0.065, 0.075), (0.11, 0.03))  # thresholds of relative lightness, and their heights


def compute_masked_mean(image: FloatArray, weight: FloatArray, sigma: float) -> FloatArray:
    """Normalized convolution, at a resolution that suits `sigma`."""
    factor = min(3 / sigma, 1)
    weighted = np.dstack([image * weight[..., None], weight])
    sums = resize_image(gaussian_blur(rescale_image(weighted, factor), sigma * factor), *weight.shape)
    return sums[..., :-1] / np.maximum(sums[..., -1:], 1e-12)


def apply_antialiased_step(values: FloatArray, threshold: float) -> FloatArray:
    return 0.5 + 0.5 * np.tanh((values - threshold) / (compute_gradient_magnitude(values) + 1e-4))


def paint_skin(smoothed: FloatArray, weight: FloatArray, mean: FloatArray, unit: float) -> FloatArray:
    """Shade the `mean` color in a few steps. `weight` selects the skin in `smoothed`."""
    local, scale = compute_masked_mean(smoothed, weight + 1e-3, 3.2 * unit), mean[..., 0] + LIGHTNESS_FLOOR
    shading = gaussian_blur((local[..., 0] - mean[..., 0]) / scale, unit)
    steps = [height * (apply_antialiased_step(shading, level) - (level < 0)) for level, height in TONE_STEPS]
    tones, folds = np.sum(steps, 0), np.minimum(smoothed[..., 0] - local[..., 0], 0)
    lightness = mean[..., 0] + scale * (tones + 0.4 * np.minimum(shading, 0.45) + 0.025) + 0.35 * folds
    # Shadows and highlights keep the skin's chroma, or they look gray.
    chroma = (mean + 0.25 * (local - mean))[..., 1:] * (1 - 0.4 * np.minimum(tones, 0)[..., None])
    return np.dstack([lightness, chroma])


def paint_faces(lab: FloatArray, face_mask: UInt8Array, face_height: int) -> tuple[FloatArray, UInt8Array]:
    """Return the painted image, and `face_mask` extended over the ears, forehead and neck."""
    face, feature_levels, no_ink = cv2.split(face_mask / np.float32(255))
    features, eyes_and_lips = np.minimum(2 * feature_levels, 1), np.maximum(2 * feature_levels - 1, 0)
    unit = float(np.clip(face_height / NOMINAL_FACE_HEIGHT, 0.25, 1.7))
    smoothed = apply_bilateral(apply_bilateral(lab, 8, 2.5 * unit), 6, 2.5 * unit)
    samples = no_ink * (1 - features) + 1e-6
    mean = compute_masked_mean(smoothed, samples, face_height / 3)

    # Hair, beards and glasses are much darker than the skin, or have another color.
    darkness = (mean[..., 0] - smoothed[..., 0]) / (mean[..., 0] + LIGHTNESS_FLOOR)
    color_distance, is_skin = compute_chroma(smoothed - mean), apply_smoothstep(darkness, 0.42, 0.28)
    is_alike = apply_smoothstep(color_distance / (compute_chroma(mean) + 8), 0.6, 0.35)
    nearness = compute_masked_mean(face[..., None], np.ones_like(face), face_height / 5)[..., 0]
    region = np.maximum(face, gaussian_blur(apply_smoothstep(nearness, 0.02, 0.1) * is_skin * is_alike, unit))
    is_distinct = np.maximum(apply_smoothstep(darkness, -0.12, -0.24), apply_smoothstep(color_distance, 4, 9))
    is_feature = np.maximum(
        gaussian_blur(features, 2 * unit) * apply_smoothstep(darkness, 0.1, 0.22),
        gaussian_blur(eyes_and_lips, 2 * unit) * is_distinct,
    )
    skin = is_skin * (1 - np.maximum(is_feature, features * no_ink))
    mean = compute_masked_mean(smoothed, skin * (samples + 0.2 * region), face_height / 4)
    crisp = apply_shock_filter(cv2.addWeighted(smoothed, 1.25, gaussian_blur(smoothed, 5 * unit), -0.25, 0), 1.2, unit)
    painted = blend_images(crisp, paint_skin(smoothed, skin * region, mean, unit), skin)

    inner_skin = apply_smoothstep(gaussian_blur(region * is_skin, 5 * unit), 0.75, 0.95)
    forehead = np.roll(no_ink, -face_height // 6, 0) * inner_skin * (1 - features)
    extended = cv2.convertScaleAbs(np.dstack([region, features, np.maximum(no_ink, forehead)]), alpha=255)
    return blend_images(lab, painted, gaussian_blur(region, unit)), extended
