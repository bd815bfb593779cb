"""Builds the 3D LUT of a style: palette grading, color transfer fitted to the photo, then toning."""

from dataclasses import dataclass
from functools import lru_cache

from celwright.array_types import FloatArray
from celwright.cartoon.brightening import apply_brightening, invert_brightening
from celwright.cartoon.color_transfer import ColorHistogram, counts_to_lab, transfer_colors
from celwright.cartoon.medium import apply_toning
from celwright.cartoon.palette import Palette, grade_colors
from celwright.cartoon.skin import compute_skin_score
from celwright.cartoon.style import CartoonStyle
from celwright.imgproc.lut import ColorLut, make_lab_grid, make_lut_from_lab

PALETTE_ATTENUATION = 0.29  # by which palette grading is reduced when color transfer follows it


@lru_cache(maxsize=16)
def make_unbrightened_grid(applied: float, retained: float) -> FloatArray:
    return invert_brightening(make_lab_grid(), applied, retained)


@lru_cache(maxsize=64)
def make_graded_grid(palette: Palette, amount: float, applied: float, retained: float) -> tuple[FloatArray, ColorLut]:
    graded = grade_colors(make_unbrightened_grid(applied, retained), palette, amount).astype("float32")
    return graded, make_lut_from_lab(graded)


@dataclass(frozen=True)
class ColorGrader:
    style: CartoonStyle
    color: float  # the option, from 0 to 2
    brightening: float  # the fraction of `apply_brightening` that the network has applied

    @property
    def transfer_amount(self) -> float:
        """The weight of color transfer, from 0 to 1. It is 0 for a style without swatches."""
        return min(self.color, 1) * float(self.style.swatches.shares.sum())

    def make_lut(self, counts: FloatArray | None) -> ColorLut:
        """`counts` is the photo's `count_colors`, or None to skip color transfer."""
        palette, swatches, retained = self.style.palette, self.style.swatches, min(self.color, 1)
        amount = self.color * self.style.palette_amount * (1 - PALETTE_ATTENUATION * float(swatches.shares.sum()))
        graded, lut = make_graded_grid(palette, amount, self.brightening, retained)
        if counts is None and self.style.medium.is_neutral:
            return lut
        if counts is not None:
            lab, shares = counts_to_lab(counts)
            lab += self.brightening * retained * (apply_brightening(lab, lab[:, 0], compute_skin_score(lab)) - lab)
            photo = ColorHistogram.from_colors(grade_colors(lab, palette, amount), weights=shares).keep_largest()
            ungraded = make_unbrightened_grid(self.brightening, retained)
            graded = transfer_colors(graded, ungraded, photo, swatches, self.transfer_amount)
        return make_lut_from_lab(apply_toning(graded, self.style.medium, self.color))
