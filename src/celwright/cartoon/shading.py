"""Cel shading of the network's fill, whose shadow edges are blurred where the network is uncertain."""

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.edges import apply_shock_filter, compute_gradient_magnitude
from celwright.imgproc.ops import apply_smoothstep, downsample_2x, gaussian_blur, lab_to_rgb, rgb_to_lab, upsample_2x
from celwright.inference.tiling import TileRange, plan_tiles
from celwright.parallel import map_parallel

TONE_STEP = 14  # in L*
SHOCK_PASSES = ((3.5, 3.0), (2.1, 1.5))  # sigma and displacement
SHARP_GRADIENT = 8  # steeper gradients are eyes, letters and other detail that must be preserved
MAX_DELTA = 2  # in gray levels; the amplitude of int8 quantization noise
BLOCK_SIZE, BLOCK_MARGIN = 400, 28


def denoise_fill(fill: UInt8Array, kernel_size: int) -> UInt8Array:
    """Gaussian-blur `fill` (HxWx3), changing no value by more than MAX_DELTA."""
    max_delta = np.full_like(fill, MAX_DELTA)  # OpenCV is slow with a scalar
    mean = cv2.GaussianBlur(fill, (kernel_size, kernel_size), 0)
    return cv2.min(cv2.max(mean, cv2.subtract(fill, max_delta)), cv2.add(fill, max_delta))


def quantize_lightness(lab: FloatArray, amount: FloatArray) -> FloatArray:
    """Soft-quantize L* to multiples of TONE_STEP by `amount` (HxW, 0 to 1), antialiased and except at edges."""
    lightness = gaussian_blur(lab[..., 0], 1)
    threshold = (np.floor(lightness / TONE_STEP) + 0.5) * TONE_STEP
    gradient = compute_gradient_magnitude(lightness)
    tone = threshold + TONE_STEP / 2 * np.tanh((lightness - threshold) / (0.6 * gradient + 0.03))
    result = lab.copy()
    result[..., 0] += (tone - lightness) * amount * apply_smoothstep(gradient, 5, 2)
    return result


def apply_cel_shading(fill: UInt8Array, hardness: float, cel_amount: float) -> UInt8Array:
    """Bilateral filter, lightness quantization and shock filter, on an HxWx3 fill."""
    lab = rgb_to_lab(cv2.bilateralFilter(denoise_fill(fill, 9) if hardness else fill, 5, 14, 3))
    # Faint shading on a face would harden into patches, so skin needs a steeper gradient.
    half = downsample_2x(lab)
    skin = gaussian_blur(compute_skin_score(half), 1.5)
    min_gradient = 0.65 + 0.6 * skin
    # The gradient of a sky is too low to count as shading, even beside a strong edge.
    gradient = compute_gradient_magnitude(gaussian_blur(half[..., 0], 0.7))
    is_shaded = apply_smoothstep(gaussian_blur(apply_smoothstep(gradient / min_gradient, 0.32, 0.84), 2.5), 0.25, 0.75)
    is_lit = apply_smoothstep(lab[..., 0], 14, 38)  # in shadows, one tone would cover a whole face
    lab = quantize_lightness(lab, is_lit * upsample_2x(is_shaded * (1 - 0.7 * skin) * (hardness * cel_amount), lab))
    min_gradient = upsample_2x(min_gradient, lab)
    for sigma, displacement in SHOCK_PASSES:
        distance = displacement * hardness * (0.5 + cel_amount / 2)
        lab = apply_shock_filter(lab, sigma, distance, min_gradient, SHARP_GRADIENT, coarse=True)
    return lab_to_rgb(lab)


def shade_fill(fill: UInt8Array, hardness: float, cel_amount: float, threads: int) -> None:
    """Cel-shade a 3xHxW fill in place. `cel_amount` is from 0 (soft shadows) to 1 (flat tones)."""
    source = cv2.merge(list(fill))

    def shade_block(block: tuple[TileRange, TileRange]) -> None:
        rows, columns = block
        shaded = apply_cel_shading(source[rows.outer, columns.outer], hardness, cel_amount)
        fill[:, rows.inner, columns.inner] = shaded[rows.inner_in_outer, columns.inner_in_outer].transpose(2, 0, 1)

    map_parallel(shade_block, plan_tiles(source, BLOCK_SIZE, BLOCK_MARGIN, 2), threads)
