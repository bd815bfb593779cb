"""The working resolution: the size of the image that a network receives."""

import math

from celwright.errors import CelwrightError
from celwright.inference.options import Scale
from celwright.media.image_reader import MAX_PIXELS, TOO_LARGE_MESSAGE

MAX_AUTO_SCALE = 3  # upscaling further adds only blur
MAX_ASPECT_RATIO = 3  # a longer image is scaled by its pixel count, which bounds its cost


def compute_nominal_side(height: int, width: int) -> float:
    """The short side, or if larger, that of an image with the same pixel count and MAX_ASPECT_RATIO."""
    return max(min(height, width), math.sqrt(height * width / MAX_ASPECT_RATIO))


def compute_scale_factor(height: int, width: int, scale: Scale, working_side: float) -> float:
    """The factor from the image's size to the working resolution. `working_side` applies if `scale` is "auto"."""
    if scale == "native":
        return 1.0
    if scale == "auto":
        factor = working_side / compute_nominal_side(height, width)
        return min(factor, MAX_AUTO_SCALE, math.sqrt(MAX_PIXELS / (height * width)))
    if height * width * scale**2 > MAX_PIXELS:
        raise CelwrightError(f"{width}x{height} at a scale of {scale:g} is {TOO_LARGE_MESSAGE}")
    return scale
