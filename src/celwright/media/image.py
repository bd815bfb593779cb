"""The in-memory image type: upright 8-bit sRGB (HxWx3), with optional straight alpha (HxW) and DPI."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from celwright.array_types import BoolArray, UInt8Array
from celwright.imgproc.ops import resize_image


@dataclass(frozen=True)
class ImageData:
    rgb: UInt8Array
    alpha: UInt8Array | None = None
    dpi: tuple[float, float] | None = None

    @classmethod
    def from_array(cls, array: UInt8Array) -> "ImageData":
        """Split a gray (HxW), RGB (HxWx3) or RGBA (HxWx4) array."""
        if array.ndim == 2:
            return cls(np.dstack([array] * 3))
        return cls(np.ascontiguousarray(array[..., :3]), array[..., 3] if array.shape[2] == 4 else None)

    def composite_on_white(self) -> UInt8Array:
        if self.alpha is None:
            return self.rgb
        background = Image.new("RGB", self.alpha.shape[::-1], "white")
        background.paste(Image.fromarray(self.rgb), mask=Image.fromarray(self.alpha))
        return np.asarray(background)

    def inpaint_transparent(self) -> UInt8Array:
        """The RGB array with fully transparent pixels inpainted, so that filters leave no fringe."""
        return self.rgb if self.alpha is None else inpaint_masked(self.rgb, self.alpha > 0)

    def to_array(self) -> UInt8Array:
        return self.rgb if self.alpha is None else np.dstack([self.rgb, self.alpha])

    def to_image(self) -> Image.Image:
        image = Image.fromarray(self.to_array())
        if self.dpi:
            image.info["dpi"] = self.dpi
        return image


def inpaint_masked(rgb: UInt8Array, visible: BoolArray) -> UInt8Array:
    """Fill the pixels outside `visible` (HxW) by push-pull interpolation on an image pyramid."""
    if visible.all():
        return rgb
    if not visible.any():
        return np.full_like(rgb, 255)
    # Pillow's reduce() weights by alpha. A factor of 4 keeps 4 bits of an isolated visible pixel's color.
    reduced = np.asarray(Image.fromarray(np.dstack([rgb, visible * np.uint8(255)])).reduce(4))
    filled = resize_image(inpaint_masked(reduced[..., :3], reduced[..., 3] > 0), *visible.shape)
    return np.where(visible[..., None], rgb, filled)
