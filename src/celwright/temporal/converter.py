"""File-to-file conversion of videos and animations, and the base class of the jobs that support it."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from celwright.errors import CelwrightError, require_extra
from celwright.media.files import AnyPath, check_writable
from celwright.media.image import ImageData
from celwright.media.image_reader import is_video
from celwright.media.video.animation_reader import read_animation
from celwright.media.video.detection import CLIP_OUTPUT_SUFFIXES, is_clip
from celwright.media.video.types import Clip, Frame
from celwright.progress import FrameProgressCallback
from celwright.temporal.pipeline import FramePipeline, process_frames

MAX_CONCURRENT_FRAMES = 2  # in the network at once; each needs its own memory

FrameProcessor = Callable[[Iterator[ImageData]], Generator[ImageData]]  # one output per input; may read ahead


def process_clip(
    clip: Clip, process: FrameProcessor, progress: FrameProgressCallback | None, source: Path
) -> Generator[Frame]:
    """Apply `process` to the images of `clip`, keeping the timing of each frame."""
    timings: deque[tuple[int, int]] = deque()

    def iterate_images() -> Iterator[ImageData]:
        for frame in clip.frames:
            timings.append((frame.time, frame.duration))
            yield frame.image

    frame_count = 0
    with closing(process(iterate_images())) as results:
        for frame_count, result in enumerate(results, 1):
            yield Frame(result, *timings.popleft())
            if progress:
                progress(frame_count, max(clip.frame_count, frame_count))
    if not frame_count:
        raise CelwrightError(f"{source}: has no frames")


def convert_clip(
    source: Path,
    target: Path,
    process: FrameProcessor,
    overwrite: bool,
    threads: int,
    progress: FrameProgressCallback | None,
) -> None:
    if target.suffix.lower() not in CLIP_OUTPUT_SUFFIXES:
        kind = "a video" if is_video(source) else "animated"
        raise CelwrightError(f"{source}: is {kind}, so the output must end in one of {', '.join(CLIP_OUTPUT_SUFFIXES)}")
    check_writable(target, overwrite)
    require_extra("video", ["av"], f"{source}: a video or an animation")
    from celwright.media.video.reader import read_video
    from celwright.media.video.writer import write_clip

    reader = read_video(source, threads) if is_video(source) else read_animation(source)
    with reader as clip, closing(process_clip(clip, process, progress, source)) as frames:
        write_clip(replace(clip, frames=frames), target, overwrite, threads)


class MediaConverter(ABC):
    """A job that converts still images, videos and animations."""

    _threads: int

    @abstractmethod
    def _make_video_pipeline(self, threads: int) -> FramePipeline[Any]: ...

    @abstractmethod
    def _convert_still(self, source: Path, target: Path, overwrite: bool) -> None: ...

    def process_frames(self, frames: Iterator[ImageData]) -> Generator[ImageData]:
        concurrency = min(self._threads, MAX_CONCURRENT_FRAMES)
        return process_frames(self._make_video_pipeline(self._threads // concurrency), frames, concurrency)

    def convert(
        self, source: AnyPath, target: AnyPath, overwrite: bool = False, progress: FrameProgressCallback | None = None
    ) -> Path:
        """Convert an image, video or animation file. `progress` receives the completed and the total frame count."""
        source, target = Path(source), Path(target)
        if is_clip(source):
            convert_clip(source, target, self.process_frames, overwrite, self._threads, progress)
        else:
            self._convert_still(source, target, overwrite)
        return target
