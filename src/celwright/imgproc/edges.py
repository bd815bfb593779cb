"""Image gradients, the structure tensor and a warp-based shock filter."""

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.imgproc.ops import apply_smoothstep, downsample_2x, gaussian_blur, upsample_2x, warp_image


def compute_gradients(image: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Scharr derivatives along x and y, in units per pixel."""
    return cv2.Scharr(image, cv2.CV_32F, 1, 0, scale=1 / 32), cv2.Scharr(image, cv2.CV_32F, 0, 1, scale=1 / 32)


def sum_channels(image: FloatArray) -> FloatArray:
    return cv2.transform(image, np.ones((1, image.shape[2]), np.float32))


def compute_structure_tensor(image: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The unsmoothed xx, xy and yy products of the gradients (each HxW), summed over the channels."""
    dx, dy = compute_gradients(image)
    return sum_channels(dx * dx), sum_channels(dx * dy), sum_channels(dy * dy)


def compute_gradient_magnitude(image: FloatArray) -> FloatArray:
    dx, dy = compute_gradients(image)
    return cv2.magnitude(dx, dy) if image.ndim == 2 else np.sqrt(sum_channels(dx * dx + dy * dy))


def compute_edge_offsets(image: FloatArray, sigma: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each pixel's x and y offset from the center of the nearest edge, and its gradient magnitude.

    Across a step blurred by `sigma` the magnitude is Gaussian, so the offset is -sigma^2 times its log-gradient.
    """
    xx, xy, yy = compute_structure_tensor(gaussian_blur(image, sigma))
    energy = xx + yy + 1e-6
    magnitude = np.sqrt(energy)
    magnitude_dx, magnitude_dy = compute_gradients(magnitude)
    # Projecting with the tensor removes the tangential component, which would smear corners.
    scale = -(sigma**2) / (magnitude * energy)
    offset_x, offset_y = xx * magnitude_dx + xy * magnitude_dy, xy * magnitude_dx + yy * magnitude_dy
    return offset_x * scale, offset_y * scale, magnitude


def apply_shock_filter(
    image: FloatArray,
    sigma: float,
    max_shift: float,
    min_gradient: FloatArray | float = 0.65,
    sharp_gradient: float = 11,
    coarse: bool = False,
) -> FloatArray:
    """Sharpen ramps in `image` (Lab scale) into steps, by sampling up to `max_shift` pixels away from each edge.

    The effect fades below `min_gradient`, which avoids banding, and next to gradients near `sharp_gradient`.
    `coarse` locates the edges at half resolution, in a quarter of the time.
    """
    if coarse:
        fields = zip(compute_edge_offsets(downsample_2x(image), sigma / 2), (2, 2, 0.5), strict=True)
        dx, dy, magnitude = (upsample_2x(field * unit, image) for field, unit in fields)
    else:
        dx, dy, magnitude = compute_edge_offsets(image, sigma)
    offset = cv2.magnitude(dx, dy) + 1e-6
    gain = max_shift * np.tanh(offset / (0.22 * sigma)) / offset
    gain *= apply_smoothstep(magnitude / min_gradient, 4 / 13, 1)
    if sigma > 2:
        # A large sigma would erode thin shapes next to edges that are already sharp.
        max_gradient = cv2.dilate(compute_gradient_magnitude(image), np.ones((5, 5), np.uint8))
        gain *= gaussian_blur(apply_smoothstep(max_gradient / sharp_gradient, 1, 4 / 11), 1.5)
    return warp_image(image, dx * gain, dy * gain)
