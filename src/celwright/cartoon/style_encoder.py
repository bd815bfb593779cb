"""Computes feature statistics with a model's `describe` graph, and resolves names and images to styles."""

import difflib
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.style import CartoonStyle
from celwright.cartoon.style_metrics import resize_reference
from celwright.errors import CelwrightError
from celwright.imgproc.ops import pad_to_multiple
from celwright.inference.metadata import CartoonMetadata
from celwright.inference.model import Model
from celwright.inference.tiling import plan_tiles
from celwright.media.files import get_file_fingerprint
from celwright.media.image_reader import ImageSource, read_image

PATCH_SIZE, PATCH_GRID_SIZE = 112, 4


class FeatureStatistics(NamedTuple):
    as_photo: FloatArray
    as_style: FloatArray


def sample_patches(image: UInt8Array, multiple: int) -> UInt8Array:
    """Stack a regular grid of patches (NxHxWx3), so that the statistics cost the same at any image size."""
    height, width = (min(PATCH_SIZE, side) for side in image.shape[:2])
    tops, lefts = (
        np.linspace(0, side - size, min(PATCH_GRID_SIZE, -(-side // size))).astype(int)
        for side, size in zip(image.shape[:2], (height, width), strict=True)
    )
    return np.stack([pad_to_multiple(image[y : y + height, x : x + width], multiple) for y, x in product(tops, lefts)])


def compute_feature_statistics(model: Model[CartoonMetadata], image: UInt8Array, tile: int | None) -> FeatureStatistics:
    """Pool the encoder's features over sampled patches or over the whole image, as the model's metadata requires."""
    stride = model.metadata.size_multiple
    if model.metadata.statistics == "patches":
        return FeatureStatistics(*model.run("describe", patches=sample_patches(image, stride)))
    cell_weight, partial_sums = 1 / np.prod([-(-side // stride) for side in image.shape[:2]]), []
    for rows, columns in plan_tiles(image, tile, model.metadata.receptive_radius, stride):
        pixels = pad_to_multiple(image[rows.outer, columns.outer], stride)
        weights = np.zeros(pixels.shape[:2], np.float32)
        weights[rows.inner_in_outer, columns.inner_in_outer] = cell_weight
        partial_sums.append(model.run("describe", tile=pixels, shares=weights[::stride, ::stride].copy()))
    return FeatureStatistics(*np.array(partial_sums).sum(0))


def encode_reference(model: Model[CartoonMetadata], source: ImageSource) -> CartoonStyle:
    # On white, since line art is often saved with a transparent background.
    reference = resize_reference(read_image(source, allow_pages=True).composite_on_white())
    if model.metadata.statistics == "style":
        (code,) = model.run("describe", patches=sample_patches(reference, model.metadata.size_multiple))
        return replace(CartoonStyle.from_reference(reference, code), strength=1)
    statistics = compute_feature_statistics(model, reference, model.metadata.tile)
    return CartoonStyle.from_reference(reference, statistics.as_style)


@lru_cache(maxsize=64)
def encode_file(model: Model[CartoonMetadata], path: Path, fingerprint: object) -> CartoonStyle:
    return encode_reference(model, path)


@lru_cache(maxsize=8)
def get_builtin_styles(model: Model[CartoonMetadata]) -> dict[str, CartoonStyle]:
    """The styles in the model's metadata; the first is its default."""
    return {name: CartoonStyle.from_dict(stored) for name, stored in model.metadata.styles.items()}


def resolve_style(model: Model[CartoonMetadata], source: ImageSource | CartoonStyle | None) -> CartoonStyle:
    if isinstance(source, CartoonStyle):  # already encoded by `model`
        return source
    builtin_styles = get_builtin_styles(model)
    if source is None:
        return next(iter(builtin_styles.values()))
    if isinstance(source, str):
        if source in builtin_styles:
            return builtin_styles[source]
        if not Path(source).suffix and not Path(source).exists():
            nearest = difflib.get_close_matches(source, builtin_styles, 1, 0)[0]
            raise CelwrightError(f"{source}: no such file or built-in style; the nearest style is {nearest}")
        source = Path(source)
    if isinstance(source, Path):
        return encode_file(model, source, get_file_fingerprint(source))
    return encode_reference(model, source)
