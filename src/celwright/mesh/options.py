"""The options of `draw_mesh`, with their defaults and ranges, and the line kinds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from celwright.errors import UsageError
from celwright.strokes.options import DrawingOptions

Shade = Literal["none", "toon", "hatch", "normals", "depth"]
ViewName = Literal["front", "side", "back"]
UpAxis = Literal["y", "z"]
Point = Sequence[float]
Size = int | str | tuple[int, int]  # a square's side, "WxH" or (width, height)

MIN_SIZE, MAX_SIZE = 16, 8192  # pixels
MAX_SUBDIVISIONS = 12
MIN_FRAMES, MAX_FRAMES = 2, 3600  # of a turntable
MIN_FOV, DEFAULT_FOV, MAX_FOV, MAX_TILT = 0.01, 30.0, 170, 90  # degrees

EDGE_KINDS = ("contours", "boundaries", "creases", "intersections", "markings")
# In priority order: a line that overlaps one of an earlier kind is dropped.
LINE_KINDS = (*EDGE_KINDS, "apparent-ridges", "valleys", "suggestive-contours", "ridges")
THRESHOLDED_KINDS = ("suggestive-contours", "ridges", "valleys", "apparent-ridges")  # by `feature_size`
RAW_KINDS = ("contours", *THRESHOLDED_KINDS, "boundaries")
DEFAULT_KINDS = {
    "machined": (*EDGE_KINDS, "apparent-ridges"),
    # Subdivision leaves a faint ridge wherever the coarse mesh had an edge.
    "coarse": (*EDGE_KINDS, "valleys", "suggestive-contours"),
    "sculpted": (*EDGE_KINDS, "apparent-ridges", "suggestive-contours"),
}


def parse_line_kinds(lines: str | Sequence[str]) -> list[str]:
    """Return the kinds named in a sequence or a comma-separated string, in priority order."""
    names = {name.strip().replace("_", "-") for name in (lines.split(",") if isinstance(lines, str) else lines)}
    if names != {"none"} and (unknown := sorted(names - set(LINE_KINDS))):
        raise UsageError(f"lines must be none, or some of {', '.join(LINE_KINDS)}; not {unknown[0]!r}")
    return [kind for kind in LINE_KINDS if kind in names]


def parse_size(size: Size) -> tuple[int, int]:
    """Return the width and the height."""
    sides: Sequence[int | str] = size if isinstance(size, tuple | list) else (size, size)
    if isinstance(size, str) and (match := re.fullmatch(r"([0-9]{1,9})(?:x([0-9]{1,9}))?", size.strip().lower())):
        sides = int(match[1]), int(match[2] or match[1])
    if len(sides) != 2 or any(side not in range(MIN_SIZE, MAX_SIZE + 1) for side in sides):
        raise UsageError(f"size must be from {MIN_SIZE} to {MAX_SIZE} pixels, as one number or as WxH, not {size!r}")
    return int(sides[0]), int(sides[1])


def check_frame_count(turntable: int | None) -> None:
    if turntable is not None and turntable not in range(MIN_FRAMES, MAX_FRAMES + 1):
        raise UsageError(f"turntable must be from {MIN_FRAMES} to {MAX_FRAMES} frames, not {turntable!r}")


def is_finite_point(point: Point) -> bool:
    try:
        return len(point) == 3 and all(map(math.isfinite, point))
    except TypeError:
        return False


@dataclass(frozen=True)
class MeshOptions:
    """The view-independent options, which are fixed when a mesh is preprocessed."""

    size: Size = 1024
    subdivide: str | int = "auto"
    feature_size: float | None = None
    raw: bool = False

    def __post_init__(self) -> None:
        parse_size(self.size)
        if str(self.subdivide) not in ("auto", *map(str, range(MAX_SUBDIVISIONS + 1))):
            raise UsageError(f"subdivide must be auto or from 0 to {MAX_SUBDIVISIONS}, not {self.subdivide!r}")
        if self.feature_size is not None and not 0 < self.feature_size < math.inf:
            raise UsageError(f"feature_size must be a length above 0, not {self.feature_size}")


@dataclass(frozen=True)
class RenderOptions:
    """The line kinds and the shading to draw."""

    lines: str | Sequence[str] | None = None
    shade: Shade = "none"
    controlnet: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.shade not in get_args(Shade):
            raise UsageError(f"shade must be one of {', '.join(get_args(Shade))}, not {self.shade!r}")
        if self.controlnet and not self.is_map:
            raise UsageError("controlnet applies only to shade normals or depth; for lines, set background to black")
        if self.lines is not None and not parse_line_kinds(self.lines) and self.shade == "none":
            raise UsageError("there is nothing to draw: lines and shade are both none")

    @property
    def is_map(self) -> bool:
        return self.shade in ("normals", "depth")


@dataclass(frozen=True)
class CameraOptions:
    """The camera's pose and projection. Angles are in degrees, and points in the mesh's units."""

    view: ViewName = "front"
    turn: float = 0
    tilt: float = 0
    eye: Point | None = None
    target: Point | None = None
    fov: float | None = None
    ortho: bool = False
    up: UpAxis = "y"

    def __post_init__(self) -> None:
        for name, value, choices in (("view", self.view, get_args(ViewName)), ("up", self.up, get_args(UpAxis))):
            if value not in choices:
                raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        for name, point in (("eye", self.eye), ("target", self.target)):
            if point is not None and not is_finite_point(point):
                raise UsageError(f"{name} must be three numbers, not {point!r}")
        if self.fov is not None and not MIN_FOV <= self.fov <= MAX_FOV:
            raise UsageError(f"fov must be from {MIN_FOV} to {MAX_FOV} degrees, not {self.fov}")
        if not math.isfinite(self.turn):
            raise UsageError(f"turn must be finite, not {self.turn}")
        if not abs(self.tilt) <= MAX_TILT:
            raise UsageError(f"tilt must be from -{MAX_TILT} to {MAX_TILT} degrees, not {self.tilt}")
        if self.eye is not None and (self.view != "front" or self.turn or self.tilt):
            raise UsageError("eye cannot be combined with view, turn or tilt")


@dataclass(frozen=True)
class ViewOptions(DrawingOptions, CameraOptions, RenderOptions):
    """The per-view options: the keywords of `MeshDrawer.draw`."""

    def __post_init__(self) -> None:
        RenderOptions.__post_init__(self)
        CameraOptions.__post_init__(self)
        DrawingOptions.__post_init__(self)
        for name in ("background", "page", "margin"):
            if self.is_map and getattr(self, name) != getattr(DrawingOptions, name):
                raise UsageError(f"{name} has no effect with shade {self.shade}, whose pixels are data")


@dataclass(frozen=True)
class MeshDrawOptions(ViewOptions, MeshOptions):
    """The keywords of `draw_mesh`, except `threads`. Batch records hash the fields in order, last base class first."""

    turntable: int | None = None

    def __post_init__(self) -> None:
        check_frame_count(self.turntable)
        MeshOptions.__post_init__(self)
        ViewOptions.__post_init__(self)
