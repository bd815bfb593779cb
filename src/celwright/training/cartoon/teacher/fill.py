"""The teacher's fills: a Lab photo abstracted into flat regions, at three levels of simplification."""

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.cartoon.shading import quantize_lightness
from celwright.imgproc.edges import apply_shock_filter, compute_gradient_magnitude
from celwright.imgproc.ops import apply_smoothstep, blend_images, gaussian_blur, rescale_image, resize_image
from celwright.training.cartoon.teacher.filters import (
    apply_bilateral,
    apply_median_filter,
    compute_norm,
    make_disk_kernel,
)
from celwright.training.cartoon.teacher.flow import apply_flow_smoothing
from celwright.training.cartoon.teacher.lighting import remove_highlights
from celwright.training.cartoon.teacher.regions import RegionMasks
from celwright.training.cartoon.teacher.wls_smoothing import remove_texture


def extract_structure(lab: FloatArray, masks: RegionMasks) -> FloatArray:
    """Return the structure layer of `lab`: its edges and shading, without texture."""
    amount = 12 * (1 + 2.5 * masks.texture) * (1 - 0.85 * masks.features)
    return remove_texture(apply_flow_smoothing(lab, 1.5), amount, 3, 4)


def compute_detail_layer(lab: FloatArray, features: FloatArray) -> FloatArray:
    """Denoise and sharpen `lab` slightly, and raise the local contrast inside the `features` mask."""
    detail = resize_image(apply_shock_filter(rescale_image(apply_bilateral(lab, 7, 1.2), 2), 1.5, 1.0), *lab.shape[:2])
    detail[..., 0] += 0.4 * features * (detail[..., 0] - gaussian_blur(detail[..., 0], 3))
    return detail


def smooth_skin(lab: FloatArray, skin: FloatArray) -> FloatArray:
    """Smooth shallow shading on skin, which the shock filter would turn into bags under the eyes."""
    small = rescale_image(lab, 0.5)
    correction = apply_bilateral(apply_bilateral(small, 11, 6), 11, 6) - small
    return lab + resize_image(correction, *lab.shape[:2]) * skin[..., None]


def sharpen_edges(lab: FloatArray) -> FloatArray:
    return apply_shock_filter(apply_shock_filter(apply_flow_smoothing(lab, 2.5), 3.5, 2.5), 1.2, 0.7)


def posterize_lightness(lab: FloatArray, skin: FloatArray) -> FloatArray:
    """Quantize L*, except in smooth gradients such as skies."""
    gradient = compute_gradient_magnitude(gaussian_blur(gaussian_blur(lab[..., 0], 1), 4)) / (1 + 0.6 * skin)
    return quantize_lightness(lab, gaussian_blur(apply_smoothstep(gradient, 0.12, 0.3), 5))


def merge_regions(lab: FloatArray, amount: FloatArray | float, sigma: float) -> FloatArray:
    """Merge small, low-contrast regions into their neighbors."""
    return apply_shock_filter(apply_flow_smoothing(remove_texture(lab, amount, sigma, 2), 2), 1.2, 0.7)


def restore_detail(flat: FloatArray, detail: FloatArray, masks: RegionMasks, threshold: float) -> FloatArray:
    """Blend `detail` into `flat` on facial features, and where they differ by `threshold` outside texture (text)."""
    residual = cv2.dilate(compute_norm(flat - detail), make_disk_kernel(1))
    strong = gaussian_blur(apply_smoothstep(residual / (1 + 4.5 * masks.texture), threshold, 1.7 * threshold), 0.8)
    return blend_images(flat, detail, np.maximum(strong, 0.92 * masks.features))


def generate_fills(lab: FloatArray, structure: FloatArray, masks: RegionMasks) -> list[FloatArray]:
    """Return the painted, cel and poster fills. Each simplifies the previous one, so they can be interpolated."""
    matte = remove_highlights(structure, lab)
    highlight_correction = gaussian_blur(matte - structure, 1) * (1 - 0.7 * masks.features[..., None])
    detail = compute_detail_layer(lab, masks.features) + highlight_correction
    painted = sharpen_edges(smooth_skin(blend_images(matte, apply_median_filter(matte), masks.texture), masks.skin))
    cel = merge_regions(posterize_lightness(apply_bilateral(sharpen_edges(painted), 8, 4), masks.skin), 10, 1)
    poster = sharpen_edges(merge_regions(apply_median_filter(cel), 160 * (1 - 0.6 * masks.skin), 2))
    return [restore_detail(flat, detail, masks, limit) for flat, limit in ((painted, 5), (cel, 11), (poster, 20))]
