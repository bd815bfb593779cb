"""Model metadata, the choice of pipeline, and the video pipeline's buffering."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import celwright
from celwright.cartoon.options import CartoonOptions
from celwright.inference.metadata import parse_metadata
from celwright.inference.model import HEADER_KEY
from celwright.media.image import ImageData
from celwright.resources import WEIGHTS_DIRECTORY


def read_header(name):
    properties = onnx.load(WEIGHTS_DIRECTORY / f"{name}.onnx").metadata_props
    return json.loads(next(entry.value for entry in properties if entry.key == HEADER_KEY))


@pytest.mark.parametrize("name", ["fast", "best", "lines-fast"])
def test_metadata_round_trips(name):
    header = read_header(name)
    assert json.loads(parse_metadata(header | {"unknown": 1}).to_json()) == header | {"version": 2}


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("fast", "task", "mesh"),
        ("fast", "size_multiple", 0),
        ("fast", "receptive_radius", "132"),
        ("fast", "tile", -1),
        ("fast", "styles", {}),
        ("fast", "controls", ["hue"]),
        ("fast", "working_side", None),
        ("fast", "statistics", "half"),
        ("lines-fast", "working_sides", [512]),
        ("lines-fast", "drop_specks", "no"),
        ("lines-fast", "outputs", []),
    ],
)
def test_invalid_metadata_error_names_key_and_value(tmp_path, name, key, value):
    model = onnx.load(WEIGHTS_DIRECTORY / f"{name}.onnx")
    onnx.helper.set_model_props(model, {HEADER_KEY: json.dumps(read_header(name) | {key: value})})
    onnx.save(model, path := tmp_path / "invalid.onnx")
    with pytest.raises(celwright.CelwrightError, match=f"invalid.onnx: .*{key} must be") as error:
        (celwright.Cartoonizer if name == "fast" else celwright.LineExtractor)(model=path)
    assert f"not {value!r}" in str(error.value)


def test_from_options_matches_keywords(photo):
    keywords = {"style": "comic", "strength": 1.5, "ink": 0.5, "color": 0.2, "scale": 0.5, "model": "fast"}
    actual = celwright.Cartoonizer.from_options(CartoonOptions(**keywords))(photo)
    assert np.array_equal(actual, celwright.Cartoonizer(**keywords)(photo))
    assert np.array_equal(actual, celwright.cartoonize(photo, **keywords))


def test_options_module_does_not_import_numpy():
    code = "import sys, celwright.cartoon.options; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_video_read_ahead_is_bounded():
    read_indices = []
    frames = (read_indices.append(index) or ImageData(np.zeros((32, 32, 3), np.uint8)) for index in range(40))
    results = celwright.Cartoonizer(scale="native").process_frames(frames)
    assert max(len(read_indices) - index for index, _ in enumerate(results)) <= 5
