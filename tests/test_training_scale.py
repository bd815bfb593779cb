"""Training runs that exceed memory, span several processes, are killed, or collapse."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from celwright.errors import CelwrightError
from celwright.training import monitor
from celwright.training.data.pool import ExamplePool, LoaderContext
from celwright.training.lines.task import LinesTask
from celwright.training.recipe_files import load_recipe
from celwright.training.train import train_model
from celwright.training.weights import load_weights
from support.command import CELWRIGHT_COMMAND

TOY = ["network.widths=[8,8,8,8]", "network.discriminator_width=4", "data.crop=32", "data.batch=2", "data.judged=2"]
# Runs the CLI into whole/, then resumes in staged/ from the checkpoint at 8 images. Each process writes its batch
# hashes and final weights to RANK.json. Both runs share one launch and one process group, since startup dominates.
INSTRUMENTED_CLI = """
import functools, hashlib, json, os, pathlib, shutil, sys
from unittest.mock import patch
from torch import distributed
from celwright.cli.app import run_cli
from celwright.training.lines.task import LinesTask

def run_training(directory):
    tasks, batches, compute_updates = [], [], LinesTask.compute_updates
    def record_batch(task, batch):
        if len(batches) == 2 and os.environ["RANK"] == "0" and directory == "whole":
            shutil.copytree("whole", "staged")
            shutil.copy("whole/checkpoint.safetensors", "start.safetensors")
        tasks.append(task)
        batches.append(hashlib.sha256(batch.cartoons).hexdigest())
        return compute_updates(task, batch)
    with patch.object(LinesTask, "compute_updates", record_batch):
        assert run_cli([*sys.argv[1:], "-o", directory]) == 0
    weights = [weight.tolist() for network in tasks[0].networks.values() for weight in network.parameters()]
    return {"batches": batches, "weights": weights}

distributed.init_process_group = functools.cache(distributed.init_process_group)
with patch.object(distributed, "destroy_process_group"):
    whole = run_training("whole")
pathlib.Path(os.environ["RANK"] + ".json").write_text(json.dumps([whole, run_training("staged")]))
"""


@pytest.fixture(scope="module")
def toy_overrides(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0)
    for number in range(40):
        Image.fromarray(rng.integers(0, 256, (32, 32), np.uint8)).save(directory / f"{number}.png")
    pairs = [{"cartoon": f"{number}.png", "lines": f"{number}.png"} for number in range(40)]
    (directory / "manifest.json").write_text(json.dumps({"version": 1, "pairs": pairs}))
    return [*TOY, f"data.pairs=['{directory}']", "train.checkpoint_images=8"]


def make_train_command(overrides):
    return ["train", "lines-paper", "--device=cpu", *(f"--set={text}" for text in overrides)]


def make_number_pool(
    spare_bytes, load=lambda number: np.full(10, number, np.uint8), groups=(range(100), range(100, 125))
):
    return ExamplePool("numbers", groups, load, LoaderContext(Path(), 2, lambda *_: None, spare_bytes))


def test_pool_respects_memory_budget_and_draws_independently_of_it():
    pools = [make_number_pool(spare) for spare in (0, 300, 10**6)]
    first, *others = (np.array(pool.sample_with_fixed_seed(3000))[:, 0] for pool in pools)
    assert all((first == other).all() for other in others)
    assert [len(pool.cached) for pool in pools] == [0, 30, 125]
    assert len(set(first)) == 125 and (first < 100).mean() == pytest.approx(10 / 15, abs=0.03)


@pytest.mark.parametrize("spare_bytes", [0, 10**6])
def test_unreadable_example_is_logged_once_and_skipped(caplog, spare_bytes):
    def load(number):
        if number == 1:
            raise CelwrightError("1.png: is empty")
        return np.array(number)

    assert set(map(int, make_number_pool(spare_bytes, load, [range(3)]).sample_with_fixed_seed(50))) == {0, 2}
    assert caplog.messages == ["skipped 1.png: is empty"]
    with pytest.raises(CelwrightError, match="none of the numbers"):
        make_number_pool(spare_bytes, load, [[1]]).sample_with_fixed_seed(1)


def test_killed_run_resumes_exactly_without_memory_cache(toy_overrides, tmp_path):
    overrides, checkpoint = [*toy_overrides, "train.images=240"], tmp_path / "killed" / "checkpoint.safetensors"
    with subprocess.Popen([*CELWRIGHT_COMMAND, *make_train_command(overrides), "-o", checkpoint.parent]) as process:
        while not checkpoint.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert load_weights(checkpoint).images < 240
    resumed, uninterrupted = (
        load_weights(train_model(load_recipe("lines-paper", overrides), tmp_path / name, device="cpu", memory=memory))
        for name, memory in (("killed", 0), ("whole", 1))
    )
    torch.testing.assert_close(resumed.networks, uninterrupted.networks, rtol=0, atol=0)


def test_distributed_run_syncs_weights_shards_data_and_resumes(toy_overrides, tmp_path):
    (tmp_path / "instrumented.py").write_text(INSTRUMENTED_CLI)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    script = ["instrumented.py", *make_train_command([*toy_overrides, "train.images=24"])]
    result = subprocess.run([*launcher, "--nproc-per-node=2", *script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [str(Path(name, "checkpoint.safetensors")) for name in ("whole", "staged")]
    (first, resumed), (second, _) = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert first["weights"] == second["weights"]
    assert len({*first["batches"], *second["batches"]}) == 12
    assert load_weights(tmp_path / "start.safetensors").images == 8
    assert resumed == {"batches": first["batches"][2:], "weights": first["weights"]}


@pytest.mark.parametrize(("network", "cause"), [("generator", "collapsed"), ("discriminator", "discriminator is dead")])
def test_collapse_stops_run_and_preserves_checkpoint(toy_overrides, tmp_path, monkeypatch, network, cause):
    checkpoint = train_model(load_recipe("lines-paper", [*toy_overrides, "train.images=8"]), tmp_path, device="cpu")
    before, compute_updates = checkpoint.read_bytes(), LinesTask.compute_updates

    def zero_weights_and_update(task, batch):
        for weight in task.networks[network].parameters():
            torch.nn.init.zeros_(weight)
        return compute_updates(task, batch)

    monkeypatch.setattr(LinesTask, "compute_updates", zero_weights_and_update)
    monkeypatch.setattr(monitor, "MAX_COLLAPSED_STEPS", 10)
    with pytest.raises(CelwrightError, match=f"{cause}.* after 26 images"):
        train_model(load_recipe("lines-paper", [*toy_overrides, "train.images=100"]), tmp_path, device="cpu")
    assert checkpoint.read_bytes() == before
