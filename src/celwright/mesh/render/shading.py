"""Toon shading: the material's color, lit by one directional light that is quantized to a few tones."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.lighting import Lighting, compute_tones
from celwright.jit import jit_kernel, to_int64
from celwright.media.image import ImageData
from celwright.mesh.geometry.halfedge import get_area_vector, get_corners
from celwright.mesh.geometry.vectors import Vector, dot_vec, get_row, normalize_vec
from celwright.mesh.materials import MaterialData, get_color, interpolate_rows
from celwright.mesh.render import raster
from celwright.mesh.render.camera import Camera, get_view_direction
from celwright.mesh.render.raster import Projection, VisibilityBuffer
from celwright.parallel import run_chunks

SUPERSAMPLING = 3  # samples per pixel, along one axis
# Screen-door transparency: a surface covers the fraction of a pixel's samples that equals its opacity.
OPACITY_THRESHOLDS = (np.array([[6, 1, 5], [3, 0, 8], [7, 4, 2]]) + 0.5) / SUPERSAMPLING**2
BAND_SAMPLE_COUNT = 1 << 19


class ToonShader(NamedTuple):
    """The inputs of `shade_samples`. The tones are ordered from dark to light."""

    normals: FloatArray
    material: MaterialData
    light: Vector  # a unit vector in mesh space
    thresholds: FloatArray  # the minimum n.l of each tone
    multipliers: FloatArray  # the RGB multiplier of each tone


def make_shader(normals: FloatArray, material: MaterialData, lighting: Lighting, camera: Camera) -> ToonShader:
    light = np.array(lighting.light) @ [camera.right, camera.up, camera.back]
    return ToonShader(normals, material, tuple(light / np.linalg.norm(light)), *compute_tones(lighting))


def rasterize_bands(
    consume: Callable[[int, VisibilityBuffer], None],
    projection: Projection,
    material: MaterialData,
    thresholds: FloatArray | None,
    threads: int,
) -> None:
    """Call `consume` in parallel with each band's first row of pixels, and its supersampled visibility."""
    height, width = projection.camera.get_shape()

    def rasterize_band(top: int, bottom: int) -> None:
        faces = np.empty((SUPERSAMPLING * (bottom - top), SUPERSAMPLING * width), np.int32)
        depths = np.empty(faces.shape, np.float32)
        band = VisibilityBuffer(faces, depths, float(SUPERSAMPLING), depths[:0])
        raster.rasterize_faces(projection, material, thresholds, SUPERSAMPLING * top, band)
        consume(top, band)

    run_chunks(rasterize_band, height, threads, chunk_size=max(BAND_SAMPLE_COUNT // (width * SUPERSAMPLING**2), 16))


def render_toon(shader: ToonShader, projection: Projection, threads: int) -> ImageData:
    """Render a supersampled image whose alpha is the mesh's coverage."""
    thresholds = OPACITY_THRESHOLDS if shader.material.has_alpha() else None
    rgba = np.empty((*projection.camera.get_shape(), 4), np.uint8)

    def shade_band(top: int, band: VisibilityBuffer) -> None:
        samples, height = np.zeros((*band.faces.shape, 4), np.uint8), len(band.faces) // SUPERSAMPLING
        shade_samples(shader, projection, SUPERSAMPLING * top, band, samples)
        premultiplied = cv2.resize(samples, (rgba.shape[1], height), interpolation=cv2.INTER_AREA)
        rgba[top : top + height] = cv2.cvtColor(premultiplied, cv2.COLOR_mRGBA2RGBA)

    rasterize_bands(shade_band, projection, shader.material, thresholds, threads)
    return ImageData.from_array(rgba)


def shade_buffer(shader: ToonShader, projection: Projection, buffer: VisibilityBuffer, threads: int) -> UInt8Array:
    """Return the RGBA color of each sample of `buffer`."""
    samples = np.zeros((*buffer.faces.shape, 4), np.uint8)

    def shade_band(top: int, bottom: int) -> None:
        shade_samples(shader, projection, top, buffer._replace(faces=buffer.faces[top:bottom]), samples[top:bottom])

    run_chunks(shade_band, len(samples), threads, chunk_size=64)
    return samples


@jit_kernel
def shade_samples(shader: ToonShader, projection: Projection, y0: int, band: VisibilityBuffer, out: UInt8Array) -> None:
    """Write the RGBA color of each covered sample of a `band` that starts at row `y0`."""
    (normals, material, light, thresholds, multipliers), (faces, _, density, _) = shader, band
    camera, points, tails = projection.camera, projection.surface.points, projection.surface.tails
    for row in range(faces.shape[0]):
        column = 0
        while column < faces.shape[1]:
            face = to_int64(faces[row, column])
            if face < 0:
                column += 1
                continue
            # The per-face setup is shared by a run of samples.
            functions, corners = raster.get_edge_functions(projection, face), get_corners(tails, face)
            view_direction = get_view_direction(camera, get_row(points, corners[0]))
            is_back = dot_vec(get_area_vector(points, tails, face), view_direction) < 0
            while column < faces.shape[1] and faces[row, column] == face:
                weights = raster.get_barycentrics(functions, (column + 0.5) / density, (y0 + row + 0.5) / density)
                tone = len(thresholds) - 1
                if tone:
                    ndotl = dot_vec(normalize_vec(interpolate_rows(normals, corners, weights)), light)
                    while (-ndotl if is_back else ndotl) < thresholds[tone]:
                        tone -= 1
                color = get_color(material, face, weights, is_back)
                for channel in range(3):
                    value = color[channel] * multipliers[tone, channel] * 255
                    out[row, column, channel] = min(max(value + 0.5, 0), 255)
                out[row, column, 3], column = 255, column + 1
