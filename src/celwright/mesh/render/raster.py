"""Z-buffer rasterization with occlusion culling. Homogeneous edge functions make near-plane clipping unnecessary."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from celwright.array_types import BoolArray, FloatArray, IndexArray
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.geometry.halfedge import HalfEdgeMesh, get_corners
from celwright.mesh.geometry.vectors import Matrix, Vector, cross_vec, dot_vec, get_row, multiply_matrix, scale_vec
from celwright.mesh.materials import BACK, FRONT, HAS_ALPHA, MaterialData, get_opacity
from celwright.mesh.render.camera import NEAR_PLANE, Camera, get_clip_w, get_sample_size, project_points
from celwright.parallel import run_chunks

GROUP_SIZE = 64  # consecutive faces that are occlusion-culled together
MIN_BAND_HEIGHT = 64
MAX_BOX_WIDTH = 6  # samples; for a wider face, computing each row's span is faster than testing the bounding box
SAMPLE_RADIUS = 2  # a point of a line is visible if any sample within this distance is
OCCLUDING_OPACITY = 0.5  # the minimum at which a surface hides lines
MIN_OPACITY = 0.1  # the minimum at which a surface has lines
BOUNDS_RECORD = np.dtype([(name, np.float32) for name in ("left", "right", "top", "bottom", "depth")])

Range = tuple[int, int]  # half-open


class Projection(NamedTuple):
    """A mesh in screen space."""

    camera: Camera
    screen: FloatArray  # Vx3: x and y in pixels, and depth
    surface: HalfEdgeMesh
    bounds: NDArray[np.void]  # the bounding box and minimum depth of each face group, as BOUNDS_RECORD
    order: IndexArray  # the groups, front to back


class VisibilityBuffer(NamedTuple):
    """The nearest face at each sample of a grid."""

    faces: IndexArray  # -1 for the background
    depths: FloatArray  # infinity for the background
    density: float  # samples per pixel, along one axis
    discarded_depths: FloatArray  # of the nearest culled or transparent fragment; empty if they are not recorded


class VisibleSet(NamedTuple):
    """Masks of the face groups, and of their vertices, that are potentially visible."""

    groups: BoolArray
    vertices: BoolArray


def project_surface(surface: HalfEdgeMesh, camera: Camera, threads: int) -> Projection:
    screen = np.empty((len(surface.points), 3), np.float32)
    bounds = np.empty(math.ceil(surface.face_count / GROUP_SIZE), BOUNDS_RECORD)
    run_chunks(project_points, len(screen), threads, camera, surface.points, screen, chunk_size=1 << 17)
    run_chunks(compute_group_bounds, len(bounds), threads, screen, surface.tails, bounds, chunk_size=2048)
    return Projection(camera, screen, surface, bounds, np.argsort(bounds["depth"]))


def render_visibility(projection: Projection, material: MaterialData, density: float, threads: int) -> VisibilityBuffer:
    """Rasterize with `density` samples per pixel, in parallel horizontal bands."""
    height, width = shape = projection.camera.get_shape(density)
    thresholds = np.full((1, 1), OCCLUDING_OPACITY) if material.has_alpha() else None
    faces, depths = np.empty(shape, np.int32), np.empty(shape, np.float32)
    discarded_depths = np.full((height if material.may_discard() else 0, width), np.inf, np.float32)

    def render_band(top: int, bottom: int) -> None:
        band = VisibilityBuffer(faces[top:bottom], depths[top:bottom], density, discarded_depths[top:bottom])
        rasterize_faces(projection, material, thresholds, top, band)

    run_chunks(render_band, height, threads, chunk_size=max(MIN_BAND_HEIGHT, height // (4 * threads)))
    return VisibilityBuffer(faces, depths, density, discarded_depths)


def find_visible_set(projection: Projection, buffer: VisibilityBuffer, threads: int) -> VisibleSet:
    visible = VisibleSet(np.zeros(len(projection.bounds), bool), np.zeros(len(projection.screen), bool))
    run_chunks(mark_visible, len(visible.groups), threads, projection, buffer, visible, chunk_size=2048)
    return visible


@jit_kernel
def compute_group_bounds(start: int, stop: int, screen: FloatArray, tails: IndexArray, out: NDArray[np.void]) -> None:
    for group in range(start, stop):
        left, right, top, bottom, min_depth = np.inf, -np.inf, np.inf, -np.inf, np.inf
        for vertex in tails[3 * GROUP_SIZE * group : 3 * GROUP_SIZE * (group + 1)]:
            x, y, depth = get_row(screen, vertex)
            left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
            min_depth = min(min_depth, depth)
        if min_depth <= 0:  # behind the eye, screen coordinates bound nothing
            left, right, top, bottom = -np.inf, np.inf, -np.inf, np.inf
        box = out[group]
        box["left"], box["right"], box["top"], box["bottom"], box["depth"] = left, right, top, bottom, min_depth


@jit_inline
def has_farther_sample(depths: FloatArray, rows: Range, columns: Range, depth: float) -> bool:
    found = False
    for row in range(rows[0], rows[1]):
        for column in range(columns[0], columns[1]):
            found |= depths[np.uint64(row), np.uint64(column)] >= depth
        if found:
            break
    return found


@jit_kernel
def mark_visible(start: int, stop: int, projection: Projection, buffer: VisibilityBuffer, visible: VisibleSet) -> None:
    (camera, _, surface, bounds, _), (_, depths, density, _), (groups, vertices) = projection, buffer, visible
    margin = SAMPLE_RADIUS / density
    for group in range(start, stop):
        box = bounds[group]
        columns = get_sample_range(box["left"] - margin, box["right"] + margin, density, 0, depths.shape[1])
        rows = get_sample_range(box["top"] - margin, box["bottom"] + margin, density, 0, len(depths))
        if has_farther_sample(depths, rows, columns, box["depth"] - get_sample_size(camera, box["depth"], density)):
            groups[group] = True
            for vertex in surface.tails[3 * GROUP_SIZE * group : 3 * GROUP_SIZE * (group + 1)]:
                vertices[vertex] = True


@jit_inline
def get_screen_corners(projection: Projection, face: int) -> tuple[Vector, Vector, Vector]:
    a, b, c = get_corners(projection.surface.tails, face)
    return get_row(projection.screen, a), get_row(projection.screen, b), get_row(projection.screen, c)


@jit_inline
def get_edge_functions(projection: Projection, face: int) -> Matrix:
    """Return, per corner, a vector whose dot product with (x, y, 1) is proportional to its barycentric weight."""
    camera, (a, b, c) = projection.camera, get_screen_corners(projection, face)
    a = scale_vec((a[0], a[1], 1.0), get_clip_w(camera, a[2]))
    b = scale_vec((b[0], b[1], 1.0), get_clip_w(camera, b[2]))
    c = scale_vec((c[0], c[1], 1.0), get_clip_w(camera, c[2]))
    sign = 1.0 if dot_vec(a, cross_vec(b, c)) > 0 else -1.0
    return scale_vec(cross_vec(b, c), sign), scale_vec(cross_vec(c, a), sign), scale_vec(cross_vec(a, b), sign)


@jit_inline
def get_barycentrics(functions: Matrix, x: float, y: float) -> Vector:
    """Return the perspective-correct barycentric coordinates of the pixel position (x, y)."""
    weights = multiply_matrix(functions, (x, y, 1.0))
    return scale_vec(weights, 1 / (weights[0] + weights[1] + weights[2]))


@jit_inline
def get_plane_depth(projection: Projection, face: int, x: float, y: float) -> float:
    """Return the depth of the face's plane at the pixel position (x, y), which may be outside the face."""
    a, b, c = get_screen_corners(projection, face)
    return dot_vec(get_barycentrics(get_edge_functions(projection, face), x, y), (a[2], b[2], c[2]))


