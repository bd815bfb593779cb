"""Frame contents and durations of GIF, WebP and APNG files."""

import struct
import zlib

import av
import numpy as np
import pytest
from PIL import Image

from support.images import abs_difference
from support.video import read_animation, transcode, write_video
from tests.odd_files import make_png_chunk

RED, GREEN, BLUE, TRANSPARENT = (255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (0, 0, 0, 0)


def make_frame(left, right):
    return np.array([[left] * 16 + [right] * 16] * 16, np.uint8)


def save_animation(path, frames, **options):
    first, *rest = (Image.fromarray(frame) for frame in frames)
    first.save(path, save_all=True, append_images=rest, **{"duration": 100, **options})
    return path


def premultiply(frames):
    frames = np.array(frames)
    return frames * (frames[..., 3:] / 255)


SEQUENCES = {
    "alternating palettes": [(RED, RED), (BLUE, BLUE), (RED, RED), (BLUE, BLUE)],
    "swapped colors": [(RED, BLUE), (BLUE, RED), (GREEN, RED), (RED, BLUE)],
    "opaque, then transparent": [(RED, BLUE), (RED, TRANSPARENT), (GREEN, GREEN), (TRANSPARENT, BLUE)],
    "empty frames": [(TRANSPARENT, TRANSPARENT), (RED, TRANSPARENT), (TRANSPARENT, TRANSPARENT), (BLUE, RED)],
}


@pytest.mark.parametrize("source", ["in.png", "in.gif"])
@pytest.mark.parametrize("name", SEQUENCES)
def test_gif_frames_decode_to_their_input(tmp_path, name, source):
    expected = [make_frame(*colors) for colors in SEQUENCES[name]]
    options = {"disposal": 2} if source == "in.gif" else {}
    output = transcode(save_animation(tmp_path / source, expected, **options), tmp_path / "out.gif")
    with av.open(output) as container:
        ffmpeg_frames = [frame.to_ndarray(format="rgba") for frame in container.decode(video=0)]
    assert np.array_equal(premultiply(read_animation(output)[0]), expected)
    assert np.array_equal(premultiply(ffmpeg_frames), expected)


@pytest.mark.parametrize("name", SEQUENCES)
def test_webp_frames_decode_to_their_input(tmp_path, name):
    expected = np.array([make_frame(*colors) for colors in SEQUENCES[name]])
    frames = read_animation(transcode(save_animation(tmp_path / "in.png", expected), tmp_path / "out.webp"))[0]
    assert abs_difference(premultiply(frames), expected)[:, 8, [4, 28]].max() <= 8


def test_gif_with_255_colors_is_lossless(tmp_path):
    ramp = np.tile(np.arange(255, dtype=np.uint8)[None, :, None], (4, 1, 3))
    expected = np.array([ramp, 255 - ramp])
    frames = read_animation(transcode(save_animation(tmp_path / "in.png", expected), tmp_path / "out.gif"))[0]
    assert np.array_equal(np.array(frames)[..., :3], expected)


def test_gif_palette_gains_a_small_new_color(tmp_path):
    gradient = np.zeros((2, 32, 32, 3), np.uint8)
    gradient[..., 0], gradient[..., 1] = np.mgrid[:32, :32] * 4
    gradient[1, 5, 5] = (0, 0, 255)
    frames = read_animation(transcode(save_animation(tmp_path / "in.png", gradient), tmp_path / "out.gif"))[0]
    assert abs_difference(np.array(frames)[..., :3], gradient).max() <= 16


@pytest.mark.parametrize(("target", "min_duration"), [("out.gif", 20), ("out.webp", 11)])
@pytest.mark.parametrize("rate", [24, 50, 60, 120, 240])
def test_high_frame_rate_keeps_duration(tmp_path, rate, target, min_duration):
    frames = [np.full((16, 16, 3), 37 * index % 256, np.uint8) for index in range(rate)]
    source = write_video(tmp_path / "in.mp4", frames, rate=rate)
    durations = read_animation(transcode(source, tmp_path / target))[1]
    assert sum(durations) == 1000
    assert min(durations) >= min_duration
    assert len(durations) == rate if rate <= 50 else len(durations) >= 40


@pytest.mark.parametrize("target", ["out.mp4", "out.mov", "out.mkv", "out.webm", "out.gif", "out.webp"])
@pytest.mark.parametrize("durations", [[40, 200, 30, 2000], [2000, 50, 50, 50, 50, 50, 900, 50]])
def test_variable_durations_are_kept(tmp_path, durations, target):
    frames = [np.full((32, 32, 3), 100 + 8 * index, np.uint8) for index in range(len(durations))]
    output = transcode(save_animation(tmp_path / "in.png", frames, duration=durations), tmp_path / target)
    if target in ("out.gif", "out.webp"):
        assert read_animation(output)[1] == durations
    else:
        with av.open(output) as container:
            assert container.duration / 1000 == pytest.approx(sum(durations), abs=2)
            assert len(list(container.decode(video=0))) == len(durations)


def test_gif_splits_a_delay_over_the_16_bit_limit(tmp_path):
    frames = [make_frame(RED, RED), make_frame(BLUE, BLUE)]
    source = save_animation(tmp_path / "in.webp", frames, duration=[700_000, 100])
    assert sum(read_animation(transcode(source, tmp_path / "out.gif"))[1]) == 700_100


def test_identical_frames_keep_duration_in_webp(tmp_path):
    source = write_video(tmp_path / "in.mp4", [np.full((16, 16, 3), 128, np.uint8)] * 25)
    frames, durations = read_animation(transcode(source, tmp_path / "out.webp"))
    assert durations == [1000]
    assert abs_difference(frames[0], (128, 128, 128, 255)).max() <= 3


def test_fractional_apng_durations_do_not_accumulate_error(tmp_path):
    source = write_apng(tmp_path / "in.png", [(0, 0, 1 + index % 2, 0, 0) for index in range(60)], delay=(1, 60))
    assert sum(read_animation(transcode(source, tmp_path / "out.gif"))[1]) == 1000


def write_apng(path, frames, delay=(1, 10)):
    """Write a 2x1 APNG with a green default image. A frame is one pixel: (x, y, index, dispose_op, blend_op)."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", 2, 1, 8, 3, 0, 0, 0)),
        (b"acTL", struct.pack(">II", len(frames), 0)),
        (b"PLTE", bytes([*GREEN[:3], *RED[:3], *BLUE[:3]])),
        (b"IDAT", zlib.compress(bytes(3))),
    ]
    for number, (x, y, index, dispose, blend) in enumerate(frames):
        chunks.append((b"fcTL", struct.pack(">5I2H2B", 2 * number, 1, 1, x, y, *delay, dispose, blend)))
        chunks.append((b"fdAT", struct.pack(">I", 2 * number + 1) + zlib.compress(bytes([0, index]))))
    encoded = (make_png_chunk(*chunk) for chunk in [*chunks, (b"IEND", b"")])
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(encoded))
    return path


@pytest.mark.parametrize("blend", [0, 1], ids=["source", "over"])
@pytest.mark.parametrize(("dispose", "expected"), [(0, RED), (1, TRANSPARENT), (2, TRANSPARENT)])
def test_apng_canvas_starts_and_disposes_to_transparent(tmp_path, dispose, expected, blend):
    source = write_apng(tmp_path / "in.png", [(0, 0, 1, dispose, blend), (1, 0, 2, 0, blend)])
    frames = read_animation(transcode(source, tmp_path / "out.gif"))[0]
    assert np.array_equal(premultiply(frames), [[[RED, TRANSPARENT]], [[expected, BLUE]]])


@pytest.mark.parametrize("name", ["in.apng", "in.png"])
def test_apng_default_image_is_not_a_frame(cli, name):
    frames = [make_frame(color, color) for color in (GREEN, RED, BLUE)]
    save_animation(name, frames, format="PNG", default_image=True, duration=[200, 300])
    assert cli("cartoonize", name, "-o", "out.gif").status == 0
    frames, durations = read_animation("out.gif")
    assert durations == [200, 300]
    assert [frame[8, 8, :3].argmax() for frame in frames] == [0, 2]
