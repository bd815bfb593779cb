"""Time celwright beside its peers and the machine's limits, each pair in one run.

python -m benchmarks.speed PHOTO CARTOON [peers] [rates] [cold] [memory] [video]

PHOTO should have 12 megapixels or more.
"""

import subprocess
import sys
import timeit
from functools import partial
from itertools import product

import av
import numpy as np
import torch
from PIL import ImageOps
from torch.utils.flop_counter import FlopCounterMode

import celwright
from benchmarks.peers import make_peer_runner
from benchmarks.sheets import open_rgb
from benchmarks.timing import measure_command, print_table, select_cases, time_interleaved
from celwright.cartoon.style_encoder import get_builtin_styles
from celwright.inference.model import load_model
from celwright.media.video.writer import H264
from celwright.parallel import get_thread_count
from celwright.training.networks.cartoon_renderer import CartoonRenderer
from celwright.training.networks.line_generators import make_line_generator
from celwright.training.weights import load_weights
from support.command import CELWRIGHT_COMMAND
from support.flicker import PAN_STEP, make_noisy_frames
from support.video import write_video

MODELS, PEERS = ("fast", "best"), ("MicroAST", "White-box")
RESAVE = "import sys, numpy, onnxruntime; from PIL import Image; Image.open(sys.argv[1]).save(sys.argv[2])"
FRAMES, MATRIX = 48, 2048


def fit_image(image, width, height):
    return np.asarray(ImageOps.fit(image, (width, height)))


def make_network_runner(name, image):
    if name == "lines-fast":
        return partial(load_model(name, "lines", "cpu").predict, image, None)
    style = next(iter(get_builtin_styles(model := load_model(name, "cartoon", "cpu")).values())).description
    return partial(model.predict, image, None, photo=style, style=style, strength=np.ones((1, 1), np.float32))


def time_peers(photo, cartoon, _):
    for width, height in ((640, 480), (1920, 1080)):
        run = partial(celwright.cartoonize, fit_image(photo, width, height), scale="native", device="cpu")
        ours = {model: partial(run, model=model) for model in MODELS}
        times = time_interleaved(ours | {name: make_peer_runner(name, height, width) for name in PEERS})
        for model in MODELS:
            against = "; ".join(f"{times[name] / times[model]:.1f}x {name} ({times[name]:.3f} s)" for name in PEERS)
            yield f"`{model}`, {width}x{height}", f"{times[model]:.3f} s", against
    for width, height in ((512, 512), (1920, 1080)):
        run = partial(celwright.extract_lines, fit_image(cartoon, width, height), scale="native", device="cpu")
        ours = {"an image": lambda run=run: run().to_image(), "SVG": lambda run=run: run().to_svg()}
        times = time_interleaved(ours | {"peer": make_peer_runner("Anime2Sketch", height, width)})
        for name in ours:
            against = f"{times['peer'] / times[name]:.1f}x Anime2Sketch ({times['peer']:.3f} s)"
            yield f"Lines to {name}, {width}x{height}", f"{times[name]:.3f} s", against


def count_macs_per_pixel(name):
    shape, image = load_weights(name).recipe.network, torch.zeros(1, 3, 64, 64)
    network = make_line_generator(shape) if name == "lines-fast" else CartoonRenderer(shape)
    with FlopCounterMode(display=False) as counter:
        network.renderer(network.encoder(image))
    return counter.get_total_flops() / 2 / 64**2


def time_rates(photo, *_):
    image, names = fit_image(photo, 1920, 1088), (*MODELS, "lines-fast")
    floats = np.random.default_rng(0).random((MATRIX, MATRIX), np.float32)
    integers = torch.tensor(100 * floats).to(torch.int8)
    limits = {"float32": lambda: floats @ floats, "int8": lambda: torch._int_mm(integers, integers)}
    # Minimum times, not interleaved, since the three libraries' idle threads would spin against each other.
    runners = {name: make_network_runner(name, image) for name in names} | limits
    times = {name: min(timeit.repeat(run, number=1, repeat=25)) for name, run in runners.items()}
    for name in names:
        rate = (macs := count_macs_per_pixel(name)) * 1920 * 1088 / times[name]
        peaks = {kind: MATRIX**3 / times[kind] for kind in limits}
        shares = (f"{rate / peak:.0%} of {kind} ({peak / 1e9:.0f})" for kind, peak in peaks.items())
        yield f"The network of `{name}`, {macs / 1000:.0f} kMAC a pixel", f"{rate / 1e9:.0f} GMAC/s", "; ".join(shares)


