"""A closed triangle mesh from a silhouette and a depth map."""

from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, IndexArray, UInt8Array
from celwright.imgproc.ops import apply_smoothstep, extend_masked, gaussian_blur, rescale_image, resize_image
from celwright.shape.surfaces import compute_surfaces
from celwright.shape.triangulation import PlanarMesh, triangulate_field

GRID_SIDE = 288  # cells along the mask's longer side
GRID_MARGIN = 4
SUPERSAMPLING = 4
RELIEF_BASE, MAX_RELIEF_HEIGHT = 0.02, 0.15  # of the longer side
SMOOTHING_STEPS = 4


class Solid(NamedTuple):
    """A watertight mesh with x right, y up and z toward the viewer. Its width or its height is 1."""

    vertices: FloatArray
    faces: IndexArray
    uv: FloatArray  # the position of each vertex in the mask, from its bottom left corner


def make_silhouette_field(mask: UInt8Array, height: int, width: int) -> FloatArray:
    """A smooth field on the grid and its margin that is positive on `mask`. Thin lines widen, and so stay joined."""
    coverage = cv2.LUT(mask, apply_smoothstep(np.arange(256.0), 64, 192).astype(np.float32))
    samples = resize_image(coverage, SUPERSAMPLING * height, SUPERSAMPLING * width).clip(0, 1)
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * SUPERSAMPLING + 1,) * 2)
    widened = cv2.dilate(np.pad(samples, SUPERSAMPLING * GRID_MARGIN), kernel)
    # In a large mask, a line of one pixel covers only part of a sample. Scale it to full coverage.
    widened /= np.maximum(cv2.dilate(widened, kernel), 0.5 * min(samples.shape[1] / mask.shape[1], 1))
    field = gaussian_blur(rescale_image(widened, 1 / SUPERSAMPLING), 1)
    return field - min(0.5, 0.8 * field.max())


def sample_bilinear(values: FloatArray, points: FloatArray) -> FloatArray:
    (columns, rows), (x, y) = points.astype(int).T, (points % 1).T
    top, bottom = (values[row, columns] * (1 - x) + values[row, columns + 1] * x for row in (rows, rows + 1))
    return top * (1 - y) + bottom * y


def smooth_steep_vertices(vertices: FloatArray, faces: IndexArray) -> FloatArray:
    """Laplacian smoothing where a closed mesh is steep: the rim and depth jumps, which a grid samples in steps."""
    starts, ends = faces.ravel(), np.roll(faces, -1, 1).ravel()
    degrees, coordinates = np.bincount(starts), vertices.T.astype(float, order="C")
    slopes = np.bincount(starts, abs(coordinates[2, ends] - coordinates[2, starts])) / degrees
    weights = 0.15 + 0.65 * apply_smoothstep(np.bincount(starts, slopes[ends]) / degrees, 0.7, 1.8)
    for values in coordinates:
        for _ in range(SMOOTHING_STEPS):
            values += weights * (np.bincount(starts, values[ends]) / degrees - values)
    return coordinates.T


def close_rounded(planar: PlanarMesh, front: FloatArray, back: FloatArray) -> tuple[FloatArray, IndexArray]:
    """Join two copies of `planar`, with the heights `front` and `back`, at their shared rim."""
    points, faces, inner_count, _ = planar
    vertices = np.vstack([np.column_stack([points, front]), np.column_stack([points, back])[:inner_count]])
    faces = np.vstack([faces, np.where(faces < inner_count, faces + len(points), faces)[:, ::-1]])
    return smooth_steep_vertices(vertices, faces), faces


def close_flat(planar: PlanarMesh, front: FloatArray) -> tuple[FloatArray, IndexArray]:
    """Join `planar`, with the heights `front`, to a copy at a height of 0 by a vertical wall."""
    points, faces, count = planar.points, planar.faces, len(planar.points)
    front, size = front - front.min(), float(np.ptp(points, axis=0).max())
    front = front * min(MAX_RELIEF_HEIGHT * size / max(float(front.max()), 1), 1) + RELIEF_BASE * size
    vertices = np.vstack([np.column_stack([points, front]), np.column_stack([points, np.zeros(count)])])
    start, end = planar.rim_edges.T
    wall = np.hstack([[end, start, start + count], [end, start + count, end + count]]).T
    return vertices, np.vstack([faces, faces[:, ::-1] + count, wall])


def build_solid(mask: UInt8Array, depth: FloatArray, relief: bool = False) -> Solid:
    """`mask` must have a value above 127. `depth` covers the same area at any resolution, in units of its pixels."""
    height, width = (max(round(side * GRID_SIDE / max(mask.shape)), 1) for side in mask.shape)
    field = make_silhouette_field(mask, height, width)
    depth = np.pad(cv2.resize(depth, (width, height)), GRID_MARGIN, "edge") * (GRID_SIDE / max(depth.shape))
    middle, front, back, shifts = compute_surfaces(field, depth, shift_samples=not relief)
    planar, is_inside = triangulate_field(field), field > 0
    base = sample_bilinear(extend_masked(middle, is_inside), planar.points)
    planar.points[: planar.inner_count] += shifts[is_inside]
    front, back = (base + np.pad(side[is_inside], (0, len(base) - planar.inner_count)) for side in (front, -back))
    vertices, faces = close_flat(planar, front) if relief else close_rounded(planar, front, back)
    x, y = vertices[:, 0] + 0.5 - GRID_MARGIN, height + GRID_MARGIN - 0.5 - vertices[:, 1]
    z = vertices[:, 2] - (0 if relief else vertices[:, 2].mean())
    centered = np.column_stack([x - (x.min() + x.max()) / 2, y - y.min(), z])
    return Solid(centered / np.ptp(centered[:, :2], axis=0).max(), faces, np.column_stack([x / width, y / height]))
