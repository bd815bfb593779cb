"""The teacher's lines: outlines on object boundaries, and creases in the lightness valleys inside objects."""

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.components import sum_over_components
from celwright.imgproc.edges import compute_gradient_magnitude, compute_gradients
from celwright.imgproc.ops import apply_smoothstep, blend_images, gaussian_blur, rescale_image, resize_image, warp_image
from celwright.training.cartoon.teacher.filters import compute_norm, make_disk_kernel
from celwright.training.cartoon.teacher.flow import (
    apply_flow_smoothing,
    compute_edge_flow,
    integrate_along_flow,
    smooth_along_tangent,
)
from celwright.training.cartoon.teacher.regions import RegionMasks, compute_contrast_gain

OVERSAMPLE = 2  # lines are traced at twice the size, so that distances have no staircase


def compute_edge_saliency(photo: FloatArray, flat: FloatArray, masks: RegionMasks) -> FloatArray:
    """Score how likely an edge at each pixel is an object boundary; a clear one scores 1 or more."""
    flow_x, flow_y, coherence = compute_edge_flow(flat, 2.5)
    broad, texture = gaussian_blur(flat, 1.5), apply_smoothstep(gaussian_blur(masks.texture, 4), 0.05, 0.6)
    one_side, other_side = (warp_image(broad, flow_y * step, -flow_x * step) for step in (3, -3))
    # A shadow edge changes only lightness; an object boundary usually changes chroma too.
    lab_weights = np.array([0.8, 1.9, 1.9], np.float32)
    contrast = compute_norm((one_side - other_side) * lab_weights)
    # In texture, keep only edges that persist at a coarser scale.
    wide = gaussian_blur(flat, 4)
    far_sides = (warp_image(wide, flow_y * step, -flow_x * step) for step in (9, -9))
    far = compute_norm(np.subtract(*far_sides) * lab_weights)
    contrast *= 1 - 0.8 * texture * apply_smoothstep(far, 34, 14)
    # Between two skin tones, a small step is only shading or a lip.
    both_skin = compute_skin_score(one_side) * compute_skin_score(other_side)
    darker = np.minimum(one_side[..., 0], other_side[..., 0])
    lighter = np.maximum(one_side[..., 0], other_side[..., 0])
    contrast *= 1 - 0.65 * both_skin * apply_smoothstep(darker / (lighter + 1), 0.45, 0.72)
    darkness = 1 + 0.4 * apply_smoothstep(lighter, 55, 15)
    fine, coarse = (compute_gradient_magnitude(gaussian_blur(photo, sigma)) for sigma in (0.6, 2.2))
    pale = apply_smoothstep(darker, 52, 70)  # clouds and sunlit grass stay clear
    sharpness = apply_smoothstep(cv2.dilate(fine / (coarse + 0.3), make_disk_kernel(1)) - 0.17 * pale, 1.0, 1.55)
    threshold = 6.5 + (5.5 + 6 * pale) * apply_smoothstep(masks.roughness, 0.15, 0.7)  # lower between smooth regions
    score = np.minimum(contrast * darkness / threshold, 2.6) * sharpness * apply_smoothstep(coherence, 0.2, 0.75)
    return smooth_along_tangent(score * (1 - 0.4 * texture), flow_x, flow_y, 3)


def detect_color_edges(lab: FloatArray) -> BoolArray:
    """Return the Canny edge mask of a Lab image."""
    dx, dy = (np.rint(part * 200).astype(np.int16) for part in compute_gradients(lab))
    return cv2.Canny(dx, dy, 90, 180, L2gradient=True) > 0


def detect_outlines(
    photo: FloatArray, structure: FloatArray, flat: FloatArray, masks: RegionMasks
) -> tuple[FloatArray, FloatArray]:
    """Return each pixel's distance to the nearest outline (at most 8 pixels) and that outline's weight in [0, 1]."""
    photo = apply_flow_smoothing(apply_flow_smoothing(photo, 2), 2)
    guide = 0.35 * flat + 0.4 * structure + 0.25 * photo
    saliency = compute_edge_saliency(0.8 * photo + 0.2 * structure, (structure + flat) / 2, masks)
    score = rescale_image(saliency, OVERSAMPLE)
    edges = detect_color_edges(gaussian_blur(rescale_image(guide, OVERSAMPLE), 2.6)) & (score > 0.45)
    lines = sum_over_components(edges, score - 0.45) > 22 * OVERSAMPLE
    distance = cv2.distanceTransform((~lines).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) / OVERSAMPLE
    distance = np.minimum(distance, 8)

    sigma = 2.5 * OVERSAMPLE
    density = gaussian_blur(lines.astype(np.float32), sigma)
    weight = gaussian_blur(lines * (0.45 + 0.55 * apply_smoothstep(score, 0.45, 1.8)), sigma) / (density + 1e-5)
    weight = weight * apply_smoothstep(distance, 3.5, 2.5)
    return resize_image(gaussian_blur(distance, 0.7), *photo.shape[:2]), resize_image(weight, *photo.shape[:2])


def compute_valley_depth(lightness: FloatArray, flow_x: FloatArray, flow_y: FloatArray) -> FloatArray:
    """Return how much darker each pixel is than its neighbors across the flow, averaged along the flow."""
    lightness = gaussian_blur(lightness, 0.45)
    sides = np.mean([warp_image(lightness, flow_y * step, -flow_x * step) for step in (-2, -1.1, 1.1, 2)], 0)
    return integrate_along_flow((sides - lightness) * compute_contrast_gain(lightness), flow_x, flow_y, 3, 1.5)


def mask_long_components(score: FloatArray, min_score: float, threshold: float) -> FloatArray:
    total = sum_over_components(score > min_score, np.minimum(score, 3) - 0.7 * min_score)
    mask = apply_smoothstep(total, 0.7 * threshold, 1.3 * threshold)
    return gaussian_blur(cv2.dilate(mask, np.ones((3, 3), np.uint8)), 0.6)


def detect_creases(photo: FloatArray, structure: FloatArray, masks: RegionMasks) -> FloatArray:
    """Return the strength in [0, 1] of eyelids, folds, strands and joints, attenuated in texture and on skin."""
    flow_x, flow_y, coherence = compute_edge_flow((photo + structure) / 2, 2.2)
    depth = compute_valley_depth(blend_images(structure, photo, 0.8 - 0.7 * masks.texture)[..., 0], flow_x, flow_y)
    threshold = 0.85 + 0.45 * masks.roughness * (1 - masks.skin)
    score = depth / threshold * apply_smoothstep(gaussian_blur(coherence, 1), -0.1, 0.55)
    score *= (1 - 0.55 * masks.texture) * (1 - 0.3 * masks.skin)
    crowded = apply_smoothstep(gaussian_blur(apply_smoothstep(score, 0.7, 1.2), 9), 0.1, 0.24)
    score *= 1 - 0.35 * crowded * (1 - masks.skin)
    score *= np.maximum(mask_long_components(score, 0.7, 55), masks.features * mask_long_components(score, 1.2, 10))
    return np.clip((score - 0.4) / 2.4, 0, 1)
