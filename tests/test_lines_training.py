"""The conditional GAN, its data, its scores and the paper's protocol, all at toy sizes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import celwright
from celwright.cli.app import run_cli
from celwright.resources import WEIGHTS_DIRECTORY
from celwright.training.data.images import find_image_groups
from celwright.training.lines.examples import list_training_pairs, load_photo_example
from celwright.training.networks.discriminators import make_patch_gan
from celwright.training.networks.line_generators import UNet, make_line_generator
from celwright.training.onnx_graphs import measure_receptive_radius
from celwright.training.recipe_files import load_recipe
from celwright.training.train import train_model
from celwright.training.weights import load_weights
from support.images import EXAMPLES, abs_difference
from tests.shapes import make_box, make_sphere, make_torus

pytestmark = pytest.mark.usefixtures("fast_muon")
CLIPART = """<svg xmlns="http://www.w3.org/2000/svg" width="96" height="96">
<path d="M8 48H88" style="fill:none;stroke:#000000;stroke-width:2"/><path d="M8 90H88" stroke="yellow"/>
<rect x="40" y="11" width="30" height="70" fill="#c04020" stroke="black" stroke-width="2"/></svg>"""
TOY_UNET = ["network.widths=[8,8,8,8]", "network.discriminator_width=4", "data.crop=32", "data.batch=2"]


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("private-directory")
    for name in ("meshes", "clipart", "cartoons"):
        (root / name).mkdir()
    meshes = {"ring": make_torus(steps=20), "ball": make_sphere(1, 1), "box": make_box(), "slab": make_box(1, 2, 3)}
    for name, mesh in meshes.items():
        trimesh.Trimesh(*mesh).export(root / "meshes" / f"{name}.stl")
    (root / "clipart" / "a.svg").write_text(CLIPART)
    shutil.copy(EXAMPLES / "references" / "house.png", root / "cartoons")
    for source, setting in (("meshes", "varied"), ("clipart", "ink")):
        arguments = ["dataset", root / source, "-o", root / setting, "--setting", setting, "--size=96", "--folds=4"]
        assert run_cli([str(argument) for argument in arguments]) == 0
    return root


def load_small_recipe(data_root, *overrides):
    data = [
        f"data.pairs=['{data_root / 'varied'}', '{data_root / 'ink'}']",
        f"data.cartoons=['{data_root / 'cartoons'}']",
    ]
    sizes = ["data.crop=48", "data.batch=4", "data.held_out_folds=[1]", "train.warmup_images=8"]
    return load_recipe("lines-fast", [*data, *sizes, *overrides])


def test_paper_networks_match_pix2pix_sizes():
    with torch.device("meta"):
        generator, discriminator = make_line_generator(load_recipe("lines-paper").network), make_patch_gan(4, 64)
        assert generator(torch.empty(2, 3, 256, 512)).shape == (2, 1, 256, 512)
        assert discriminator(torch.empty(2, 4, 256, 256)).shape == (2, 1, 30, 30)
    assert [round(sum(map(torch.numel, net.parameters())) / 1e5) for net in (generator, discriminator)] == [544, 28]
    probe = torch.rand(1, 4, 256, 256, requires_grad=True)
    make_patch_gan(4, 4).eval()(probe)[0, 0, 15, 15].backward()
    assert probe.grad.abs().sum((0, 1, 2)).count_nonzero() == 70


@pytest.mark.parametrize("levels", [4, 5])
def test_unet_receptive_radius_is_at_most_three_strides(levels):
    assert 2 * 2**levels < measure_receptive_radius(UNet([2] * levels, 1).eval(), 2**levels) <= 3 * 2**levels


def test_clipart_ink_equals_visible_dark_strokes(data_root):
    expected = np.zeros((96, 96), bool)
    expected[47:49, 8:88] = expected[10:82, 39:71] = True
    expected[12:80, 41:69] = False
    assert (np.asarray(Image.open(data_root / "ink" / "lines" / "a.svg.000.png"))[..., 0] == 255 * ~expected).all()


def test_held_out_folds_and_paths_are_excluded(data_root):
    data = load_small_recipe(data_root, "data.held_out_paths=['ring']").data
    all_pairs = json.loads((data_root / "varied" / "manifest.json").read_text())["pairs"]
    expected = {pair["source"] for pair in all_pairs if pair["fold"] != 1} - {"ring.stl"} | {"a.svg"}
    assert {pair.source for pair in list_training_pairs(data)} == expected


def test_held_out_images_are_excluded():
    assert [[path.stem for path in group] for group in find_image_groups([EXAMPLES], ["references/s", "c", "m"])] == [
        ["astronaut"],
        ["diver", "house"],
    ]


@pytest.mark.parametrize("is_portrait", [True, False])
def test_eye_is_ink_in_portraits_and_unlabeled_in_other_photos(tmp_path, is_portrait):
    image = np.full((384, 384, 3), (215, 160, 130), np.uint8)
    image[190:193, 185:197] = (110, 70, 55)
    Image.fromarray(image).save(tmp_path / "face.png")
    labels = load_photo_example((tmp_path / "face.png", 1), tmp_path, is_portrait).labels
    assert (labels[191, 191, 1] > 127, labels[191, 191, 3] > 0) == (is_portrait, is_portrait)
    assert not labels[:150, :, :2].any() and labels[:150, :, 2:].all()


def test_training_lowers_overlap_loss(data_root, tmp_path):
    train_model(load_small_recipe(data_root, "train.images=400", "train.checkpoint_images=100"), tmp_path, device="cpu")
    events = EventAccumulator(str(tmp_path)).Reload()
    losses = [event.value for event in events.Scalars("loss/overlap")]
    assert losses[-1] < 0.8 * losses[0]
    assert {"loss/discriminator", "loss/adversarial"} < set(events.Tags()["scalars"])


def test_self_training_runs_and_stores_no_labeler_path(data_root, tmp_path):
    labeler = shutil.copy(WEIGHTS_DIRECTORY / "lines-fast.safetensors", data_root)
    overrides = [f"data.labeler='{labeler}'", f"data.pairs=['{data_root / 'varied'}', '{data_root / 'ink'}']"]
    recipe = load_recipe("lines-fast-tuned", [*overrides, "data.crop=48", "data.batch=4", "train.images=8"])
    weights = load_weights(train_model(recipe, tmp_path, "lines-fast", "cpu"))
    assert (weights.images, weights.recipe.data.labeler) == (8, "lines-fast.safetensors")


def test_resumed_gan_matches_uninterrupted_run(data_root, tmp_path):
    recipe = load_small_recipe(data_root, "train.images=24", "train.checkpoint_images=8")

    def interrupt(stage, done, total):
        if stage == "training" and done == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model(recipe, tmp_path / "broken", device="cpu", progress=interrupt)
    resumed, uninterrupted = (
        load_weights(train_model(recipe, tmp_path / name, device="cpu")) for name in ("broken", "whole")
    )
    torch.testing.assert_close(resumed.networks, uninterrupted.networks)
    assert b"private-directory" not in (tmp_path / "whole" / "checkpoint.safetensors").read_bytes()


def test_shipped_weights_match_recipe_and_size_limit():
    weights, recipe = load_weights("lines-fast"), load_recipe("lines-fast")
    assert weights.recipe == recipe and weights.images >= recipe.train.images
    assert (WEIGHTS_DIRECTORY / "lines-fast.onnx").stat().st_size <= 5_000_000


def test_evaluate_prints_expected_scores(cli):
    cartoon, lines = np.full((2, 64, 100), 255, np.uint8)
    cartoon[10] = lines[10] = lines[40] = 0
    for name, image in (("a.png", cartoon), ("b.png", lines)):
        Image.fromarray(image).save(name)
    Path("manifest.json").write_text('{"version": 1, "pairs": [{"cartoon": "a.png", "ink": "b.png"}]}')
    result = cli("evaluate", ".")
    assert "| Threshold | 0.667 | 1.000 | 0.500 | 0.000 | 18.1 |" in result.out
    assert "| Blank page | 0.000 | 0.000 | 0.000 | 0.000 | 15.1 |" in result.out
    assert result.out[2].startswith("| The model | 0.667")
    assert cli("evaluate", ".", "--fold", 3).status == 1


def test_protocol_writes_report_resumes_and_exports_model(data_root, cli, photo):
    overrides = [*TOY_UNET, "protocol.tested_folds=1", "protocol.epochs=[1,2]"]
    command = [
        "protocol",
        "lines-paper-small",
        data_root / "meshes",
        "-o",
        "out",
        *(f"--set={text}" for text in overrides),
    ]
    assert cli(*command).out == ["out/table.md", "out/plot.png", "out/sheet.png"]
    table, model = Path("out/table.md").read_text(), Path("out/faces/fold-0/model.onnx")
    assert [table.count(row) for row in ("| 1 epochs", "| 2 epochs", "| Canny", "| Blank page")] == [3] * 4
    modified_time = model.stat().st_mtime_ns
    assert cli(*command).status == 0 and model.stat().st_mtime_ns == modified_time
    assert "another recipe" in cli(*command, "--set=loss.l1=1").err[0]
    untiled, tiled = (
        celwright.extract_lines(photo, model=model, scale="native", tile=tile).coverage() for tile in (0, 64)
    )
    assert untiled.shape == photo.shape[:2] and abs_difference(untiled, tiled).max() <= 1
    with pytest.raises(celwright.CelwrightError, match="no ink"):
        celwright.extract_lines(photo, model=model, kind="ink")
