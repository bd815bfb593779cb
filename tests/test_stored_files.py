"""Files written by release 0.1.0 load and run. Do not edit the fixtures; see tests/generate_fixtures.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import celwright
from support.float_models import write_float_model
from support.images import abs_difference
from tests.interface import FIXTURES, list_header_keys, list_json_keys, read_safetensors

PHOTO = FIXTURES / "images" / "photo.png"
DATASET_COMMAND = "dataset meshes -o dataset --setting varied --views 2 --size 64 --subdivide 0"
BATCH_SIZE = 4  # of both stored recipes


@pytest.fixture
def stored_files(cli, tmp_path):
    """Copy the fixtures into the working directory of `cli`."""
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)


def get_file_versions(pattern):
    """Atomic writes replace the inode, so a rewrite is detected even if the contents are equal."""
    versions = {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path().glob(pattern)}
    assert versions
    return versions


def assert_images_close(actual, expected_path):
    errors = abs_difference(actual, Image.open(FIXTURES / expected_path))
    assert errors.mean() < 0.5 and np.percentile(errors, 99) <= 4


def test_cartoon_model_reproduces_release_output():
    assert celwright.styles(FIXTURES / "cartoon.onnx") == {"own": "A test style"}
    assert_images_close(celwright.cartoonize(PHOTO, model=FIXTURES / "cartoon.onnx"), "expected/cartoon.png")


def test_line_model_reproduces_release_output():
    drawing = celwright.extract_lines(PHOTO, model=FIXTURES / "lines.onnx", scale="native")
    assert_images_close(drawing.coverage(), "expected/lines.png")


def test_built_in_style_reproduces_release_output(tmp_path):
    cartoon = celwright.cartoonize(PHOTO, "comic", model=write_float_model("fast", tmp_path))
    assert_images_close(cartoon, "batch/photo.cartoon.png")


@pytest.mark.parametrize("task", ["cartoon", "lines"])
def test_checkpoint_resumes_with_stored_recipe_and_data(cli, stored_files, task):
    checkpoint = Path("runs", task, "checkpoint.safetensors")
    checkpoint.parent.mkdir(parents=True)
    shutil.copy(f"{task}-checkpoint.safetensors", checkpoint)
    stored_header, stored = read_safetensors(checkpoint)
    image_count = stored_header["images"] + 2 * BATCH_SIZE

    result = cli("train", f"{task}.toml", "--device=cpu", f"--set=train.images={image_count}")
    assert (result.status, result.out, result.err) == (0, [str(checkpoint)], [])

    header, resumed = read_safetensors(checkpoint)
    assert header["images"] == image_count
    assert set(list_header_keys(stored_header)) <= set(list_header_keys(header))
    assert set(list_json_keys(stored_header["recipe"], "")) <= set(list_json_keys(header["recipe"], ""))
    # Optimizer state is keyed by parameter index, so this also pins the order of the parameters.
    assert {key: value.shape for key, value in resumed.items()} == {key: value.shape for key, value in stored.items()}
    assert {float(resumed[key]) for key in resumed if key.endswith(".step")} == {image_count / BATCH_SIZE}
    # The learning rate has almost decayed to 0, whereas a restart would move the weights by 0.1 or more.
    weight_keys = [key for key in stored if key.startswith("networks.") and key.endswith(".weight")]
    assert 0 < max(abs_difference(resumed[key], stored[key]).max() for key in weight_keys) < 0.01


def test_weights_initialize_training(cli, stored_files):
    overrides = [f"--set=train.images={BATCH_SIZE}", "--set=train.learning_rate=1e-9"]
    result = cli("train", "lines.toml", "--init", "lines-weights.safetensors", "--device=cpu", *overrides)
    assert (result.status, result.err) == (0, [])
    (_, stored), (_, trained) = map(read_safetensors, ("lines-weights.safetensors", result.out[0]))
    assert max(abs_difference(trained[key], stored[key]).max() for key in stored) < 1e-6


def test_dataset_is_not_rebuilt(cli, stored_files):
    """The stamps hash `repr(Settings)`, so this pins that class's name, fields and field order."""
    versions = get_file_versions("dataset/*/*")
    result = cli(*DATASET_COMMAND.split())
    assert (result.status, result.err) == (0, [])
    assert get_file_versions("dataset/*/*") == versions
    actual, expected = (json.loads((root / "dataset/manifest.json").read_text()) for root in (Path(), FIXTURES))
    assert actual == expected


def test_dataset_restores_only_missing_pair(cli, stored_files):
    versions = get_file_versions("dataset/*/*.001.png")
    Path("dataset/cartoons/box.off.000.png").unlink()
    assert cli(*DATASET_COMMAND.split()).status == 0
    assert get_file_versions("dataset/*/*.001.png") == versions
    assert_images_close(Image.open("dataset/cartoons/box.off.000.png"), "dataset/cartoons/box.off.000.png")


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cartoonize images -o batch --model fast --style comic", "batch/photo.cartoon.png"),
        (
            "cartoonize images -o batch-custom --model cartoon.onnx --style images/photo.png --ink 0.5",
            "batch-custom/photo.cartoon.png",
        ),
        ("lines images -o batch", "batch/photo.lines.png"),
        ("draw meshes -o batch --size 64 --subdivide 0", "batch/box.off.lines.png"),
    ],
    ids=["cartoonize", "cartoonize-with-files", "lines", "draw"],
)
def test_batch_rerun_skips_finished_output(cli, stored_files, command, output):
    """The records hash the package version and the options as JSON, so this pins their keys, order and defaults."""
    versions = get_file_versions(output)
    result = cli(*command.split())
    assert (result.status, result.out, result.err) == (0, [], [])
    assert get_file_versions(output) == versions
    Path(output).unlink()
    assert cli(*command.split()).out == [str(Path(output))]
