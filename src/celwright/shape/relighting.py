"""Cel shading of a drawing from its normals."""

from dataclasses import replace

import cv2
import numpy as np

from celwright.imgproc.edges import compute_gradient_magnitude
from celwright.imgproc.lighting import Lighting, compute_tones
from celwright.media.geometry_maps import GeometryMaps
from celwright.media.image import ImageData


def relight_image(image: ImageData, maps: GeometryMaps, lighting: Lighting) -> ImageData:
    """Multiply the figure's colors by the tones of `lighting`. The background stays as it is."""
    thresholds, multipliers = compute_tones(lighting)
    intensity = maps.normals @ (np.array(lighting.light) / np.linalg.norm(lighting.light)).astype(np.float32)
    # Dividing by the gradient gives the distance to a tone's border, which antialiases it over one pixel.
    sharpness, tone = 1 / (compute_gradient_magnitude(intensity) + 1e-6), np.zeros_like(intensity)
    for threshold in thresholds[1:].tolist():
        tone += ((intensity - threshold) * sharpness + 0.5).clip(0, 1)
    shade = cv2.multiply(lighting.tones - 1 - tone, maps.mask, scale=1 / max(lighting.tones - 1, 1), dtype=cv2.CV_8U)
    lut = np.linspace(multipliers[-1], multipliers[0], 256, dtype=np.float32)
    rgb, alpha = image.rgb, image.alpha
    if alpha is not None and (maps.mask > alpha).any():  # line art, whose transparent interior becomes white
        opaque = np.maximum(alpha, maps.mask)
        ink = cv2.merge([cv2.divide(alpha, opaque, scale=255)] * 3)
        rgb, alpha = ~cv2.multiply(~rgb, ink, scale=1 / 255), opaque
    return replace(image, rgb=cv2.multiply(rgb, lut[shade], dtype=cv2.CV_8U), alpha=alpha)
