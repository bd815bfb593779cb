"""Painted faces as training targets, and the `faces` recipe at a tiny size."""

from pathlib import Path

import numpy as np
import pytest
import torch

from celwright.imgproc.ops import compute_chroma, rgb_to_lab
from celwright.training.faces.painting import paint_faces
from celwright.training.faces.photos import crop_photo, load_photo
from celwright.training.faces.targets import FaceMasks, find_dark_lines
from celwright.training.faces.task import replace_faces
from celwright.training.networks.cartoon_renderer import Layers
from celwright.training.recipe_files import load_recipe
from celwright.training.train import train_model
from celwright.training.weights import load_weights
from support.images import EXAMPLES

SKIN_TONES = [(234, 190, 166), (160, 110, 80), (80, 52, 40)]


@pytest.mark.parametrize("skin_tone", SKIN_TONES)
def test_painting_keeps_skin_tone_and_eyes_and_colors_a_gray_highlight(skin_tone):
    rgb = np.random.default_rng(0).normal(skin_tone, 3, (200, 200, 3)).clip(0, 255)
    mask = np.full((200, 200, 3), (255, 0, 255), np.uint8)
    rgb[40:56, 90:106] = max(skin_tone)
    rgb[100:106, 50:80], mask[95:111, 45:85] = 10, (255, 255, 0)
    lab = rgb_to_lab(rgb)
    painted, _ = paint_faces(lab, mask, 200)
    assert painted[150:180, 50:150].mean((0, 1)) == pytest.approx(lab[150:180, 50:150].mean((0, 1)), abs=3.5)
    assert painted[150:180, 50:150, 0].std() < 0.3 * lab[150:180, 50:150, 0].std()
    assert compute_chroma(painted)[48, 98] > 0.7 * compute_chroma(lab)[150:180].mean()
    assert painted[103, 65, 0] < 6


@pytest.mark.parametrize("level", [0.7, 0, -0.5])
def test_dark_lines_are_found_on_every_skin_tone(level):
    image = torch.full((1, 3, 16, 16), float(level))
    image[..., 7:9] = (level + 1) * 0.25 - 1
    lines = find_dark_lines(image)[0, 0, 8]
    assert lines[7:9].min() == 1 and lines[:5].max() == 0


def test_teeth_take_no_ink_and_other_pixels_keep_the_mentors_layers():
    ones, pixels = torch.ones(1, 32, 32), torch.zeros(1, 3, 32, 32)
    pixels[..., :8] = 255
    mentor = Layers(torch.zeros(1, 3, 32, 32), ones, ones, ones)
    targets = replace_faces(mentor, torch.ones(1, 3, 32, 32), FaceMasks.from_pixels(pixels), torch.ones(1, 1, 1, 1))
    assert [float(layer[..., 2].mean()) for layer in targets] == [1, 1, 0, 0]
    assert [float(layer[..., 20].mean()) for layer in targets] == [0, 1, 1, 1]


def test_face_crop_keeps_mask_aligned(masked_photos):
    photo = load_photo(Path("photos/astronaut.jpg"), "masks")
    photo, rng = photo._replace(rgb=photo.face_mask), np.random.default_rng(0)
    assert photo.face_box == pytest.approx(np.array((180, 60, 90, 120)) * len(photo.rgb) / 512, abs=1)
    for _ in range(10):
        rgb, _, mask = crop_photo(photo, 128, True, rng)
        assert mask[..., 0].any() and np.array_equal(rgb, mask)


def test_faces_recipe_fine_tunes_the_shipped_model(masked_photos):
    overrides = [f"data.cartoons={[str(EXAMPLES / 'references')]}", "data.crop=64", "data.batch=2", "train.images=4"]
    recipe = load_recipe("faces", [*masked_photos, *overrides, "train.optimizer=adam", "train.warmup_images=0"])
    trained, shipped = load_weights(train_model(recipe, Path("run"), threads=1)), load_weights("best")
    changes = [(tensor - shipped.networks[key]).abs().max() for key, tensor in trained.networks.items()]
    assert 0 < max(changes) < 0.01
    assert trained.extras["styles"].keys() == shipped.extras["styles"].keys()
