"""Resuming batches, and running them on a Dask cluster."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from support.images import EXAMPLES
from support.video import make_pan_frames, write_video

CARTOONIZE = ("cartoonize", "in", "-o", "out", "--model", "fast", "--scale", "native")


def write_photos(count, size=(96, 64)):
    for index, frame in enumerate(make_pan_frames(count, size)):
        Path(f"in/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(f"in/{index % 2}/{index}.png")


def read_tree(directory):
    return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_rerun_converts_only_missing_outputs(cli):
    write_photos(4)
    write_video("in/clip.mp4", make_pan_frames(3))
    assert len(cli(*CARTOONIZE).out) == 5
    os.remove("out/1/1.cartoon.png")
    result = cli(*CARTOONIZE, "--threads", "1")
    assert (result.status, result.out) == (0, [str(Path("out/1/1.cartoon.png"))])
    assert cli(*CARTOONIZE, "--overwrite").out == []


@pytest.mark.parametrize("changed", ["in/0/0.png", "out/0/0.cartoon.png", "reference.png", "--ink=2"])
def test_stale_or_edited_output_is_neither_skipped_nor_overwritten(cli, changed):
    write_photos(1)
    Image.new("RGB", (40, 40), "red").save("reference.png")
    command = [*CARTOONIZE, "--style", "reference.png"]
    assert cli(*command).status == 0
    if changed.startswith("--"):
        command.append(changed)
    else:
        Image.new("RGB", (40, 40), "blue").save(changed)
    before = read_tree("out")
    assert "already exists" in cli(*command).err[0]
    assert read_tree("out") == before
    assert len(cli(*command, "--overwrite").out) == 1


@pytest.mark.parametrize(("command", "sample"), [("lines", "cat.jpg"), ("draw", "meshes/cow.off")])
def test_lines_and_draw_resume(cli, command, sample):
    Path("in").mkdir()
    Path("in", Path(sample).name).write_bytes((EXAMPLES / sample).read_bytes())
    first, second = (cli(command, "in", "--format", "svg") for _ in range(2))
    assert (len(first.out), second.status, second.out) == (1, 0, [])


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize("is_committed", [False, True], ids=["while writing a result", "just after it"])
def test_rerun_after_sigkill_converts_each_input_once(cli, is_committed):
    write_photos(3)
    script = f"""
import os
rename, calls = os.link, iter(range(9))
def link_and_kill(*paths):
    is_last = next(calls) == 1
    if {is_committed} or not is_last:
        rename(*paths)
    if is_last:
        os.kill(os.getpid(), 9)
os.link = link_and_kill
import celwright.__main__
"""
    killed = subprocess.run([sys.executable, "-c", script, *CARTOONIZE, "--threads=1"], check=False)
    assert killed.returncode == -signal.SIGKILL
    finished_count, rerun = len(list(Path("out").rglob("*.png"))), cli(*CARTOONIZE)
    assert (finished_count, rerun.status, len(rerun.out)) == (1 + is_committed, 0, 3 - finished_count)
    cli(*CARTOONIZE[:3], "whole", *CARTOONIZE[4:])
    assert read_tree("out") == read_tree("whole")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    common_flags = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        "address.json",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
    ]
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *common_flags], cwd=directory) for role in roles
    ]
    try:
        from distributed import Client

        with Client(scheduler_file=str(directory / "address.json"), timeout=60) as client:
            client.wait_for_workers(2, 60)
        yield json.loads((directory / "address.json").read_text())["address"], processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_dataset_matches_local(cli, cluster):
    command = ("dataset", EXAMPLES / "meshes", "--setting", "plain", "--views", "1", "--size", "64", "--subdivide", "0")
    assert cli(*command, "-o", "local").status == cli(*command, "-o", "out", "--scheduler", cluster[0]).status == 0
    assert read_tree("out") == read_tree("local")


def test_cluster_outputs_match_local_after_worker_is_killed(cli, cluster):
    write_photos(40, (320, 240))
    Path("in/broken.png").write_text("no")
    style = ("--style", "in/0/0.png")
    command = [sys.executable, "-m", "celwright", *CARTOONIZE, *style, "--scheduler", cluster[0]]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and len(list(Path("out").rglob("*.png"))) < 8:
            time.sleep(0.01)
        cluster[1].kill()
        assert len(list(Path("out").rglob("*.png"))) < 40
        errors = process.communicate(timeout=120)[1].splitlines()
    assert (process.returncode, len(errors), "broken.png: not an image" in errors[0]) == (1, 1, True)
    cli(*CARTOONIZE[:3], "local", *CARTOONIZE[4:], *style)
    assert read_tree("out") == read_tree("local")


def test_unreachable_scheduler_prints_one_error_line(cli, monkeypatch, closed_port):
    monkeypatch.setattr("celwright.batch.executors.CONNECT_TIMEOUT", 0.3)
    write_photos(1)
    result = cli(*CARTOONIZE, "--scheduler", f"127.0.0.1:{closed_port}")
    assert (result.status, len(result.err), "no Dask scheduler" in result.err[0]) == (1, 1, True)
