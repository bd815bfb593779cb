"""The dead leaves model: synthetic images of overlapping textured shapes, with the local statistics of photos."""

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import gaussian_blur, lab_to_rgb, rgb_to_lab

SIDE = 400
MAX_SHAPE_COUNT = 120
RADII = (4, 190)


def sample_natural_colors(rng: np.random.Generator, count: int) -> FloatArray:
    """Sample `count` Lab colors distributed as in photos: mostly low in chroma, with more variance in b* than a*."""
    lightness = 100 * rng.beta(1.25, 1.35, count)
    saturation = rng.exponential(1, count) ** 0.75 * np.sin(np.pi * lightness / 100) ** 0.5
    a, b = rng.normal((2, 6), (13, 20), (count, 2)).T * saturation
    return rgb_to_lab(lab_to_rgb(np.stack([lightness, a, b], 1).astype(np.float32)[None]))[0]


def generate_fractal_noise(rng: np.random.Generator, roughness: float) -> FloatArray:
    """Return SIDExSIDE noise of unit variance, often anisotropic. Higher `roughness` strengthens fine octaves."""
    stretch = rng.choice((1, 1, 5))
    octaves = []
    for cell in (1, 2, 4, 8, 16, 32, 64):
        noise = rng.standard_normal((SIDE // cell + 2, SIDE // (cell * stretch) + 2), np.float32)
        octaves.append(cv2.resize(noise, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) * cell ** (1 - roughness))
    rotation = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(0, 180), 1)
    field = cv2.warpAffine(np.sum(octaves, 0), rotation, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
    return field / field.std()


def generate_polygon(rng: np.random.Generator, radius: float) -> FloatArray:
    """Return the Nx2 vertices of a random triangle, quadrilateral or smooth blob centered on the origin."""
    angles = np.linspace(0, 2 * np.pi, rng.choice((3, 4, 48, 48, 48)), endpoint=False)
    waves = sum(rng.normal(0, 0.3 / count) * np.sin(count * angles + rng.uniform(0, 7)) for count in range(2, 7))
    points = radius * np.exp(waves) * (np.cos(angles) + 1j * np.sin(angles) * rng.uniform(0.2, 1) ** 1.5)
    points *= np.exp(1j * rng.uniform(0, 7))
    return np.stack([points.real, points.imag], 1)


def generate_dead_leaves(seed: int) -> UInt8Array:
    rng = np.random.default_rng(seed)
    shadings = [generate_fractal_noise(rng, rng.uniform(-0.8, -0.2)) for _ in range(3)]
    textures = [generate_fractal_noise(rng, rng.uniform(0.5, 1.4)) for _ in range(3)]
    colors = sample_natural_colors(rng, 12) * (1, *[rng.uniform(1, 2.5)] * 2)  # vivid ones must be learned too
    lab = np.full((SIDE, SIDE, 3), colors[0], np.float32)
    radii = np.sort(1 / rng.uniform(1 / RADII[1], 1 / RADII[0], int(MAX_SHAPE_COUNT * rng.random() ** 2)))[::-1]
    for radius in (2 * SIDE, *rng.uniform(50, RADII[1], 7), *radii):
        points = np.rint(16 * (generate_polygon(rng, radius) + rng.uniform(0, SIDE, 2))).astype(np.int32)
        mask = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [points], (255,), cv2.LINE_AA, 4)
        left, top, width, height = cv2.boundingRect(mask)
        box = np.s_[top : top + height, left : left + width]
        log_gain = rng.normal(0, 0.17) * shadings[rng.integers(3)][box] + rng.normal(0, 0.15)
        log_gain += 0.3 * rng.random() ** 3 * textures[rng.integers(3)][box]
        shape_lab = rng.choice(colors) * np.exp(log_gain[..., None] * (1, 0.5, 0.5))
        lab[box] += (shape_lab - lab[box]) * (mask[box][..., None] / 255)
    defocus = np.clip(0.5 * shadings[0] - 0.2, 0, 1)[..., None]
    return lab_to_rgb(gaussian_blur(lab, 0.5) * (1 - defocus) + gaussian_blur(lab, 2.5) * defocus)
