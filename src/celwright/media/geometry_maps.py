"""Normal, depth and mask maps, and their encoding as images."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from celwright.array_types import FloatArray, UInt8Array
from celwright.errors import UsageError
from celwright.media.files import atomic_write
from celwright.media.image import ImageData
from celwright.media.image_writer import WRITE_FORMATS, write_image

MapName = Literal["normals", "depth", "mask"]

BACKGROUND_NORMAL = (0, 0, 1)
FARTHEST_LEVEL = 0.1  # of white, so that the farthest point differs from the background
DEPTH_SUFFIXES = (".png", ".tif", ".tiff")  # the formats that store 16 bits


class GeometryMaps(NamedTuple):
    """A figure's geometry in camera space: x right, y up, z toward the viewer."""

    normals: FloatArray  # HxWx3 unit vectors
    depth: FloatArray  # HxW, toward the viewer, in units of half the image's width, up to an offset
    mask: UInt8Array  # HxW coverage; where it is 0, the other maps are undefined


def encode_map(maps: GeometryMaps, name: MapName, controlnet: bool = False) -> Image.Image:
    """Return normals as RGB, depth as 16-bit gray, or the mask as 8-bit gray.

    `controlnet` follows the conventions of ControlNet's inputs: normals with x negated, and 8-bit depth.
    """
    if name == "normals":
        normals = np.where(maps.mask[..., None] > 0, maps.normals, np.array(BACKGROUND_NORMAL, np.float32))
        normals[..., 0] *= -1 if controlnet else 1
        return Image.fromarray((normals * 127.5 + 128).clip(0, 255).astype(np.uint8))
    if name == "depth":
        dtype = np.uint8 if controlnet else np.uint16
        return Image.fromarray(np.rint(normalize_depth(maps) * np.iinfo(dtype).max).astype(dtype))
    return Image.fromarray(maps.mask)


def normalize_depth(maps: GeometryMaps) -> FloatArray:
    """Map the nearest point to 1, the farthest to FARTHEST_LEVEL and the background to 0."""
    levels, is_covered = np.zeros(maps.mask.shape, np.float32), maps.mask > 0
    if len(depths := maps.depth[is_covered]):
        # The lower bound keeps the rounding errors of a plane from being stretched over the whole range.
        span = max(float(np.ptp(depths)), 1e-2)
        levels[is_covered] = 1 - (1 - FARTHEST_LEVEL) * (depths.max() - depths) / span
    return levels


def decode_normals(rgb: UInt8Array) -> FloatArray:
    """Invert `encode_map` without `controlnet`."""
    normals = rgb / np.float32(127.5) - 1
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)


def check_depth_suffix(path: Path) -> None:
    if path.suffix.lower() not in DEPTH_SUFFIXES:
        raise UsageError(f"{path}: depth has 16 bits, so the output must end in one of {', '.join(DEPTH_SUFFIXES)}")


def write_map(image: Image.Image, path: Path, overwrite: bool = False) -> None:
    """Write a result of `encode_map` atomically, by the suffix of `path`."""
    if image.mode != "I;16":
        write_image(ImageData.from_array(np.asarray(image)), path, overwrite)
        return
    check_depth_suffix(path)
    image_format = WRITE_FORMATS[path.suffix.lower()]
    with atomic_write(path, overwrite) as stream:
        image.save(stream, image_format.name, **image_format.options)
