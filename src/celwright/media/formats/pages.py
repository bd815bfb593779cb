"""Which frames of a still image file are pages, as opposed to thumbnails, masks and gain maps."""

from typing import Any

from PIL import Image

from celwright.media.formats import tiff

MP_ENTRIES = 0xB002


def find_pages(image: Any) -> list[int]:
    """The frame indices of the pages of a newly opened `Image.Image`. Animations have one."""
    indices = []
    if image.format == "TIFF" and image.is_animated:
        indices = tiff.find_page_indices(image.fp)
    elif image.format == "HEIF":
        indices = list(range(image.n_frames))
    elif image.format == "MPO":  # the views of a stereo pair, a panorama or a multi-angle set
        types = [entry["Attribute"]["MPType"] for entry in image.mpinfo[MP_ENTRIES]]
        indices = [index for index, name in enumerate(types) if index == 0 or name.startswith("Multi-Frame")]
    return indices or [0]


def seek_page(image: Image.Image, index: int) -> None:
    if index != image.tell():
        if image.format == "TIFF":
            image.info.pop("dpi", None)  # Pillow keeps the previous page's if this one states none
        image.seek(index)
