"""Mesh to feature lines, toon shading, and normal and depth maps."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Self, overload

from celwright.array_types import FloatArray
from celwright.imgproc.lighting import Lighting
from celwright.media.geometry_maps import GeometryMaps
from celwright.mesh.features.analysis import MeshAnalysis
from celwright.mesh.features.extract import FeatureExtractor, select_line_kinds
from celwright.mesh.features.hatching import draw_hatching
from celwright.mesh.features.postprocess import make_raw_layers, postprocess_lines
from celwright.mesh.geometry.preprocess import preprocess_mesh
from celwright.mesh.geometry.repair import repair_mesh
from celwright.mesh.io.reader import MeshSource, read_mesh
from celwright.mesh.map_drawing import MapDrawing
from celwright.mesh.options import (
    CameraOptions,
    MeshOptions,
    Point,
    Shade,
    Size,
    UpAxis,
    ViewName,
    ViewOptions,
    check_frame_count,
    parse_size,
)
from celwright.mesh.render.camera import Camera, make_camera, make_orbit
from celwright.mesh.render.geometry import render_geometry
from celwright.mesh.render.raster import project_surface
from celwright.mesh.render.shading import make_shader, render_toon
from celwright.mesh.turntable import Turntable
from celwright.parallel import get_thread_count
from celwright.strokes.drawing import Drawing
from celwright.strokes.options import Background

LINE_WIDTH_AT_1024 = 2.6  # pixels; it scales with the square root of the size, so a larger image has more detail


def get_line_width(size: float) -> float:
    return LINE_WIDTH_AT_1024 * math.sqrt(size / 1024)


class MeshDrawer:
    """A mesh that is repaired, subdivided and analyzed once, to be drawn from any number of views and threads.

    `mesh` is as in `draw_mesh`, and the keywords are the view-independent flags of `celwright draw`.
    """

    def __init__(
        self,
        mesh: MeshSource,
        *,
        size: Size = MeshOptions.size,
        subdivide: str | int = MeshOptions.subdivide,
        feature_size: float | None = None,
        raw: bool = False,
        threads: int | None = None,
    ) -> None:
        self._load_mesh(mesh, MeshOptions(size, subdivide, feature_size, raw), threads)

    @classmethod
    def from_options(cls, mesh: MeshSource, options: MeshOptions, threads: int | None = None) -> Self:
        drawer = cls.__new__(cls)
        drawer._load_mesh(mesh, options, threads)
        return drawer

    def _load_mesh(self, mesh: MeshSource, options: MeshOptions, threads: int | None) -> None:
        threads = get_thread_count(threads)
        levels = None if options.subdivide == "auto" else int(options.subdivide)
        self._size, self._mesh = parse_size(options.size), repair_mesh(read_mesh(mesh, levels or 0))
        side = math.sqrt(math.prod(self._size))  # of a square with the image's area
        self._line_width = get_line_width(side)
        relative_width = self._line_width * 2 / side  # in mesh radii
        preprocessed = preprocess_mesh(self._mesh, levels, options.raw, relative_width, threads)
        material = self._mesh.material._replace(levels=preprocessed.levels)
        feature_size = options.feature_size and min(max(options.feature_size / self._mesh.radius, 1e-9), 1e3)
        self._analysis = MeshAnalysis(preprocessed, material, options.raw, relative_width, feature_size, threads)

    def make_scaled_copy(self, factor: float) -> Self:
        """Return a drawer of the same lines at `factor` times the size and line width. It shares the analysis."""
        drawer = copy.copy(self)
        drawer._size = max(round(factor * self._size[0]), 1), max(round(factor * self._size[1]), 1)
        drawer._line_width = factor * self._line_width
        return drawer

    @property
    def subdivisions(self) -> int:
        return self._analysis.mesh.levels

    @property
    def vertices(self) -> FloatArray:
        """The drawn surface's Vx3 vertices. With `raw`, they are the input's, less duplicate and unused ones."""
        return self._analysis.mesh.surface.points * self._mesh.radius + self._mesh.center

    @property
    def curvatures(self) -> FloatArray:
        """k1 and k2 at each of `vertices`, in the mesh's units, with |k1| >= |k2| and convex positive."""
        return self._analysis.curvature.principal.astype(float) / self._mesh.radius

    # fmt: off
    @overload
    def draw(self, lighting: Lighting | None = None, *, turntable: None = None,
        lines: str | Sequence[str] | None = None, shade: Shade = ..., view: ViewName = ..., turn: float = ...,
        tilt: float = ..., eye: Point | None = None, target: Point | None = None, fov: float | None = None,
        ortho: bool = False, up: UpAxis = ..., width: float | None = None, background: Background = ...,
        page: str | None = None, margin: str | float | None = None, controlnet: bool = False) -> Drawing: ...
    @overload
    def draw(self, lighting: Lighting | None = None, *, turntable: int,
        lines: str | Sequence[str] | None = None, shade: Shade = ..., view: ViewName = ..., turn: float = ...,
        tilt: float = ..., eye: Point | None = None, target: Point | None = None, fov: float | None = None,
        ortho: bool = False, up: UpAxis = ..., width: float | None = None, background: Background = ...,
        page: str | None = None, margin: str | float | None = None, controlnet: bool = False) -> Turntable: ...
    # fmt: on
    def draw(
        self,
        lighting: Lighting | None = None,
        *,
        turntable: int | None = None,
        lines: str | Sequence[str] | None = None,
        shade: Shade = ViewOptions.shade,
        view: ViewName = ViewOptions.view,
        turn: float = ViewOptions.turn,
        tilt: float = ViewOptions.tilt,
        eye: Point | None = None,
        target: Point | None = None,
        fov: float | None = None,
        ortho: bool = False,
        up: UpAxis = ViewOptions.up,
        width: float | None = None,
        background: Background = ViewOptions.background,
        page: str | None = None,
        margin: str | float | None = None,
        controlnet: bool = False,
    ) -> Drawing | Turntable:
        """Draw one view, or a `turntable` of that many frames.

        The keywords are the flags of `celwright draw`. `lighting` applies to toon shading and hatching.
        """
        camera = view, turn, tilt, eye, target, fov, ortho, up
        options = ViewOptions(lines, shade, *camera, width, background, page, margin, controlnet=controlnet)
        if turntable is None:
            return self.draw_view(options, lighting)
        return self.draw_turntable(options, turntable, lighting)

    def draw_view(self, options: ViewOptions, lighting: Lighting | None = None) -> Drawing:
        """Like `draw`, with the keywords in one object."""
        return self._draw_frame(options, lighting or Lighting(), make_camera(options, self._mesh, self._size))

    def draw_turntable(self, options: ViewOptions, frame_count: int, lighting: Lighting | None = None) -> Turntable:
        """Like `draw` with `turntable`, with the other keywords in one object."""
        check_frame_count(frame_count)
        cameras = make_orbit(options, self._mesh, self._size, int(frame_count))
        return Turntable(partial(self._draw_frame, options, lighting or Lighting()), cameras, self._analysis.threads)

    def _draw_frame(self, options: ViewOptions, lighting: Lighting, camera: Camera) -> Drawing:
        analysis, mesh, threads = self._analysis, self._analysis.mesh, self._analysis.threads
        kinds = [] if options.is_map and options.lines is None else select_line_kinds(analysis, options.lines)
        projection, fill = project_surface(mesh.surface, camera, threads), None
        lines = FeatureExtractor(analysis, projection).extract_strokes(kinds) if kinds else {}
        if analysis.raw:
            layers = make_raw_layers(lines)
        else:
            layers = postprocess_lines(lines, self._size, self._line_width, mesh.is_faceted, threads)
        if options.shade == "normals" or options.shade == "depth":
            maps = render_geometry(analysis.smoothed_normals, analysis.material, projection, threads)
            return MapDrawing(maps, options.shade, layers, self._line_width, options)
        if options.shade == "toon":
            shader = make_shader(analysis.smoothed_normals, analysis.material, lighting, camera)
            fill = render_toon(shader, projection, threads)
        if options.shade == "hatch":
            layers["hatching"] = draw_hatching(analysis, projection, lighting, self._line_width)
        return Drawing(self._size, layers, self._line_width, options, fill)

    def render_maps(self, options: CameraOptions) -> GeometryMaps:
        """Return the normals, the depth and the mask of one view, as arrays."""
        analysis, camera = self._analysis, make_camera(options, self._mesh, self._size)
        projection = project_surface(analysis.mesh.surface, camera, analysis.threads)
        return render_geometry(analysis.smoothed_normals, analysis.material, projection, analysis.threads)


