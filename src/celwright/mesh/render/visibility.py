"""Hidden-line removal against the visibility buffer."""

import math

import numpy as np

from celwright.array_types import FloatArray
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.geometry.vectors import Vector, get_row, lerp_vec, set_row
from celwright.mesh.render import raster
from celwright.mesh.render.camera import NEAR_PLANE, Camera, get_sample_size, project_point
from celwright.mesh.render.raster import SAMPLE_RADIUS, Projection, Range, VisibilityBuffer, get_plane_depth
from celwright.parallel import run_chunks

# Depths, in sample sizes.
DEPTH_BIAS = 1.0  # keeps a line at the bottom of a groove visible
EXACT_DEPTH_BIAS = 0.03  # covers only rounding errors
SURFACE_TOLERANCE = 5.0  # the maximum distance of a line from its surface; more than CREASE_DEPTH_BIAS


def remove_hidden_lines(
    segments: FloatArray, projection: Projection, buffer: VisibilityBuffer, exact: bool, threads: int
) -> FloatArray:
    """Project Nx2x4 `segments`, and return their visible parts as Mx2x3: x and y in pixels, and strength.

    A point is visible if it passes the depth test at any nearby sample. If `exact`, it is tested against the plane of
    each sample's face, so that even a wall thinner than a pixel hides it; this suits only faceted meshes.
    """

    def clip_chunk(start: int, stop: int) -> FloatArray:
        parts, start = clip_hidden_segments(start, stop, segments, projection, buffer, exact)
        return np.concatenate([parts, clip_chunk(start, stop)]) if start < stop else parts

    return np.concatenate(run_chunks(clip_chunk, len(segments), threads, chunk_size=8192))


@jit_inline
def is_discarded(projection: Projection, buffer: VisibilityBuffer, rows: Range, columns: Range, point: Vector) -> bool:
    """Return whether `point` is behind a discarded fragment, and on none of the faces in `rows` x `columns`."""
    (faces, depths, density, discarded_depths), (x, y, depth) = buffer, point
    unit, is_behind = get_sample_size(projection.camera, depth, density), False
    for i in range(rows[0], rows[1]):
        for j in range(columns[0], columns[1]):
            is_behind |= discarded_depths[i, j] < min(depths[i, j] - unit, depth + SURFACE_TOLERANCE * unit)
    if not is_behind:
        return False
    for i in range(rows[0], rows[1]):
        for j in range(columns[0], columns[1]):
            face = faces[i, j]
            if face >= 0:
                center, squared_slope = 0.0, 0.0
                for step in range(3):  # the point, and its neighbors in x and y
                    value = get_plane_depth(projection, face, x + (step == 1) / density, y + (step == 2) / density)
                    center = center if step else value
                    squared_slope += (value - center) ** 2
                if abs(center - depth) <= SURFACE_TOLERANCE * math.sqrt(unit**2 + squared_slope):
                    return False
    return True


@jit_inline
def is_point_visible(projection: Projection, buffer: VisibilityBuffer, exact: bool, point: Vector) -> bool:
    (faces, depths, density, discarded_depths), (x, y, depth) = buffer, point
    column, row = math.floor(x * density + 0.5), math.floor(y * density + 0.5)
    rows = max(row - SAMPLE_RADIUS, 0), min(row + SAMPLE_RADIUS, len(depths))
    columns = max(column - SAMPLE_RADIUS, 0), min(column + SAMPLE_RADIUS, depths.shape[1])
    if len(discarded_depths) and is_discarded(projection, buffer, rows, columns, point):
        return False
    depth -= (EXACT_DEPTH_BIAS if exact else DEPTH_BIAS) * get_sample_size(projection.camera, depth, density)
    if not exact:
        return raster.has_farther_sample(depths, rows, columns, depth)
    previous = -2
    for i in range(rows[0], rows[1]):
        for j in range(columns[0], columns[1]):
            if faces[i, j] < 0 or (faces[i, j] != previous and get_plane_depth(projection, faces[i, j], x, y) >= depth):
                return True
            previous = faces[i, j]
    return False


@jit_inline
def clip_to_viewport(a: Vector, b: Vector, camera: Camera) -> tuple[float, float]:
    """Return the parameter interval of the segment from `a` to `b` that is inside the image (Liang-Barsky)."""
    low, high = 0.0, 1.0
    for start, end, size in ((a[0], b[0], camera.width), (a[1], b[1], camera.height)):
        if start != end:
            t0, t1 = -start / (end - start), (size - start) / (end - start)
            low, high = max(low, min(t0, t1)), min(high, max(t0, t1))
        elif not 0 <= start <= size:
            high = -1.0
    return low, high


@jit_kernel
def clip_hidden_segments(
    start: int, stop: int, segments: FloatArray, projection: Projection, buffer: VisibilityBuffer, exact: bool
) -> tuple[FloatArray, int]:
    """Return the visible parts that fit in a fixed-size array, and the index of the first unprocessed segment."""
    camera, ends, count = projection.camera, segments.reshape(-1, 4), 0
    parts = np.empty((2 * (stop - start) + 2 * max(buffer.depths.shape), 3), np.float32)
    for index in range(start, stop):
        p, q = get_row(ends, 2 * index), get_row(ends, 2 * index + 1)
        a, b = project_point(camera, p), project_point(camera, q)
        if max(a[2], b[2]) <= NEAR_PLANE:
            continue
        if min(a[2], b[2]) < NEAR_PLANE:
            clipped = project_point(camera, lerp_vec(p, q, (NEAR_PLANE - a[2]) / (b[2] - a[2])))
            a, b = (clipped, b) if a[2] < b[2] else (a, clipped)
        is_inside = max(a[0], b[0]) <= camera.width and max(a[1], b[1]) <= camera.height
        is_inside &= min(a[0], a[1], b[0], b[1]) >= 0
        low, high = (0.0, 1.0) if is_inside else clip_to_viewport(a, b, camera)
        if low >= high:
            continue
        steps = max(math.ceil(math.sqrt((b[0] - a[0]) ** 2 + (b[1] - a[1]) ** 2) * (high - low) * buffer.density), 1)
        if count + steps + 2 > len(parts):
            return parts[:count].reshape(-1, 2, 3), index
        first, last = (a[0], a[1], np.float64(segments[index, 0, 3])), (b[0], b[1], np.float64(segments[index, 1, 3]))
        was_visible = False
        for step in range(steps + 1):
            t = low + (high - low) * (step + 0.5) / steps
            x, y, depth = lerp_vec(a, b, t)
            if camera.is_perspective:
                depth = 1 / ((1 - t) / a[2] + t / b[2])
            if (step < steps and is_point_visible(projection, buffer, exact, (x, y, depth))) != was_visible:
                set_row(parts, count, lerp_vec(first, last, low + (high - low) * step / steps))
                was_visible, count = not was_visible, count + 1
    return parts[:count].reshape(-1, 2, 3), stop
