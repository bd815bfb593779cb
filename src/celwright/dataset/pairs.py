"""Reading a dataset's pairs."""

from pathlib import Path
from typing import Literal, NamedTuple

import cv2

from celwright.array_types import UInt8Array
from celwright.dataset.manifest import MANIFEST_NAME, read_manifest
from celwright.errors import CelwrightError, translate_errors
from celwright.media.image_reader import read_image


class ImagePair(NamedTuple):
    cartoon: Path
    lines: Path
    kind: Literal["form", "ink"]  # of its lines
    source: str
    fold: int
    is_character: bool
    has_outlines: bool

    def read(self) -> tuple[UInt8Array, UInt8Array]:
        """Return the cartoon (HxWx3) and its line coverage (HxW, 255 on a line)."""
        cartoon, lines = (read_image(path).composite_on_white() for path in (self.cartoon, self.lines))
        if cartoon.shape != lines.shape:
            raise CelwrightError(f"{self.lines}: is not the size of its cartoon")
        return cartoon, 255 - cv2.cvtColor(lines, cv2.COLOR_RGB2GRAY)


def read_pairs(directory: Path) -> list[ImagePair]:
    """An entry needs only `cartoon`, and `lines` or `ink`, so that users can write a manifest for their own pairs."""
    with translate_errors(directory / MANIFEST_NAME, "not a celwright manifest", KeyError, TypeError, AttributeError):
        pairs = [
            ImagePair(
                directory / entry["cartoon"],
                directory / (entry.get("ink") or entry["lines"]),
                "ink" if "ink" in entry else "form",
                entry.get("source", entry["cartoon"]),
                entry.get("fold", -1),
                entry.get("kind", "") in ("character", ""),
                bool(entry.get("scene", {}).get("outlines")),
            )
            for entry in read_manifest(directory).pairs
        ]
    if not pairs:
        raise CelwrightError(f"{directory}: its manifest lists no pairs; finish it with the same `celwright dataset`")
    return pairs


def crop_face(cartoon: UInt8Array, coverage: UInt8Array) -> tuple[UInt8Array, UInt8Array]:
    """Crop both images to a square centered on the top quarter of the figure's bounding box."""
    _, top, _, height = cv2.boundingRect(coverage)
    side = max(height // 4, 1)
    left, _, width, _ = cv2.boundingRect(coverage[top : top + side])
    left = min(max(left + (width - side) // 2, 0), coverage.shape[1] - side)
    return cartoon[top : top + side, left : left + side], coverage[top : top + side, left : left + side]
