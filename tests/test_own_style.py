"""Fine-tuning of the cartoon model on a user's cartoons."""

import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import celwright
from celwright.imgproc.ops import lab_to_rgb, rgb_to_lab
from celwright.training.data.dead_leaves import generate_dead_leaves, sample_natural_colors
from celwright.training.data.pool import LoaderContext
from celwright.training.finetune.colors import fit_color_lut
from celwright.training.finetune.task import FinetuneTask, apply_high_pass
from celwright.training.recipe_files import load_recipe
from celwright.training.train import train_model
from celwright.training.weights import load_weights
from support.images import EXAMPLES, abs_difference, load_example
from tests.interface import read_safetensors

pytestmark = pytest.mark.usefixtures("fast_muon")
NAVY, ICE = (20, 40, 110), (170, 220, 255)


@pytest.fixture(autouse=True)
def reduce_reference_count(monkeypatch):
    """There are only two cartoons, so more samples would repeat the same measurements."""
    monkeypatch.setattr("celwright.training.finetune.task.SAMPLE_COUNT", 6)


def load_blue_image(name):
    return ImageOps.colorize(Image.fromarray(load_example(name)).convert("L"), NAVY, ICE)


@pytest.fixture(scope="module")
def small_overrides(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cartoons")
    for name in ("house", "sailing"):
        load_blue_image(f"references/{name}.png").save(directory / f"{name}.png")
    cache = tmp_path_factory.mktemp("cache")
    return [f"data.cartoons=['{directory}']", f"data.cache='{cache}'", "data.crop=64", "tuning.photos=4"]


def recolor(colors, cartoons, amount=1):
    return fit_color_lut(cartoons, amount)(np.array([colors], np.uint8).transpose(2, 0, 1))[0]


def test_lut_shifts_hue_and_keeps_lightness_monotonic():
    grays, cartoons = [[level] * 3 for level in range(0, 256, 15)], [np.asarray(load_blue_image("coffee.jpg"))]
    recolored = recolor(grays, cartoons)
    lightness, _, b = rgb_to_lab(recolored[None])[0].T
    assert (np.diff(lightness) >= 0).all() and np.ptp(lightness) > 50 and (b < -8).all()
    assert abs_difference(recolor(grays, cartoons, 0), grays).max() <= 1


def test_lut_is_identity_for_natural_colors():
    natural = lab_to_rgb(sample_natural_colors(np.random.default_rng(1), 800 * 800).reshape(800, 800, 3))
    colors = natural[0, :200]
    assert abs_difference(recolor(colors, [natural]), colors).mean() < 2


def test_grayscale_cartoons_desaturate_all_colors():
    gray = np.asarray(load_blue_image("references/house.png").convert("L").convert("RGB"))
    assert np.ptp(recolor([(220, 160, 130), (255, 0, 0), (0, 90, 255)], [gray]), axis=1).max() <= 2


@pytest.mark.parametrize("level", [0, 255])
def test_constant_cartoons_give_grayscale_lut(level):
    with np.errstate(all="raise", under="ignore"):  # the cast to uint8 would hide a NaN
        assert np.ptp(recolor([(200, 40, 40)], [np.full((16, 16, 3), level, np.uint8)])) <= 2


def test_high_pass_is_invariant_to_color_offset():
    image = torch.rand(1, 3, 24, 24)
    torch.testing.assert_close(
        apply_high_pass(image + torch.rand(1, 3, 1, 1)), apply_high_pass(image), atol=1e-4, rtol=0
    )
    assert apply_high_pass(image).std() > 0.5


def test_dead_leaves_depend_only_on_seed():
    first, repeated, other = map(generate_dead_leaves, (1, 1, 2))
    assert (first == repeated).all() and abs_difference(first, other).mean() > 10


def test_photo_pool_is_padded_with_dead_leaves(small_overrides, tmp_path):
    shutil.copy(EXAMPLES / "cat.jpg", tmp_path)
    recipe = load_recipe("own-style", [*small_overrides, f"data.photos=['{tmp_path}']"])
    task = FinetuneTask(recipe, torch.device("cpu"), LoaderContext(tmp_path, 1, lambda *_: None, 0))
    *views, seed = task.photos.groups[0]
    assert [path.name for path, _ in views] == ["cat.jpg"] * 3 and seed == 0


def test_finetuned_model_matches_colors_better_than_style_reference(small_overrides, cli):
    settings = [f"--set={text}" for text in (*small_overrides, "train.images=480", "train.warmup_images=0")]
    assert cli("train", "own-style", "--device=cpu", *settings).status == 0
    assert cli("export", "runs/own-style/checkpoint.safetensors", "-o", "own.onnx").status == 0
    assert cli("export", "runs/own-style/checkpoint.safetensors", "-o", "own.onnx").status == 1
    for private in (Path.cwd().parent.name, "site-packages"):  # the first is in the path of the training data
        assert private.encode() not in Path("own.onnx").read_bytes()
    header, tensors = read_safetensors("runs/own-style/checkpoint.safetensors")
    assert header["extras"]["controls"] == ["strength", "ink"]
    assert {key for key in tensors if key.startswith("networks.discriminator.")} == {
        f"networks.discriminator.scales.{scale}.{index}.{name}"
        for scale, index, name in product(range(3), range(0, 10, 2), ("weight", "bias"))
    }
    photo, expected = load_example("mountains.jpg", (300, 200)), load_blue_image("references/house.png")
    tuned, shipped = celwright.cartoonize(photo, model="own.onnx"), celwright.cartoonize(photo, expected)
    tuned_chroma, shipped_chroma, target = (
        rgb_to_lab(np.asarray(rgb))[..., 1:].mean((0, 1)) for rgb in (tuned, shipped, expected)
    )
    assert np.linalg.norm(tuned_chroma - target) < 0.6 * np.linalg.norm(shipped_chroma - target)
    assert np.corrcoef(rgb_to_lab(tuned)[..., 0].ravel(), rgb_to_lab(photo)[..., 0].ravel())[0, 1] > 0.85
    assert list(celwright.styles("own.onnx")) == ["own"]
    with pytest.raises(celwright.CelwrightError, match="has no color control"):
        celwright.cartoonize(photo, model="own.onnx", color=0)


def test_resumed_run_matches_uninterrupted_run(small_overrides, tmp_path):
    def run(directory, images):
        # The rate must not depend on the run's length.
        recipe = load_recipe("own-style", [*small_overrides, f"train.images={images}", "train.decay_share=0.01"])
        return load_weights(train_model(recipe, tmp_path / directory, device="cpu"))

    run("staged", 8)
    torch.testing.assert_close(run("staged", 24).networks, run("whole", 24).networks, rtol=0, atol=0)


def test_missing_cartoons_is_usage_error(cli):
    result = cli("train", "own-style")
    assert result.status == 2 and "--cartoons" in result.err[0] and not Path("runs").exists()
