"""Normals and depth at the input's resolution."""

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.imgproc.edges import apply_shock_filter
from celwright.imgproc.ops import resize_image
from celwright.media.geometry_maps import BACKGROUND_NORMAL, GeometryMaps
from celwright.shape.pipeline import Figure

MAX_SHARPENED_SCALE = 4
NORMAL_GAIN, DEPTH_GAIN = 50, 1.5  # to the scale of Lab, which the shock filter expects
MIN_JUMP_GRADIENT = 16  # on that scale, per pixel of the network; smoother surfaces are only interpolated


def upsample_geometry(figure: Figure) -> FloatArray:
    """Return the normals and the depth as HxWx4, with the ramps at occluding contours sharpened into steps."""
    gains = np.array([NORMAL_GAIN] * 3 + [DEPTH_GAIN], np.float32)
    layers, (height, width) = np.dstack([figure.normals, figure.depth]), figure.depth.shape
    scale = min(max(figure.box.shape) / max(height, width), MAX_SHARPENED_SCALE)
    if scale > 1:
        layers = resize_image(layers * gains, round(height * scale), round(width * scale))
        layers = apply_shock_filter(layers, scale, scale, MIN_JUMP_GRADIENT / scale, np.inf) / gains
    return resize_image(layers, *figure.box.shape)


def make_maps(figure: Figure, height: int, width: int) -> GeometryMaps:
    """The maps of a whole image. The farthest point and the background have a depth of 0."""
    normals = np.full((height, width, 3), BACKGROUND_NORMAL, np.float32)
    maps = GeometryMaps(normals, np.zeros((height, width), np.float32), np.zeros((height, width), np.uint8))
    *components, depth = cv2.split(upsample_geometry(figure))
    is_covered, length = figure.mask > 0, cv2.magnitude(cv2.magnitude(*components[:2]), components[2]) + 1e-9
    for axis, component in enumerate(components):
        np.divide(component, length, out=normals[figure.box][..., axis], where=is_covered)
    pixel_size = max(figure.box.shape) / max(figure.depth.shape) / (width / 2)
    maps.depth[figure.box] = (depth - depth.min(where=is_covered, initial=np.inf)) * pixel_size * is_covered
    maps.mask[figure.box] = figure.mask
    return maps
