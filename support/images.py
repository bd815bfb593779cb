"""The example images, and comparison of images."""

from functools import reduce
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

EXAMPLES = Path(__file__).parent.parent / "examples"


def load_example(name, size=None):
    image = Image.open(EXAMPLES / name).convert("RGB")
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS) if size else image)


def abs_difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float))


def compose_layers(images, backdrop="gray"):
    images = [image.convert("RGBA") for image in images]
    return reduce(Image.alpha_composite, images, Image.new("RGBA", images[0].size, backdrop))


def draw_snowman():
    """A 300x320 RGBA line drawing: a body of radius 80 at (150, 210) and a head of radius 55 at (150, 80), on white."""
    image = Image.new("RGBA", (1200, 1280), (255, 255, 255, 0))
    draw = ImageDraw.Draw(image)
    for x, y, radius in ((150, 210, 80), (150, 80, 55), (132, 70, 5), (168, 70, 5)):
        draw.circle((4 * x, 4 * y), 4 * radius, "white" if radius > 5 else "black", "black", 10)
    return Image.merge("RGBA", [band.reduce(4) for band in image.split()])
