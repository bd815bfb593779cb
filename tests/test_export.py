"""Every weights file in the repository exports to a model file that runs."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import save_file

import celwright
from celwright.cartoon.style import CartoonStyle
from celwright.inference.model import load_model
from celwright.training.networks import vgg
from celwright.training.quantization import graphs
from support.float_models import write_float_model
from support.images import abs_difference
from tests.interface import FIXTURES, list_model_keys, read_released_names, read_safetensors

ROOT = FIXTURES.parent.parent
PAPER_WEIGHTS = ROOT / "models" / "cartoon-paper.safetensors"
# Checkpoints are resumed in test_stored_files.py. Hidden directories and runs/ are not part of the repository.
WEIGHTS_FILES = sorted(
    path
    for directory in ROOT.glob("[!.]*/")
    if directory.name != "runs"
    for path in directory.rglob("*.safetensors")
    if not path.stem.endswith("checkpoint")
)
# By torchvision's layer index. Only the four layers that feed the renderer need VGG-16's real widths.
VGG16_WIDTHS = {0: 64, 2: 8, 5: 128, 7: 8, 10: 256, 12: 8, 14: 8, 17: 512}


@pytest.fixture(scope="module", autouse=True)
def cache_calibration_images():
    """They depend on the seed alone, and take 3 s to generate for each export."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graphs, "generate_dead_leaves", cache(graphs.generate_dead_leaves))
        yield


def write_random_vgg16(path):
    """A stand-in, since the real file is a 550 MB download."""
    generator, tensors, input_width = torch.Generator().manual_seed(0), {}, 3
    for index, width in VGG16_WIDTHS.items():
        weight = torch.randn(width, input_width, 3, 3, generator=generator) / (9 * input_width) ** 0.5
        tensors |= {f"features.{index}.weight": weight, f"features.{index}.bias": torch.zeros(width)}
        input_width = width
    save_file(tensors, path)
    return str(path)


def run_model(model, task, image):
    if task == "lines":
        return celwright.extract_lines(image, model=model, scale="native").coverage()
    return celwright.cartoonize(image, model=model)


def check_paper_model(model, image):
    # The header has the legacy style as stored, so this file also stands for those that release 0.1.0 exported.
    assert set(list_model_keys(model)) >= read_released_names("model cartoon-paper")
    assert celwright.styles(model) == {"average": "The mean of some training cartoons"}
    default, blended = (celwright.cartoonize(image, style, model=model) for style in (None, ["average", image]))
    assert default.shape == blended.shape == image.shape
    assert default.std() > 5 and abs_difference(default, blended).mean() > 1


def test_glob_finds_weights_files():
    assert {path.stem for path in WEIGHTS_FILES} >= {"best", "fast", "lines-fast", "cartoon-paper", "lines-weights"}


@pytest.mark.parametrize("path", WEIGHTS_FILES, ids=lambda path: path.stem)
def test_weights_file_exports_and_runs(cli, monkeypatch, tmp_path, photo, path):
    monkeypatch.setattr(vgg, "download_backbone", lambda backbone: write_random_vgg16(tmp_path / "vgg.safetensors"))
    task, exported = read_safetensors(path)[0]["recipe"]["task"], Path("exported.onnx")
    is_shipped = path.with_suffix(".onnx").exists()
    result = cli("export", path.stem if is_shipped else path, "-o", exported)
    assert (result.status, result.err) == (0, [])
    assert b"site-packages" not in exported.read_bytes()
    if task == "cartoon-paper":
        check_paper_model(exported, photo[:48, 80:144])
        return

    task = "cartoon" if task == "faces" else task
    reference = path.with_suffix(".onnx") if is_shipped else FIXTURES / "lines.onnx"
    is_integer = load_model(exported, task).is_int8
    assert load_model(exported, task).metadata.receptive_radius == load_model(reference, task).metadata.receptive_radius
    if is_shipped:
        assert is_integer == load_model(reference, task).is_int8
        assert read_released_names(f"model {path.stem}") <= set(list_model_keys(exported))
    actual, expected = (run_model(write_float_model(model, "."), task, photo) for model in (exported, reference))
    assert np.ptp(expected) > 100
    assert abs_difference(actual, expected).max() <= 1


def test_legacy_style_is_migrated():
    stored = read_safetensors(PAPER_WEIGHTS)[0]["extras"]["styles"]["average"]
    migrated = CartoonStyle.from_dict(stored).to_json()
    assert (migrated["grain"], migrated["tones"]) == (0, [22, 48, 62, 76])
    for key in ("description", "flatness", "line_width", "line_colour", "palette_amount", "strength"):
        np.testing.assert_allclose(migrated[key], stored[key], rtol=1e-6, atol=1e-6)
    for key in ("shares", "chroma_sums"):
        histogram = np.reshape(migrated[key], (6, 24))
        np.testing.assert_allclose(histogram.sum(0), stored[key], atol=1e-6)
        assert histogram[:, :2].argmax(0).tolist() == [4, 3]  # mean lightnesses of 76 and 64; levels 75 and 60


@pytest.mark.parametrize(
    "path", [FIXTURES / "cartoon.onnx", ROOT / "src/celwright/weights/best.onnx"], ids=["own", "best"]
)
def test_style_json_round_trips(path):
    header = json.loads({entry.key: entry.value for entry in onnx.load(path).metadata_props}["celwright"])
    for stored in header["styles"].values():
        written = CartoonStyle.from_dict(stored).to_json()
        assert written.keys() == stored.keys() and written.pop("summary") == stored["summary"]
        for key, value in written.items():
            np.testing.assert_allclose(value, stored[key], rtol=1e-6, atol=1e-6)
