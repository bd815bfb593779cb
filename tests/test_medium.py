"""Monochrome, night, screentone, hatching and watercolor styles."""

import cv2
import numpy as np
import pytest

import celwright
from celwright.cartoon.medium import measure_medium
from celwright.cartoon.style import CartoonStyle
from celwright.cartoon.style_metrics import resize_reference
from celwright.imgproc.ops import compute_chroma, rgb_to_lab
from celwright.media.image_reader import read_image
from support.images import EXAMPLES, abs_difference, load_example

HOUSE = load_example("references/house.png")
GRAY_RAMP = np.tile(np.linspace(40, 190, 400, dtype=np.uint8)[:, None], (400, 1, 3))
SEPIA = (GRAY_RAMP * (1.0, 0.85, 0.65) + (20, 12, 6)).astype(np.uint8)
NIGHT = (GRAY_RAMP * (0.1, 0.2, 0.6)).astype(np.uint8)


def cartoonize_quickly(photo, style, **options):
    return celwright.cartoonize(photo, style, model="fast", scale=1, **options)


def make_line_art(level, noise):
    image = np.full((400, 400), 240, np.float32)
    for offset in range(20, 400, 45):
        cv2.circle(image, (offset, 400 - offset), 60, level, 3)
    image += np.random.default_rng(0).normal(0, noise, image.shape)
    return cv2.merge([image.clip(0, 255).astype(np.uint8)] * 3)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("references/*.png")), ids=lambda path: path.stem)
def test_color_reference_has_neutral_medium(path):
    assert measure_medium(resize_reference(read_image(path).composite_on_white()), grain=3).is_neutral


@pytest.mark.parametrize(
    "style", [cv2.cvtColor(HOUSE, cv2.COLOR_RGB2GRAY), "manga", "pencil"], ids=["gray", "manga", "pencil"]
)
def test_monochrome_style_removes_color_unless_color_is_0(photo, style):
    default, colored = (
        compute_chroma(rgb_to_lab(cartoonize_quickly(photo, style, color=color, ink=0))) for color in (1, 0)
    )
    assert default.mean() < 1.5
    assert colored.mean() > 0.8 * compute_chroma(rgb_to_lab(photo)).mean()


def test_sepia_reference_maps_blue_to_its_hue():
    expected = rgb_to_lab(SEPIA)[0, 250, 1:]
    actual = rgb_to_lab(cartoonize_quickly(np.full((64, 64, 3), (60, 120, 220), np.uint8), SEPIA))[32, 32, 1:]
    assert abs_difference(actual, expected).max() < 4


def test_night_reference_darkens_and_tints():
    lab = rgb_to_lab(cartoonize_quickly(np.full((64, 64, 3), 170, np.uint8), NIGHT))[32, 32]
    assert lab[0] < 50 and lab[2] < -10


@pytest.mark.parametrize("style", ["manga", "pencil", "watercolor", SEPIA, NIGHT], ids=range(5))
def test_skin_tones_keep_their_order(style):
    skin_tones = ((234, 218, 186), (160, 126, 86), (96, 65, 52), (58, 49, 42))
    means = [cartoonize_quickly(np.full((96, 96, 3), tone, np.uint8), style).mean() for tone in skin_tones]
    assert (np.diff(means) < -5).all()


def test_watercolor_keeps_the_saturation_of_dark_skin():
    photo = np.full((96, 96, 3), (62, 42, 34), np.uint8)
    before, after = (rgb_to_lab(image).mean((0, 1)) for image in (photo, cartoonize_quickly(photo, "watercolor")))
    assert compute_chroma(after) / (after[0] + 12) > 0.85 * compute_chroma(before) / (before[0] + 12)


def test_manga_screens_dark_skin_and_leaves_black_hair_solid():
    skin, hair = (cartoonize_quickly(np.full((96, 96, 3), color, np.uint8), "manga") for color in ((36, 24, 19), 8))
    assert skin.mean() > 60 and hair.mean() < 10


def test_ink_and_pencil_references_are_distinguished():
    ink, pencil = measure_medium(make_line_art(0, 0), grain=0), measure_medium(make_line_art(120, 5), grain=4)
    assert (ink.screentone, ink.hatching) == (1, 0)
    assert (pencil.screentone, pencil.hatching) == (0, 1)


def test_screentone_is_periodic_across_bands():
    cartoon = celwright.cartoonize(np.full((700, 600, 3), 100, np.uint8), "manga", model="fast", scale="native")
    interior = cartoon[120:-120, 120:-120, 0]
    assert interior.std() > 20
    assert abs_difference(interior[6:], interior[:-6]).max() <= 6


def test_medium_round_trips_through_json():
    style = CartoonStyle.from_reference(SEPIA, np.zeros((1, 2), np.float32))
    restored = CartoonStyle.from_dict(style.to_json()).medium
    assert restored.monochrome == 1
    np.testing.assert_allclose(restored.tint, style.medium.tint, atol=1e-5)


def test_toned_styles_tint_gray_and_spare_skin():
    gray, skin = (np.full((64, 64, 3), color, np.uint8) for color in (215, (150, 100, 75)))
    tints = {name: rgb_to_lab(cartoonize_quickly(gray, name)).mean((0, 1)) for name in ("anime", "storybook", "dusk")}
    assert tints["anime"][2] < -5 and tints["storybook"][2] > 10 and tints["dusk"][1] > 10
    for name in ("anime", "storybook", "woodblock"):
        assert abs_difference(rgb_to_lab(cartoonize_quickly(skin, name)), rgb_to_lab(skin)).mean((0, 1))[1:].max() < 8
