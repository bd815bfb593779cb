"""The public function and classes of the shape job."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from celwright.array_types import FloatArray, UInt8Array
from celwright.errors import CelwrightError
from celwright.inference.figures import load_shape_model
from celwright.inference.options import Device
from celwright.media.files import AnyPath
from celwright.media.geometry_maps import GeometryMaps, MapName, encode_map, write_map
from celwright.media.image import ImageData
from celwright.media.image_reader import ImageSource, read_image
from celwright.media.image_writer import write_image
from celwright.shape.options import SOLID_SUFFIXES, Light, OutputOptions, ShapeOptions, to_lighting
from celwright.shape.pipeline import Figure, estimate_figure
from celwright.shape.relighting import relight_image
from celwright.shape.solid import build_solid
from celwright.shape.upsampling import make_maps

if TYPE_CHECKING:
    import trimesh


class Shape:
    """The geometry of a drawn figure. The maps have the drawing's size, and are computed on first use."""

    def __init__(self, image: ImageData, figure: Figure) -> None:
        self._image, self._figure = image, figure

    @cached_property
    def _maps(self) -> GeometryMaps:
        return make_maps(self._figure, *self._image.rgb.shape[:2])

    @property
    def normals(self) -> FloatArray:
        """HxWx3 unit vectors: x right, y up, z toward the viewer. The background faces the viewer."""
        return self._maps.normals

    @property
    def depth(self) -> FloatArray:
        """HxW, toward the viewer, in units of half the image's width. The farthest point and the background are 0."""
        return self._maps.depth

    @property
    def mask(self) -> UInt8Array:
        """The figure's antialiased coverage, HxW, from 0 to 255."""
        return self._maps.mask

    def to_image(
        self, *, map: MapName | None = None, controlnet: bool = False, light: Light | None = None
    ) -> Image.Image:
        """Return a map, by default the normals, or with `light` the cel-shaded drawing."""
        OutputOptions(map, controlnet, light)
        if light is not None:
            return relight_image(self._image, self._maps, to_lighting(light)).to_image()
        return encode_map(self._maps, map or "normals", controlnet)

    def to_mesh(self, *, relief: bool = False) -> "trimesh.Trimesh":
        """Return a watertight, textured solid whose width or height is 1. With `relief`, its back is flat."""
        from celwright.shape.export import make_texture, to_trimesh  # trimesh is slow to import

        box, mask, _, depth = self._figure
        return to_trimesh(build_solid(mask, depth, relief), make_texture(self._image.composite_on_white()[box], mask))

    def save(
        self,
        path: AnyPath,
        overwrite: bool = True,
        *,
        map: MapName | None = None,
        controlnet: bool = False,
        light: Light | None = None,
        relief: bool = False,
    ) -> None:
        """Write `to_mesh` as .glb, .obj or .stl, or `to_image` in an image format, atomically."""
        OutputOptions(map, controlnet, light, relief).check_path(path := Path(path))
        if path.suffix.lower() in SOLID_SUFFIXES:
            from celwright.shape.export import write_mesh

            write_mesh(self.to_mesh(relief=relief), path, overwrite)
        elif light is not None:
            write_image(relight_image(self._image, self._maps, to_lighting(light)), path, overwrite)
        else:
            write_map(self.to_image(map=map, controlnet=controlnet), path, overwrite)


def estimate_shape(
    drawing: ImageSource,
    *,
    model: AnyPath = ShapeOptions.model,
    device: Device = ShapeOptions.device,
    threads: int | None = None,
) -> Shape:
    """Estimate the shape of the figure in a line drawing or a cartoon: a path, a Pillow image or a uint8 array.

    Args:
        model: `best`, or a model file.
        device: Where the network runs.
        threads: The number of CPU cores to use; all by default.
    """
    network, image = load_shape_model(model, device, threads), read_image(drawing)
    if (figure := estimate_figure(network, image)) is None:
        name = drawing if isinstance(drawing, str | os.PathLike) else "the image"
        raise CelwrightError(
            f"{name}: no figure found; crop the image to one figure, or make its background transparent"
        )
    return Shape(image, figure)


def make_shape_converter(options: ShapeOptions, threads: int) -> Callable[..., None]:
    """Return a batch's function from a source file to a target file."""
    load_shape_model(options.model, options.device, threads)  # reports an invalid model before any input is read

    def convert(source: Path, target: Path, overwrite: bool, progress: object) -> None:
        shape = estimate_shape(source, model=options.model, device=options.device, threads=threads)
        shape.save(
            target,
            overwrite,
            map=options.map,
            controlnet=options.controlnet,
            light=options.light,
            relief=options.relief,
        )

    return convert
