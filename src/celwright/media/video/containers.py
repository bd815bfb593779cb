"""Opening video containers, and the checks and corrections that FFmpeg's demuxers lack."""

import struct
from itertools import groupby
from pathlib import Path
from typing import Any

import av

from celwright.errors import CelwrightError, translate_errors

# Playlist formats are excluded, since they would make FFmpeg open other files and hosts.
CONTAINERS = "mov,matroska,avi,asf,wtv,flv,mpeg,mpegts,ogg,mxf,dv,nut,rm"
ELEMENTARY_STREAMS = "mpegvideo,m4v,h264,hevc,mjpeg,jpeg_pipe,mpjpeg,ivf,yuv4mpegpipe"
DEMUXER_OPTIONS = {"format_whitelist": f"{CONTAINERS},{ELEMENTARY_STREAMS}", "protocol_whitelist": "file"}
DEMUXER_OPTIONS |= {"fflags": "-genpts"}  # its guesses are wrong for AVI files with reordered frames
MATROSKA_ELEMENTS = (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67")  # the IDs of the EBML header and the Segment
OGG_PAGE_HEADER, OGG_BEGINS_STREAM = struct.Struct("4sxB20xB"), 2  # the signature, flags and segment count; a flag
MIN_OGG_OFFSET = 0.1  # seconds; a smaller difference is codec padding
DAMAGED_VIDEO_MESSAGE = "truncated or damaged video"


def is_truncated_matroska(path: Path) -> bool:
    """Whether a Matroska or WebM file is shorter than it declares, which FFmpeg does not report."""
    with path.open("rb") as stream:
        for element in MATROSKA_ELEMENTS:
            if stream.read(4) != element or not (first := stream.read(1).lstrip(b"\0")):
                break
            length = 9 - first[0].bit_length()
            unknown = 2 ** (7 * length) - 1  # as in a live recording
            size = int.from_bytes(first + stream.read(length - 1)) & unknown
            if size == unknown or stream.tell() + size > path.stat().st_size:
                return size != unknown
            stream.seek(size, 1)
    return False


def is_chained_ogg(path: Path) -> bool:
    """Whether a logical stream begins after a data page, as in concatenated files. FFmpeg cannot decode those."""
    has_data = False
    with path.open("rb") as stream:
        while len(header := stream.read(OGG_PAGE_HEADER.size)) == OGG_PAGE_HEADER.size and header.startswith(b"OggS"):
            _, flags, segment_count = OGG_PAGE_HEADER.unpack(header)
            if has_data and flags & OGG_BEGINS_STREAM:
                return True
            has_data = not flags & OGG_BEGINS_STREAM
            stream.seek(sum(stream.read(segment_count)), 1)
    return False


def open_container(path: Path) -> av.container.InputContainer:
    with translate_errors(path, "not a video, or truncated", av.FFmpegError):
        if not path.stat().st_size:
            raise CelwrightError(f"{path}: the file is empty")
        if is_truncated_matroska(path):
            raise CelwrightError(f"{path}: {DAMAGED_VIDEO_MESSAGE}")
        if is_chained_ogg(path):
            raise CelwrightError(f"{path}: is several Ogg files concatenated (chained); convert each one separately")
        return av.open(path, container_options=DEMUXER_OPTIONS)


def measure_first_page_offset(stream: Any, path: Path) -> int:
    """The ticks missing from the timestamps of an Ogg audio stream's first page, which FFmpeg can start at 0."""
    if stream.container.format.name != "ogg" or stream.start_time != 0:
        return 0
    with open_container(path) as container, translate_errors(path, DAMAGED_VIDEO_MESSAGE, av.FFmpegError):
        packets: Any = (packet for packet in container.demux(container.streams[stream.index]) if packet.pts is not None)
        pages = (list(page) for _, page in groupby(packets, lambda packet: packet.pos))
        first, second = next(pages, None), next(pages, None)
    if not first:
        return 0
    offset = (second[0].pts if second else stream.duration or 0) - first[-1].pts - first[-1].duration
    return offset if offset * float(stream.time_base) > MIN_OGG_OFFSET else 0
