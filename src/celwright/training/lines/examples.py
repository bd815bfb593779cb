"""Loading of the line model's labeled examples from dataset pairs, cartoons and photos."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from celwright.array_types import BoolArray, UInt8Array
from celwright.cartoon.outlines import DISTANCE_UNIT
from celwright.dataset.pairs import ImagePair, crop_face, read_pairs
from celwright.errors import CelwrightError
from celwright.imgproc.components import keep_long_components
from celwright.imgproc.metrics import dilate_mask
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur, rescale_image, resize_image
from celwright.lines.postprocess import merge_line_maps
from celwright.training.cartoon.targets import SHORT_SIDES, PhotoView, list_photo_views, load_photo_targets
from celwright.training.cartoon.teacher.pipeline import FIRST_LINE_LAYER
from celwright.training.data.images import find_image_groups, read_resized
from celwright.training.data.pool import ExamplePool, LoaderContext
from celwright.training.lines import pseudo_labels
from celwright.training.lines.labeler import ModelLabeler
from celwright.training.recipe import LinesData

CARTOON_SIDES = (480, 1080)
MARGIN = 96


class Example(NamedTuple):
    rgb: UInt8Array
    labels: UInt8Array  # HxWx4, the channels of `batches.Labels`; for a mesh, only the HxW form coverage
    has_outlines: bool = False


def make_example_pools(
    data: LinesData, loader: LoaderContext, labeler: ModelLabeler | None = None
) -> dict[str, ExamplePool[Example]]:
    """Return a pool for each non-empty source, loading the slowest first. A `labeler` replaces the filters."""
    pairs = list_training_pairs(data)
    meshes, clipart = ([pair for pair in pairs if pair.kind == kind] for kind in ("form", "ink"))
    if not meshes:
        raise CelwrightError("no pair from a mesh is left to train on; see data.held_out_folds and data.pictures")
    if data.pictures != "augmented":
        return {"meshes": ExamplePool("meshes", [meshes], lambda pair: Example(*load_resized_pair(pair, data)), loader)}
    load_photo = partial(load_photo_example, cache=loader.cache_directory, labeler=labeler)
    sources: dict[str, tuple[Sequence[Sequence[Any]], Callable[[Any], Example]]] = {
        "photos": (list_photo_views(data.photos, data.held_out_paths), load_photo),
        "portraits": (list_photo_views(data.portraits, data.held_out_paths), partial(load_photo, is_portrait=True)),
        "cartoons": (
            find_image_groups(data.cartoons, data.held_out_paths),
            partial(load_cartoon_example, labeler=labeler),
        ),
        "clipart": ([clipart], partial(load_clipart_example, labeler=labeler)),
        "meshes": ([meshes], load_mesh_example),
    }
    return {name: ExamplePool(name, groups, load, loader) for name, (groups, load) in sources.items() if any(groups)}


def list_pairs(data: LinesData) -> list[ImagePair]:
    """Return the pairs that suit `data.pictures`, including the held-out ones."""
    pairs = (pair for directory in data.pairs for pair in read_pairs(Path(directory)))
    return [pair for pair in pairs if pair.is_character or data.pictures != "faces"]


def list_training_pairs(data: LinesData) -> list[ImagePair]:
    folds, paths = data.held_out_folds, tuple(data.held_out_paths)
    return [pair for pair in list_pairs(data) if pair.fold not in folds and not pair.source.startswith(paths)]


def load_resized_pair(pair: ImagePair, data: LinesData) -> tuple[UInt8Array, UInt8Array]:
    """Return the cartoon and its line coverage, whole or cropped to the face, resized to `data.crop`."""
    rgb, coverage = crop_face(*pair.read()) if data.pictures == "faces" else pair.read()
    return resize_image(rgb, data.crop, data.crop), resize_image(coverage, data.crop, data.crop)


def load_mesh_example(pair: ImagePair) -> Example:
    rgb, coverage = pair.read()
    left, top, width, height = cv2.boundingRect(coverage)
    box = np.s_[max(top - MARGIN, 0) : top + height + MARGIN, max(left - MARGIN, 0) : left + width + MARGIN]
    return Example(rgb[box].copy(), coverage[box].copy(), pair.has_outlines)


def make_labeled_example(rgb: UInt8Array, ink: UInt8Array, is_confident: BoolArray, all_ink: UInt8Array) -> Example:
    form, is_form_confident = pseudo_labels.label_form(rgb, all_ink)
    return Example(rgb, np.dstack([form, ink, is_form_confident * np.uint8(255), is_confident * np.uint8(255)]))


def load_clipart_example(pair: ImagePair, labeler: ModelLabeler | None = None) -> Example:
    """Small dark fills (pupils, buttons) may or may not be ink, so they get zero confidence."""
    rgb, ink = pair.read()
    labels = labeler.label_image(rgb) if labeler else None
    marks = pseudo_labels.label_ink(rgb)[0] if labels is None else labels[..., 1].copy()
    marks *= ~dilate_mask(keep_long_components(marks > 0, pseudo_labels.MIN_LINE_LENGTH) | (ink > 127), 1)
    is_confident = ~dilate_mask(marks > 0, 1)
    if labels is None:
        return make_labeled_example(rgb, ink, is_confident, np.maximum(ink, marks))
    labels[..., 1], labels[..., 3] = ink, 255 * is_confident
    return Example(rgb, labels)


def load_cartoon_example(path: Path, labeler: ModelLabeler | None = None) -> Example:
    rgb = read_resized(path, CARTOON_SIDES)
    if labeler:
        return Example(rgb, labeler.label_image(rgb))
    ink, is_confident = pseudo_labels.label_ink(rgb)
    return make_labeled_example(rgb, ink, is_confident, ink)


def load_photo_example(
    view: PhotoView, cache: Path, is_portrait: bool = False, labeler: ModelLabeler | None = None
) -> Example:
    """Label a photo with `labeler`, or with the cartoon teacher's outlines plus the facial features that those omit."""
    if labeler:
        rgb = rescale_image(read_resized(view[0], SHORT_SIDES), view[1])
        return Example(rgb, labeler.label_image(rgb))
    layers = load_photo_targets(view, cache)
    rgb, (distance, weight, _) = layers[..., :3].copy(), cv2.split(layers[..., FIRST_LINE_LAYER:].astype(np.float32))
    coverage = apply_smoothstep(distance * DISTANCE_UNIT, 1.4, 0.6) * apply_smoothstep(weight, 40, 110)
    outlines = cv2.convertScaleAbs(coverage, alpha=255)
    (ink, skin), confidence = pseudo_labels.detect_facial_features(rgb), np.full(outlines.shape, 200, np.uint8)
    if not is_portrait:  # the marks may be on wood or on a face; only dense ones are certainly not ink
        is_crowded = gaussian_blur(ink.astype(np.float32), 16) > 45
        confidence[dilate_mask(ink > 0, 2) & ~is_crowded & (skin > 0.2)] = 0
        ink[:] = 0
    return Example(rgb, np.dstack([merge_line_maps(outlines, ink), ink, confidence, confidence]))
