"""The stages from an image to the geometry of its figure."""

from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import extend_masked, resize_image
from celwright.inference.figures import Box, FigureLayers, predict_figure
from celwright.inference.metadata import ShapeMetadata
from celwright.inference.model import Model
from celwright.media.image import ImageData
from celwright.shape.integration import integrate_normals
from celwright.shape.masks import refine_mask

MIN_FIGURE_AREA = 0.005  # of the network's input
MIN_OPAQUE_FRACTION = 0.6  # of the network's mask; below it, the alpha channel holds only the strokes


class Figure(NamedTuple):
    """Each array covers `box` of the image. `normals` and `depth` continue beyond the silhouette."""

    box: Box
    mask: UInt8Array  # at the image's resolution
    normals: FloatArray  # at the network's resolution
    depth: FloatArray  # likewise, and in units of its pixels


def select_mask(layers: FigureLayers, rgb: UInt8Array, alpha: UInt8Array | None) -> UInt8Array | None:
    """`rgb` and `alpha` are cropped to `layers.box`."""
    area = np.mean(layers.mask > 0.5)
    if alpha is None:
        is_found = area * layers.mask.size >= MIN_FIGURE_AREA * max(layers.mask.shape) ** 2
        return refine_mask(layers.mask, rgb, layers.background) if is_found else None
    if np.mean(alpha > 127) >= MIN_OPAQUE_FRACTION * area:
        return alpha
    return np.maximum(alpha, refine_mask(layers.mask, rgb, layers.background))


def estimate_figure(model: Model[ShapeMetadata], image: ImageData) -> Figure | None:
    """Return None if `image` has no figure."""
    rgb, alpha = image.composite_on_white(), image.alpha
    if alpha is not None and not alpha.min() <= 127 < alpha.max():
        alpha = None
    layers = predict_figure(model, rgb, None if alpha is None else alpha > 127)
    if layers is None:
        return None
    mask = select_mask(layers, rgb[layers.box], None if alpha is None else alpha[layers.box])
    if mask is None or mask.max() <= 127:
        return None
    coverage = resize_image(cv2.threshold(mask, 127, 1, cv2.THRESH_BINARY)[1].astype(np.float32), *layers.mask.shape)
    is_inside = coverage >= min(0.5, float(coverage.max()))
    depth = integrate_normals(layers.normals, layers.depth, is_inside)
    return Figure(layers.box, mask, extend_masked(layers.normals, is_inside), extend_masked(depth, is_inside))
