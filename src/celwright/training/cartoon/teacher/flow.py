"""The edge tangent flow, and smoothing along it; sizes are in pixels."""

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.imgproc.edges import compute_structure_tensor
from celwright.imgproc.ops import gaussian_blur, warp_image


def compute_edge_flow(lab: FloatArray, sigma: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the structure tensor's unit edge tangent (x, y) and its coherence in [0, 1]."""
    xx, xy, yy = (gaussian_blur(part, sigma) for part in compute_structure_tensor(lab))
    angle = 0.5 * np.arctan2(2 * xy, xx - yy)
    return -np.sin(angle), np.cos(angle), cv2.magnitude(xx - yy, 2 * xy) / (xx + yy + 1e-3)


def smooth_along_tangent(image: FloatArray, flow_x: FloatArray, flow_y: FloatArray, sigma: float) -> FloatArray:
    total, weights = image.copy(), 1.0
    for distance in (0.6, 1.2, 1.8):
        weight = float(np.exp(-(distance**2) / 2))
        for step in (distance * sigma, -distance * sigma):
            cv2.scaleAdd(warp_image(image, flow_x * step, flow_y * step), weight, total, total)
            weights += weight
    return total / weights


def integrate_along_flow(
    field: FloatArray, flow_x: FloatArray, flow_y: FloatArray, sigma: float, stride: float
) -> FloatArray:
    """Line integral convolution: smooth `field` along streamlines, whereas `smooth_along_tangent` goes straight."""
    total, weights, flow = field.copy(), 1.0, cv2.merge([flow_x, flow_y])
    for dx, dy in ((flow_x, flow_y), (-flow_x, -flow_y)):
        x, y = dx * stride, dy * stride
        for step in range(1, int(2 * sigma / stride) + 1):
            weight = float(np.exp(-((step * stride / sigma) ** 2) / 2))
            cv2.scaleAdd(warp_image(field, x, y), weight, total, total)
            weights += weight
            next_x, next_y = cv2.split(warp_image(flow, x, y, cv2.INTER_NEAREST))
            sign = np.copysign(np.float32(1), next_x * dx + next_y * dy)
            dx, dy = next_x * sign, next_y * sign
            x, y = x + dx * stride, y + dy * stride
    return total / weights


def apply_flow_smoothing(lab: FloatArray, sigma: float) -> FloatArray:
    flow_x, flow_y, coherence = compute_edge_flow(lab, 2.0)
    # Corners have low coherence; smoothing them would round off eyes and letters.
    step_scale = 0.35 + 0.65 * coherence
    return smooth_along_tangent(lab, flow_x * step_scale, flow_y * step_scale, sigma)
