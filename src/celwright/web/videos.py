"""Checking a clip, and converting it in a background thread."""

import logging
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Literal

from fastapi import HTTPException
from pydantic import BaseModel

import celwright
from celwright.batch.executors import capture_error, record_warnings
from celwright.errors import CelwrightError, translate_errors
from celwright.media.image import ImageData
from celwright.media.image_reader import is_video
from celwright.media.video.animation_reader import read_animation
from celwright.media.video.containers import DAMAGED_VIDEO_MESSAGE, open_container
from celwright.media.video.detection import is_clip
from celwright.media.video.reader import MPEG_STREAMS, read_video, validate_packets
from celwright.temporal.converter import MediaConverter
from celwright.web.guards import ConcurrencyLimiter
from celwright.web.queries import VideoQuery
from celwright.web.uploads import Upload, UploadStore, generate_id

MAX_FRAMES = 7200
PREVIEW_FRAME_INDEX = 12  # the first frames are often black


class VideoStatus(BaseModel):
    state: Literal["running", "done", "failed"] = "running"
    frames_done: int = 0
    frames: int = 0
    frames_a_second: float = 0
    error: str | None = None


@contextmanager
def open_clip_upload(upload: Upload) -> Iterator[Path]:
    with upload.write_temporary_file() as path:
        if not is_clip(path):
            raise CelwrightError(f"{path}: is not a video or an animation")
        yield path


def check_frame_count(path: Path, frame_count: int) -> None:
    if frame_count > MAX_FRAMES:
        raise CelwrightError(f"{path}: has over {MAX_FRAMES} frames; the CLI has no such limit")


def check_packets(path: Path) -> None:
    """Raise if a video is truncated. Demuxing takes a small fraction of the time of decoding."""
    with open_container(path) as container, translate_errors(path, DAMAGED_VIDEO_MESSAGE, Exception):
        if container.format.name not in MPEG_STREAMS:
            deque(validate_packets(container, container.streams.video[0], path), 0)


def read_preview_frame(upload: Upload) -> ImageData:
    """Return an early frame of a clip, or raise the error that would end its conversion."""
    with (
        open_clip_upload(upload) as path,
        repeat_log_as_warnings(),
        read_video(path, 1) if is_video(path) else read_animation(path) as clip,
    ):
        check_frame_count(path, clip.frame_count)
        if is_video(path):
            check_packets(path)
        if not (frames := deque(islice(clip.frames, PREVIEW_FRAME_INDEX + 1), 1)):
            raise CelwrightError(f"{path}: has no frames")
        return frames[0].image


@contextmanager
def repeat_log_as_warnings() -> Iterator[None]:
    """The video reader and writer log what they skip. Repeat this thread's records as warnings."""
    logger, handler, thread = logging.getLogger("celwright.media"), BufferingHandler(1000), threading.get_ident()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
    for record in handler.buffer:
        if record.thread == thread:
            warnings.warn(record.getMessage(), stacklevel=1)


class VideoJob:
    def __init__(self, clip: Upload, name: str, converter: MediaConverter, on_end: Callable[[], None]) -> None:
        self.name, self.contents, self.status, self.is_canceled = name, b"", VideoStatus(), False
        self.warnings: list[str] = []
        self.thread = threading.Thread(target=self._run, args=(clip, converter, on_end))

    def _run(self, clip: Upload, converter: MediaConverter, on_end: Callable[[], None]) -> None:
        with record_warnings() as self.warnings:
            error = capture_error(lambda _: self._convert(clip, converter), clip.name)
        on_end()
        update = {"state": "failed", "error": str(error)} if error else {"state": "done"}
        self.status = self.status.model_copy(update=update)

    def _convert(self, clip: Upload, converter: MediaConverter) -> None:
        start_time = time.monotonic()

        def progress(done: int, total: int) -> None:
            if self.is_canceled:
                raise CelwrightError("cancelled")
            check_frame_count(source, total)
            frame_rate = done / (time.monotonic() - start_time)
            self.status = VideoStatus(frames_done=done, frames=total, frames_a_second=frame_rate)

        with open_clip_upload(clip) as source, repeat_log_as_warnings():
            target = source.with_name(f"result.{self.name.rpartition('.')[2]}")
            self.contents = converter.convert(source, target, progress=progress).read_bytes()


class VideoJobs:
    """Runs one job at a time. A job enters the store when it ends, so that uploads cannot evict a running one."""

    def __init__(self, store: UploadStore) -> None:
        self._store, self._limiter, self._start_lock = store, ConcurrencyLimiter(1, "videos"), threading.Lock()
        self._running: dict[str, VideoJob] = {}

    def get(self, job_id: str) -> VideoJob:
        return self._running.get(job_id) or self._store.get(f"videos/{job_id}", VideoJob)

    def start(self, query: VideoQuery) -> str:
        """Start a job and return its id. Do nothing if a job with `query.id` exists."""
        job_id = query.id or generate_id()

        def on_end() -> None:
            self._store.add(self._running[job_id], f"videos/{job_id}")
            del self._running[job_id]
            self._limiter.release()

        with self._start_lock:
            with suppress(HTTPException):
                self.get(job_id)
                return job_id
            clip, converter = self._store.get(query.clip, Upload), self._make_converter(query)
            job = VideoJob(clip, clip.make_result_name(f"{query.job}.{query.format}"), converter, on_end)
            self._limiter.acquire()
            self._running[job_id] = job
            job.thread.start()
        return job_id

    def cancel_all(self) -> None:
        for job in list(self._running.values()):
            job.is_canceled = True
            job.thread.join()  # so that its temporary directory is removed

    def _make_converter(self, query: VideoQuery) -> MediaConverter:
        if query.job == "lines":
            return celwright.LineExtractor(kind=query.kind, scale=query.scale)
        options = query.to_options(lambda key: self._store.get(key, Upload).read_reference())
        return celwright.Cartoonizer.from_options(options)
