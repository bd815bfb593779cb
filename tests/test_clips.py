"""Conversion of videos and animations."""

import os
import threading
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

import celwright
from support.images import abs_difference
from support.video import (
    make_pan_frames,
    measure_pitch_and_duration,
    read_audio_packets,
    read_video,
    transcode,
    write_video,
)

FRAMES = [cv2.GaussianBlur(frame, (0, 0), 2) for frame in make_pan_frames(8)]
VARIABLE_TIMES = [0, 0.033, 0.05, 0.2, 0.217, 0.5, 0.533, 1.4]
COLORS = np.array([[(200, 40, 40), (30, 180, 60)], [(40, 60, 210), (128, 128, 128)]], np.uint8)


def make_block_frames(colors, side=32):
    return [np.kron(colors, np.ones((side, side, 1), np.uint8))] * 2


def read_block_colors(path):
    frame = read_video(path)[0][0]
    side = len(frame) // 2
    return frame[side // 2 :: side, side // 2 :: side]


@pytest.mark.parametrize("target", ["out.mp4", "out.mov", "out.mkv", "out.webm"])
@pytest.mark.parametrize("source", ["in.mp4", "in.mkv"])
def test_frame_timestamps_are_preserved(tmp_path, source, target):
    frames, times = read_video(transcode(write_video(tmp_path / source, FRAMES, VARIABLE_TIMES), tmp_path / target))
    assert times == pytest.approx(VARIABLE_TIMES, abs=0.002)
    assert abs_difference(frames, FRAMES).mean() < 5


@pytest.mark.parametrize(("name", "codec"), [("in.avi", "mpeg4"), ("in.avi", "libx264"), ("in.mts", "libx264")])
def test_legacy_containers_keep_frame_rate(tmp_path, name, codec):
    times = read_video(transcode(write_video(tmp_path / name, FRAMES, codec=codec), tmp_path / "out.mp4"))[1]
    assert np.diff(times) == pytest.approx([0.04] * 7, abs=0.002)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_display_matrix_is_applied(tmp_path, turn, mirror):
    result = transcode(write_video(tmp_path / "in.mp4", FRAMES, turn=turn, mirror=mirror), tmp_path / "out.mp4")
    expected = np.rot90(FRAMES[0], turn // 90)[:, :: -1 if mirror else 1]
    assert abs_difference(read_video(result)[0][0], expected).mean() < 5
    with av.open(str(result)) as container:
        assert next(container.decode(video=0)).rotation == 0


@pytest.mark.parametrize(("target", "shape"), [("out.mp4", (64, 96)), ("out.webm", (63, 95)), ("out.gif", (63, 95))])
def test_odd_dimensions_are_kept_or_padded(tmp_path, target, shape):
    odd = make_pan_frames(3, (95, 63))
    frames = np.array(
        read_video(transcode(write_video(tmp_path / "in.mp4", odd, pixels="yuv444p"), tmp_path / target))[0]
    )
    assert frames.shape[1:3] == shape
    assert abs_difference(frames[:, :63, :95], odd).mean() < 6


def test_anamorphic_video_gets_square_pixels(tmp_path):
    source = write_video(tmp_path / "in.mp4", FRAMES, sample_aspect_ratio=av.AVRational(3, 2))
    assert read_video(transcode(source, tmp_path / "out.mp4"))[0][0].shape == (64, 144, 3)


@pytest.mark.parametrize(
    ("side", "options"),
    [
        (32, {}),
        (320, {"matrix": "itu709"}),
        (32, {"matrix": "itu709", "colorspace": 1}),
        (32, {"color_range": 2}),
        (32, {"pixels": "yuv420p10le"}),
    ],
    ids=["untagged", "untagged HD", "BT.709", "full range", "10 bits"],
)
def test_colors_are_preserved(tmp_path, side, options):
    result = transcode(
        write_video(tmp_path / "in.mp4", make_block_frames(COLORS, side), **options), tmp_path / "out.mp4"
    )
    assert abs_difference(read_block_colors(result), COLORS).max() <= 5


@pytest.mark.parametrize(("transfer", "gray", "white"), [(16, 0.38, 0.58), (18, 0.38, 0.75)], ids=["PQ", "HLG"])
def test_hdr_is_tone_mapped(tmp_path, transfer, gray, white):
    """The signals are those of an 18% gray card and of reference white, from ITU-R BT.2408."""
    signal = np.rint(255 * np.array([[[0] * 3, [gray] * 3], [[white] * 3, [1] * 3]])).astype(np.uint8)
    source = write_video(
        tmp_path / "in.mp4", make_block_frames(signal), pixels="yuv420p10le", color_trc=transfer, color_primaries=9
    )
    assert read_block_colors(transcode(source, tmp_path / "out.mp4"))[..., 1].ravel().tolist() == pytest.approx(
        [0, 101, 237, 253], abs=6
    )


@pytest.mark.parametrize("sounds", [[], ["aac"], ["aac", "libmp3lame"]])
def test_audio_is_copied_and_location_is_stripped(cli, sounds):
    write_video("in.mp4", FRAMES, VARIABLE_TIMES, sounds=sounds)
    assert cli("cartoonize", "in.mp4").out == ["in.cartoon.mp4"]
    assert read_audio_packets("in.cartoon.mp4") == read_audio_packets("in.mp4")
    assert len(read_audio_packets("in.mp4")) == len(sounds)
    assert read_video("in.cartoon.mp4")[1] == pytest.approx(VARIABLE_TIMES, abs=0.002)
    with av.open("in.mp4") as source, av.open("in.cartoon.mp4") as result:
        assert "location" in source.metadata and "location" not in result.metadata
        assert (result.streams.video[0].codec_context.name, result.streams.video[0].codec_context.pix_fmt) == (
            "h264",
            "yuv420p",
        )


@pytest.mark.parametrize(
    ("source", "audio_codec", "target"), [("in.mov", "pcm_s16le", "o.mp4"), ("in.mp4", "aac", "o.webm")]
)
def test_unsupported_audio_codec_is_transcoded(tmp_path, source, audio_codec, target):
    result = transcode(write_video(tmp_path / source, FRAMES, VARIABLE_TIMES, sounds=[audio_codec]), tmp_path / target)
    pitch, seconds = measure_pitch_and_duration(result)
    assert (pitch, seconds) == (pytest.approx(440, abs=2), pytest.approx(1.44, abs=0.06))


@pytest.mark.parametrize("kept_fraction", [0, 0.01, 0.6, 0.9])
@pytest.mark.parametrize("name", ["in.mp4", "in.mov", "in.mkv", "in.gif", "in.webp"])
def test_truncated_clip_gives_one_error_and_no_output(cli, name, kept_fraction):
    frames = make_pan_frames(40, step=(3, 1))
    if name.endswith(("gif", "webp")):
        Image.fromarray(frames[0]).save(name, append_images=[Image.fromarray(frame) for frame in frames[1:]])
    else:
        write_video(name, frames, gop_size=1)
    os.truncate(name, int(kept_fraction * os.path.getsize(name)))
    result = cli("lines", name, "--scale", "native")
    assert (result.status, len(result.err), os.listdir()) == (1, 1, [name])
    assert result.err[0].startswith(f"celwright: {name}: ")


def test_playlist_with_video_extension_is_rejected(cli):
    write_video("private.mp4", FRAMES)
    Path("list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    assert cli("cartoonize", "list.mp4").status == 1


@pytest.mark.parametrize("target", ["out.gif", "out.webp"])
@pytest.mark.parametrize(("source", "loop"), [("in.gif", 2), ("in.webp", 3), ("in.png", 3)])
def test_animation_keeps_durations_alpha_and_loop_count(tmp_path, source, loop, target):
    durations, images = [40, 200, 30, 500], []
    for index, frame in enumerate(FRAMES[:4]):
        alpha = np.full(frame.shape[:2], 255, np.uint8)
        alpha[:, 16 * index : 16 * index + 16] = 0
        images.append(Image.fromarray(np.dstack([frame, alpha])))
    options = {"disposal": 2} if source == "in.gif" else {}
    images[0].save(tmp_path / source, append_images=images[1:], duration=durations, loop=loop, **options)
    with Image.open(transcode(tmp_path / source, tmp_path / target)) as result:
        assert result.info["loop"] == (2 if target == "out.gif" else 3)
        frames = [(frame.convert("RGBA"), frame.info["duration"]) for frame in ImageSequence.Iterator(result)]
    assert [duration for _, duration in frames] == durations
    for (frame, _), image in zip(frames, images, strict=True):
        assert np.array_equal(frame.getchannel("A"), image.getchannel("A"))
        assert abs_difference(frame, image)[np.asarray(image)[..., 3] > 0].mean() < 7


def test_python_api_converts_clips(tmp_path):
    source = write_video(tmp_path / "in.mp4", FRAMES)
    first = read_video(source)[0][0]
    cartoons = read_video(celwright.cartoonize(source, "comic", output=tmp_path / "cartoon.mp4"))[0]
    assert abs_difference(cartoons[0], celwright.cartoonize(first, "comic", model="fast")).mean() < 7
    drawings = read_video(celwright.extract_lines(source, output=tmp_path / "lines.mp4", background="black"))[0]
    assert abs_difference(drawings[0], celwright.extract_lines(first, background="black").to_image()).mean() < 5
    with pytest.raises(celwright.CelwrightError, match="already exists"):
        celwright.cartoonize(source, output=source)
    with pytest.raises(celwright.CelwrightError, match="is a video"):
        celwright.cartoonize(source)


def test_still_output_extension_is_rejected(cli):
    write_video("in.mp4", FRAMES)
    result = cli("cartoonize", "in.mp4", "-o", "out.png")
    assert (result.status, ".mp4, .mov" in result.err[0]) == (1, True)


def test_interrupt_leaves_no_file_or_thread(tmp_path):
    def interrupt(done, total):
        assert total == 8
        if done == 3:
            raise KeyboardInterrupt

    source, before = write_video(tmp_path / "in.mp4", FRAMES), set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        celwright.Cartoonizer().convert(source, tmp_path / "out.mp4", progress=interrupt)
    assert (os.listdir(tmp_path), set(threading.enumerate()) - before) == (["in.mp4"], set())


def test_missing_video_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr("celwright.errors.find_spec", lambda name: None)
    assert "[video]" in cli("cartoonize", "in.mp4").err[0]
