"""Query parameters of the HTTP API. None of them is a path or a URL."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

import celwright
from celwright.cartoon.options import MAX_BORDER, MAX_COLORS, MAX_CONTROL, MIN_COLORS, CartoonBackground, CartoonOptions
from celwright.errors import UsageError
from celwright.imgproc.lighting import Lighting
from celwright.lines.options import LineKind, LineOptions
from celwright.mesh.options import MAX_TILT, MeshDrawOptions, MeshOptions, Shade, UpAxis, parse_size
from celwright.strokes.options import MAX_LINE_WIDTH, Background, DrawingOptions

MAX_MESH_SIZE, MAX_TURNTABLE_FRAMES = 2048, 120  # less than the CLI allows
MAX_BLENDED = 16

Control = Annotated[float, Field(ge=0, le=MAX_CONTROL)]
Fraction = Annotated[float, Field(ge=0, le=1)]
UploadId = Annotated[str, Field(description="The `id` of an upload")]
Scale = Annotated[str, Field(max_length=20, description="`auto`, `native`, or the factor to the network's resolution")]
Point = Annotated[tuple[float, ...] | None, Field(max_length=3, description="X, Y and Z, in the mesh's units")]


class BaseQuery(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class StyleQuery(BaseQuery):
    style: tuple[str, ...] = Field(
        (), max_length=MAX_BLENDED, description="A name from /api/styles; by default the first. Repeat it to blend"
    )
    reference: tuple[str, ...] = Field(
        (), max_length=MAX_BLENDED, description="The `id` of an uploaded cartoon, in place of `style`. May be repeated"
    )
    blend: bool = Field(False, description="Blend `style` with `reference`, which otherwise replaces it")
    strength: Control = CartoonOptions.strength
    ink: Control = CartoonOptions.ink
    color: Control = CartoonOptions.color
    scale: Scale = "auto"

    def to_options(self, load_reference: Callable[[str], Any]) -> CartoonOptions:
        """`load_reference` returns the image or the encoded style of an upload's id."""
        # The library would treat any other name as a path.
        if unknown := [name for name in self.style if name not in celwright.styles()]:
            raise UsageError(f"style must be one of {', '.join(celwright.styles())}, not {unknown[0]!r}")
        references = [load_reference(key) for key in self.reference if key]
        names = () if references and not self.blend else self.style
        return CartoonOptions([*names, *references], self.strength, self.ink, self.color, self.scale)


class CartoonQuery(StyleQuery):
    photo: UploadId
    model: Literal["best", "fast"] = "best"
    size: Literal["full", "preview", "draft", "thumbnail"] = Field(
        "full", description="`preview` is at most 1200 pixels. The last two are smaller, and from the fast model"
    )
    colors: int | None = Field(None, ge=MIN_COLORS, le=MAX_COLORS, description="The number of flat colors")
    background: CartoonBackground = Field("keep", description="`transparent` makes a sticker")
    border: int = Field(0, ge=0, le=MAX_BORDER, description="A sticker's white border, in pixels")
    subject: tuple[Fraction, Fraction] | None = Field(
        None, description="A point on a sticker's subject: x, then y, as fractions of the photo's size"
    )
    format: Literal["png", "jpg", "webp", "svg", "psd", "ora"] = "png"


class DrawingQuery(BaseQuery):
    width: float | None = Field(None, gt=0, le=MAX_LINE_WIDTH, description="The heaviest lines' width in pixels")
    background: Background = DrawingOptions.background
    page: str | None = Field(None, max_length=40, description="a4, letter, 200x300mm and the like")
    margin: str | None = Field(None, max_length=20, description="In millimeters, or with a unit; 15 on a page")


class LinesQuery(DrawingQuery):
    cartoon: UploadId
    kind: LineKind = LineOptions.kind
    closed: bool = LineOptions.closed
    scale: Scale = "auto"
    size: Literal["full", "draft"] = Field("full", description="`draft` is at most 800 pixels")
    format: Literal["png", "svg", "pdf"] = "png"


class MeshQuery(DrawingQuery):
    mesh: str = Field(description="The `id` of an uploaded mesh, or of a ZIP with the files that it references")
    lines: str | None = Field(None, description="Comma-separated line kinds, or `none`; by default chosen for the mesh")
    shade: Shade = MeshDrawOptions.shade
    turn: float = MeshDrawOptions.turn
    tilt: float = Field(MeshDrawOptions.tilt, ge=-MAX_TILT, le=MAX_TILT)
    eye: Point = None
    target: Point = None
    fov: float | None = Field(None, description="The vertical field of view in degrees; 30 by default")
    ortho: bool = False
    up: UpAxis = MeshDrawOptions.up
    size: str = Field(str(MeshDrawOptions.size), description=f"In pixels, as one number or WxH; up to {MAX_MESH_SIZE}")
    subdivide: str = Field("auto", max_length=20, description="`auto`, or how many times to subdivide")
    feature_size: float | None = Field(None, description="A length in the mesh's units")
    raw: bool = Field(False, description="The published definitions of the lines, with no cleanup")
    draft: bool = Field(False, description="The same drawing at a reduced size")
    controlnet: bool = False
    turntable: int | None = Field(None, le=MAX_TURNTABLE_FRAMES, description="A frame count, for `gif` or `mp4`")
    format: Literal["png", "svg", "pdf", "gif", "mp4"] = "png"

    def to_mesh_options(self) -> MeshOptions:
        if max(size := parse_size(self.size)) > MAX_MESH_SIZE:
            raise UsageError(f"size must be up to {MAX_MESH_SIZE} pixels, not {self.size}; the CLI allows more")
        return MeshOptions(size, self.subdivide, self.feature_size, self.raw)


class ShapeQuery(BaseQuery):
    drawing: UploadId
    output: Literal["lit", "solid", "normals", "depth", "mask"] = Field(
        "lit", description="`solid` is a mesh file, or with the format `png`, a view of it from `turn` and `tilt`"
    )
    light: tuple[float, float, float] = Field(Lighting.light, description="The direction: right, up, toward the eye")
    controlnet: bool = False
    relief: bool = False
    turn: float = 0
    tilt: float = Field(0, ge=-MAX_TILT, le=MAX_TILT)
    size: Literal["full", "draft"] = Field("full", description="`draft` is at most 800 pixels")
    format: Literal["png", "glb", "obj", "stl"] = "png"


class VideoQuery(StyleQuery):
    clip: UploadId
    id: str | None = Field(
        None, pattern=r"^[A-Za-z0-9_-]{22,64}$", description="A random `id` for the job, so that a retry is harmless"
    )
    job: Literal["cartoon", "lines"] = "cartoon"
    kind: LineKind = LineOptions.kind
    format: Literal["mp4", "gif", "webm"] = "mp4"
