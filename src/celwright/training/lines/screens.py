"""Print screens as augmentations: screentone, hatching and halftone. Their dots and lines are tone, never ink."""

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur
from celwright.training.lines.augmentation import crop_noise_texture, mix_images, scale_pixels

PITCH_RANGE = (3.2, 14.0)  # pixels
SHAPES = {"dots": 0.26, "cosine": 0.14, "lines": 0.4, "grid": 0.08, "hatching": 0.09, "stipple": 0.03}  # probabilities
KERNEL = np.ones((7, 7), np.uint8)


def sample_pitch(rng: np.random.Generator, max_pitch: float = PITCH_RANGE[1]) -> float:
    pitch = rng.uniform(PITCH_RANGE[0], max_pitch)
    return round(pitch) if rng.random() < 0.35 else pitch


def render_screen(tone: FloatArray, shape: str, pitch: float, rng: np.random.Generator) -> FloatArray:
    """Return the coverage of a screen at a random angle, whose local mean is about `tone` (HxH, 0 to 1)."""
    side = len(tone)
    angle = rng.integers(4) * np.pi / 4 if rng.random() < 0.3 else rng.uniform(0, np.pi)
    steps = np.arange(side, dtype=np.float32) / np.float32(pitch)

    def compute_offsets(angle: float) -> FloatArray:
        """The distance to the nearest screen line, as a fraction of `pitch`."""
        phase = steps[:, None] * np.float32(np.cos(angle)) + (steps * np.float32(np.sin(angle)) + rng.random())
        if shape == "hatching":
            phase += crop_noise_texture(rng, side, 10) * np.float32(rng.uniform(0.2, 1.2) / pitch)
        return np.abs(phase - np.rint(phase))

    across, along = compute_offsets(angle), compute_offsets(angle + np.pi / 2)
    if shape == "dots":
        field, tone = 2 * np.sqrt(across * across + along * along), np.sqrt(tone * (1.27 + 0.9 * tone**6))
    elif shape == "cosine":
        field = 0.5 - 0.25 * (np.cos(2 * np.pi * across) + np.cos(2 * np.pi * along))
    elif shape == "grid" or (shape == "hatching" and rng.random() < 0.35):
        field, tone = 2 * np.minimum(across, along), 1 - np.sqrt(1 - tone)
    elif shape == "stipple":
        field = 0.5 + 0.3 * crop_noise_texture(rng, side, 0.7).clip(-1.6, 1.6)
    else:
        field = 2 * across
    if shape == "hatching":  # pen pressure
        tone = tone * (1 + 0.3 * crop_noise_texture(rng, side, 2)).clip(0)
    edge_width = rng.choice([0.01, 1.0, 1.5], p=[0.35, 0.5, 0.15])  # pixels; the first is aliased
    coverage = ((tone - field) * np.float32(pitch / 2 / edge_width) + 0.5).clip(0, 1)
    # Without this, antialiasing leaves a faint screen on white and on black.
    return np.asarray(np.maximum(np.minimum(coverage, 12 * tone), 25 * tone - 24).clip(0, 1), np.float32)


def sample_screen(tone: FloatArray, rng: np.random.Generator) -> FloatArray:
    return render_screen(tone, str(rng.choice(list(SHAPES), p=list(SHAPES.values()))), sample_pitch(rng), rng)


def compute_fill_tone(rgb: FloatArray, ink: FloatArray) -> FloatArray:
    """Return the darkness (0 to 1) of `rgb`, with the pixels under `ink` taken from the fills beside it."""
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    is_near_ink = cv2.dilate(ink, KERNEL[:3, :3]) > 0.2
    return (1 - np.where(is_near_ink, cv2.morphologyEx(gray, cv2.MORPH_CLOSE, KERNEL), gray) / 255).clip(0, 1)


def sample_region(fill_tone: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return a mask for a screen: everything, blobs, the darker fills, or the fills of one tone."""
    choice, level = rng.random(), fill_tone[tuple(rng.integers(0, len(fill_tone), 2))]
    if choice < 0.25:
        return np.ones_like(fill_tone)
    if choice < 0.55:
        return apply_smoothstep(
            crop_noise_texture(rng, len(fill_tone), 24) + np.float32(rng.uniform(-0.4, 0.6)), 0, 0.03
        )
    distance = level - fill_tone if choice < 0.8 else np.abs(fill_tone - level)
    return apply_smoothstep(gaussian_blur(distance, 0.8), 0.07, 0.05)


def sample_overlay(fill_tone: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return the coverage of one or two screens of a flat or graded tone, each in its own region."""
    coverage, is_free = np.zeros_like(fill_tone), np.ones_like(fill_tone)
    for _ in range(1 + (rng.random() < 0.35)):
        gradient = rng.uniform(0, 0.12) * (rng.random() < 0.3) * crop_noise_texture(rng, len(fill_tone), 24)
        region = sample_region(fill_tone, rng) * is_free
        coverage += sample_screen((gradient + rng.uniform(0.08, 0.55)).clip(0, 0.7), rng) * region
        is_free -= region
    return coverage


def add_screentone(rgb: FloatArray, ink: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Darken regions of `rgb` with screens, and keep its colors."""
    opacity = 1.0 if rng.random() < 0.4 else rng.uniform(0.25, 1)
    return scale_pixels(rgb, 1 - opacity * sample_overlay(compute_fill_tone(rgb, ink), rng))


def print_in_color(rgb: FloatArray, ink: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Halftone each channel at its own angle, with `ink` printed solid."""
    pitch, shape = sample_pitch(rng, 8), "dots" if rng.random() < 0.6 else "cosine"
    plates = [render_screen((1 - channel / 255).clip(0, 1), shape, pitch, rng) for channel in cv2.split(rgb)]
    halftone = 255 - 255 * cv2.merge(plates)
    return mix_images(rgb + rng.uniform(0.4, 1) * (halftone - rgb), rgb, ink)


def print_in_black(rgb: FloatArray, ink: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Replace the fills of `rgb` by screens under solid `ink`, as in manga. Return the image and the printed tone."""
    fill_tone = compute_fill_tone(rgb, ink)
    if rng.random() < 0.65:
        tone = (fill_tone * (1 if rng.random() < 0.35 else rng.uniform(0.45, 1.1))).clip(0, 1)
        coverage = sample_screen(tone, rng)
    else:
        tone = apply_smoothstep(fill_tone, 0.8, 0.85) * (rng.random() < 0.5)  # solid blacks
        coverage = np.maximum(sample_overlay(fill_tone, rng), tone)
    opacity = 1.0 if rng.random() < 0.7 else rng.uniform(0.5, 1)
    gray = 255 - rng.uniform(215, 255) * np.maximum(opacity * coverage, ink)
    return cv2.merge([gray] * 3), opacity * tone
