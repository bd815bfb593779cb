"""Every job through every interface, on small, usual and ten-times inputs.

python -m benchmarks.table PHOTO CARTOON MESH [JOB...]

The inputs are cut from these. The images should have 20 megapixels, and the mesh 60,000 triangles. Linux only.
"""

import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from timeit import timeit
from typing import NamedTuple

import httpx
import numpy as np
import trimesh
from PIL import ImageOps

from benchmarks.mesh_speed import take_top_faces
from benchmarks.peers import make_peer_runner
from benchmarks.sheets import open_rgb
from benchmarks.timing import measure_command, time_interleaved
from support.command import CELWRIGHT_COMMAND
from support.flicker import PAN_STEP, make_noisy_frames
from support.server import run_server
from support.video import write_video

IMAGE_SIZES, TRIANGLES = ((640, 480), (1920, 1080), (6072, 3415)), (6_000, 96_000, 960_000)
FRAMES, MESHES, COPIES = (6, 24, 240), (2, 6, 60), (16, 8, 2)
WARM = """
import sys, time, celwright
source, target, small, rounds = sys.argv[1:]
for source in [small] + [source] * int(rounds):
    start = time.perf_counter()
    {}
    print(time.perf_counter() - start)
"""


class Job(NamedTuple):
    inputs: str
    suffix: str
    command: list[str]
    python: str | None
    route: str | None
    peer: str | None = None


CARTOON = "celwright.cartoonize(source, output=target, overwrite=True{})"
LINES = "celwright.extract_lines(source).save(target)"
JOBS = {
    "Cartoon": Job("photo", "jpg", ["cartoonize"], CARTOON.format(""), "cartoon?format=jpg&photo=", "MicroAST"),
    "Lines": Job("cartoon", "png", ["lines"], LINES, "lines?cartoon=", "Anime2Sketch"),
    "SVG": Job("cartoon", "svg", ["lines", "--format=svg"], LINES, "lines?format=svg&cartoon=", "Anime2Sketch"),
    "Mesh": Job("mesh", "png", ["draw", "--format=png"], "celwright.draw_mesh(source).save(target)", "mesh?mesh="),
    "Data set": Job("meshes", "", ["dataset"], None, None),
    "Video": Job("clip", "mp4", ["cartoonize"], CARTOON.format(""), "videos?clip=", "MicroAST"),
}


def write_input(kind, source, size, directory):
    """Write the input of this `kind` and `size` index, and return its label and path."""
    if kind in ("photo", "cartoon"):
        ImageOps.fit(open_rgb(source), IMAGE_SIZES[size]).save(path := directory / f"{kind}{size}.jpg", quality=92)
        return "{}x{}".format(*IMAGE_SIZES[size]), path
    if kind == "clip":
        frames = make_noisy_frames(np.asarray(ImageOps.fit(open_rgb(source), (1280, 720))), FRAMES[1], PAN_STEP)
        looped = ([*frames, *frames[::-1]] * 5)[: FRAMES[size]]
        return f"{FRAMES[size]} frames of 720p", write_video(directory / f"{size}.mp4", looped)
    mesh = trimesh.load_mesh(source)
    if kind == "mesh":
        mesh = mesh.subdivide_loop(size) if size else mesh
        cut = trimesh.Trimesh(*take_top_faces(mesh, TRIANGLES[size]))
        cut.export(path := directory / f"{size}.ply")
        return f"{TRIANGLES[size]:,} triangles", path
    (path := directory / f"meshes{size}").mkdir()
    for index in range(MESHES[size]):
        trimesh.Trimesh(*take_top_faces(mesh, TRIANGLES[0])).export(path / f"{index}.ply")
    return f"{MESHES[size]} meshes", path


def time_python_api(job, source, small, target, rounds):
    command = [sys.executable, "-c", WARM.format(job.python), source, target, small, str(rounds)]
    output, _, peak = measure_command(command)
    return statistics.median(map(float, output.split()[1:])), peak


def time_batch(job, source, directory, copies):
    inputs = Path(tempfile.mkdtemp(dir=directory))
    for index in range(copies):
        shutil.copy(source, inputs / f"{index}{source.suffix}")
    _, seconds, peak = measure_command([*CELWRIGHT_COMMAND, *job.command, inputs, "--quiet"])
    return seconds / copies, peak


def send_request(job, source, client):
    upload = client.post("uploads", params={"name": source.name}, content=source.read_bytes()).json()["id"]
    if job.inputs != "clip":
        return client.get(job.route + upload).raise_for_status()
    video = f"videos/{client.post(job.route + upload).json()['id']}"
    while client.get(video).json()["state"] == "running":
        time.sleep(0.05)
    return client.get(f"{video}/result").raise_for_status()


def time_http(job, source, small, directory):
    with run_server(directory) as server, httpx.Client(timeout=None, trust_env=False) as client:
        client.base_url = f"{server.address}api/"
        send_request(job, small, client)
        seconds = timeit(lambda: send_request(job, source, client), number=1)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    return seconds, f"{int(re.search(r'VmHWM:.(.*)kB', status)[1]) * 1024 / 1e6:.0f} MB"


def compare_with_peer(job, size, seconds):
    """A peer would need over 16 GB for the largest image."""
    if not job.peer or (size == 2 and job.inputs != "clip"):
        return ""
    (width, height), count = ((1280, 720), FRAMES[size]) if job.inputs == "clip" else (IMAGE_SIZES[size], 1)
    peer_seconds = time_interleaved({"peer": make_peer_runner(job.peer, height, width)}, rounds=3)["peer"]
    return f"{count * peer_seconds / seconds:.1f}x"


def measure_rows(job, original, directory):
    inputs = [write_input(job.inputs, original, size, directory) for size in range(3)]
    for size, (name, source) in enumerate(inputs):
        small, target = inputs[0][1], directory / f"out.{job.suffix}".rstrip(".")
        python = job.python and time_python_api(job, source, small, target, 1 if size == 2 else 3)
        peer = python and compare_with_peer(job, size, python[0])
        arguments = [*job.command, source, "-o", target, "--overwrite", "--quiet"]
        command = measure_command([*CELWRIGHT_COMMAND, *arguments])[1:]
        batch = job.python and time_batch(job, source, directory, 2 if job.inputs == "clip" else COPIES[size])
        served = job.route and time_http(job, source, small, directory)
        cells = (f"{cell[0]:.2f} s, {cell[1]}" if cell else "" for cell in (python, command, batch, served))
        yield name, *cells, peer or ""


def main(photo, cartoon, mesh, *names):
    originals = {"photo": photo, "clip": photo, "cartoon": cartoon, "mesh": mesh, "meshes": mesh}
    print("| Job | Input | Python, warm | Command, cold | Directory, each | HTTP, warm | Python against the peer |")
    print("|---|---|---|---|---|---|---|")
    for name in names or JOBS:
        with tempfile.TemporaryDirectory() as directory:
            for row in measure_rows(JOBS[name], originals[JOBS[name].inputs], Path(directory)):
                print("|", " | ".join((name, *row)), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
