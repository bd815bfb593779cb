"""Writing animated WebP files."""

import struct
from fractions import Fraction
from pathlib import Path

import av

from celwright.media.video.timestamps import quantize_durations
from celwright.media.video.types import Clip

OPTIONS = {"quality": "88", "compression_level": "2"}
MILLISECOND = Fraction(1, 1000)
MIN_DURATION, MAX_DURATION = 11, 2**24 - 1  # milliseconds; browsers play a shorter duration as 100
FIRST_CHUNK, DURATION_IN_FRAME = 12, 12  # offsets, from the WebP container's specification
ANIMATION_AND_ALPHA_FLAGS, NO_BLEND_FLAG = 0x12, 0x02


def write_webp(clip: Clip, path: Path) -> None:
    play_count, elapsed = min(clip.loop_count, 0xFFFF), 0
    with av.open(path, "w", format="webp", container_options={"loop": str(play_count)}) as output:
        stream = output.add_stream("libwebp_anim", options=dict(OPTIONS))
        codec = stream.codec_context
        assert isinstance(codec, av.VideoCodecContext)
        stream.time_base = codec.time_base = MILLISECOND
        for image, duration in quantize_durations(clip, 1000, MIN_DURATION):
            frame = av.VideoFrame.from_ndarray(image.to_array(), "rgb24" if image.alpha is None else "rgba")
            if not elapsed:
                codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, "bgra"
            frame.pts, frame.time_base = elapsed, MILLISECOND
            output.mux(stream.encode(frame))
            elapsed += duration
        output.mux(stream.encode(None))
    if not set_total_duration(path, elapsed):
        path.write_bytes(wrap_as_animation(path.read_bytes(), frame.width, frame.height, elapsed, play_count))


def encode_uint24(*values: int) -> bytes:
    return b"".join(value.to_bytes(3, "little") for value in values)


def encode_chunk(fourcc: bytes, payload: bytes) -> bytes:
    return struct.pack("<4sI", fourcc, len(payload)) + payload


def set_total_duration(path: Path, milliseconds: int) -> bool:
    """Correct the last frame, which the encoder gives the mean duration. Return False if the file is a still image."""
    with path.open("r+b") as stream:
        start, offset, durations = FIRST_CHUNK, 0, []
        while stream.seek(start) and (header := stream.read(8)):
            fourcc, size = struct.unpack("<4sI", header)
            if fourcc == b"ANMF":
                offset = stream.seek(DURATION_IN_FRAME, 1)
                durations.append(int.from_bytes(stream.read(3), "little"))
            start += 8 + size + size % 2
        if durations:
            stream.seek(offset)
            stream.write(encode_uint24(min(max(milliseconds - sum(durations[:-1]), 1), MAX_DURATION)))
    return bool(durations)


def wrap_as_animation(still: bytes, width: int, height: int, milliseconds: int, play_count: int) -> bytes:
    """The encoder reduces identical frames to a still image, which has no duration."""
    bitstream = still[FIRST_CHUNK:]
    if bitstream.startswith(b"VP8X"):
        bitstream = bitstream[8 + int.from_bytes(bitstream[4:8], "little") :]
    size = encode_uint24(width - 1, height - 1)
    frame_header = encode_uint24(0, 0) + size + encode_uint24(min(milliseconds, MAX_DURATION)) + bytes([NO_BLEND_FLAG])
    chunks = (
        encode_chunk(b"VP8X", struct.pack("<I", ANIMATION_AND_ALPHA_FLAGS) + size),
        encode_chunk(b"ANIM", struct.pack("<IH", 0, play_count)),
        encode_chunk(b"ANMF", frame_header + bitstream),
    )
    return encode_chunk(b"RIFF", b"WEBP" + b"".join(chunks))
