"""Copying or transcoding a clip's audio tracks."""

import io
import logging
from collections.abc import Collection
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.format import Flags

from celwright.media.video.timestamps import shift_packet

SAMPLE_RATE, BIT_RATE_PER_CHANNEL = 48_000, 96_000
LAYOUTS = {1: "mono", 6: "5.1", 8: "7.1"}  # by channel count; any other is mixed to stereo
MAX_DRIFT = 0.03  # seconds that audio may move from its timestamp
MAX_PREROLL = 0.1  # seconds of audio before time 0 that a decoder may need

log = logging.getLogger(__name__)


class CopiedTrack:
    """Remuxes packets, with the monotonic timestamps that muxers require."""

    def __init__(self, source: Any, output: Any, start_time: Fraction) -> None:
        self.output, self.stream = output, output.add_stream_from_template(source, opaque=True)
        self.time_base = float(source.time_base)
        self.offset = -round(start_time / self.time_base)
        self.min_step = 0 if output.format.flags & Flags.ts_nonstrict.value else 1
        self.last_time: int | None = None
        self.next_time = 0
        # Muxers record the initial padding, and players skip that many samples.
        self.min_time = -MAX_PREROLL - source.codec_context.initial_padding / source.codec_context.sample_rate

    def write_packet(self, packet: Any) -> None:
        shift_packet(packet, self.offset)
        time = self.next_time if packet.pts is None else packet.pts
        if self.last_time is not None and time < self.last_time + self.min_step:
            # Clips joined by stream copy overlap. Delaying every such packet would accumulate drift.
            if (self.next_time - time) * self.time_base > MAX_DRIFT:
                return
            time = self.next_time
        end_time = time + max(packet.duration or 0, 1)
        if end_time * self.time_base >= self.min_time:
            self.last_time, self.next_time = time, end_time
            packet.pts = packet.dts = time
            packet.stream = self.stream
            self.output.mux(packet)

    def flush(self) -> None:
        """Packets are not buffered."""


class TranscodedTrack:
    """Encodes contiguous samples. Gaps are filled with silence and overlaps are trimmed, to stay in sync."""

    def __init__(self, source: Any, output: Any, start_time: Fraction, codec: str) -> None:
        self.source, self.output, self.start_time = source, output, float(start_time)
        self.layout = LAYOUTS.get(source.codec_context.channels, "stereo")
        self.stream = output.add_stream(codec, SAMPLE_RATE, layout=self.layout)
        self.stream.codec_context.bit_rate = BIT_RATE_PER_CHANNEL * self.stream.codec_context.channels
        self.resampler: Any = None
        self.input_format: tuple[str, str, int] | None = None
        self.sample_count = 0
        self.has_warned = False
        self.has_timestamps = source.container.format.name != "avi"  # there, they derive from an unreliable byte rate
        source.codec_context.open(strict=False)  # so that a failure is not mistaken for one damaged packet

    def write_packet(self, packet: Any) -> None:
        try:
            frames = self.source.decode(packet)
        except av.FFmpegError as error:  # a stream that was cut or joined has partial packets
            if packet is not None and not self.has_warned:
                log.warning("%s: skipped undecodable audio packets (%s)", self.source.container.name, error.strerror)
                self.has_warned = True
            return
        for frame in frames:
            self._write_frame(frame)

    def flush(self) -> None:
        self.write_packet(None)
        self._resample(None)
        self.output.mux(self.stream.encode(None))

    def _write_frame(self, frame: Any) -> None:
        if (input_format := (frame.format.name, frame.layout.name, frame.sample_rate)) != self.input_format:
            self._resample(None)
            self.resampler, self.input_format = av.AudioResampler("fltp", self.layout, SAMPLE_RATE), input_format
        gap = 0
        if frame.pts is not None and (self.has_timestamps or not self.sample_count):
            gap = round((frame.pts * float(self.source.time_base) - self.start_time) * SAMPLE_RATE) - self.sample_count
        if self.sample_count and abs(gap) <= MAX_DRIFT * SAMPLE_RATE:
            gap = 0
        for start in range(0, gap, SAMPLE_RATE):
            self._encode(np.zeros((self.stream.codec_context.channels, min(gap - start, SAMPLE_RATE)), np.float32))
        frame.pts = None
        self._resample(frame, max(-gap, 0))

    def _resample(self, frame: Any, skip_count: int = 0) -> None:
        for resampled in self.resampler.resample(frame) if self.resampler else ():
            if resampled.samples > skip_count:
                self._encode(np.ascontiguousarray(resampled.to_ndarray()[:, skip_count:]))
            skip_count = max(skip_count - resampled.samples, 0)

    def _encode(self, samples: Any) -> None:
        frame = av.AudioFrame.from_ndarray(samples, "fltp", self.layout)
        frame.sample_rate, frame.time_base, frame.pts = SAMPLE_RATE, Fraction(1, SAMPLE_RATE), self.sample_count
        self.sample_count += frame.samples
        self.output.mux(self.stream.encode(frame))


def can_mux(source: Any, container_format: str) -> bool:
    """Write a trial header, since muxers also restrict sample rates and channel layouts."""
    try:
        with av.open(io.BytesIO(), "w", format=container_format) as output:
            output.add_stream_from_template(source, opaque=True)
            output.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


def add_track(
    source: Any, output: Any, start_time: Fraction, copied_codecs: Collection[str], codec: str
) -> CopiedTrack | TranscodedTrack:
    """Copy `source` if its codec is in `copied_codecs` and the muxer accepts it; otherwise transcode to `codec`."""
    can_copy = source.codec_context.codec.canonical_name in copied_codecs and can_mux(source, output.format.name)
    track = CopiedTrack(source, output, start_time) if can_copy else TranscodedTrack(source, output, start_time, codec)
    track.stream.disposition = source.disposition
    track.stream.metadata.update({key: value for key, value in source.metadata.items() if key in ("language", "title")})
    return track
