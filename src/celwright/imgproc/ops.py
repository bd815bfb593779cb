"""Basic operations on image arrays (HxW or HxWxC): color conversion, blurring, resizing and warping."""

import cv2
import numpy as np
from numpy.typing import NDArray

from celwright.array_types import BoolArray, FloatArray, UInt8Array

MAX_WARP_SIDE = 1 << 14  # OpenCV's warps take no side over 32766


def rgb_to_lab(rgb: UInt8Array | FloatArray) -> FloatArray:
    """Convert sRGB (0 to 255) to CIELAB, with L* from 0 to 100."""
    return cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def lab_to_rgb(lab: FloatArray) -> UInt8Array:
    return cv2.convertScaleAbs(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), alpha=255)


def compute_chroma(lab: FloatArray) -> FloatArray:
    return np.hypot(lab[..., 1], lab[..., 2])


def gaussian_blur[T: np.generic](image: NDArray[T], sigma: float) -> NDArray[T]:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def apply_smoothstep(values: FloatArray, edge0: float, edge1: float) -> FloatArray:
    """Cubic Hermite step from 0 at `edge0` to 1 at `edge1`. The edges may be in either order."""
    position = np.clip((values - edge0) * (1 / (edge1 - edge0)), 0, 1)
    return position * position * (3 - 2 * position)


def blend_images(start: FloatArray, end: FloatArray | UInt8Array, amount: FloatArray) -> FloatArray:
    """Interpolate linearly from `start` to `end` (HxWxC) by `amount` (HxW, 0 to 1)."""
    return start + (end - start) * amount[..., None]


def rescale_image[T: np.generic](image: NDArray[T], factor: float) -> NDArray[T]:
    height, width = image.shape[:2]
    return resize_image(image, max(1, round(height * factor)), max(1, round(width * factor)))


def resize_image[T: np.generic](image: NDArray[T], height: int, width: int) -> NDArray[T]:
    if image.shape[:2] == (height, width):
        return image
    is_shrinking = height * width < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if is_shrinking else cv2.INTER_CUBIC)


def downsample_2x(image: FloatArray) -> FloatArray:
    even = cv2.copyMakeBorder(image, 0, image.shape[0] % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def upsample_2x(half: FloatArray, like: FloatArray) -> FloatArray:
    """Invert `downsample_2x` bilinearly, cropping to the size of `like`."""
    return cv2.resize(half, None, fx=2, fy=2)[: like.shape[0], : like.shape[1]]


def pad_to_multiple(image: UInt8Array, multiple: int) -> UInt8Array:
    padding = [(0, -side % multiple) for side in image.shape[:2]]
    return np.pad(image, [*padding, (0, 0)], "edge") if np.any(padding) else np.ascontiguousarray(image)


def warp_image(image: FloatArray, dx: FloatArray, dy: FloatArray, interpolation: int = cv2.INTER_LINEAR) -> FloatArray:
    """Backward warp: sample each pixel at an offset of (`dx`, `dy`) pixels."""
    return cv2.remap(image, dx, dy, interpolation | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)


def extend_masked[T: np.generic](image: NDArray[T], mask: BoolArray) -> NDArray[T]:
    """Give each pixel outside `mask` (HxW, not empty) the value of the nearest pixel inside it."""
    _, labels = cv2.distanceTransformWithLabels((~mask).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return image[mask][labels - 1]  # the labels count the pixels of `mask` in raster order
