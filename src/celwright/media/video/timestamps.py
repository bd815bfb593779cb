"""Normalizing timestamps: discontinuities in the input, and the minimum frame duration of the output."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from typing import Any

from celwright.media.image import ImageData
from celwright.media.video.types import Clip

MAX_BACKWARD_STEP = 0.05  # seconds; a smaller step is jitter
MAX_GAP = 10  # seconds; FFmpeg's default dts_delta_threshold
MAX_OVERLAP = 1  # seconds by which one stream of a segment may overlap the previous segment


def to_fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def remove_discontinuities(packets: Iterable[Any]) -> Iterator[Any]:
    """Make each segment of a concatenated file follow the previous one. Streams share an offset, to stay in sync."""
    offsets: dict[int, float] = {}
    last_decode_times: dict[int, float] = {}
    segment_offset = end_time = 0.0
    for packet in packets:
        if packet.dts is not None or packet.pts is not None:
            index, time_base = packet.stream.index, float(packet.time_base)
            time = time_base * (packet.dts if packet.pts is None else packet.pts)
            offset = offsets.setdefault(index, segment_offset)
            if packet.dts is not None:
                decode_time = packet.dts * time_base
                if not -MAX_BACKWARD_STEP <= decode_time - last_decode_times.get(index, decode_time) <= MAX_GAP:
                    # A gap in one stream is no discontinuity if the other streams continue through it.
                    is_aligned = -MAX_OVERLAP <= time + segment_offset - end_time <= MAX_GAP
                    is_new_segment = offset == segment_offset and decode_time < last_decode_times[index]
                    if is_new_segment or not is_aligned:
                        segment_offset = end_time - time
                    offset = offsets[index] = segment_offset
                last_decode_times[index] = decode_time
            end_time = max(end_time, time + offset + time_base * (packet.duration or 0))
            shift_packet(packet, round(offset / time_base))
        yield packet


def shift_packet(packet: Any, ticks: int) -> None:
    packet.pts, packet.dts = (None if value is None else value + ticks for value in (packet.pts, packet.dts))


def quantize_durations(clip: Clip, units_per_second: int, min_duration: int) -> Iterator[tuple[ImageData, int]]:
    """Yield images with integer durations that sum to the clip's. Frames shorter than `min_duration` are dropped."""
    frame = next(clip.frames)
    start_time, elapsed = frame.time, 0
    pending: tuple[ImageData, int] | None = None
    for next_frame in chain(clip.frames, [None]):
        clip.audio.packets.clear()  # animations have no audio, and the queue would grow
        end_time = next_frame.time if next_frame else frame.time + frame.duration
        duration = round((end_time - start_time) * clip.time_base * units_per_second) - elapsed
        if duration >= min_duration:
            if pending:
                yield pending
            pending, elapsed, duration = (frame.image, duration), elapsed + duration, 0
        frame = next_frame or frame
    yield (pending[0], pending[1] + duration) if pending else (frame.image, min_duration)
