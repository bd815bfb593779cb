"""Augmentations that make clean renders resemble drawn, printed, scanned and compressed artwork."""

from functools import cache

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur, resize_image

NOISE_SIDE = 1536


@cache
def make_noise_texture(blur_sigma: float) -> FloatArray:
    noise = gaussian_blur(np.random.default_rng(0).standard_normal((NOISE_SIDE, NOISE_SIDE), np.float32), blur_sigma)
    return noise / noise.std()


def crop_noise_texture(rng: np.random.Generator, side: int, blur_sigma: float) -> FloatArray:
    """A random `side` x `side` crop of blurred Gaussian noise with unit variance."""
    top, left = rng.integers(0, NOISE_SIDE - side, 2)
    return make_noise_texture(blur_sigma)[top : top + side, left : left + side]


def scale_pixels(rgb: FloatArray, gain: FloatArray) -> FloatArray:
    """Multiply `rgb` by the HxW `gain`. Broadcasting over three channels is several times slower."""
    return rgb * cv2.merge([gain.astype(np.float32, copy=False)] * 3)


def mix_images(start: FloatArray, end: FloatArray, amount: FloatArray) -> FloatArray:
    return start + scale_pixels(end - start, amount)


def add_outlines(rgb: FloatArray, form: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Draw ink of varying width over the `form` lines. Return the image and the ink's coverage."""
    side, sigma = len(form), rng.uniform(0.45, 2.0) if rng.random() < 0.85 else rng.uniform(2, 3.4)
    pressure = 1 + rng.uniform(0, 0.3) * crop_noise_texture(rng, side, 10)
    if rng.random() < 0.4:
        pressure = pressure * apply_smoothstep(crop_noise_texture(rng, side, 24), -1.0, -0.4)  # drop some lines
    density = gaussian_blur(form, sigma) * pressure * sigma
    threshold = rng.uniform(0.18, 0.42)
    ink = apply_smoothstep(density, threshold - 0.16 / max(sigma, 1), threshold + 0.16 / max(sigma, 1))
    is_dark = rng.random() < 0.6
    color = rng.uniform(0, 55, 3).astype(np.float32) if is_dark else gaussian_blur(rgb, 3) * rng.uniform(0.2, 0.68)
    grain = (
        (1 - rng.uniform(0, 0.25) * np.abs(crop_noise_texture(rng, side, 0.7))).clip(0.3, 1)
        if rng.random() < 0.3
        else 1
    )
    return mix_images(rgb, color, ink * grain), ink


def add_marks(rgb: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Draw a few dots and short arcs (pupils, buttons, mouths). Return the image and their coverage."""
    marks = np.zeros(rgb.shape[:2], np.uint8)
    for center in rng.integers(0, len(rgb), (rng.integers(2, 7), 2)).tolist():
        is_dot, angle = rng.random() < 0.5, rng.uniform(0, 360)
        axes = rng.integers(1, 4, 2) if is_dot else (rng.integers(3, 10), rng.integers(0, 5))
        sweep, thickness = (360, cv2.FILLED) if is_dot else (170, 1)
        cv2.ellipse(marks, center, tuple(map(int, axes)), angle, 0, sweep, 255, thickness, cv2.LINE_AA)
    coverage = apply_smoothstep(marks.astype(np.float32), 0, 220) * (cv2.erode(rgb.max(2), np.ones((5, 5))) > 70)
    return scale_pixels(rgb, 1 - rng.uniform(0.45, 0.95) * coverage), coverage


def add_strokes(rgb: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Draw a few long, dark curves of random widths. Return the image and their coverage."""
    side, times = len(rgb), np.linspace(0, 1, 24)[:, None]
    strokes = np.zeros((2 * side, 2 * side), np.uint8)
    for start, control, end in rng.uniform(-0.4 * side, 2.4 * side, (rng.integers(1, 5), 3, 2)):
        control = (start + end) / 2 if rng.random() < 0.3 else control
        curve = (1 - times) ** 2 * start + 2 * times * (1 - times) * control + times**2 * end
        cv2.polylines(strokes, [(16 * curve).astype(np.int32)], False, 255, int(rng.integers(2, 8)), cv2.LINE_8, 4)
    coverage = resize_image(strokes, side, side) / np.float32(255) * (cv2.blur(rgb[..., 1], (9, 9)) > 50)
    return scale_pixels(rgb, 1 - rng.uniform(0.75, 1) * coverage), coverage


def add_brushwork(rgb: FloatArray, ink: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Soften the fills under `ink`, and cover them with broad dabs or with thin strands, like fur or grass."""
    side, is_fur = len(rgb), rng.random() < 0.45
    count, length, contrast = (side * side // 60, 7, 0.22) if is_fur else (side * side // 250, 12, 0.09)
    starts = rng.integers(0, side, (count, 2))
    angles = rng.uniform(0, np.pi) + rng.uniform(0.2, 1.2) * crop_noise_texture(rng, side, 10)[tuple(starts.T)]
    offsets = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.4, 2, (count, 1)) * length
    dabs, canvas = np.stack([starts, starts + offsets], 1).astype(np.int32), np.full((side, side), 128, np.uint8)
    for group in np.array_split(dabs, 8):
        cv2.polylines(canvas, list(group), False, int(rng.integers(256)), int(rng.integers(1, 3) if is_fur else 7))
    texture = gaussian_blur(canvas / np.float32(128) - 1, rng.uniform(0.5, 1.1)) * rng.uniform(0.4, 1.5) * contrast
    softened = gaussian_blur(rgb, rng.uniform(0.3, 1.8))
    return mix_images(scale_pixels(softened, 1 + texture), rgb, ink * rng.uniform(0.3, 1))


def simulate_scan(rgb: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Print `rgb` on tinted, unevenly lit paper, with faded ink, fibers, dust and the reverse page showing through."""
    side = len(rgb)
    fading = (rng.uniform(0, 0.3) + rng.uniform(0, 0.14) * crop_noise_texture(rng, side, 2)).clip(0, 0.6)
    reverse = gaussian_blur(cv2.flip(rgb[..., 1], -1), rng.uniform(1, 2)) / 255
    paper = 1 + rng.uniform(0, 0.13) * (reverse - 1) + rng.uniform(0, 0.05) * crop_noise_texture(rng, side, 24)
    paper += rng.uniform(0.01, 0.06) * crop_noise_texture(rng, side, 0.7)
    paper -= rng.uniform(0, 0.5) * (crop_noise_texture(rng, side, 0.7) > rng.uniform(2.8, 4))
    tint = (rng.uniform(0.75, 1) * np.array([1, 0.95, 0.82]) ** rng.uniform(-0.2, 1.3)).astype(np.float32)
    return cv2.transform(scale_pixels(255 - scale_pixels(255 - rgb, 1 - fading), paper), np.diag(tint))


def add_paint_texture(rgb: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Multiply by multi-scale noise (paper grain, uneven washes), sometimes with streaks or brush dabs."""
    side = len(rgb)
    octaves = (0.7, 0.04), (2, 0.04), (10, 0.09)
    texture = sum(rng.uniform(0, amplitude) * crop_noise_texture(rng, side, sigma) for sigma, amplitude in octaves)
    if rng.random() < 0.25:  # like bark or grass
        streaks = cv2.resize(
            crop_noise_texture(rng, side, 0.7)[: side // rng.integers(2, 8), : side * 2 // 3], (side, side)
        )
        texture = texture + rng.uniform(0.04, 0.14) * (streaks.T if rng.random() < 0.5 else streaks)
    elif rng.random() < 0.5:
        noise = crop_noise_texture(rng, side, 2)[: side // rng.integers(1, 4), : side // rng.integers(1, 4)]
        texture = texture + rng.uniform(0.02, 0.07) * (4 * cv2.resize(noise, (side, side))).clip(-1, 1)
    return rgb * cv2.merge([1 + np.asarray(texture) * gain for gain in rng.uniform(0.5, 1.2, 3).tolist()])


def degrade_image(rgb: FloatArray, rng: np.random.Generator) -> UInt8Array:
    if rng.random() < 0.15:  # haze
        rgb = rgb + np.float32(rng.uniform(0.2, 0.55)) * (rng.uniform(140, 245, 3).astype(np.float32) - rgb)
    if (surface := rng.random()) < 0.6:
        rgb = (simulate_scan if surface < 0.22 else add_paint_texture)(rgb, rng)
    if rng.random() < 0.2:
        rgb = rgb * (rng.uniform(0.3, 0.7) * rng.uniform(0.8, 1.2, 3)).astype(np.float32)
    if rng.random() < 0.45:
        rgb = gaussian_blur(rgb, rng.uniform(0.4, 1.4))
    image = cv2.convertScaleAbs(np.maximum(rgb, 0))
    if rng.random() < 0.5:
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(12, 92))])
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image
