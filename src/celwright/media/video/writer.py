"""Clip encoding, in the format that the file extension selects."""

from collections.abc import Collection
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.video.reformatter import VideoReformatter

from celwright.errors import translate_errors
from celwright.imgproc.ops import pad_to_multiple
from celwright.media.files import atomic_path
from celwright.media.image import ImageData
from celwright.media.video.audio import MAX_PREROLL, add_track
from celwright.media.video.gif import write_gif
from celwright.media.video.timestamps import to_fraction
from celwright.media.video.types import Clip
from celwright.media.video.webp import write_webp

BT709, LIMITED_RANGE = 1, 1  # FFmpeg's enum values


class VideoFormat(NamedTuple):
    container: str
    codec: str
    options: dict[str, str]
    copied_audio_codecs: Collection[str]  # those that players expect in this container
    fallback_audio_codec: str = "aac"
    supports_alpha: bool = False


H264 = {"preset": "veryfast", "tune": "animation", "crf": "20"}
VP9 = {"deadline": "realtime", "cpu-used": "7", "crf": "28", "b": "0", "row-mt": "1"}
MP4_AUDIO = {"aac", "mp3", "opus", "flac", "ac3", "eac3"}
MOV_AUDIO = {"aac", "mp3", "alac", "pcm_s16le", "pcm_s24le"}
MATROSKA_AUDIO = {*MP4_AUDIO, *MOV_AUDIO, "vorbis", "mp2", "dts", "truehd", "wavpack"}
MATROSKA_AUDIO |= {"pcm_u8", "pcm_s16be", "pcm_s24be", "pcm_s32le", "pcm_s32be", "pcm_f32le", "pcm_f64le"}
VIDEO_FORMATS = {
    ".mp4": VideoFormat("mp4", "libx264", H264, MP4_AUDIO),
    ".mov": VideoFormat("mov", "libx264", H264, MOV_AUDIO),
    ".mkv": VideoFormat("matroska", "libx264", H264, MATROSKA_AUDIO),
    ".webm": VideoFormat("webm", "libvpx-vp9", VP9, {"opus", "vorbis"}, "libopus", supports_alpha=True),
}
ANIMATION_WRITERS = {".gif": write_gif, ".webp": write_webp}


def to_video_frame(image: ImageData, codec: Any, reformatter: VideoReformatter) -> av.VideoFrame:
    pixels = image.to_array() if codec.pix_fmt == "yuva420p" else image.composite_on_white()
    if pixels.shape[:2] != (codec.height, codec.width):
        pixels = pad_to_multiple(pixels, 2)
    frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[2] == 4 else "rgb24")
    return reformatter.reformat(frame, format=codec.pix_fmt, dst_colorspace="itu709", dst_color_range="MPEG", threads=1)


def add_video_stream(output: Any, video_format: VideoFormat, clip: Clip, first: ImageData, threads: int) -> Any:
    frame_rate = clip.frame_rate.limit_denominator(1001)
    stream = output.add_stream(video_format.codec, frame_rate, options=dict(video_format.options))
    codec = stream.codec_context
    multiple = 2 if video_format.codec == "libx264" else 1  # H.264 has no odd sizes in 4:2:0
    codec.height, codec.width = (side + -side % multiple for side in first.rgb.shape[:2])
    codec.pix_fmt = "yuva420p" if video_format.supports_alpha and first.alpha is not None else "yuv420p"
    stream.time_base = codec.time_base = clip.time_base
    codec.thread_type, codec.thread_count = "FRAME", threads
    codec.colorspace = codec.color_primaries = codec.color_trc = BT709
    codec.color_range = LIMITED_RANGE
    return stream


def find_start_time(clip: Clip, first_frame_time: int) -> int:
    """The input time, in ticks, that becomes 0: the first frame's, unless audio starts audibly earlier."""
    audio_starts = [
        max(source.start_time + clip.audio.start_offsets[source.index], 0) * to_fraction(source.time_base)
        for source in clip.audio.streams
        if source.start_time is not None
    ]
    audio_start = round(min(audio_starts) / clip.time_base) if audio_starts else first_frame_time
    return audio_start if (first_frame_time - audio_start) * clip.time_base > MAX_PREROLL else first_frame_time


def encode_video(clip: Clip, output: Any, video_format: VideoFormat, threads: int) -> None:
    first, reformatter, durations = next(clip.frames), VideoReformatter(), dict[int, int]()
    video = add_video_stream(output, video_format, clip, first.image, threads)
    start_time = find_start_time(clip, first.time)
    audio_codecs = video_format.copied_audio_codecs, video_format.fallback_audio_codec
    start_seconds = start_time * clip.time_base
    tracks = {source.index: add_track(source, output, start_seconds, *audio_codecs) for source in clip.audio.streams}

    def encode_frame(frame: av.VideoFrame | None) -> None:
        for packet in video.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            output.mux(packet)
        while clip.audio.packets:
            packet = clip.audio.packets.popleft()
            tracks[packet.stream.index].write_packet(packet)

    for current, next_frame in pairwise(chain([first], clip.frames, [None])):
        assert current is not None
        frame = to_video_frame(current.image, video.codec_context, reformatter)
        frame.pts, frame.time_base = current.time - start_time, clip.time_base
        durations[current.time - start_time] = next_frame.time - current.time if next_frame else current.duration
        encode_frame(frame)
    encode_frame(None)
    for track in tracks.values():
        track.flush()


def write_clip(clip: Clip, path: Path, overwrite: bool, threads: int) -> None:
    """Write the frames and the audio. No other metadata reaches the file."""
    suffix = path.suffix.lower()
    with atomic_path(path, overwrite) as partial, translate_errors(path, "cannot be written", av.FFmpegError):
        if suffix in ANIMATION_WRITERS:
            ANIMATION_WRITERS[suffix](clip, partial)
            return
        video_format = VIDEO_FORMATS[suffix]
        # The index comes first, so that a browser can start before it has the whole file.
        options = {"movflags": "+faststart"} if video_format.container in ("mp4", "mov") else {}
        with av.open(partial, "w", format=video_format.container, container_options=options) as output:
            encode_video(clip, output, video_format, threads)
