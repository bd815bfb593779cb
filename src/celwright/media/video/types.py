"""The in-memory clip types: upright 8-bit sRGB frames with timestamps, and audio packets."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from celwright.media.image import ImageData


class Frame(NamedTuple):
    image: ImageData
    time: int  # in units of Clip.time_base, like duration
    duration: int


@dataclass(frozen=True)
class Audio:
    streams: Sequence[Any] = ()  # PyAV's audio streams
    start_offsets: dict[int, int] = field(default_factory=dict)  # ticks to add to `start_time`, by stream index
    packets: deque[Any] = field(default_factory=deque)  # queued as the frames are read


@dataclass(frozen=True)
class Clip:
    frames: Iterator[Frame]
    time_base: Fraction  # seconds per tick
    frame_rate: Fraction  # average frames per second
    frame_count: int  # an estimate for some files, and 0 if unknown
    loop_count: int = 0  # how many times an animation plays; 0 is infinite
    audio: Audio = field(default_factory=Audio)
