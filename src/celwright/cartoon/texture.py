"""Procedural grain, screentone, hatching and watercolor wash, drawn at the output's resolution."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur

TEXTURE_SIDE = 512  # in working pixels, after which noise repeats
GRAIN_OCTAVES = ((0.6, 1.0), (1.4, 0.55), (5.0, 0.3))  # sigma and weight: paper texture, pigment, washes
WASH_OCTAVES = ((0.9, 0.3), (3.0, 0.35), (9.0, 0.7), (24.0, 0.8))
HATCH_ANGLES = (0.9, -0.5)  # radians
DOT_PITCH = 6.0  # in working pixels, along x and y; the screen is rotated by 45 degrees

Curve = tuple[tuple[float, ...], tuple[float, ...]]  # gray levels, and the value at each
GRAIN_GAIN: Curve = ((0, 90, 215, 255), (0.4, 1, 1, 0.2))  # highlights stand for unpainted paper
SCREENTONE_WHITENESS: Curve = ((0, 30, 48, 74, 88, 138, 152, 255), (0, 0, 0.42, 0.56, 0.76, 0.86, 1, 1))
HATCHING_WHITENESS: Curve = ((0, 30, 70, 130, 200, 255), (0.18, 0.3, 0.58, 0.83, 1, 1))
WASH_CONTRAST: Curve = ((0, 40, 120, 215, 255), (1, 4, 8.5, 8, 0))  # in gray levels


class SampleGrid(NamedTuple):
    """The origin and the pixel spacing of a crop of the output, in working pixels."""

    left: float
    top: float
    step_x: float = 1
    step_y: float = 1


@cache
def make_noise(octaves: tuple[tuple[float, float], ...] = (), stroke_angle: float = 0) -> FloatArray:
    """Tileable Gaussian noise of unit variance: isotropic with `octaves`, or else streaks along `stroke_angle`."""
    rows, columns = np.fft.fftfreq(TEXTURE_SIDE)[:, None], np.fft.rfftfreq(TEXTURE_SIDE)
    if octaves:
        frequency = np.hypot(rows, columns)
        response = sum(weight * sigma * np.exp(-2 * (np.pi * sigma * frequency) ** 2) for sigma, weight in octaves)
    else:
        rotated = (columns + 1j * rows) * np.exp(1j * stroke_angle)
        response = np.exp(-np.square(rotated.real / 0.018) - np.square((np.abs(rotated.imag) - 0.2) / 0.13)) + 0.03
    white_noise = np.random.default_rng(0).standard_normal((TEXTURE_SIDE, TEXTURE_SIDE))
    noise = np.fft.irfft2(np.fft.rfft2(white_noise) * response)
    return (noise / noise.std()).astype(np.float32)


def sample_noise(noise: FloatArray, grid: SampleGrid, shape: tuple[int, ...]) -> FloatArray:
    matrix = np.array([[grid.step_x, 0, grid.left % TEXTURE_SIDE], [0, grid.step_y, grid.top % TEXTURE_SIDE]], float)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(noise, matrix, shape[1::-1], flags=flags, borderMode=cv2.BORDER_WRAP)


def apply_curve(gray: UInt8Array, curve: Curve) -> FloatArray:
    return cv2.LUT(gray, np.interp(range(256), *curve).astype(np.float32))


def draw_screentone(luma: UInt8Array, grid: SampleGrid) -> FloatArray:
    """An amplitude-modulated halftone, from 0 to 1. Pixels on edges keep their gray level, which antialiases lines."""
    tone, (height, width) = apply_curve(luma, SCREENTONE_WHITENESS), luma.shape
    wave_x, wave_y = (
        np.cos((origin + step * np.arange(count)) * (2 * np.pi / DOT_PITCH)).astype(np.float32)
        for origin, step, count in ((grid.left, grid.step_x, width), (grid.top, grid.step_y, height))
    )
    # The product of the waves clusters around 0, so this level leaves about `tone` of the area white.
    level = 1.2 * (2 * tone - 1) * np.abs(2 * tone - 1)
    dots = np.clip((level - wave_x * wave_y[:, None]) * (1.25 / grid.step_x) + 0.5, 0, 1)
    contrast = cv2.morphologyEx(tone, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_screened = apply_smoothstep(contrast, 0.4, 0.15) * np.minimum(20 * tone * (1 - tone), 1)
    # Dots of full contrast would hide facial features in a small image.
    return tone + (dots - tone) * is_screened * min(0.3 + 0.3 / grid.step_x, 1)


def draw_hatching(luma: UInt8Array, grid: SampleGrid) -> FloatArray:
    """Diagonal pencil strokes, from 0 to 1, crossed by a second set in the darker tones."""
    darkness = 1 - apply_curve(luma, HATCHING_WHITENESS)
    first, second = (sample_noise(make_noise(stroke_angle=angle), grid, luma.shape) for angle in HATCH_ANGLES)
    strokes = 0.3 * first + 0.22 * second * apply_smoothstep(darkness, 0.25, 0.55)
    return np.clip((1 - darkness) * (1 - strokes * np.sqrt(darkness)), 0, 1)


def darken_edges(fill: UInt8Array, amount: float) -> UInt8Array:
    """Darken the inner rim of each shape of an HxWx3 fill, where watercolor pigment collects as it dries."""
    if not amount:
        return fill
    rim = np.minimum(cv2.subtract(gaussian_blur(fill, 2.5), fill), 14)
    return cv2.addWeighted(fill, 1, rim, -1.8 * amount, 0)


class Texture(NamedTuple):
    grain: float = 0  # its standard deviation, in gray levels
    screentone: float = 0  # this and the following run from 0 to 1
    hatching: float = 0
    wash: float = 0

    def apply(self, image: UInt8Array, grid: SampleGrid) -> UInt8Array:
        """Texture an HxWx3 crop of the output."""
        if self.screentone or self.hatching or self.wash:
            luma = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
            change = np.zeros(luma.shape, np.float32)
            if self.screentone:
                change += self.screentone * (255 * draw_screentone(luma, grid) - luma)
            if self.hatching:
                change += self.hatching * (252 * draw_hatching(luma, grid) - luma)
            if self.wash:
                density = sample_noise(make_noise(WASH_OCTAVES), grid, luma.shape)
                # Blotches on skin look like bruises, so warm colors get an even wash.
                warmth = apply_smoothstep(image[..., 0] / (image[..., 1] + np.float32(1)), 1.02, 1.14)
                change += self.wash * apply_curve(luma, WASH_CONTRAST) * (1 - 0.7 * warmth) * density
            image = cv2.add(image, cv2.merge([change] * 3), dtype=cv2.CV_8U)
        if not self.grain:
            return image
        noise = sample_noise(make_noise(GRAIN_OCTAVES), grid, image.shape) * apply_curve(image[..., 1], GRAIN_GAIN)
        return cv2.addWeighted(image, 1, cv2.merge([noise] * 3), self.grain, 0, dtype=cv2.CV_8U)


NO_TEXTURE = Texture()
