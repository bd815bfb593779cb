"""Stickers. A mock replaces the segmentation model, which would be a download."""

import re
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import celwright
from celwright.cartoon.outputs import segmentation
from celwright.cartoon.outputs.sticker import Border
from celwright.cartoon.outputs.subject import Masks, clean_logits
from support.images import abs_difference, compose_layers
from tests.shapes import rasterize_svg

STICKER = {"model": "fast", "scale": 1, "background": "transparent"}
COMMAND = ("cartoonize", "in.jpg", "--model", "fast", "--scale", "1")


def make_disk(x, y, radius, side=100):
    rows, columns = np.indices((side, side))
    return np.hypot(columns - x, rows - y) <= radius


def make_rgba(mask):
    return np.dstack([np.full((*mask.shape, 3), (230, 150, 60), np.uint8), mask * np.uint8(255)])


@pytest.fixture(autouse=True)
def prompts(monkeypatch):
    """The prompts that the mock receives. It segments a large disk, a small one and their background."""
    large, small, received = make_disk(45, 55, 25), make_disk(85, 15, 9), []

    def predict_masks(points, box):
        received.append(points)
        x, y = (100 * points[0]).astype(int) if len(points) else (0, 0)
        whole = next(mask for mask in (large, small, ~(large | small)) if mask[y, x])
        part = whole & make_disk(x, y, 8)
        return Masks(np.where([whole, part, part], 8, -8).astype(np.float32), np.array([0.8, 0.9, 0.9]))

    monkeypatch.setattr(segmentation, "open_predictor", lambda name, rgb, threads: nullcontext(predict_masks))
    return received


@pytest.mark.parametrize(
    ("flags", "is_kept"),
    [("", [True, False]), ("--subject 170,30", [False, True]), ("--subject 170,30 --subject 90,110", [True, True])],
)
def test_command_keeps_the_salient_or_named_subjects(cli, flags, is_kept):
    Image.new("RGB", (200, 200), "orange").save("in.jpg")
    assert cli(*COMMAND, "--background", "transparent", *flags.split()).out == ["in.jpg.cartoon.png"]
    alpha = np.asarray(Image.open("in.jpg.cartoon.png"))[..., 3]
    assert (alpha[[110, 30], [90, 170]] == 255).tolist() == is_kept
    assert alpha.sum() / 255 == pytest.approx(np.pi * np.dot(is_kept, (50**2, 18**2)), rel=0.06)


def test_own_alpha_is_the_mask_unless_opaque(prompts):
    rgba = make_rgba(make_disk(30, 30, 20))
    sticker = celwright.cartoonize(rgba, **STICKER)
    assert np.array_equal(sticker[..., 3], rgba[..., 3]) and not prompts
    assert sticker[30, 49, 0] < sticker[30, 30, 0] - 80  # the silhouette is inked
    assert celwright.cartoonize(make_rgba(np.ones((100, 100), bool)), **STICKER)[[0, 55], [0, 45], 3].tolist() == [
        0,
        255,
    ]


def test_border_is_white_and_enlarges_only_the_side_that_lacks_room():
    cartoonizer, rgba = celwright.Cartoonizer(**STICKER, border=10), make_rgba(make_disk(50, 79, 20))
    sticker, svg = cartoonizer(rgba), cartoonizer.to_svg(rgba)
    assert sticker.shape == (112, 100, 4)
    radii = np.hypot(*(np.indices((112, 100)) - np.reshape((79, 50), (2, 1, 1))))
    for result in (sticker, np.asarray(rasterize_svg(svg, 100))):
        assert (result[(radii > 22) & (radii < 28.5)] == 255).all() and not result[radii > 32, 3].any()
    border, cut = (re.search(f'<g id="{name}".*\n(.*)\n</g>', svg)[1] for name in ("border", "cut"))
    assert border == cut and cut.count("M") == 1
    layers = cartoonizer.to_layers(rgba)
    assert list(layers) == ["photo", "border", "color", "ink"]
    assert (
        abs_difference(compose_layers(list(layers.values())[1:]), compose_layers([Image.fromarray(sticker)])).max() <= 2
    )


@pytest.mark.parametrize("width", [6, 60])
def test_border_closes_holes_and_notches_and_surrounds_thin_parts(width):
    alpha = cv2.circle(np.zeros((600, 600), np.uint8), (300, 300), 150, 255, 20)
    alpha[298:302, 430:470], alpha[300, 80:150] = 0, 255
    border = Border.from_alpha(alpha, width).rasterize(is_antialiased=True).alpha
    assert border[300, 84 - width : 458 + width].min() == 255
    assert border[300, 76 - width] == border[300, 464 + width] == 0


def test_mask_cleanup_drops_islands_and_keeps_only_confident_holes():
    logits = np.where(make_disk(50, 50, 40), 8, -8).astype(np.float32)
    logits[make_disk(35, 50, 8)], logits[make_disk(65, 50, 8)], logits[make_disk(6, 6, 4)] = -8, -1, 8
    assert (clean_logits(logits)[[50, 50, 6, 99], [35, 65, 6, 99]] > 0).tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--border 5", 2, "border has no effect without --background transparent"),
        ("--subject 5,5", 2, "subject has no effect without --background transparent"),
        ("--background transparent --subject 5", 2, "subject must be X,Y"),
        ("--background transparent --subject 5,nan", 2, "subject must be X,Y"),
        ("--background transparent --subject 5,20", 1, "subject 5,20 is outside the 30x20 image"),
        ("--background transparent --border 1001", 2, "border must be an integer from 0 to 1000"),
        ("--background transparent -o out.jpg", 2, "needs a format with alpha"),
        ("--background transparent -o out.psd --segmenter=", 2, "--segmenter needs a value"),
    ],
)
def test_invalid_flags_are_refused_before_segmentation(cli, prompts, flags, status, message):
    Image.new("RGB", (30, 20)).save("in.jpg")
    result = cli(*COMMAND, *flags.split())
    assert (result.status, len(result.err), prompts, list(Path().iterdir())) == (status, 1, [], [Path("in.jpg")])
    assert message in result.err[0]


def test_transparent_input_has_no_subject():
    with pytest.raises(celwright.CelwrightError, match="no subject was found"):
        celwright.cartoonize(np.zeros((8, 8, 4), np.uint8), **STICKER)
