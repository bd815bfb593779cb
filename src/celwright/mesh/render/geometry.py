"""Exact normal, depth and mask maps of a projected mesh."""

import numpy as np

from celwright.array_types import FloatArray
from celwright.jit import jit_kernel, to_int64
from celwright.media.geometry_maps import GeometryMaps
from celwright.mesh.geometry.halfedge import get_area_vector, get_corners
from celwright.mesh.geometry.vectors import dot_vec, get_row, multiply_matrix, normalize_vec
from celwright.mesh.materials import MaterialData, interpolate_rows
from celwright.mesh.render import raster
from celwright.mesh.render.camera import Camera, get_view_direction
from celwright.mesh.render.raster import Projection, VisibilityBuffer
from celwright.mesh.render.shading import SUPERSAMPLING, rasterize_bands


def allocate_maps(shape: tuple[int, ...]) -> GeometryMaps:
    return GeometryMaps(np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.uint8))


def render_geometry(normals: FloatArray, material: MaterialData, projection: Projection, threads: int) -> GeometryMaps:
    """Render the maps from vertex `normals`. Only the mask is antialiased, since a blend of two surfaces is neither."""
    maps = allocate_maps(projection.camera.get_shape())

    def write_band(top: int, band: VisibilityBuffer) -> None:
        resolve_samples(normals, projection, band, top, SUPERSAMPLING, maps)

    thresholds = np.full((1, 1), raster.OCCLUDING_OPACITY) if material.has_alpha() else None
    rasterize_bands(write_band, projection, material, thresholds, threads)
    return scale_depth(maps, projection.camera)


def sample_geometry(normals: FloatArray, projection: Projection, buffer: VisibilityBuffer) -> GeometryMaps:
    """Return maps with one pixel for each sample of `buffer`."""
    maps = allocate_maps(buffer.faces.shape)
    resolve_samples(normals, projection, buffer, 0, 1, maps)
    return scale_depth(maps, projection.camera)


def scale_depth(maps: GeometryMaps, camera: Camera) -> GeometryMaps:
    """Convert distances from the eye to the units of `GeometryMaps.depth`, with a mean of 0."""
    is_covered = maps.mask > 0
    mean = float(maps.depth.mean(where=is_covered, dtype=float)) if is_covered.any() else 1.0
    half_width = camera.width / 2 / camera.focal_length * (mean if camera.is_perspective else 1)
    return maps._replace(depth=np.where(is_covered, (mean - maps.depth) / half_width, 0))


@jit_kernel
def resolve_samples(
    normals: FloatArray, projection: Projection, band: VisibilityBuffer, top: int, stride: int, out: GeometryMaps
) -> None:
    """Reduce each `stride` x `stride` block of a `band` to a pixel of `out`, from row `top`.

    The covered sample that is nearest the block's center gives the normal, and the distance from the eye.
    """
    (faces, depths, density, _), camera = band, projection.camera
    points, tails, center = projection.surface.points, projection.surface.tails, stride // 2
    for row in range(faces.shape[0] // stride):
        for column in range(faces.shape[1] // stride):
            count, min_offset, y, x = 0, 2 * stride, 0, 0
            for dy in range(stride):
                for dx in range(stride):
                    if faces[stride * row + dy, stride * column + dx] >= 0:
                        count, offset = count + 1, abs(dy - center) + abs(dx - center)
                        if offset < min_offset:
                            min_offset, y, x = offset, stride * row + dy, stride * column + dx
            if not count:
                continue
            face = to_int64(faces[y, x])
            functions, corners = raster.get_edge_functions(projection, face), get_corners(tails, face)
            view_direction = get_view_direction(camera, get_row(points, corners[0]))
            sign = -1 if dot_vec(get_area_vector(points, tails, face), view_direction) < 0 else 1  # a back face
            weights = raster.get_barycentrics(functions, (x + 0.5) / density, (stride * top + y + 0.5) / density)
            normal = normalize_vec(interpolate_rows(normals, corners, weights))
            for axis, value in enumerate(multiply_matrix((camera.right, camera.up, camera.back), normal)):
                out.normals[top + row, column, axis] = sign * value
            out.depth[top + row, column], out.mask[top + row, column] = depths[y, x], 255 * count / stride**2 + 0.5
