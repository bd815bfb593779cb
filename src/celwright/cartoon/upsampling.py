"""Edge-aware upsampling of a cartoon, by warp sharpening.

Interpolation would widen every edge by the zoom factor. So each sample position is displaced away from the center of
the nearest edge, into the flat region on its side, and lines are thresholded from an interpolated signed distance.
"""

import cv2
import numpy as np

from celwright.array_types import AnyArray, FloatArray, UInt8Array
from celwright.cartoon.layers import InkRenderer
from celwright.imgproc.edges import compute_edge_offsets
from celwright.imgproc.ops import gaussian_blur

EDGE_SIGMA = 0.9
ZOOMS, DISPLACEMENTS = (1, 4), (1.2, 2.0)  # the displacement at each zoom, in working pixels


class EdgeAwareUpsampler:
    def __init__(self, fill: UInt8Array, ink: UInt8Array, renderer: InkRenderer, hardness: float) -> None:
        """`fill` is HxWx3 and `ink` is KxHxW. `hardness`, from 0 to 1, scales the displacement."""
        self.fill, self.renderer = fill, renderer
        self.offset_x, self.offset_y, gradient = compute_edge_offsets(fill.astype(np.float32), EDGE_SIGMA)
        # The displacement decays with the gradient, or samples would cross thin shapes.
        max_gradient = gaussian_blur(cv2.dilate(gradient, np.ones((3, 3), np.uint8)), 0.8)
        self.edge_weight = hardness * np.square(gradient / (max_gradient + 0.3))
        self.ink_color = renderer.compute_ink_color(fill)
        self.distance = gaussian_blur(renderer.compute_signed_distance(ink), 0.5)

    def sample(self, xs: FloatArray, ys: FloatArray, zoom_x: float, zoom_y: float) -> UInt8Array:
        """Render RGB at columns `xs` and rows `ys`, which are in working pixels and 1/zoom apart."""
        grid = np.array([[1 / zoom_x, 0, xs[0]], [0, 1 / zoom_y, ys[0]]])
        zoom = max(zoom_x, zoom_y)

        def resample(field: AnyArray) -> AnyArray:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(field, grid, (len(xs), len(ys)), flags=flags, borderMode=cv2.BORDER_REPLICATE)

        dx, dy = resample(self.offset_x), resample(self.offset_y)
        displacement = float(np.interp(zoom, ZOOMS, DISPLACEMENTS))
        gain = resample(self.edge_weight) * displacement / np.maximum(cv2.magnitude(dx, dy), 0.6 / zoom)
        map_x, map_y = dx * gain + xs, dy * gain + ys[:, None]
        rgb = cv2.remap(self.fill, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if self.renderer.width:
            rgb = self.renderer.draw(rgb, resample(self.ink_color), resample(self.distance), 1.2 * zoom)
        return rgb
