"""Each command as a subprocess, under resource limits, closed streams and signals."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import CELWRIGHT_COMMAND
from support.images import EXAMPLES
from support.video import make_pan_frames, write_video
from tests.odd_files import PHOTO, make_png

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")

WRITING_COMMANDS = {
    "cartoon": ["cartoonize", "photo.png", "-o", "out/a.png"],
    "video": ["cartoonize", "clip.mp4", "-o", "out/a.mp4", "--scale", "native"],
    "lines": ["lines", "photo.png", "-o", "out/a.svg"],
    "draw": ["draw", "meshes/mask.off", "-o", "out/a.png"],
    "dataset": ["dataset", "meshes", "-o", "out", "--views", "1"],
}
COMMANDS = WRITING_COMMANDS | {"styles": ["styles"], "help": ["--help"]}


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PHOTO.save("photo.png")
    write_video("clip.mp4", make_pan_frames(4))
    for directory in ("meshes", "out"):
        Path(directory).mkdir()
    shutil.copy(EXAMPLES / "meshes/mask.off", "meshes")


def run_process(arguments, prefix=(), **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run(
        [*prefix, *CELWRIGHT_COMMAND, *arguments], text=True, check=False, timeout=200, **streams | options
    )


def list_outputs():
    return [path for path in Path("out").rglob("*") if path.is_file() and path.name != "manifest.json"]


def assert_refused(result, cause):
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    assert cause in result.stderr
    assert not list_outputs()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("name", COMMANDS)
def test_no_socket_is_opened(name):
    result = run_process(
        COMMANDS[name], ["strace", "--seccomp-bpf", "-fqq", "-e", "trace=%network", "-e", "signal=none"]
    )
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", WRITING_COMMANDS)
def test_full_disk_is_reported(name):
    assert_refused(run_process(WRITING_COMMANDS[name], ["prlimit", "--fsize=300"]), "File too large")


def test_kernel_runs_when_its_cache_cannot_be_written(tmp_path):
    script = "import numpy, celwright.lines.vectorize as c; print(c.skeletonize_mask(numpy.ones((3, 9), bool)).sum())"
    line = ["env", f"NUMBA_CACHE_DIR={tmp_path}", "prlimit", "--fsize=300", sys.executable, "-c", script]
    assert 0 < int(subprocess.check_output(line)) <= 9


@pytest.mark.parametrize("name", WRITING_COMMANDS)
def test_read_only_directory_is_reported(name):
    Path("out").chmod(0o555)
    drop_privileges = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert_refused(run_process(WRITING_COMMANDS[name], drop_privileges), "Permission denied")


@pytest.mark.parametrize("name", ["cartoon", "styles", "help"])
def test_closed_pipe_is_not_an_error(name):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        assert run_process(COMMANDS[name], stdout=pipe).stderr == ""


def test_full_stdout_is_an_error():
    with open("/dev/full", "w") as full:
        assert_refused(run_process(["styles"], stdout=full), "standard output: No space left")


def test_dataset_removes_partial_files_after_sigkill(cli):
    script = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); import celwright.__main__"
    subprocess.run([sys.executable, "-c", script, *WRITING_COMMANDS["dataset"]], check=False)
    assert list(Path("out").rglob("*.part"))
    assert cli(*WRITING_COMMANDS["dataset"]).status == 0
    assert not list(Path("out").rglob("*.part"))


def test_batch_finishes_with_closed_stdout():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        result = run_process(["lines", "photo.png", "clip.mp4", "-o", "out"], stdout=pipe)
    assert (result.returncode, sorted(os.listdir("out"))) == (0, [".celwright", "clip.lines.mp4", "photo.lines.png"])


@pytest.mark.parametrize("name", ["cartoon", "video", "dataset"])
def test_ctrl_c_while_writing(name):
    script = """
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts by ignoring it
os.fsync = lambda _: signal.raise_signal(signal.SIGINT)
import celwright.__main__
"""
    result = subprocess.run([sys.executable, "-c", script, *WRITING_COMMANDS[name]], capture_output=True, check=False)
    assert (result.returncode, result.stderr, list_outputs()) == (130, b"", [])


@pytest.mark.parametrize("command", ["cartoonize", "lines"])
def test_oversized_image_is_rejected_in_little_memory(command):
    Path("huge.png").write_bytes(make_png(20_000, 20_000))
    assert_refused(
        run_process([command, "huge.png", "-o", "out", "--threads", "1"], ["prlimit", "--data=600000000"]), "250"
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["cartoonize", "wide.png", "--scale", "4", "--tile", "0"],
        ["lines", "wide.png", "--scale", "4", "--tile", "0"],
        ["draw", "meshes/mask.off", "--subdivide", "6", "--size", "8000", "--shade", "toon"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_out_of_memory_is_reported(arguments):
    PHOTO.resize((3000, 3000)).save("wide.png", compress_level=0)
    result = run_process([*arguments, "-o", "out/a.png", "--threads", "1"], ["prlimit", "--data=700000000"])
    assert_refused(result, "not enough memory")
