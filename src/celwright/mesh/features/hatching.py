"""Hatching: tone as strokes along the principal curvature directions, after Hertzmann and Zorin (2000).

The strokes are traced in the visibility buffer, so they cover only visible surfaces. Lengths are in its samples, and
vectors are in camera space.
"""

import cv2
import numpy as np

from celwright.array_types import AnyArray, BoolArray, FloatArray
from celwright.imgproc.lighting import Lighting
from celwright.imgproc.ops import apply_smoothstep
from celwright.jit import jit_kernel
from celwright.mesh.features.analysis import MeshAnalysis
from celwright.mesh.render.camera import Camera
from celwright.mesh.render.geometry import sample_geometry
from celwright.mesh.render.raster import Projection, VisibilityBuffer, render_visibility
from celwright.strokes.drawing import StrokeLayer
from celwright.strokes.polylines import concatenate_strokes, smooth_strokes
from celwright.strokes.streamlines import LineField, trace_streamlines

SAMPLES_PER_LINE_WIDTH = 2.6
HATCH_WEIGHT = 0.4  # the strokes' width, relative to that of contours
SPACING = 5.0
# The values of n.l below which a surface has sparse strokes, strokes between those, and cross strokes.
SPARSE_THRESHOLD, DENSE_THRESHOLD, CROSS_THRESHOLD = 0.66, 0.42, 0.08
ANISOTROPY_RANGE = 0.1, 0.5  # over which the principal directions become reliable
MIN_CURVATURE = 0.3  # per mesh radius; a surface with much less is flat
FALLBACK_WEIGHT = 0.05
FIELD_SMOOTHING, TONE_SMOOTHING, STROKE_SMOOTHING = 14.0, 2.0, 5.0
MAX_DEPTH_BEND = 3.0  # the second difference of depth, in sample sizes, at an occluding contour
MIN_NORMAL_COSINE = 0.9  # between adjacent samples, below which they are on two sides of a crease


def draw_hatching(analysis: MeshAnalysis, projection: Projection, lighting: Lighting, line_width: float) -> StrokeLayer:
    camera = projection.camera
    buffer = render_visibility(projection, analysis.material, SAMPLES_PER_LINE_WIDTH / line_width, analysis.threads)
    normal_map = sample_geometry(analysis.smoothed_normals, projection, buffer).normals
    mask = mask_smooth_samples(buffer, normal_map, camera)
    normals, rays = normal_map[mask], compute_rays(mask, buffer.density, camera)
    light = np.divide(lighting.light, np.linalg.norm(lighting.light), dtype=np.float32)

    def smooth_samples(values: AnyArray, radius: float) -> AnyArray:
        image = np.zeros(mask.shape, np.complex64)
        image[mask] = values
        smooth_within_mask(image, mask, np.exp(-1 / radius))
        return image

    directions, confidence = find_principal_directions(analysis, projection.surface.tails[3 * buffer.faces[mask]])
    directions = directions @ np.array([camera.right, camera.up, camera.back], np.float32).T
    # Spheres and planes have no principal directions. There the strokes circle the highlight.
    fallback = FALLBACK_WEIGHT * project_directions(np.cross(normals, light), rays)
    field = smooth_samples(confidence * project_directions(directions, rays) + fallback, FIELD_SMOOTHING)
    cross_field = smooth_samples(rotate_on_surface(field[mask], normals, rays), TONE_SMOOTHING)
    tone = smooth_samples(normals @ light, TONE_SMOOTHING).real
    levels = mask * (np.uint8(1) * (tone < SPARSE_THRESHOLD) + (tone < DENSE_THRESHOLD))
    hatches = trace_streamlines(field, levels, np.array([2 * SPACING, SPACING]))
    crosses = trace_streamlines(cross_field, (mask & (tone < CROSS_THRESHOLD)).view(np.uint8), np.array([SPACING]))
    strokes = smooth_strokes(concatenate_strokes(hatches, crosses), STROKE_SMOOTHING)
    strokes.xy[:] = np.minimum(strokes.xy / buffer.density, (camera.width, camera.height))
    return StrokeLayer(strokes, HATCH_WEIGHT)


def mask_smooth_samples(buffer: VisibilityBuffer, normals: FloatArray, camera: Camera) -> BoolArray:
    """The covered samples that are beside no occluding contour or crease, where a stroke must end."""
    mask = buffer.faces >= 0
    depths = np.where(mask, buffer.depths, 0)
    max_bend = MAX_DEPTH_BEND * (depths if camera.is_perspective else 1) / (camera.focal_length * buffer.density)
    for orders in ((2, 0), (0, 2)):
        mask &= np.abs(cv2.Sobel(depths, cv2.CV_32F, *orders, ksize=1)) < max_bend
    for first, second in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
        is_smooth = np.einsum("ijk,ijk->ij", normals[first], normals[second]) > MIN_NORMAL_COSINE
        mask[first] &= is_smooth
        mask[second] &= is_smooth
    return mask


def compute_rays(mask: BoolArray, density: float, camera: Camera) -> FloatArray:
    """For each sample of `mask`, the direction from the eye, with a z of -1."""
    rows, columns = np.nonzero(mask)
    scale = camera.is_perspective / camera.focal_length
    x, y = (columns + 0.5) / density - camera.width / 2, camera.height / 2 - (rows + 0.5) / density
    return np.stack([x * scale, y * scale, np.full(len(x), -1)], axis=1, dtype=np.float32)


def find_principal_directions(analysis: MeshAnalysis, vertices: AnyArray) -> tuple[FloatArray, FloatArray]:
    """The mesh-space direction of the most convex curvature at `vertices`, and its reliability from 0 to 1."""
    curvature = analysis.curvature
    (k1, k2), directions = curvature.principal[vertices].T, curvature.directions[vertices]
    is_second = k2 > k1
    directions[is_second] = np.cross(curvature.normals[vertices[is_second]], directions[is_second])
    return directions, apply_smoothstep(np.abs(k1 - k2) / (np.abs(k1) + np.abs(k2) + MIN_CURVATURE), *ANISOTROPY_RANGE)


def project_directions(directions: FloatArray, rays: FloatArray) -> LineField:
    """Nx3 `directions` as unit values of a line field in the image, where y points down."""
    x, y, _ = (directions + directions[:, 2:] * rays).T
    return np.square(x - 1j * y) / (x * x + y * y + 1e-12)


def rotate_on_surface(values: LineField, normals: FloatArray, rays: FloatArray) -> LineField:
    """The line field whose directions are perpendicular, on the surface, to those of `values`."""
    halves = np.sqrt(values)
    in_image = np.column_stack([halves.real, -halves.imag, np.zeros_like(halves.real)])
    tangents = np.cross(normals, np.cross(rays, in_image))
    return project_directions(np.cross(normals, tangents), rays)


@jit_kernel
def smooth_within_mask(image: LineField, mask: BoolArray, decay: float) -> None:
    """Blur `image` in place with recursive exponential filters, which do not cross the samples outside `mask`."""
    height, width = mask.shape
    for _ in range(2):
        for step_y, step_x in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            for i in range(abs(step_y), height):
                row = height - 1 - i if step_y < 0 else i
                for j in range(abs(step_x), width):
                    column = width - 1 - j if step_x < 0 else j
                    if mask[row, column] and mask[row - step_y, column - step_x]:
                        image[row, column] += decay * (image[row - step_y, column - step_x] - image[row, column])
