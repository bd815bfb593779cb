"""Conversion to sRGB from a color space given by ITU-T H.273 code points or by PNG's gAMA and cHRM chunks."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from celwright.array_types import FloatArray, UInt8Array

# Code points of ITU-T H.273.
BT709, UNSPECIFIED, BT2020, DISPLAY_P3 = 1, 2, 9, 12
SRGB, PQ, HLG = 13, 16, 18
TRANSFER_EXPONENTS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}  # browsers show the other SDR transfers as sRGB

Chromaticities = tuple[float, ...]  # CIE x and y of white, red, green and blue
D65, ILLUMINANT_C = (0.3127, 0.329), (0.31, 0.316)
PRIMARIES: dict[int, Chromaticities] = {
    BT709: (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    4: (*ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    7: (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07),
    8: (*ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    BT2020: (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    10: (1 / 3, 1 / 3, 1, 0, 0, 1, 0, 0),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    DISPLAY_P3: (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    22: (*D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
BT2020_LUMINANCE = np.array([0.2627, 0.678, 0.0593], np.float32)
REFERENCE_WHITE = 203  # nits, by ITU-R BT.2408
KNEE = 0.7  # as a fraction of REFERENCE_WHITE; higher values are compressed into [KNEE, 1)
BLOCK_PIXELS = 1 << 18  # bounds the float32 temporaries


@dataclass(frozen=True)
class ColorSpace:
    """The default is sRGB. `exponent`, if set, is a power-law transfer function that replaces `transfer`."""

    chromaticities: Chromaticities = PRIMARIES[BT709]
    transfer: int = SRGB
    exponent: float | None = None
    is_full_range: bool = True

    @classmethod
    def from_cicp(cls, primaries: int, transfer: int, is_full_range: bool = True) -> "ColorSpace":
        """Unspecified and reserved code points take the sRGB value."""
        chromaticities = PRIMARIES.get(primaries, PRIMARIES[BT709])
        hdr_or_srgb = transfer if transfer in (PQ, HLG) else SRGB
        return cls(chromaticities, hdr_or_srgb, TRANSFER_EXPONENTS.get(transfer), is_full_range)

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)


def compute_cone_matrix(chromaticities: Chromaticities) -> FloatArray:
    """The matrix from linear RGB to Bradford cone responses, normalized so that white gives (1, 1, 1)."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    cones = BRADFORD @ np.array([x, y, 1 - x - y])
    white, primaries = cones[:, 0], cones[:, 1:]
    return primaries * np.linalg.solve(primaries, white) / white[:, None]


def compute_linear_levels(space: ColorSpace, level_count: int) -> FloatArray:
    """The linear value of each level, with reference white at 1. The HDR formulas are from ITU-R BT.2100."""
    signal = np.linspace(0, 1, level_count)
    if not space.is_full_range:
        signal = ((np.arange(level_count) * 256 / level_count - 16) / 219).clip(0, 1)
    if space.exponent:
        return signal**space.exponent
    if space.transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
        return nits / REFERENCE_WHITE
    if space.transfer == HLG:  # scene light; the OOTF needs all three channels
        return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


@cache
def build_srgb_lut() -> UInt8Array:
    """The 8-bit sRGB level of each 16-bit linear value."""
    linear = np.linspace(0, 1, 1 << 16)
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * encoded).astype(np.uint8)


def convert_to_srgb(rgb: NDArray[np.uint8 | np.uint16], space: ColorSpace) -> UInt8Array:
    """Convert `rgb` (HxWx3, uint8 or uint16) from `space` to 8-bit sRGB, tone-mapping HDR and clipping the gamut."""
    levels = compute_linear_levels(space, 256**rgb.itemsize).astype(np.float32)
    matrix = np.linalg.solve(compute_cone_matrix(PRIMARIES[BT709]), compute_cone_matrix(space.chromaticities))
    result, row_count = np.empty(rgb.shape, np.uint8), max(BLOCK_PIXELS // rgb.shape[1], 1)
    for top in range(0, len(rgb), row_count):
        linear: FloatArray = levels[rgb[top : top + row_count]]
        if space.transfer == HLG:
            linear *= 1000 / REFERENCE_WHITE * (linear @ BT2020_LUMINANCE)[..., None] ** 0.2
        linear = cv2.transform(linear, matrix)
        if space.is_hdr:
            excess = (linear - KNEE).clip(0)  # tone mapping: a per-channel Reinhard curve above KNEE
            linear += excess / (1 + excess / (1 - KNEE)) - excess
        result[top : top + row_count] = build_srgb_lut()[(65535 * linear.clip(0, 1) + 0.5).astype(np.uint16)]
    return result
