"""Reading video files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.format import Flags
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from celwright.array_types import AnyArray, UInt8Array
from celwright.errors import CelwrightError, translate_errors
from celwright.imgproc.ops import resize_image
from celwright.media.image import ImageData
from celwright.media.image_reader import check_image_size
from celwright.media.video.color import convert_frame_to_srgb
from celwright.media.video.containers import DAMAGED_VIDEO_MESSAGE, measure_first_page_offset, open_container
from celwright.media.video.timestamps import remove_discontinuities, shift_packet, to_fraction
from celwright.media.video.types import Audio, Clip, Frame

MPEG_STREAMS = ("mpeg", "mpegts")  # they state no duration, and can be cut or concatenated at any packet
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
COLOR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
MATROSKA, MATROSKA_DEFAULT_SAMPLE_RATE = "matroska,webm", 8000
MAX_MISSING_SECONDS = 0.25  # a file that ends earlier than declared by more than this plus two frames is truncated

log = logging.getLogger(__name__)


def apply_display_matrix(rgb: UInt8Array, frame: av.VideoFrame) -> UInt8Array:
    """Rotate `rgb` by a multiple of 90 degrees and mirror it, as the display matrix of `frame` specifies."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return rgb
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        rgb, a, d = rgb.transpose(1, 0, 2), c, b
    return np.ascontiguousarray(rgb[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


def validate_packets(container: Any, stream: Any, path: Path) -> Iterator[Any]:
    """Demux a file that states its duration, and raise if it is damaged or truncated."""
    end_time = tolerance = 0.0
    for packet in container.demux():
        if packet.is_corrupt:
            raise CelwrightError(f"{path}: {DAMAGED_VIDEO_MESSAGE}")
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            end_time = max(end_time, float((time + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            tolerance = max(tolerance, float(2 * (packet.duration or 0) * stream.time_base))
        yield packet
    duration = (container.duration or 0) / av.time_base
    if end_time < duration - MAX_MISSING_SECONDS - min(tolerance, 1):
        raise CelwrightError(f"{path}: {DAMAGED_VIDEO_MESSAGE}: ends after {end_time:.1f} of {duration:.1f} seconds")


def create_decoder(stream: Any, threads: int) -> Any:
    """FFmpeg's own VP8 and VP9 decoders ignore the alpha plane, so such streams need libvpx."""
    decoder = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in ALPHA_DECODERS:
        decoder = av.CodecContext.create(ALPHA_DECODERS[decoder.name], "r")
    decoder.thread_type, decoder.thread_count = "AUTO", min(threads, 4)
    return decoder


def decode_frames(stream: Any, audio: Audio, threads: int, path: Path) -> Iterator[av.VideoFrame]:
    """Decode `stream`, and queue the packets of `audio` that are interleaved with it."""
    container, decoder = stream.container, create_decoder(stream, threads)
    is_mpeg_stream = container.format.name in MPEG_STREAMS
    if is_mpeg_stream:
        packets = remove_discontinuities(container.demux(stream, *audio.streams))
    else:
        packets = validate_packets(container, stream, path)
    has_keyframe, has_warned, first_positions = not is_mpeg_stream, False, dict[int, int]()
    for packet in packets:
        if packet.stream is not stream:
            if packet.size and packet.stream in audio.streams:
                if first_positions.setdefault(packet.stream.index, packet.pos) == packet.pos:
                    shift_packet(packet, audio.start_offsets[packet.stream.index])
                audio.packets.append(packet)
            continue
        has_keyframe |= packet.is_keyframe
        for frame in decoder.decode(packet) if has_keyframe else ():
            if frame.is_corrupt and not has_warned:
                log.warning("%s: the decoder concealed damage in a video frame", path)
                has_warned = True
            if decoder is not stream.codec_context:
                for tag in COLOR_TAGS:
                    setattr(frame, tag, getattr(stream.codec_context, tag))
            yield frame


def extract_alpha(frame: av.VideoFrame, stream: Any, reformatter: VideoReformatter) -> UInt8Array | None:
    if not (frame.format.has_palette or any(component.is_alpha for component in frame.format.components)):
        return None
    alpha: AnyArray = reformatter.reformat(frame, format="rgba", threads=1).to_ndarray()[..., 3]
    # In AVI, the fourth byte of 32-bit RGB is often zero padding.
    return None if stream.container.format.name == "avi" and not alpha.any() else alpha


def convert_frames(frames: Iterator[av.VideoFrame], stream: Any, default_duration: int, path: Path) -> Iterator[Frame]:
    """Convert to upright sRGB with square pixels, at the first frame's size, with increasing timestamps."""
    color_reformatter, alpha_reformatter, previous = VideoReformatter(), VideoReformatter(), None
    reorder_delay = 0
    has_timestamps = not stream.container.format.flags & Flags.no_timestamps.value
    with translate_errors(path, DAMAGED_VIDEO_MESSAGE, av.FFmpegError):
        for frame in frames:
            check_image_size(frame.width, frame.height, path)
            rgb = convert_frame_to_srgb(frame, color_reformatter)
            pixels = ImageData(rgb, extract_alpha(frame, stream, alpha_reformatter)).to_array()
            width = round(frame.width * (stream.sample_aspect_ratio or 1))
            pixels = apply_display_matrix(resize_image(pixels, frame.height, width), frame)
            time = frame.best_effort_timestamp if has_timestamps else None
            if time is not None and stream.container.format.name == "avi":
                # AVI stores decode times, so the decoder's reordering would delay video against audio.
                if previous is None:
                    reorder_delay = min(time, stream.codec_context.reorder_depth * default_duration)
                time -= reorder_delay
            if previous is not None:
                pixels = resize_image(pixels, *previous.image.rgb.shape[:2])
                time = previous.time + previous.duration if time is None else max(time, previous.time + 1)
            previous = Frame(ImageData.from_array(pixels), time or 0, frame.duration or default_duration)
            yield previous


def select_audio(container: Any, path: Path) -> Audio:
    streams = []
    for stream in container.streams.audio:
        codec = stream.codec_context
        if codec is not None and not codec.sample_rate and container.format.name == MATROSKA:
            codec.sample_rate = MATROSKA_DEFAULT_SAMPLE_RATE
        if codec is not None and codec.sample_rate and codec.channels:
            streams.append(stream)
        else:
            log.warning("%s: skipped audio stream %d, whose format is unknown", path, stream.index)
    return Audio(streams, {stream.index: measure_first_page_offset(stream, path) for stream in streams})


def estimate_frame_count(stream: Any, rate: Fraction) -> int:
    container = stream.container
    duration = container.duration or 0
    if container.format.name == "ogg" and stream.duration:
        duration = stream.duration * float(stream.time_base) * av.time_base
    elif container.format.name in (MATROSKA, "nut"):  # their duration is measured from time 0
        duration -= max(container.start_time or 0, 0)
    return int(stream.frames or max(round(duration / av.time_base * rate), 0))


@contextmanager
def read_video(path: Path, threads: int) -> Iterator[Clip]:
    with open_container(path) as container:
        video_streams = [video for video in container.streams.video if not video.disposition & Disposition.attached_pic]
        if not video_streams or video_streams[0].codec_context is None:
            raise CelwrightError(f"{path}: has no decodable video stream")
        stream, audio = video_streams[0], select_audio(container, path)
        check_image_size(stream.codec_context.width, stream.codec_context.height, path)
        rate, time_base = to_fraction(stream.average_rate or stream.guessed_rate or 25), to_fraction(stream.time_base)
        default_duration = max(round(1 / (rate * time_base)), 1)
        frames = convert_frames(decode_frames(stream, audio, threads, path), stream, default_duration, path)
        yield Clip(frames, time_base, rate, estimate_frame_count(stream, rate), audio=audio)
