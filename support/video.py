"""Building and inspecting clips with PyAV and Pillow."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageSequence

from celwright.temporal.converter import convert_clip
from support.images import load_example

TIME_BASE = Fraction(1, 18_000)
SAMPLE_RATE = 48_000


def make_pan_frames(count, size=(96, 64), step=(1.3, 0.4), name="coffee.jpg", zoom=1.5):
    """Return the frames of a pan by `step` pixels per frame."""
    scene = load_example(name, (round(size[0] * zoom), round(size[1] * zoom)))
    shifts = (np.array([[1, 0, -step[0] * index], [0, 1, -step[1] * index]], float) for index in range(count))
    return [
        cv2.warpAffine(scene, shift, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT) for shift in shifts
    ]


def add_audio(output, stream, pitch, seconds):
    wave = (0.3 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    output.mux([*stream.encode(frame), *stream.encode(None)])


def write_video(
    path,
    frames,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    sounds=(),
    turn=0,
    mirror=False,
    matrix="itu601",
    rate=25,
    **tags,
):
    times = times or [index / rate for index in range(len(frames))]
    index_first = {"movflags": "+faststart"} if str(path).endswith(".mp4") else {}
    with av.open(str(path), "w", container_options=index_first) as output:
        output.metadata["location"] = "+48.8577+002.2950/"
        video = output.add_stream(codec, rate, options={"crf": "8"} if codec == "libx264" else {})
        encoder = video.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], pixels
        has_fine_time_base = Path(path).suffix in (".mp4", ".mov", ".mkv")
        video.time_base = encoder.time_base = TIME_BASE if has_fine_time_base else Fraction(1, rate)
        for name, value in tags.items():
            setattr(encoder, name, value)
        if turn or mirror:
            video.set_display_rotation(turn, hflip=mirror)
        tracks = [output.add_stream(name, SAMPLE_RATE, layout="mono") for name in sounds]
        for index, track in enumerate(tracks, 1):
            add_audio(output, track, 440 * index, times[-1] + 0.04)
        color_range = "JPEG" if tags.get("color_range") == 2 else "MPEG"
        for rgb, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb, "rgba" if rgb.shape[2] == 4 else "rgb24")
            frame = frame.reformat(format=pixels, dst_colorspace=matrix, dst_color_range=color_range)
            frame.pts, frame.time_base = round(time / TIME_BASE), TIME_BASE
            output.mux(video.encode(frame))
        output.mux(video.encode(None))
    return path


def read_video(path):
    """The frames and their times."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    return [frame.to_ndarray(format="rgb24") for frame in frames], [frame.time for frame in frames]


def read_audio_packets(path):
    with av.open(str(path)) as container:
        tracks = {stream.index: [] for stream in container.streams.audio}
        for packet in container.demux():
            if packet.stream.index in tracks and packet.size:
                tracks[packet.stream.index].append((round(float(packet.pts * packet.time_base), 3), bytes(packet)))
    return list(tracks.values())


def measure_pitch_and_duration(path):
    with av.open(str(path)) as container:
        wave = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    return np.abs(np.fft.rfft(wave)).argmax() * SAMPLE_RATE / len(wave), len(wave) / SAMPLE_RATE


def transcode(source, target):
    """Run celwright's reader and writer with no model between them."""
    convert_clip(Path(source), Path(target), lambda frames: (frame for frame in frames), False, 1, None)
    return target


def read_animation(path):
    """Return the RGBA frames and their durations in milliseconds."""
    with Image.open(path) as image:
        frames = [(np.array(frame.convert("RGBA")), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
    return [pixels for pixels, _ in frames], [duration for _, duration in frames]
