"""CartoonRenderer as published: its losses against known values, and its recipe on a VGG of toy widths."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import celwright
from celwright.training.data.pool import LoaderContext
from celwright.training.export import export_model
from celwright.training.networks import vgg
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.discriminators import (
    MultiScaleDiscriminator,
    compute_least_squares_loss,
    compute_log_loss,
)
from celwright.training.networks.paper_renderer import PaperRenderer
from celwright.training.networks.soft_adain import Coordinators, apply_channel_affine
from celwright.training.paper.losses import (
    compute_content_loss,
    compute_mean_std,
    compute_style_loss,
    reconstruction_loss,
)
from celwright.training.paper.task import PaperTask
from celwright.training.recipe_files import load_recipe
from celwright.training.train import train_model
from celwright.training.weights import load_weights
from support.images import EXAMPLES, abs_difference, load_example

TOY = ["network.renderer_widths=[8,8,8,8]", "network.summary_width=4", "network.discriminator_width=4"]
# torchvision's layer indices, and each layer's width as a multiple of the first's.
VGG19 = {0: 1, 2: 1, 5: 2, 7: 2, 10: 4, 12: 4, 14: 4, 16: 4, 19: 8, 21: 8}


def make_channel(*values):
    return torch.tensor(values, dtype=torch.float32).view(1, 1, 1, -1)


@pytest.fixture(scope="module", autouse=True)
def toy_vgg(tmp_path_factory):
    torch.manual_seed(0)
    path, tensors, before = tmp_path_factory.mktemp("hub") / "model.safetensors", {}, 3
    for index, multiplier in VGG19.items():
        weight = torch.randn(4 * multiplier, before, 3, 3) * (2 / (9 * before)) ** 0.5
        tensors |= {f"features.{index}.weight": weight, f"features.{index}.bias": torch.full([4 * multiplier], 0.1)}
        before = 4 * multiplier
    save_file(tensors, path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vgg, "download_backbone", lambda name: str(path))
        yield


@pytest.fixture(scope="module")
def load_small_recipe(tmp_path_factory):
    directory = tmp_path_factory.mktemp("images")
    shutil.copy(EXAMPLES / "coffee.jpg", directory)
    data = [
        f"data.photos=['{directory}']",
        f"data.cartoons=['{EXAMPLES / 'references'}']",
        "data.crop=64",
        "data.batch=2",
    ]
    return lambda *overrides: load_recipe("cartoon-paper", [*TOY, *data, "train.learning_rate=0.003", *overrides])


@pytest.fixture(scope="module")
def run_directory(load_small_recipe, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    export_model(
        train_model(load_small_recipe("train.images=120", "train.checkpoint_images=30"), directory, device="cpu"),
        directory / "paper.onnx",
    )
    return directory


def test_content_loss_value_and_affine_invariance():
    photo = make_channel(10, 10, 50, 50)  # normalized: -1, -1, 1, 1
    assert compute_content_loss([make_channel(10, 50, 10, 50)] * 2, [photo] * 2).item() == pytest.approx(2, abs=1e-4)
    features = 20 * torch.randn(2, 3, 8, 8)
    changed = apply_channel_affine(features, 1 + 3 * torch.rand(2, 3), 10 * torch.randn(2, 3))
    assert compute_content_loss([changed], [features]).item() == pytest.approx(0, abs=1e-4)


def test_style_loss_value_and_permutation_invariance():
    # Means 3 and 10, deviations 2 and 6.
    assert compute_style_loss([make_channel(1, 5)], [make_channel(4, 16, 16, 4)]).item() == pytest.approx(
        (7 + 4) / 2, abs=0.01
    )
    # Two channels, whose means are off by 1 and 7.
    pair = torch.cat([make_channel(1, 1), make_channel(7, 7)], 1)
    assert compute_style_loss([pair] * 2, [0 * pair] * 2).item() == pytest.approx(((1 + 49) / 2) ** 0.5 / 2)
    assert compute_style_loss([make_channel(1, 5)], [make_channel(5, 1)]).item() == 0


def test_reconstruction_loss_is_scaled_to_paper_crop():
    for side in (64, 256):
        assert reconstruction_loss(torch.zeros(2, 3, side, side), torch.full((2, 3, side, side), 0.5)) == 49152


def test_adversarial_loss_values():
    logits = torch.tensor([np.log(3)])  # a probability of 3/4 of being real
    assert [compute_log_loss(logits, side).item() for side in (True, False)] == pytest.approx(
        [np.log(4 / 3), np.log(4)]
    )
    assert [compute_least_squares_loss(torch.tensor([0.25]), side).item() for side in (True, False)] == [0.5625, 0.0625]


@pytest.mark.parametrize(("is_soft", "weight"), [(True, 0.75), (False, 1)])
def test_output_has_blended_statistics(is_soft, weight):
    blocks, photo, style = Coordinators([1], 2, is_soft), make_channel(1, 5), make_channel(4, 16)
    torch.nn.init.zeros_(blocks[0].weigh[2].weight)
    torch.nn.init.constant_(blocks[0].weigh[2].bias, np.log(3))
    [change] = blocks(blocks.compute_statistics([photo], False), blocks.compute_statistics([style], True))
    actual = [part.item() for part in compute_mean_std(apply_channel_affine(photo, *change))]
    assert actual == pytest.approx([3 + 7 * weight, 2 + 4 * weight], abs=0.01)


def test_discriminator_matches_munit_sizes():
    with torch.device("meta"):
        network = MultiScaleDiscriminator(64)
        assert [scale.shape[-1] for scale in network(torch.empty(1, 3, 256, 256))] == [16, 8, 4]
    weights = 16 * (3 * 64 + 64 * 128 + 128 * 256 + 256 * 512) + 512
    assert sum(map(torch.numel, network.parameters())) == 3 * (weights + 64 + 128 + 256 + 512 + 1)


def test_vgg_calibration_normalizes_mean_activations():
    network, images = vgg.Vgg("timm/vgg19.tv_in1k"), torch.rand(4, 3, 32, 32) * 2 - 1
    network.calibrate(images)
    taps = network(images)
    assert [tuple(tap.shape[1:3]) for tap in taps] == [(4, 32), (8, 16), (16, 8), (32, 4)]
    assert [tap.mean((0, 2, 3)).median().item() for tap in taps] == pytest.approx([1] * 4, abs=0.01)
    assert list(network.state_dict()) == ["gains"]


@pytest.mark.parametrize("scales", [1, 4])
def test_single_scale_uses_only_coarsest_features(load_small_recipe, scales):
    recipe = load_small_recipe(f"method.scales={scales}")
    network = PaperRenderer(recipe.network, recipe.method)
    features = network.encoder(torch.rand(1, 3, 32, 32))
    changed = [*(2 * scale for scale in features[:-1]), features[-1]]
    assert torch.equal(network.render(features), network.render(changed)) == (scales == 1)


def test_training_lowers_losses_on_fixed_batch(load_small_recipe, run_directory):
    torch.manual_seed(0)
    task = PaperTask(load_small_recipe(), torch.device("cpu"), LoaderContext(run_directory, 1, lambda *_: None, 10**9))
    *_, before = task.compute_updates(task.fixed_batch)
    load_weights(run_directory / "checkpoint.safetensors").load_into("generator", task.generator, "")
    *_, after = task.compute_updates(task.fixed_batch)
    assert all(after.losses[name] < 0.8 * before.losses[name] for name in ("style", "reconstruction"))


@pytest.mark.parametrize("loss", ["content", "style", "reconstruction", "adversarial"])
def test_each_loss_can_be_ablated(load_small_recipe, run_directory, tmp_path, loss):
    recipe = load_small_recipe(f"loss.{loss}=0", "method.blend=adain", "train.images=2")
    train_model(recipe, tmp_path, str(run_directory / "checkpoint.safetensors"), "cpu")
    logged = {tag[5:] for tag in EventAccumulator(str(tmp_path)).Reload().Tags()["scalars"] if tag.startswith("loss/")}
    assert logged - {"discriminator"} == {"content", "style", "reconstruction", "adversarial"} - {loss}
    assert ("discriminator" in logged) == (loss != "adversarial")


def test_exported_model_matches_network_at_any_tile_size(run_directory):
    photo, reference = load_example("astronaut.jpg", (304, 240)), load_example("references/house.png", (400, 400))
    weights = load_weights(run_directory / "checkpoint.safetensors")
    network = PaperRenderer(weights.recipe.network, weights.recipe.method)
    weights.load_into("generator", network, "")
    with torch.no_grad():
        photo_features, style_features = (
            network.encoder(to_signed(torch.tensor(rgb).permute(2, 0, 1)[None])) for rgb in (photo, reference)
        )
        compute_statistics = network.coordinators.compute_statistics
        expected = (
            network(
                photo_features, compute_statistics(photo_features, False), compute_statistics(style_features, True)
            )[0]
            * 128
            + 128
        ).clamp(0, 255)
    for tile in (0, 64):
        result = celwright.cartoonize(photo, reference, model=run_directory / "paper.onnx", tile=tile)
        assert abs_difference(result, expected.permute(1, 2, 0)).max() <= 1


def test_committed_weights_match_recipe_and_exclude_vgg():
    path = EXAMPLES.parent / "models" / "cartoon-paper.safetensors"
    weights, recipe = load_weights(path), load_recipe("cartoon-paper-small")
    assert (weights.recipe, weights.images) == (recipe, recipe.train.images) and path.stat().st_size < 20e6
    assert [name for name in weights.networks if "encoder" in name] == ["generator.encoder.gains"]


@pytest.mark.parametrize("size", [(1, 1), (333, 201)])
def test_tiled_equals_untiled_at_odd_sizes(run_directory, size):
    photo = load_example("cat.jpg", size)
    untiled, tiled = (celwright.cartoonize(photo, model=run_directory / "paper.onnx", tile=tile) for tile in (0, 100))
    assert untiled.shape == photo.shape and abs_difference(untiled, tiled).max() <= 1


@pytest.mark.parametrize("control", ["strength", "ink", "color"])
def test_unsupported_control_is_rejected(run_directory, cli, control):
    result = cli(
        "cartoonize", EXAMPLES / "cat.jpg", "-o", "a.png", "--model", run_directory / "paper.onnx", f"--{control}=2"
    )
    assert result.status == 1 and result.err[0].endswith(f"has no {control} control") and not Path("a.png").exists()
