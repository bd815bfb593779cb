"""An encoded style: the measurements of a reference image that rendering uses."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.color_transfer import ColorHistogram, measure_color_histogram
from celwright.cartoon.medium import NEUTRAL_MEDIUM, Medium, measure_medium
from celwright.cartoon.palette import HUES, LIGHTNESS_LEVELS, NEUTRAL_TONES, Palette, measure_palette
from celwright.cartoon.style_metrics import measure_flatness, measure_grain, measure_line_color, measure_line_width

EMPTY_HISTOGRAM = ColorHistogram(np.empty((0, 3)), np.empty(0))
NON_NUMERIC_FIELDS = ("palette", "medium", "swatches", "summary")


@dataclass(frozen=True)
class CartoonStyle:
    """The field names, with those of `Palette` and `Medium`, are keys in model files."""

    description: FloatArray  # feature statistics, specific to the network that computed them
    flatness: float
    grain: float
    line_width: float
    line_colour: FloatArray
    palette: Palette
    swatches: ColorHistogram = EMPTY_HISTOGRAM  # the target of color transfer
    palette_amount: float = 1.4
    strength: float = 0.5  # the network's strength input when the option is 1
    summary: str = ""
    medium: Medium = NEUTRAL_MEDIUM

    @classmethod
    def from_reference(cls, reference: UInt8Array, description: FloatArray) -> Self:
        """Encode a reference that is already resized by `resize_reference`."""
        return cls(
            description,
            measure_flatness(reference),
            grain := measure_grain(reference),
            measure_line_width(reference),
            measure_line_color(reference),
            measure_palette(reference),
            measure_color_histogram(reference),
            medium=measure_medium(reference, grain),
        )

    def resolve_strength(self, option: float) -> float:
        return float(np.interp(option, (0, 1, 2), (0, self.strength, 2)))

    def get_numeric_fields(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if name not in NON_NUMERIC_FIELDS} | vars(self.palette)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        items = migrate_style(stored).items()
        values: dict[str, Any] = {name: np.array(item, np.float32) if np.ndim(item) else item for name, item in items}
        palette = Palette(*(values.pop(field.name) for field in fields(Palette)))
        if "swatches" in values:
            values["swatches"] = ColorHistogram(values["swatches"], values.pop("swatch_shares"))
        if "monochrome" in values:
            values["medium"] = Medium(*(values.pop(field.name) for field in fields(Medium)))
        return cls(palette=palette, **values)

    def to_json(self) -> dict[str, Any]:
        numbers = self.get_numeric_fields() | ({} if self.medium.is_neutral else vars(self.medium))
        if self.swatches.shares.any():
            numbers["swatches"], numbers["swatch_shares"] = self.swatches
        rounded = {name: np.asarray(value, float).round(6).tolist() for name, value in numbers.items()}
        return rounded | {"summary": self.summary}


def migrate_style(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert a stored style whose palette is binned by hue alone, as in models/cartoon-paper.safetensors.

    Each hue bin moves to the level nearest its mean lightness. That layout has no `tones` or `grain`, so they get the
    values that leave an image unchanged.
    """
    if "lightness_sums" not in stored:
        return stored
    migrated: dict[str, Any] = stored | {"tones": NEUTRAL_TONES, "grain": 0.0}
    del migrated["lightness_sums"]
    mean_lightness = np.divide(stored["lightness_sums"], np.maximum(stored["shares"], 1e-9))
    level_indices = np.abs(LIGHTNESS_LEVELS[:, None] - mean_lightness).argmin(0)
    for key in ("shares", "chroma_sums"):
        histogram = np.zeros((len(LIGHTNESS_LEVELS), len(HUES)))
        histogram[level_indices, np.arange(len(HUES))] = stored[key]
        migrated[key] = histogram.ravel()
    return migrated


def blend_styles(styles: Sequence[CartoonStyle]) -> CartoonStyle:
    """Average the numeric fields, each of which is a mean over its image, and concatenate the swatches."""
    if len(styles) == 1:
        return styles[0]
    numbers = [style.get_numeric_fields() | vars(style.medium) for style in styles]
    means = CartoonStyle.from_dict({name: np.mean([row[name] for row in numbers], 0).tolist() for name in numbers[0]})
    colors, shares = map(np.concatenate, zip(*(style.swatches for style in styles), strict=True))
    return replace(means, swatches=ColorHistogram(colors, shares / len(styles)))
