import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import celwright
from celwright.inference.model import HEADER_KEY, load_model
from celwright.resources import WEIGHTS_DIRECTORY
from celwright.training.networks.cartoon_renderer import CartoonRenderer
from celwright.training.recipe_files import load_recipe
from celwright.training.train import train_model
from celwright.training.weights import load_weights, strip_private_paths
from support.float_models import write_float_model
from support.images import EXAMPLES, abs_difference

pytestmark = pytest.mark.usefixtures("fast_muon")
SMALL = ["data.crop=48", "data.photos_per_batch=2", "train.warmup_images=8", "train.checkpoint_images=16"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("private-directory")
    for kind, name in (("photos", "coffee.jpg"), ("cartoons", "mountains.jpg")):
        (directory / kind).mkdir()
        shutil.copy(EXAMPLES / name, directory / kind)
    (directory / "photos" / "broken.jpg").write_text("no")
    paths = [f"data.{kind}=['{directory / kind}']" for kind in ("photos", "cartoons")]
    return [*paths, f"data.cache='{directory / 'cache'}'", *SMALL]


def test_training_lowers_loss_logs_samples_and_skips_invalid_file(data, tmp_path, caplog):
    train_model(load_recipe("fast", [*data, "train.images=360", "train.checkpoint_images=120"]), tmp_path, device="cpu")
    events = EventAccumulator(str(tmp_path), {"images": 0}).Reload()
    losses = [event.value for event in events.Scalars("loss/fill")]
    assert losses[-1] < 0.6 * losses[0]
    assert [event.step for event in events.Images("samples")] == [120, 240, 360]
    assert "broken.jpg" in caplog.text


def test_resumed_run_matches_uninterrupted_run(data, tmp_path):
    recipe, resumed_at = load_recipe("fast", [*data, "train.images=32"]), []

    def interrupt(stage, done, total):
        if stage == "training" and done == 20:
            raise KeyboardInterrupt

    def record_progress(stage, done, total):
        if stage == "training":
            resumed_at.append(done)

    with pytest.raises(KeyboardInterrupt):
        train_model(recipe, tmp_path / "broken", device="cpu", progress=interrupt)
    resumed = load_weights(train_model(recipe, tmp_path / "broken", device="cpu", progress=record_progress))
    uninterrupted = load_weights(train_model(recipe, tmp_path / "whole", device="cpu"))
    assert resumed_at[0] == 16
    torch.testing.assert_close(resumed.networks, uninterrupted.networks)


def test_divergence_preserves_checkpoint(data, tmp_path):
    checkpoint = train_model(load_recipe("fast", [*data, "train.images=4"]), tmp_path, device="cpu")
    before = checkpoint.read_bytes()
    with pytest.raises(celwright.CelwrightError, match="not a number"):
        train_model(load_recipe("fast", [*data, "train.images=16", "train.learning_rate=1e30"]), tmp_path, device="cpu")
    assert checkpoint.read_bytes() == before


def test_training_from_shipped_weights_adds_custom_style(data, cli, photo):
    Image.fromarray(photo).save("mine.png")
    overrides = ["train.images=8", "train.learning_rate=1e-6", f"styles.mine.reference='{Path('mine.png').resolve()}'"]
    overrides.append("styles.mine.fit=true")
    result = cli("train", "fast", "--init", "fast", *(f"--set={override}" for override in (*data, *overrides)))
    assert (result.status, result.out) == (0, [str(Path("runs/fast/checkpoint.safetensors"))])
    assert cli("export", result.out[0], "-o", "own.safetensors").status == 0
    assert cli("export", result.out[0], "-o", "own.safetensors").status == 1
    tuned = load_weights("own.safetensors")
    assert not tuned.optimizers
    torch.testing.assert_close(tuned.networks, load_weights("fast").networks, atol=1e-4, rtol=1e-3)
    for private in ("private-directory", Path.cwd().name, "site-packages"):
        assert private.encode() not in Path("own.safetensors").read_bytes()

    # The weights are still fast's, so its graphs stand in for an ONNX export, which is slow. test_export.py exports
    # fast, and test_own_style.py a checkpoint.
    model = onnx.load(write_float_model("fast", "."))
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    header = json.loads(metadata[HEADER_KEY]) | tuned.extras
    onnx.helper.set_model_props(model, metadata | {HEADER_KEY: json.dumps(header)})
    onnx.save(model, "own.onnx")
    assert list(celwright.styles("own.onnx")) == [*celwright.styles(), "mine"]
    builtin, from_reference = (celwright.cartoonize(photo, style, model="own.onnx") for style in ("mine", photo))
    assert abs_difference(builtin, from_reference).max() <= 2


def test_expansion_preserves_network_output(data, tmp_path):
    recipe = load_recipe("best", [*data, "train.images=4", "train.learning_rate=1e-12"])
    tile, outputs = torch.rand(1, 3, 64, 64), []
    for source in (train_model(recipe, tmp_path, "fast", "cpu"), "fast"):
        weights = load_weights(source)
        weights.load_into("generator", network := CartoonRenderer(weights.recipe.network), source)
        statistics = network.coordinators.compute_statistics(features := network.encoder(tile), as_style=False)
        outputs.append(network(features, statistics, statistics, torch.ones(1, 1)))
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=0)
    with pytest.raises(celwright.CelwrightError, match="sizes are not the recipe's"):
        train_model(load_recipe("fast", data), tmp_path / "shrunk", "best", "cpu")


def test_loss_is_zero_with_identical_mentor(data, tmp_path):
    train_model(
        load_recipe("fast", [*data, "train.images=4", "mentor.weights=fast", "mentor.share=1"]), tmp_path, "fast"
    )
    assert EventAccumulator(str(tmp_path)).Reload().Scalars("loss/fill")[0].value < 0.005


@pytest.mark.parametrize(("name", "recipe_name", "max_bytes"), [("fast", "fast-mentored", 5e6), ("best", "faces", 1e7)])
def test_shipped_weights_match_shipped_recipe(name, recipe_name, max_bytes):
    weights, recipe = load_weights(name), load_recipe(recipe_name)
    in_model = type(recipe).model_validate(load_model(name, "cartoon").metadata.recipe)  # later keys get defaults
    assert strip_private_paths(weights.recipe) == strip_private_paths(recipe) == in_model.model_dump()
    assert weights.images >= recipe.train.images
    assert sum(path.stat().st_size for path in WEIGHTS_DIRECTORY.glob(f"{name}.*")) <= max_bytes


def test_pickle_file_is_rejected(cli):
    torch.save({"weights": np.zeros(3)}, "old.pt")
    result = cli("export", "old.pt", "-o", "model.onnx")
    assert result.status == 1
    assert result.err[0].startswith("celwright: old.pt: not celwright weights")


def test_newer_format_version_is_reported(cli, monkeypatch):
    model = onnx.load(WEIGHTS_DIRECTORY / "fast.onnx")
    onnx.helper.set_model_props(model, {HEADER_KEY: '{"version": 99}'})
    onnx.save(model, "new.onnx")
    with monkeypatch.context() as patch:
        patch.setattr("celwright.training.weights.FORMAT_VERSION", 99)
        load_weights("fast").save(Path("new.safetensors"))
    for command in (["styles", "--model", "new.onnx"], ["export", "new.safetensors", "-o", "out.onnx"]):
        assert "needs a newer celwright" in cli(*command).err[0]
