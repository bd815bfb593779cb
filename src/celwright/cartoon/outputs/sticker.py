"""Stickers: the subject's alpha, and a white die-cut border around it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, UInt8Array
from celwright.cartoon.options import CartoonOptions
from celwright.cartoon.outputs import segmentation
from celwright.cartoon.outputs.subject import find_subject, render_alpha
from celwright.errors import CelwrightError
from celwright.imgproc.ops import gaussian_blur, rescale_image, resize_image
from celwright.media.image import ImageData
from celwright.media.image_reader import check_image_size
from celwright.strokes.regions import RegionMap, trace_mask

FIELD_BORDER = 24  # the border's width in the pixels of its distance field, unless a limit below applies
MAX_FIELD_SCALE, MAX_FIELD_PIXELS = 2, 16_000_000
CLEARANCE = 2  # pixels between the border and the edge of the image
CUT_TOLERANCE = 0.7  # in pixels of the distance field

Padding = tuple[tuple[int, int], tuple[int, int]]  # top and bottom, then left and right


def compute_subject_alpha(photo: ImageData, options: CartoonOptions, threads: int) -> UInt8Array:
    """The photo's own alpha if it has transparency and no subject is named; otherwise a segmentation."""
    (height, width), points = photo.rgb.shape[:2], np.reshape(options.subject or (), (-1, 2))
    for x, y in points:
        if x >= width or y >= height:
            raise CelwrightError(f"subject {x:g},{y:g} is outside the {width}x{height} image")
    if photo.alpha is not None and photo.alpha.min() < 255 and not len(points):
        alpha = photo.alpha
    else:
        with segmentation.open_predictor(str(options.segmenter), photo.composite_on_white(), threads) as predict:
            alpha = render_alpha(find_subject(predict, (points + 0.5) / (width, height)), height, width)
        alpha = alpha if photo.alpha is None else np.minimum(alpha, photo.alpha)
    if alpha.max() < 128:
        raise CelwrightError("no subject was found; pass --subject X,Y with an opaque point on it")
    return alpha


def compute_padding(alpha: UInt8Array, border: int) -> Padding:
    """What each side of the image lacks to hold the border."""
    if not border:
        return (0, 0), (0, 0)
    left, top, width, height = cv2.boundingRect((alpha > 127).view(np.uint8))
    margins = np.array([(top, len(alpha) - top - height), (left, alpha.shape[1] - left - width)])
    (top, bottom), (left, right) = np.maximum(border + CLEARANCE - margins, 0).tolist()
    check_image_size(alpha.shape[1] + left + right, len(alpha) + top + bottom, "the image with its border")
    return (top, bottom), (left, right)


def pad_image(image: ImageData, padding: Padding) -> ImageData:
    """Pad with transparent pixels."""
    if not np.any(padding):
        return image
    alpha = np.full(image.rgb.shape[:2], 255, np.uint8) if image.alpha is None else image.alpha
    return replace(image, rgb=np.pad(image.rgb, (*padding, (0, 0))), alpha=np.pad(alpha, padding))


@dataclass(frozen=True)
class Border:
    """The white shape under a subject. It has no holes, and no notch narrower than twice its width."""

    distance: FloatArray  # to its edge, in the image's pixels and positive inside, at a resolution of its own
    size: tuple[int, int]  # of the image

    @classmethod
    def from_alpha(cls, alpha: UInt8Array, width: int) -> Self:
        scale = min(MAX_FIELD_SCALE, FIELD_BORDER / width, math.sqrt(MAX_FIELD_PIXELS / alpha.size))
        radius = width * scale
        margin = math.ceil(2 * radius) + 2
        # Downscaling dilutes thin parts, which need a border too.
        is_empty = np.pad(rescale_image(alpha, scale) < 128 * min(scale, 1), margin, constant_values=True)
        # A dilation by twice the width and an erosion by the width: the offset and a morphological closing.
        is_near = (compute_distance(is_empty) <= 2 * radius).astype(np.uint8)
        cv2.floodFill(is_near, None, (0, 0), 2)
        distance = gaussian_blur(compute_distance(is_near != 2) - radius, max(radius / 4, 1))
        return cls(distance[margin:-margin, margin:-margin] / scale, (alpha.shape[1], len(alpha)))

    def rasterize(self, is_antialiased: bool) -> ImageData:
        distance = resize_image(self.distance, *self.size[::-1])
        alpha = np.clip(distance + 0.5, 0, 1) * 255 if is_antialiased else (distance > 0) * np.uint8(255)
        return ImageData(np.full((*distance.shape, 3), 255, np.uint8), alpha.astype(np.uint8))

    def trace(self) -> RegionMap:
        return trace_mask(self.distance > 0, self.size, CUT_TOLERANCE)


def compute_distance(mask: BoolArray) -> FloatArray:
    """The Euclidean distance from each pixel to the nearest one outside `mask`."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
