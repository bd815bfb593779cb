"""Soft masks of the regions that the teacher treats differently: texture, skin and facial features."""

from dataclasses import dataclass

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur, rescale_image, resize_image
from celwright.training.cartoon.teacher.filters import apply_median_filter, compute_median_magnitude, make_disk_kernel
from celwright.training.cartoon.teacher.flow import compute_edge_flow, integrate_along_flow


@dataclass(frozen=True)
class RegionMasks:
    roughness: FloatArray  # the contrast in L* of details too short to be lines
    texture: FloatArray  # 1 in grass, gravel, fur and foliage
    skin: FloatArray  # 1 on smooth, skin-colored areas, and the eyes and teeth that they enclose
    features: FloatArray  # 1 on eyes, brows, nostrils and lips


def compute_contrast_gain(lightness: FloatArray) -> FloatArray:
    """Return a gain that is higher in dark areas, so that they keep as much detail as bright ones."""
    return 60 / (0.55 * gaussian_blur(lightness, 2) + 32)


def apply_morphology(mask: FloatArray, *steps: tuple[int, int]) -> FloatArray:
    """Apply (OpenCV operation, radius) `steps` at half resolution, and feather the result."""
    small = rescale_image(mask, 0.5)
    for operation, radius in steps:
        small = cv2.morphologyEx(small, operation, make_disk_kernel(radius // 2))
    return resize_image(gaussian_blur(small, 1.5), *mask.shape).clip(0, 1)


def measure_texture(lab: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the roughness and texture masks. Texture is detail that smoothing along the edge flow removes."""
    lightness = lab[..., 0]
    detail = (gaussian_blur(lightness, 0.6) - gaussian_blur(lightness, 2.2)) * compute_contrast_gain(lightness)
    coherent = integrate_along_flow(detail, *compute_edge_flow(lab, 3)[:2], 6, 2)
    roughness = gaussian_blur(compute_median_magnitude(detail - coherent, 21), 3)
    incoherence = gaussian_blur(np.abs(detail - coherent), 5) / (gaussian_blur(np.abs(coherent), 5) + 0.05)
    texture = apply_smoothstep(roughness, 0.35, 1.1) * apply_smoothstep(incoherence, 0.55, 1.15)
    return roughness, apply_morphology(texture, (cv2.MORPH_CLOSE, 4), (cv2.MORPH_OPEN, 10))


def detect_dark_details(lab: FloatArray) -> FloatArray:
    """Return a soft mask of small, dark details; highlights and pores are excluded."""
    darker = (apply_median_filter(gaussian_blur(lab[..., 0], 2.5)) - gaussian_blur(lab[..., 0], 1)).clip(0)
    contrast = gaussian_blur(darker, 1.3) * 70 / (gaussian_blur(lab[..., 0], 8) + 25)
    return gaussian_blur(apply_smoothstep(cv2.dilate(contrast, make_disk_kernel(5)), 2.2, 4), 1.5)


def compute_region_masks(lab: FloatArray) -> RegionMasks:
    lightness, details = lab[..., 0], detect_dark_details(lab)
    roughness, texture = measure_texture(lab)
    skin_colored = compute_skin_score(gaussian_blur(lab, 1)) * apply_smoothstep(lightness, 6, 16)
    band_pass = gaussian_blur(lightness, 1.3) - gaussian_blur(lightness, 3)
    mottling = compute_median_magnitude(band_pass * compute_contrast_gain(lightness), 9)
    smooth = skin_colored * apply_smoothstep(mottling, 1.5, 0.7) * apply_smoothstep(roughness, 1.9, 1.1)
    smooth = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, make_disk_kernel(2))
    large = apply_smoothstep(apply_morphology(smooth, (cv2.MORPH_CLOSE, 26)), 0.3, 0.75)
    large = large * apply_smoothstep(gaussian_blur(smooth, 14), 0.1, 0.28)
    # In a close-up, an eye is too wide for the morphological closing.
    face = np.maximum(large, details * apply_smoothstep(gaussian_blur(smooth, 24), 0.16, 0.32))
    texture *= 1 - 0.9 * face
    # A small face has no smooth region, but it has fewer dark details than brown hair.
    small = apply_smoothstep(apply_morphology(skin_colored, (cv2.MORPH_CLOSE, 10)), 0.4, 0.85)
    small = small * apply_smoothstep(gaussian_blur(details, 20), 0.85, 0.6)
    skin = np.maximum(large, small * (1 - 0.85 * texture))
    return RegionMasks(roughness, texture, skin, details * np.maximum(skin, face) * (1 - texture))
