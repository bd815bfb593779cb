"""Encoding of a recipe's built-in styles during training."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.color_transfer import ColorHistogram
from celwright.cartoon.outlines import compute_line_width
from celwright.cartoon.style import EMPTY_HISTOGRAM, CartoonStyle
from celwright.cartoon.style_encoder import sample_patches
from celwright.cartoon.style_metrics import measure_flatness, resize_reference
from celwright.errors import CelwrightError
from celwright.media.image_reader import read_image
from celwright.training.cartoon.graphs import StatisticsGraph
from celwright.training.networks.cartoon_renderer import CartoonRenderer
from celwright.training.recipe import ArtistsRecipe, CartoonRecipe, FacesRecipe, StyleSource
from celwright.training.weights import load_weights

SUBSTITUTE_COUNT = 100


def apply_style_overrides(style: CartoonStyle, source: StyleSource) -> CartoonStyle:
    width, amount = compute_line_width(style.line_width, source.ink), style.palette_amount * source.color
    colors, shares = style.swatches
    swatches = ColorHistogram(colors, shares * min(source.color, 1)) if source.fit else EMPTY_HISTOGRAM
    style = replace(style, line_width=width, palette_amount=amount, swatches=swatches, summary=source.summary)
    medium = replace(style.medium, **cast(dict[str, Any], source.medium))
    medium = medium if source.tint is None else replace(medium, tint=np.array(source.tint, np.float32))
    grain = style.grain if source.grain is None else source.grain
    return replace(style, grain=grain, strength=style.resolve_strength(source.strength), medium=medium)


@torch.no_grad()
def compute_style_statistics(network: CartoonRenderer, reference: UInt8Array) -> FloatArray:
    patches = torch.from_numpy(sample_patches(reference, network.size_multiple)).to(next(network.parameters()).device)
    return StatisticsGraph(network)(patches)[1].cpu().numpy()


class BuiltinStyles:
    """Keeps a reference image for each style, since its statistics must be recomputed whenever the weights change."""

    def __init__(self, recipe: ArtistsRecipe | CartoonRecipe | FacesRecipe, substitutes: list[UInt8Array]) -> None:
        self.cartoons = substitutes
        self.default_strength = 1 if isinstance(recipe, ArtistsRecipe) else CartoonStyle.strength
        self.entries = {name: self.load_style(name, spec, recipe.data.cartoons) for name, spec in recipe.styles.items()}

    def load_style(self, name: str, source: StyleSource, directories: Sequence[str]) -> tuple[CartoonStyle, UInt8Array]:
        for path in (Path(directory, source.reference) for directory in (*directories, ".")):
            if path.is_file():
                image = resize_reference(read_image(path, allow_pages=True).composite_on_white())
                style = replace(CartoonStyle.from_reference(image, np.empty(0)), strength=self.default_strength)
                return apply_style_overrides(style, source), image
        # The shipped styles' references are not distributed. Their line and palette parameters are reused, and the
        # network learns only flatness from a reference, so the training cartoon closest in flatness replaces it.
        shipped = load_weights("fast")
        shipped_source = getattr(shipped.recipe, "styles", {}).get(name)
        if shipped_source is None or shipped_source.reference != Path(source.reference).name:
            raise CelwrightError(f"{source.reference}: no such file (the reference of style {name!r})")
        style = CartoonStyle.from_dict(shipped.extras["styles"][name])
        return style, min(self.cartoons, key=lambda cartoon: abs(measure_flatness(cartoon) - style.flatness))

    def encode(self, describe: Callable[[UInt8Array], FloatArray]) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, (style, image) in self.entries.items():
            yield name, replace(style, description=describe(image)).to_json()
