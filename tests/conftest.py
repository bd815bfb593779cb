import logging
import os
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from celwright.cli.app import run_cli
from support.images import EXAMPLES, load_example
from support.server import run_in_process_server, run_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

# Each of pytest-xdist's workers is pinned to one core, so that their libraries' spinning threads do not contend.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[int(worker.removeprefix("gw")) % len(cores)]])


@pytest.fixture(scope="session")
def photo():
    return load_example("astronaut.jpg", (256, 256))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def in_process_client(caplog):
    """A client of a server in this process, which tests can patch. The server must log no warning."""
    with run_in_process_server() as address, httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        yield client
    assert [record for record in caplog.get_records("call") + caplog.records if record.levelno >= logging.WARNING] == []


@pytest.fixture
def closed_port():
    """A loopback port that this process has bound, but does not listen on."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Run a command in-process in an empty directory, capturing the output of C libraries too."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capfd.readouterr()
        status = run_cli([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out.splitlines(), err=err.splitlines())

    return invoke


@pytest.fixture
def fast_muon(monkeypatch):
    from tests.muon import patch_muon_step  # imports PyTorch

    patch_muon_step(monkeypatch)


@pytest.fixture
def masked_photos(tmp_path, monkeypatch):
    """Write a photo and its face mask into a new working directory, and return the recipe overrides that name them."""
    monkeypatch.chdir(tmp_path)
    for directory in ("photos", "masks"):
        Path(directory).mkdir()
    shutil.copy(EXAMPLES / "astronaut.jpg", "photos")
    mask = np.zeros((512, 512, 3), np.uint8)
    mask[60:180, 180:270, 0] = mask[90:110, 190:260, 1] = 255
    Image.fromarray(mask).save("masks/astronaut.png")
    return ['data.photos=["photos"]', "data.face_masks=masks"]
