"""3D color lookup tables (LUTs)."""

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import MAX_WARP_SIDE, lab_to_rgb, rgb_to_lab

LAB_GRID_STEPS = 18  # the grid spacing divides 255, so every entry is an exact color


class ColorLut:
    """Stores a red-green slice per blue level, for one bilinear `cv2.remap`: four times as fast as Pillow's LUT."""

    def __init__(self, colors: FloatArray) -> None:
        """`colors` (Nx3, 0 to 255) holds the output for each entry of `make_rgb_grid`."""
        self.steps = steps = round(len(colors) ** (1 / 3))
        self.step = 255 / (steps - 1)
        weights = np.maximum(1 - np.abs(np.arange(256)[:, None] / self.step - np.arange(steps)), 0)
        cube = colors.reshape(steps, steps, steps, 3).astype(float)
        slices = np.tensordot(weights, cube, 1)
        # Trilinear interpolation of a gray also reads six non-gray entries. Subtract the resulting color cast.
        slice_weights = weights[:, :, None] * weights[:, None]
        casts = np.einsum("lgr,lgrc->lc", slice_weights, slices) - weights @ np.einsum("iiic->ic", cube)
        slices -= (slice_weights > 0)[..., None] * casts[:, None, None]
        stacked = np.rint(slices).clip(0, 255).astype(np.uint8).reshape(-1, steps, 3)
        self.slices = cv2.cvtColor(stacked, cv2.COLOR_RGB2RGBA)  # OpenCV reads four channels faster than three

    def __call__(self, planes: UInt8Array) -> UInt8Array:
        """Map planar RGB (3xHxW) to interleaved RGB (HxWx3)."""
        if max(planes.shape) > MAX_WARP_SIDE:
            axis = int(np.argmax(planes.shape))
            return np.concatenate([self(half) for half in np.array_split(planes, 2, axis)], axis - 1)
        red, green, blue = planes
        x = red * np.float32(1 / self.step)
        y = cv2.addWeighted(green, 1 / self.step, blue, self.steps, 0, dtype=cv2.CV_32F)
        rgba = cv2.remap(self.slices, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)


def make_rgb_grid(steps: int) -> FloatArray:
    """The steps^3 x 3 colors of a regular RGB grid, from 0 to 255, with red varying fastest."""
    return 255 / (steps - 1) * np.mgrid[:steps, :steps, :steps][::-1].reshape(3, -1).T


def make_lab_grid() -> FloatArray:
    return rgb_to_lab(make_rgb_grid(LAB_GRID_STEPS)[None])[0]


def make_lut_from_lab(lab: FloatArray) -> ColorLut:
    """Build an RGB LUT from `lab` (Nx3), the output for each entry of `make_lab_grid`."""
    return ColorLut(lab_to_rgb(lab.astype(np.float32)[None])[0])