def time_commands(commands):
    run = partial(subprocess.run, check=True, capture_output=True)
    return time_interleaved({name: partial(run, command) for name, command in commands.items()})


def time_cold(photo, _, directory):
    for width, height in ((640, 480), (4000, 3000)):
        ImageOps.fit(photo, (width, height)).save(path := directory / "cold.jpg", quality=92)
        commands = {name: [*CELWRIGHT_COMMAND, "cartoonize", path, "--overwrite", "--model", name] for name in MODELS}
        times = time_commands(commands | {"plain": [sys.executable, "-c", RESAVE, path, directory / "copy.jpg"]})
        for model in MODELS:
            against = f"{times[model] / times['plain']:.1f} times a plain re-save ({times['plain']:.2f} s)"
            yield f"`{model}`, cold command, {width}x{height} JPEG", f"{times[model]:.2f} s", against
    starts = {
        "celwright --help": [*CELWRIGHT_COMMAND, "--help"],
        "import celwright": [sys.executable, "-c", "import celwright"],
    }
    for name, seconds in time_commands(starts).items():
        yield f"`{name}`", f"{seconds:.2f} s", ""


def measure_memory(photo, _, directory):
    ImageOps.fit(photo, (5000, 5000)).save(path := directory / "large.jpg", quality=92)
    for (job, model), scale in product([*product(["cartoonize"], MODELS), ("lines", "fast")], ("native", "auto")):
        command = [*CELWRIGHT_COMMAND, job, path, "--overwrite", "--model", model, "--scale", scale]
        _, seconds, peak = measure_command(command)
        yield f"`{job}`, `{model}`, cold, 5000x5000, `{scale}`", f"{seconds:.1f} s, peak {peak}", ""


def transcode(source, target):
    """With our encoder's settings, and no conversion to RGB."""
    with av.open(source) as clip, av.open(target, "w") as output:
        video = output.add_stream("libx264", 25, options=dict(H264), width=1280, height=720)
        clip.streams.video[0].codec_context.thread_type = video.codec_context.thread_type = "FRAME"
        video.codec_context.thread_count = get_thread_count(None)
        for frame in clip.decode(video=0):
            frame.pict_type = 0  # or the encoder would repeat the input's choices
            output.mux(video.encode(frame))
        output.mux(video.encode(None))


def time_video(photo, _, directory):
    frames = make_noisy_frames(fit_image(photo, 1280, 720), FRAMES, PAN_STEP)
    clip, network = write_video(directory / "in.mp4", frames), make_network_runner("fast", frames[0])
    convert = partial(celwright.cartoonize, clip, output=directory / "out.mp4", overwrite=True)
    ours = {scale: partial(convert, scale=scale) for scale in ("native", "auto")}
    parts = {"network": lambda: [network() for _ in frames], "plain": partial(transcode, clip, directory / "plain.mp4")}
    times = time_interleaved(ours | parts | {"peer": make_peer_runner("MicroAST", 720, 1280)}, rounds=3)
    floor = " and ".join(f"{1000 * times[part] / FRAMES:.0f}" for part in parts)
    for scale in ours:
        share, against = times[scale] / sum(times[part] for part in parts), times["peer"] * FRAMES / times[scale]
        against = f"{against:.1f}x MicroAST; {share:.2f} times the network and a plain transcode ({floor} ms)"
        yield f"Video, 1280x720, `{scale}`", f"{FRAMES / times[scale]:.1f} frames a second", against


if __name__ == "__main__":
    images = [open_rgb(path) for path in sys.argv[1:3]]
    cases = {"peers": time_peers, "rates": time_rates, "cold": time_cold, "memory": measure_memory, "video": time_video}
    print_table(*(partial(case, *images) for case in select_cases(cases, sys.argv[3:])))
