"""The options of the shape job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

from celwright.errors import UsageError
from celwright.imgproc.lighting import Lighting
from celwright.inference.options import Device
from celwright.media.files import AnyPath
from celwright.media.geometry_maps import MapName, check_depth_suffix
from celwright.media.image_writer import WRITE_FORMATS, check_suffix

SOLID_SUFFIXES = (".glb", ".obj", ".stl")
SHAPE_SUFFIXES = (*SOLID_SUFFIXES, *WRITE_FORMATS)

Light = Sequence[float] | Lighting


def to_lighting(light: Light) -> Lighting:
    return light if isinstance(light, Lighting) else Lighting(cast(Any, tuple(light)))


@dataclass(frozen=True)
class OutputOptions:
    """The keywords of `Shape.save`."""

    map: MapName | None = None
    controlnet: bool = False
    light: Light | None = None
    relief: bool = False

    def __post_init__(self) -> None:
        if self.map not in (None, *get_args(MapName)):
            raise UsageError(f"map must be normals, depth or mask, not {self.map!r}")
        if self.light is not None:
            to_lighting(self.light)
        if len(selected := self.list_selected("map", "light", "relief")) > 1:
            raise UsageError(f"{' and '.join(selected)} select different outputs; pass only one")
        if self.controlnet and (self.map == "mask" or self.list_selected("light", "relief")):
            raise UsageError("controlnet applies only to the maps normals and depth")

    def list_selected(self, *names: str) -> list[str]:
        return [name for name in names if (value := getattr(self, name)) is not None and value is not False]

    def check_path(self, path: Path) -> None:
        """Raise UsageError unless the format of `path` can hold the selected output."""
        is_solid = check_suffix(path, SHAPE_SUFFIXES) in SOLID_SUFFIXES
        if is_solid and (selected := self.list_selected("map", "controlnet", "light")):
            raise UsageError(f"{path}: {selected[0]} gives an image, so the output must be an image file, such as .png")
        if self.relief:
            check_suffix(path, SOLID_SUFFIXES)
        if self.map == "depth" and not self.controlnet:
            check_depth_suffix(path)


@dataclass(frozen=True)
class ShapeOptions(OutputOptions):
    """The options of `celwright shape`. Batch records hash the fields in this order."""

    model: AnyPath = "best"
    device: Device = "auto"