@jit_inline
def get_sample_range(low: float, high: float, density: float, start: int, stop: int) -> Range:
    """Return the samples between the pixel coordinates `low` and `high`, clamped to [start, stop)."""
    low, high = min(max(low * density - 0.5, start), stop), min(max(high * density + 0.5, start), stop)
    return math.ceil(low), math.floor(high)


@jit_inline
def get_scanline_span(functions: Matrix, y: float, density: float, start: int, stop: int) -> Range:
    low, high = -np.inf, np.inf
    for per_x, per_y, constant in functions:
        if per_x > 0:
            low = max(low, -(per_y * y + constant) / per_x)
        elif per_x < 0:
            high = min(high, -(per_y * y + constant) / per_x)
    return get_sample_range(low - 1e-6, high + 1e-6, density, start, stop)


@jit_inline
def is_back_facing(camera: Camera, a: Vector, b: Vector, c: Vector) -> bool:
    # y points down, so a counterclockwise face has a negative area. Each w behind the eye flips the sign.
    area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
    return area * get_clip_w(camera, a[2]) * get_clip_w(camera, b[2]) * get_clip_w(camera, c[2]) > 0


@jit_kernel
def rasterize_faces(
    projection: Projection, material: MaterialData, thresholds: FloatArray | None, top: int, band: VisibilityBuffer
) -> None:
    """Fill a `band` of samples that starts at row `top`.

    The square array `thresholds` is tiled over the samples, and gives the minimum opacity that covers each.
    It is None for an opaque mesh, for which Numba compiles a faster kernel without the alpha test.
    """
    (camera, _, surface, bounds, order), (faces, depths, density, discarded_depths) = projection, band
    bottom, width, step = top + len(faces), faces.shape[1], 1 / density
    faces.fill(-1)
    depths.fill(np.inf)
    for group in order:
        box = bounds[group]
        y0, y1 = get_sample_range(box["top"], box["bottom"], density, top, bottom)
        columns = get_sample_range(box["left"], box["right"], density, 0, width)
        if not has_farther_sample(depths, (y0 - top, y1 - top), columns, box["depth"]):
            continue
        for face in range(GROUP_SIZE * group, min(GROUP_SIZE * (group + 1), len(surface.tails) // 3)):
            a, b, c = get_screen_corners(projection, face)
            y0, y1 = get_sample_range(min(a[1], b[1], c[1]), max(a[1], b[1], c[1]), density, top, bottom)
            x0, x1 = get_sample_range(min(a[0], b[0], c[0]), max(a[0], b[0], c[0]), density, 0, width)
            if min(a[2], b[2], c[2]) <= 0:
                x0, x1, y0, y1 = 0, width if max(a[2], b[2], c[2]) > 0 else 0, top, bottom
            if y0 >= y1 or x0 >= x1:
                continue
            flags, is_back = material.flags[face >> 2 * material.levels], is_back_facing(camera, a, b, c)
            is_culled = not flags & (BACK if is_back else FRONT)
            if is_culled and not len(discarded_depths):
                continue
            functions = get_edge_functions(projection, face)
            for image_row in range(y0, y1):
                row, y = image_row - top, (image_row + 0.5) * step
                left, right = get_scanline_span(functions, y, density, x0, x1) if x1 - x0 > MAX_BOX_WIDTH else (x0, x1)
                for column in range(left, right):
                    u, v, w = multiply_matrix(functions, ((column + 0.5) * step, y, 1.0))
                    if not min(u, v, w) >= -1e-7 * (u + v + w):  # the tolerance prevents cracks from rounding
                        continue
                    depth = (u * a[2] + v * b[2] + w * c[2]) / (u + v + w)
                    if not NEAR_PLANE < depth < depths[row, column]:
                        continue
                    if is_culled or flags & HAS_ALPHA:
                        opacity, threshold = 1.0, 0.0
                        if thresholds is not None and flags & HAS_ALPHA:
                            opacity = get_opacity(material, face, scale_vec((u, v, w), 1 / (u + v + w)), is_back)
                            threshold = thresholds[image_row % len(thresholds), column % len(thresholds)]
                        # Glass keeps the lines of its back faces, or its contour would have gaps.
                        has_lines = opacity >= MIN_OPACITY and not (is_culled and opacity >= OCCLUDING_OPACITY)
                        if not has_lines and len(discarded_depths):
                            discarded_depths[row, column] = min(discarded_depths[row, column], depth)
                        if is_culled or opacity < threshold:
                            continue
                    depths[row, column], faces[row, column] = depth, face
