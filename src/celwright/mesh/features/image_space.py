"""Lines detected in the visibility buffer: surface intersections, color edges and the borders of alpha cutouts."""

import math

import cv2
import numpy as np

from celwright.array_types import BoolArray, UInt8Array
from celwright.jit import jit_kernel, to_int64
from celwright.mesh.geometry.halfedge import get_face_normal
from celwright.mesh.geometry.vectors import dot_vec
from celwright.mesh.materials import HAS_ALPHA, MaterialData, get_opacity
from celwright.mesh.render import raster
from celwright.mesh.render.camera import get_sample_size
from celwright.mesh.render.raster import OCCLUDING_OPACITY, Projection, VisibilityBuffer, get_plane_depth
from celwright.parallel import run_chunks
from celwright.strokes.polylines import Strokes, densify_strokes, smooth_strokes
from celwright.strokes.tracing import trace_mask

MIN_INTERSECTION_ANGLE, MIN_FACETED_ANGLE = 20, 40  # degrees
MAX_DEPTH_STEP = 12  # in sample sizes; a larger step between neighbors is a contour
CANNY_THRESHOLDS = 40, 80
# A window has no markings if more than MAX_NOISY_FRACTION of its samples have a gradient of NOISY_GRADIENT or more.
NOISE_WINDOW, NOISY_GRADIENT, MAX_NOISY_FRACTION = (32, 32), 6, 0.62
CUTOUT_SMOOTHING = 1.0  # pixels


def find_intersections(projection: Projection, buffer: VisibilityBuffer, is_faceted: bool, threads: int) -> Strokes:
    mask = np.zeros(buffer.faces.shape, bool)
    max_cosine = math.cos(math.radians(MIN_FACETED_ANGLE if is_faceted else MIN_INTERSECTION_ANGLE))
    run_chunks(mark_intersections, len(mask) - 1, threads, projection, buffer, max_cosine, mask, chunk_size=64)
    return trace_mask(mask, buffer.density)


def find_markings(rgba: UInt8Array, density: float) -> Strokes:
    """Trace the Canny edges of the unlit samples `rgba`, except in noisy textures such as fur or gravel."""
    halved = cv2.resize(rgba, None, fx=0.5, fy=0.5)
    gray, alpha = cv2.cvtColor(halved, cv2.COLOR_RGBA2GRAY), cv2.extractChannel(halved, 3)
    is_noisy = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) >= NOISY_GRADIENT
    is_smooth = cv2.blur(alpha * is_noisy, NOISE_WINDOW) <= MAX_NOISY_FRACTION * cv2.blur(alpha, NOISE_WINDOW)
    edges = cv2.Canny(cv2.GaussianBlur(rgba, (0, 0), 1.2), *CANNY_THRESHOLDS, L2gradient=True)
    interior = cv2.erode(cv2.extractChannel(rgba, 3), np.ones((5, 5), np.uint8))  # excludes the silhouette
    smooth_mask = cv2.resize(is_smooth.view(np.uint8), rgba.shape[1::-1])
    return trace_mask(cv2.bitwise_and(cv2.bitwise_and(edges, interior), smooth_mask) > 0, density)


def trace_cutouts(material: MaterialData, projection: Projection, buffer: VisibilityBuffer, threads: int) -> Strokes:
    """Trace the visible borders between the opaque and the transparent areas of faces."""
    mask = np.zeros(buffer.faces.shape, bool)
    run_chunks(mark_cutouts, len(mask), threads, material, projection, buffer, mask, chunk_size=64)
    return smooth_strokes(densify_strokes(trace_mask(mask, buffer.density), CUTOUT_SMOOTHING / 2), CUTOUT_SMOOTHING)


@jit_kernel
def mark_intersections(
    top: int, bottom: int, projection: Projection, buffer: VisibilityBuffer, max_cosine: float, mask: BoolArray
) -> None:
    """Mark neighboring samples of two non-adjacent faces if each face's plane continues behind the other face."""
    (points, tails, twins, _, _, _), (faces, depths, density, _) = projection.surface, buffer
    for row in range(top, bottom):
        for column in range(faces.shape[1] - 1):
            face, depth = faces[row, column], depths[row, column]
            if face < 0:
                continue
            unit = get_sample_size(projection.camera, depth, density)
            for i, j in ((row, column + 1), (row + 1, column)):
                other = faces[i, j]
                if other < 0 or other == face or abs(depths[i, j] - depth) > MAX_DEPTH_STEP * unit:
                    continue
                if other in (twins[3 * face] // 3, twins[3 * face + 1] // 3, twins[3 * face + 2] // 3):
                    continue
                cosine = dot_vec(get_face_normal(points, tails, face), get_face_normal(points, tails, other))
                if abs(cosine) < max_cosine:
                    gap_a = get_plane_depth(projection, face, (j + 0.5) / density, (i + 0.5) / density) - depths[i, j]
                    gap_b = get_plane_depth(projection, other, (column + 0.5) / density, (row + 0.5) / density) - depth
                    mask[row, column] |= gap_a + gap_b > 0 and min(gap_a, gap_b) > -0.2 * unit


@jit_kernel
def mark_cutouts(
    top: int, bottom: int, material: MaterialData, projection: Projection, buffer: VisibilityBuffer, mask: BoolArray
) -> None:
    """Mark the samples whose face is transparent at a neighboring, farther sample."""
    camera, (faces, depths, density, _) = projection.camera, buffer
    for row in range(max(top, 1), min(bottom, len(faces) - 1)):
        for column in range(1, faces.shape[1] - 1):
            face, depth = to_int64(faces[row, column]), depths[row, column]
            if face < 0 or not material.flags[face >> 2 * material.levels] & HAS_ALPHA:
                continue
            for i, j in ((row, column + 1), (row + 1, column), (row, column - 1), (row - 1, column)):
                if faces[i, j] != face and depths[i, j] > depth + 2 * get_sample_size(camera, depth, density):
                    functions = raster.get_edge_functions(projection, face)
                    weights = raster.get_barycentrics(functions, (j + 0.5) / density, (i + 0.5) / density)
                    mask[row, column] |= get_opacity(material, face, weights, False) < OCCLUDING_OPACITY
