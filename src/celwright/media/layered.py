"""Layered image files: Photoshop (PSD) and OpenRaster (ORA)."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple
from xml.etree import ElementTree

import numpy as np

from celwright.errors import CelwrightError
from celwright.media.image import ImageData
from celwright.media.image_writer import encode_image

LAYERED_SUFFIXES = (".psd", ".ora")
MAX_PSD_SIDE = 30_000
MAX_PSD_PIXELS = 100_000_000  # four incompressible RGBA layers and the preview then fit the format's 2 GB
THUMBNAIL_SIDE = 256


class ImageLayer(NamedTuple):
    name: str
    image: ImageData
    is_visible: bool = True


def check_psd_size(width: int, height: int, path: Path) -> None:
    if max(width, height) > MAX_PSD_SIDE or width * height > MAX_PSD_PIXELS:
        limit = f"the PSD limit of {MAX_PSD_SIDE} pixels a side and {MAX_PSD_PIXELS // 10**6} megapixels"
        raise CelwrightError(f"{path}: {width}x{height} exceeds {limit}; write an .ora")


def encode_psd(layers: Sequence[ImageLayer], merged: ImageData, stream: BinaryIO) -> None:
    """`layers` run from bottom to top, and `merged` is their composite."""
    from psd_tools import PSDImage
    from psd_tools.api.layers import PixelLayer
    from psd_tools.constants import Resource
    from psd_tools.psd.image_resources import ImageResource, ResoulutionInfo

    # In an RGB document, psd-tools would store a layer's alpha as a mask.
    document = PSDImage.frompil(merged.to_image().convert("RGBA"))
    for name, image, is_visible in layers:
        PixelLayer.frompil(image.to_image(), document, name).visible = is_visible
    if merged.dpi:
        x, y = (round(density * 65536) for density in merged.dpi)  # 16.16 fixed point; unit 1 is the inch
        resolution = ImageResource(key=Resource.RESOLUTION_INFO, data=ResoulutionInfo(x, 1, 1, y, 1, 1).tobytes())
        document.image_resources[Resource.RESOLUTION_INFO] = resolution
    # A negative count marks the fourth channel as the preview's transparency, not a saved selection.
    layer_info = document.low_level.layer_and_mask_information.layer_info
    assert layer_info is not None
    layer_info.layer_count = -len(layers)
    document.low_level.write(stream)  # `save` would composite the preview again, which needs SciPy


def encode_ora(layers: Sequence[ImageLayer], merged: ImageData, stream: BinaryIO) -> None:
    """`layers` run from bottom to top, and `merged` is their composite."""
    thumbnail = merged.to_image()
    root = ElementTree.Element("image", version="0.0.5", w=str(thumbnail.width), h=str(thumbnail.height))
    if merged.dpi:
        root.attrib |= {"xres": str(round(merged.dpi[0])), "yres": str(round(merged.dpi[1]))}
    stack = ElementTree.SubElement(root, "stack")
    thumbnail.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    images = {"mergedimage.png": merged, "Thumbnails/thumbnail.png": ImageData.from_array(np.asarray(thumbnail))}
    for name, image, is_visible in reversed(layers):
        images[source := f"data/{name}.png"] = image
        ElementTree.SubElement(stack, "layer", name=name, src=source, visibility="visible" if is_visible else "hidden")
    # A bare ZipInfo is uncompressed, as the first entry must be, and has a constant date, so output is reproducible.
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("mimetype"), "image/openraster")
        archive.writestr(zipfile.ZipInfo("stack.xml"), ElementTree.tostring(root, "UTF-8", xml_declaration=True))
        for name, image in images.items():
            encode_image(image, png := io.BytesIO(), Path(name))
            archive.writestr(zipfile.ZipInfo(name), png.getvalue())
