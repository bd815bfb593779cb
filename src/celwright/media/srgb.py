"""Conversion of any Pillow mode and color profile to 8-bit sRGB."""

import io
import struct
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms

from celwright.array_types import UInt8Array
from celwright.media.color_spaces import BT709, PRIMARIES, UNSPECIFIED, ColorSpace, convert_to_srgb

PROFILE_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
TIFF_WHITE_IS_ZERO = 0
ICC_HEADER_SIZE = 128


def convert_gray_to_8_bit(image: Image.Image, tiff_tags: dict[int, object]) -> Image.Image:
    """Scale 12- and 16-bit gray, which Pillow's own conversion would clip."""
    values = np.asarray(image)
    white = 4095 if tiff_tags.get(ExifTags.Base.BitsPerSample) == (12,) else 65535
    gray = np.rint(values * np.float32(255 / white)).astype(np.uint8)
    if tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == TIFF_WHITE_IS_ZERO:
        gray = 255 - gray
    if "transparency" in image.info:
        alpha = (values != image.info["transparency"]) * np.uint8(255)
        return Image.fromarray(np.dstack([gray, alpha]))
    return Image.fromarray(gray)


def parse_icc_color_space(profile: bytes) -> ColorSpace | None:
    """From the `cicp` tag of ICC v4.4, which HDR profiles carry and LittleCMS does not apply."""
    with suppress(struct.error):
        (tag_count,) = struct.unpack_from(">I", profile, ICC_HEADER_SIZE)
        for signature, offset, _ in struct.iter_unpack(">4sII", profile[ICC_HEADER_SIZE + 4 :][: 12 * tag_count]):
            if signature == b"cicp":
                return ColorSpace.from_cicp(*struct.unpack_from("BB", profile, offset + 8))
    return None


def apply_icc_profile(image: Image.Image, icc_profile: bytes) -> Image.Image | None:
    """Return None if the profile is damaged or is for another color mode: browsers ignore such profiles."""
    with suppress(OSError, ValueError, TypeError, ImageCms.PyCMSError):
        profile = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        mode = PROFILE_MODES.get(profile.profile.xcolor_space)
        if mode and mode == {"1": "L", "P": "RGB"}.get(image.mode, image.mode):
            if (profile.profile.profile_description or "").startswith(("sRGB IEC61966", "sRGB built-in")):
                return image
            transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
            return transform.apply(image if image.mode == mode else image.convert(mode))
    return None


def get_cicp_color_space(info: dict[Any, Any]) -> ColorSpace | None:
    if nclx := info.get("nclx_profile"):  # from pillow-heif
        return ColorSpace.from_cicp(nclx["color_primaries"], nclx["transfer_characteristics"])
    cicp = info.get("cicp")
    return ColorSpace.from_cicp(*cicp) if cicp and cicp[:2] != (UNSPECIFIED, UNSPECIFIED) else None


def get_png_color_space(info: dict[Any, Any]) -> ColorSpace:
    """From the gAMA and cHRM chunks, which an sRGB chunk overrides."""
    gamma, chromaticities = info.get("gamma", 1 / 2.2), info.get("chromaticity")
    if "srgb" in info or not isinstance(gamma, float) or not 0.1 <= gamma <= 10:
        return ColorSpace()
    points = np.reshape(chromaticities or PRIMARIES[BT709], (4, 2))
    # The barycentric coordinates of white are positive if it is inside the triangle of the primaries.
    vertices = np.vstack([points.T, np.ones(4)])
    is_valid = abs(np.linalg.det(vertices[:, 1:])) > 1e-3 and np.linalg.solve(vertices[:, 1:], vertices[:, 0]).min() > 0
    is_bt709 = np.allclose(points.ravel(), PRIMARIES[BT709], atol=0.002)
    # Encoders write a gamma of 1/2.2 for sRGB data.
    exponent = None if abs(2.2 * gamma - 1) < 0.02 else 1 / gamma
    return ColorSpace(tuple(points.ravel()) if is_valid and not is_bt709 else PRIMARIES[BT709], exponent=exponent)


def get_color_space(info: dict[Any, Any]) -> ColorSpace:
    """The color space that applies if there is no ICC profile."""
    return get_cicp_color_space(info) or get_png_color_space(info)


def convert_image_to_srgb(
    image: Image.Image, info: dict[Any, Any], image_format: str | None, rgb16: NDArray[np.uint16] | None
) -> UInt8Array:
    """The sRGB pixels (HxWx3) of an 8-bit image without transparency, whose `Image.info` is `info`.

    `rgb16`, if not None, holds the same pixels as uint16.
    """
    space, icc_profile = get_cicp_color_space(info), info.get("icc_profile")
    # PNG ranks cICP above an ICC profile. AVIF and HEIF rank the profile first, but it cannot describe HDR.
    prefers_cicp = space and (image_format == "PNG" or space.is_hdr)
    if isinstance(icc_profile, bytes) and image.mode != "LAB" and not prefers_cicp:
        if (tagged_space := parse_icc_color_space(icc_profile)) and tagged_space.is_hdr:
            space = tagged_space
        elif converted := apply_icc_profile(image, icc_profile):
            image, space = converted, ColorSpace()
    space = space or get_png_color_space(info)
    rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return rgb if space == ColorSpace() else convert_to_srgb(rgb if rgb16 is None else rgb16, space)
