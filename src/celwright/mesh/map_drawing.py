"""`MapDrawing`, the result of `draw_mesh` with normals or depth as the shading."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from celwright.media.files import AnyPath
from celwright.media.geometry_maps import GeometryMaps, MapName, encode_map, write_map
from celwright.media.image import ImageData
from celwright.mesh.options import ViewOptions
from celwright.strokes.drawing import Drawing, StrokeLayer, to_image_data
from celwright.strokes.options import UNSET, Background, Unset


class MapDrawing(Drawing):
    """Strokes over a map. `fill`, and so an SVG, holds the map in 8 bits."""

    def __init__(
        self, maps: GeometryMaps, name: MapName, lines: Mapping[str, StrokeLayer], width: float, options: ViewOptions
    ) -> None:
        self.maps, self._encoded = maps, encode_map(maps, name, options.controlnet)
        self._is_16_bit, levels = self._encoded.mode == "I;16", np.asarray(self._encoded)
        fill = ImageData.from_array(cv2.convertScaleAbs(levels, None, 1 / 257) if self._is_16_bit else levels)
        super().__init__(self._encoded.size, lines, width, options, replace(fill, alpha=np.full_like(maps.mask, 255)))

    def to_image(
        self,
        *,
        width: float | Unset | None = UNSET,
        background: Background | Unset = UNSET,
        page: str | Unset | None = UNSET,
        margin: str | float | Unset | None = UNSET,
    ) -> Image.Image:
        """The result of `encode_map`, with black lines. Only `width` applies to a map."""
        coverage = self.coverage(
            self.style.override(width=width, background=background, page=page, margin=margin).width
        )
        levels = np.array(self._encoded)
        rows, columns = np.nonzero(coverage)
        levels[rows, columns] = np.rint(levels[rows, columns].T * (1 - coverage[rows, columns] / 255)).T
        return Image.fromarray(levels)

    def to_image_data(self) -> ImageData:
        return to_image_data(super().to_image())

    def save(
        self,
        path: AnyPath,
        overwrite: bool = True,
        *,
        width: float | Unset | None = UNSET,
        background: Background | Unset = UNSET,
        page: str | Unset | None = UNSET,
        margin: str | float | Unset | None = UNSET,
    ) -> None:
        if self._is_16_bit:
            write_map(
                self.to_image(width=width, background=background, page=page, margin=margin), Path(path), overwrite
            )
        else:
            super().save(path, overwrite, width=width, background=background, page=page, margin=margin)
