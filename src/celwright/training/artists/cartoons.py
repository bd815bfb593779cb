"""Training cartoons, with redrawn variants that widen the range of styles."""

import re
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.style_encoder import sample_patches
from celwright.cartoon.style_metrics import (
    measure_flatness,
    measure_grain,
    measure_line_color,
    measure_line_width,
    remove_lines,
    resize_reference,
)
from celwright.imgproc.components import sum_over_components
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur, rescale_image, resize_image
from celwright.training.data.images import find_image_groups, read_resized
from celwright.training.data.pool import ExamplePool, LoaderContext
from celwright.training.recipe import ArtistsData

SHORT_SIDES = (320, 560)
VARIANT_INTERVALS = {"original": 1, "outlined": 3, "bold": 9, "grainy": 29, "screentone": 23}  # one cartoon in each
OVERSAMPLING = 3


class Cartoon(NamedTuple):
    image: UInt8Array  # the real sample
    reference_patches: UInt8Array  # for the style code
    traits: FloatArray  # line width and flatness
    line_color: FloatArray
    grain: float
    key: str
    label: str  # shared by cartoons of one style


def add_outlines(rgb: UInt8Array, line_width: float) -> UInt8Array:
    """Ink the long borders between fills."""
    fills = gaussian_blur(rescale_image(cv2.medianBlur(remove_lines(rgb), 3), OVERSAMPLING), 3.2)
    edges = cv2.Canny(fills, 9, 24, L2gradient=True) > 0
    is_long = sum_over_components(edges, np.ones(edges.shape)) > 25 * OVERSAMPLING
    distance = cv2.distanceTransform((~is_long).astype(np.uint8), cv2.DIST_L2, 5)
    coverage = resize_image(np.clip(line_width * OVERSAMPLING / 2 - distance + 0.5, 0, 1), *rgb.shape[:2])
    return (rgb * (1 - 0.9 * coverage[..., None])).astype(np.uint8)


def thicken_lines(rgb: UInt8Array) -> UInt8Array:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    return resize_image(cv2.erode(rescale_image(rgb, OVERSAMPLING), kernel), *rgb.shape[:2])


def convert_to_screentone(rgb: UInt8Array, pitch: float) -> UInt8Array:
    """Black lines and shadows on white, with a dot screen for the middle tones."""
    luma, fill = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) for image in (rgb, remove_lines(rgb)))
    tone = fill / max(float(np.quantile(fill, 0.8)), 1)
    rows, columns = np.indices(luma.shape) * (2 * np.pi / pitch)
    screen = 0.7 + 0.3 * np.sin(rows) * np.sin(columns)
    paper = apply_smoothstep(tone, 0.22, 0.3) * np.maximum(screen, apply_smoothstep(tone, 0.52, 0.6))
    return cv2.merge([(255 * paper * apply_smoothstep((fill - luma) / (fill + 30), 0.33, 0.08)).astype(np.uint8)] * 3)


def load_cartoon(item: tuple[Path, str], story_pattern: str) -> Cartoon:
    """Grain and screentone are applied after the network, so those variants change the reference alone."""
    path, variant = item
    image, rng = read_resized(path, SHORT_SIDES), np.random.default_rng(zlib.crc32(path.name.encode()))
    if variant in ("outlined", "screentone"):
        image = add_outlines(image, rng.uniform(1.3, 3.0))
    elif variant == "bold":
        image = thicken_lines(image)
    reference = resize_reference(image)
    grain = measure_grain(reference)
    if variant == "screentone":
        reference = convert_to_screentone(reference, rng.uniform(3, 7))
    elif variant == "grainy":
        noise = gaussian_blur(rng.standard_normal(reference.shape[:2], np.float32), rng.uniform(0.4, 1))
        reference = (reference + noise[..., None] * (rng.uniform(4, 10) / noise.std())).clip(0, 255).astype(np.uint8)
    traits = np.array([measure_line_width(reference), measure_flatness(reference)], np.float32)
    story = re.match(story_pattern, path.stem)
    label = f"{path.parent}/{story[0] if story else ''}/{variant if variant in ('outlined', 'bold') else ''}"
    line_color = measure_line_color(reference)
    return Cartoon(image, sample_patches(reference, 16), traits, line_color, grain, f"{path}/{variant}", label)


def load_cartoons(data: ArtistsData, loader: LoaderContext) -> ExamplePool[Cartoon]:
    """Every process loads all of them, so that each fits the same style code."""
    groups = [
        [(path, variant) for path in paths[interval // 2 :: interval]]
        for paths in find_image_groups(data.cartoons)
        for variant, interval in VARIANT_INTERVALS.items()
    ]
    load = partial(load_cartoon, story_pattern=data.story_pattern)
    return ExamplePool("cartoons", filter(None, groups), load, replace(loader, shard=slice(None)))
