"""Training batches for the line model: cartoon crops, the coverage of their lines, and the labels' confidence."""

from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur
from celwright.training.data.pool import ExamplePool
from celwright.training.lines.augmentation import add_brushwork, add_marks, add_outlines, add_strokes, degrade_image
from celwright.training.lines.examples import Example
from celwright.training.lines.screens import KERNEL, add_screentone, print_in_black, print_in_color
from celwright.training.recipe import LinesData


class SourceParams(NamedTuple):
    weight: float  # the relative probability of drawing from this source
    zoom_range: tuple[float, float]
    degrade_probability: float
    screen_probability: float
    recolor_probability: float


class LinesBatch(NamedTuple):
    cartoons: UInt8Array  # NxHxWx3
    labels: FloatArray  # NxHxWx4 in [0, 1]: the channels of `Labels`


class Labels(NamedTuple):
    form: FloatArray
    ink: FloatArray
    form_confidence: FloatArray
    ink_confidence: FloatArray


SOURCES = {
    "meshes": SourceParams(0.38, (0.7, 1.25), 0.35, 0.22, 0.4),
    "clipart": SourceParams(0.33, (0.7, 1.5), 0.4, 0.62, 0.4),
    "cartoons": SourceParams(0.2, (0.8, 1.6), 0.3, 0.35, 0.15),  # seldom recolored, since skin is labeled by its color
    "photos": SourceParams(0.06, (0.9, 1.6), 0.15, 0.05, 0),
    "portraits": SourceParams(0.05, (0.55, 1.3), 0.35, 0.05, 0),
}
MAX_CROP_ATTEMPTS = 12  # to find a crop that contains lines


def sample_batch(pools: dict[str, ExamplePool[Example]], data: LinesData, rng: np.random.Generator) -> LinesBatch:
    """The first `data.judged` examples, which the discriminator sees, always come from meshes."""
    weights = np.array([SOURCES[name].weight for name in pools])
    names = ["meshes"] * data.judged + list(rng.choice(list(pools), data.batch, p=weights / weights.sum()))
    examples = [(pools[name].sample_example(rng), name) for name in names[: data.batch]]
    if data.pictures == "augmented":
        crops = [augment_example(example, name, data.crop, rng) for example, name in examples]
    else:
        crops = [(example.rgb, make_mesh_labels(example.labels / np.float32(255), example)) for example, _ in examples]
    return LinesBatch(np.stack([rgb for rgb, _ in crops]), np.stack([cv2.merge(labels) for _, labels in crops]))


def make_mesh_labels(form: FloatArray, example: Example) -> Labels:
    return Labels(form, *(np.full_like(form, value) for value in (0, 1, not example.has_outlines)))


def crop_example(example: Example, side: int, zoom: float, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    height, width = example.rgb.shape[:2]
    size = min(round(side / zoom), height, width)
    for _ in range(MAX_CROP_ATTEMPTS if rng.random() < 0.93 else 1):
        top, left = rng.integers(0, (height - size + 1, width - size + 1))
        box = np.s_[top : top + size, left : left + size]
        if np.atleast_3d(example.labels[box])[::3, ::3, 0].mean() > 6:
            break
    method = cv2.INTER_AREA if size > side else cv2.INTER_CUBIC
    rgb, labels = (cv2.resize(part[box], (side, side), interpolation=method) for part in (example.rgb, example.labels))
    if rng.random() < 0.5:
        rgb, labels = cv2.flip(rgb, 1), cv2.flip(labels, 1)
    return rgb.astype(np.float32), labels / np.float32(255)


def apply_screens(rgb: FloatArray, labels: Labels, rng: np.random.Generator) -> tuple[FloatArray, Labels]:
    # Printing redraws the image from its fills and ink, which needs the ink to be known.
    choice = rng.random() if labels.ink_confidence.any() else 1
    if choice < 0.07:
        return print_in_color(rgb, labels.ink, rng), labels
    if choice > 0.6:
        return add_screentone(rgb, labels.ink, rng), labels
    printed, tone = print_in_black(rgb, labels.ink, rng)
    # The border between two similar screens is tone too, and ink inside a black fill is invisible.
    contrast = apply_smoothstep(cv2.morphologyEx(tone, cv2.MORPH_GRADIENT, KERNEL), 0.35, 0.5)
    form = labels.form * np.maximum(contrast, cv2.dilate(labels.ink, KERNEL[:3, :3]))
    is_visible = (cv2.erode(tone, KERNEL) < 0.8) | (np.maximum(form, labels.ink) < 0.1)
    return printed, Labels(form, labels.ink, labels.form_confidence * is_visible, labels.ink_confidence * is_visible)


def augment_example(example: Example, source: str, side: int, rng: np.random.Generator) -> tuple[UInt8Array, Labels]:
    params = SOURCES[source]
    is_degraded, is_screened = rng.random(2) < (params.degrade_probability, params.screen_probability)
    is_altered, is_exact = is_degraded or is_screened, source in ("meshes", "clipart")
    zoom = rng.uniform(*params.zoom_range) if is_altered or rng.random() < 0.4 else 1
    rgb, stacked = crop_example(example, side, zoom, rng)
    form, ink, *confidences = make_mesh_labels(stacked, example) if source == "meshes" else cv2.split(stacked)
    if rng.random() < params.recolor_probability:
        rgb = cv2.transform(rgb, np.eye(3)[rng.permutation(3) if rng.random() < 0.8 else [1, 1, 1]])
    if source == "meshes" and is_altered and not example.has_outlines and rng.random() < (0.8 if is_screened else 0.5):
        rgb, ink = add_outlines(rgb, form, rng)
    for add_ink in (add_marks, add_strokes):
        if is_altered and is_exact and rng.random() < (0.12 if is_screened else 0.25):
            rgb, added = add_ink(rgb, rng)
            form, ink = np.maximum(form, added, dtype=np.float32), np.maximum(ink, added, dtype=np.float32)
    labels = Labels(form, ink.clip(0, 1), *confidences)
    if is_screened:
        rgb, labels = apply_screens(rgb, labels, rng)
    elif is_degraded and is_exact and rng.random() < 0.4:
        rgb = add_brushwork(rgb, ink, rng)
    # Hairlines get full coverage, so that the model draws no gray lines.
    form, ink = (apply_smoothstep(gaussian_blur(line, 0.6), 0.2, 0.58) if line.any() else line for line in labels[:2])
    return degrade_image(rgb, rng) if is_degraded else cv2.convertScaleAbs(rgb), labels._replace(form=form, ink=ink)
