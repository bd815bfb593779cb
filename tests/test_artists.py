"""The `artists` recipe at a tiny size, with a random stand-in for VGG-16."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import celwright
from celwright.cartoon.ink import CoverageRenderer
from celwright.training.artists.losses import LossBalancer
from celwright.training.export import export_model
from celwright.training.networks import style_code, vgg
from celwright.training.recipe_files import load_recipe
from celwright.training.train import train_model
from celwright.training.weights import load_weights
from support.images import EXAMPLES, abs_difference

TINY_WIDTH = 8


@pytest.fixture
def overrides(tmp_path, monkeypatch, masked_photos):
    """Recipe overrides for a tiny run. VGG keeps its layers, at a width of TINY_WIDTH."""
    layers = [(name, index, TINY_WIDTH if index else 3, TINY_WIDTH) for name, index, _, _ in style_code.VGG_LAYERS]
    generator, tensors = torch.Generator().manual_seed(0), {}
    for _, index, inputs, outputs in layers:
        weight = torch.randn(outputs, inputs, 3, 3, generator=generator) / (4.5 * inputs) ** 0.5
        tensors |= {f"features.{index}.weight": weight, f"features.{index}.bias": torch.full((outputs,), 0.1)}
    save_file(tensors, tmp_path / "vgg.safetensors")
    monkeypatch.setattr(vgg, "download_backbone", lambda backbone: str(tmp_path / "vgg.safetensors"))
    monkeypatch.setattr(style_code, "VGG_LAYERS", layers)
    return [
        *(*masked_photos, f"data.cartoons={[str(EXAMPLES / 'references')]}"),
        *("data.crop=64", "data.batch=2", "data.face_share=0.8", "mentor.weights=fast", "method.supervised_steps=1"),
        *(
            "network.encoder_widths=[8,8,8,8]",
            "network.renderer_widths=[8,8,8,8]",
            "network.renderer_depths=[1,1,1,1]",
            "network.code_size=2",
            "train.decay_share=1e-9",
        ),
        "train.seed=1",
    ]


def train_tiny_model(overrides, directory, image_count):
    recipe = load_recipe("artists", [*overrides, f"train.images={image_count}"])
    return train_model(recipe, Path(directory), threads=1)


def test_resumed_run_matches_uninterrupted_run_and_exports(overrides, photo):
    train_tiny_model(overrides, "resumed", 4)
    resumed, whole = (load_weights(train_tiny_model(overrides, name, 8)) for name in ("resumed", "whole"))
    torch.testing.assert_close(resumed.networks, whole.networks, rtol=0, atol=0)
    assert whole.networks["generator.step_count"] == 4
    assert whole.networks["balancer.norms"].min() > 0  # every loss reaches the generator
    assert whole.recipe.data.face_masks == ""

    export_model("whole/checkpoint.safetensors", Path("model.onnx"))
    options = {"style": EXAMPLES / "references/house.png", "model": "model.onnx", "scale": "native", "color": 0}
    wide = np.hstack([photo[:64]] * 3)
    untiled, tiled = (celwright.cartoonize(wide, tile=tile, **options) for tile in (0, 128))
    assert abs_difference(untiled, tiled).max() <= 1


def test_balancer_sets_gradient_norm_ratios():
    outputs = torch.ones(4, requires_grad=True)
    losses = {"content": outputs.sum(), "tone": 100 * outputs.square().sum()}
    weighted = LossBalancer({"content": 1, "tone": 3})(losses, outputs, is_measuring=True)
    norms = [float(torch.autograd.grad(loss, outputs)[0].norm()) for loss in weighted.values()]
    assert norms == pytest.approx([2, 6])


def test_dilation_widens_ink_and_leaves_fill_unchanged():
    ink, fill = np.zeros((1, 8, 21), np.uint8), np.full((8, 21, 3), 200, np.uint8)
    ink[..., 9:11] = 255
    line_widths = []
    for dilation in (0, 1):
        renderer = CoverageRenderer(2, np.zeros(3), dilation=dilation)
        row = renderer.draw(fill, renderer.compute_ink_color(fill), renderer.compute_signed_distance(ink), 1.2)[4, :, 0]
        assert (row[0], row[10]) == (200, 24)
        line_widths.append((row < 112).sum())
    assert line_widths == [2, 4]