# fmt: off
@overload
def draw_mesh(mesh: MeshSource, *, turntable: None = None, size: Size = ..., subdivide: str | int = ...,
    feature_size: float | None = None, raw: bool = False, threads: int | None = None,
    lines: str | Sequence[str] | None = None, shade: Shade = ..., view: ViewName = ..., turn: float = ...,
    tilt: float = ..., eye: Point | None = None, target: Point | None = None, fov: float | None = None,
    ortho: bool = False, up: UpAxis = ..., width: float | None = None, background: Background = ...,
    page: str | None = None, margin: str | float | None = None, controlnet: bool = False) -> Drawing: ...
@overload
def draw_mesh(mesh: MeshSource, *, turntable: int, size: Size = ..., subdivide: str | int = ...,
    feature_size: float | None = None, raw: bool = False, threads: int | None = None,
    lines: str | Sequence[str] | None = None, shade: Shade = ..., view: ViewName = ..., turn: float = ...,
    tilt: float = ..., eye: Point | None = None, target: Point | None = None, fov: float | None = None,
    ortho: bool = False, up: UpAxis = ..., width: float | None = None, background: Background = ...,
    page: str | None = None, margin: str | float | None = None, controlnet: bool = False) -> Turntable: ...
# fmt: on
def draw_mesh(
    mesh: MeshSource,
    *,
    turntable: int | None = None,
    size: Size = MeshOptions.size,
    subdivide: str | int = MeshOptions.subdivide,
    feature_size: float | None = None,
    raw: bool = False,
    threads: int | None = None,
    lines: str | Sequence[str] | None = None,
    shade: Shade = ViewOptions.shade,
    view: ViewName = ViewOptions.view,
    turn: float = ViewOptions.turn,
    tilt: float = ViewOptions.tilt,
    eye: Point | None = None,
    target: Point | None = None,
    fov: float | None = None,
    ortho: bool = False,
    up: UpAxis = ViewOptions.up,
    width: float | None = None,
    background: Background = ViewOptions.background,
    page: str | None = None,
    margin: str | float | None = None,
    controlnet: bool = False,
) -> Drawing | Turntable:
    """Draw one view, or a `turntable`, of a file, a trimesh mesh or scene, or a tuple of vertices and triangles.

    The keywords are the flags of `celwright draw`. Use `MeshDrawer` for several views of one mesh.
    """
    camera = view, turn, tilt, eye, target, fov, ortho, up
    options = ViewOptions(lines, shade, *camera, width, background, page, margin, controlnet=controlnet)
    check_frame_count(turntable)
    drawer = MeshDrawer.from_options(mesh, MeshOptions(size, subdivide, feature_size, raw), threads)
    return drawer.draw_view(options) if turntable is None else drawer.draw_turntable(options, turntable)
