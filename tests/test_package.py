"""The base install imports no optional dependency and opens no socket."""

import subprocess
import sys

import pytest

from support.images import EXAMPLES


@pytest.mark.parametrize(
    ("command", "sample", "forbidden_module"),
    [("cartoonize", "cat.jpg", "numba"), ("lines", "cat.jpg", "numba"), ("draw", "meshes/cow.off", "onnxruntime")],
)
def test_command_imports_no_extra_and_disables_telemetry(tmp_path, command, sample, forbidden_module):
    script = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
def audit(event, arguments):
    assert not event.startswith("socket."), event
    assert event != "import" or arguments[0] not in ("torch", "onnx", "pydantic", "safetensors", "pillow_heif")
    assert event != "import" or arguments[0] != "{forbidden_module}"
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.addaudithook(audit)
import celwright.__main__
"""
    arguments = [sys.executable, "-c", script, command, EXAMPLES / sample, "-o", "cat.png"]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "cat.png\n", "")
