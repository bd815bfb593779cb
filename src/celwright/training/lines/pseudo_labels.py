"""Pseudo-labels for unlabeled art, with confidence masks that limit the loss to where simple filters are reliable."""

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, UInt8Array
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.components import keep_long_components, keep_seeded_components
from celwright.imgproc.metrics import dilate_mask
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur, lab_to_rgb, rgb_to_lab
from celwright.training.cartoon.teacher.flow import apply_flow_smoothing

MIN_LINE_LENGTH = 18  # pixels: shorter ink is a mark, not a line
TEXTURE_EDGE_DENSITY = 33  # the fraction of edge pixels, times 255
THIN_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
WIDE_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13))
# Chroma edges weigh more than lightness edges, which may be shadows.
LAB_WEIGHTS = np.array([[0.6, 0, 0, 0], [0, 1.6, 0, -77], [0, 0, 1.6, -77]])


def compute_darkening(gray: UInt8Array, kernel: UInt8Array) -> FloatArray:
    """Black top-hat: how much darker than the background details narrower than `kernel` are, in [0, 1)."""
    depth = cv2.morphologyEx(gray, cv2.MORPH_BLACKHAT, kernel).astype(np.float32)
    return depth / (depth + gray + 25)


def compute_min_darkening(rgb: UInt8Array, gray: UInt8Array, thin: FloatArray) -> FloatArray:
    """Return the threshold for short marks: lower on skin (nostrils, lips), higher in grain and along edges."""
    on_skin = cv2.dilate(compute_skin_score(rgb_to_lab(cv2.medianBlur(rgb, 13))), THIN_KERNEL)
    grain = cv2.medianBlur(cv2.convertScaleAbs(thin, alpha=255), 21) / np.float32(255)
    background = cv2.morphologyEx(gray, cv2.MORPH_CLOSE, WIDE_KERNEL)
    border = cv2.morphologyEx(background, cv2.MORPH_GRADIENT, THIN_KERNEL) / (background + np.float32(25))
    return 0.27 - 0.17 * on_skin + 1.2 * grain + 0.55 * border


def label_ink(rgb: UInt8Array) -> tuple[UInt8Array, BoolArray]:
    """Return the uint8 coverage of long dark lines and small dark marks, and a confidence mask."""
    gray = gaussian_blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 0.6)
    thin, broad = compute_darkening(gray, THIN_KERNEL), compute_darkening(gray, WIDE_KERNEL)
    texture = detect_texture(gray)
    peak, threshold = cv2.dilate(thin, np.ones((5, 5))), compute_min_darkening(rgb, gray, thin)
    is_ridge = thin > 0.55 * peak
    inked = keep_long_components(is_ridge & (peak > 0.32), MIN_LINE_LENGTH)
    inked |= keep_seeded_components(is_ridge & (peak > 0.5 * threshold) & ~texture, thin > threshold, 4)
    candidates = keep_long_components(broad > 0.11, 10) | keep_seeded_components(broad > 0.11, broad > 0.25, 4)
    coverage = apply_smoothstep(thin / (peak + 1e-3), 0.35, 0.8) * dilate_mask(inked, 1)
    is_confident = dilate_mask(inked, 1) | ~dilate_mask(candidates, 1) | (texture & (peak < 0.25))
    return cv2.convertScaleAbs(coverage, alpha=255), is_confident


def detect_facial_features(photo: UInt8Array) -> tuple[UInt8Array, FloatArray]:
    """Return the coverage of dark marks on smooth skin, and the local skin fraction. Wood is mistaken for skin."""
    lab = apply_flow_smoothing(apply_flow_smoothing(gaussian_blur(rgb_to_lab(photo), 0.6), 1.2), 1.2)
    gray = cv2.cvtColor(lab_to_rgb(lab), cv2.COLOR_RGB2GRAY)
    is_smooth = cv2.morphologyEx(lab[..., 0], cv2.MORPH_GRADIENT, np.ones((3, 3))) < 2 + 0.12 * lab[..., 0]
    skin = (compute_skin_score(lab) > 0.4) & is_smooth
    thin = compute_darkening(gray, THIN_KERNEL)
    peak = cv2.dilate(thin, np.ones((5, 5)))
    density = gaussian_blur(cv2.morphologyEx(skin.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5))).astype("f"), 12)
    marks = keep_seeded_components((thin > 0.55 * peak) & (peak > 0.07), (thin > 0.125) & (density > 0.2), 4)
    coverage = apply_smoothstep(thin / (peak + 1e-3), 0.35, 0.8) * dilate_mask(marks & dilate_mask(density > 0.2, 6), 1)
    return cv2.convertScaleAbs(coverage, alpha=255), density


def label_form(rgb: UInt8Array, ink: UInt8Array) -> tuple[UInt8Array, BoolArray]:
    """Return the coverage of `ink` plus long, strong, uninked edges, and a mask that excludes ambiguous edges."""
    lab = cv2.transform(gaussian_blur(cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab), 1.0), LAB_WEIGHTS)
    inked = keep_long_components(ink > 127, MIN_LINE_LENGTH)
    operations = cv2.MORPH_GRADIENT, cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT
    step, *streaks = (cv2.morphologyEx(lab[..., 0], kind, THIN_KERNEL).astype(np.float32) for kind in operations)
    # A thin streak has two edges but should become one line.
    is_streak = dilate_mask(np.maximum(*streaks) > 0.5 * step + 3, 3)
    beside_ink = dilate_mask(inked, 3)
    strong = keep_long_components((cv2.Canny(lab, 28, 70, L2gradient=True) > 0) & ~beside_ink & ~is_streak, 20)
    faint = keep_long_components(cv2.Canny(lab, 14, 24, L2gradient=True) > 0, 10)
    faint &= ~dilate_mask(strong, 1) & ~beside_ink
    lines = np.maximum(cv2.convertScaleAbs(gaussian_blur(strong.astype(np.float32), 0.7), alpha=400), ink)
    broad = dilate_mask(cv2.erode(inked.view(np.uint8), np.ones((3, 3))), 2)  # form is only a wide line's center
    return lines, ((lines > 100) | ~dilate_mask(faint, 4) | detect_texture(lab)) & ~broad


def detect_texture(image: UInt8Array) -> BoolArray:
    """Mask large areas of dense edges (leaves, bark), except for the outlines that survive a blur."""
    density = cv2.blur(cv2.Canny(image, 14, 24, L2gradient=True), (15, 15))
    coarse_edges = cv2.Canny(gaussian_blur(cv2.medianBlur(image, 5), 1.5), 22, 45, L2gradient=True) > 0
    is_dense = dilate_mask(cv2.erode((density > TEXTURE_EDGE_DENSITY).view(np.uint8), np.ones((25, 25))), 12)
    return is_dense & ~dilate_mask(keep_long_components(coarse_edges, 24), 4)
