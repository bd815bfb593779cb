"""The stages from an image to its result, run on one image or on a video with temporal filtering."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import cv2

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import warp_image
from celwright.media.image import ImageData
from celwright.parallel import imap_parallel
from celwright.temporal.optical_flow import MotionField, OpticalFlowTracker

STATISTICS_INTERVAL = 12  # frames between measurements
EMA_RATE = 0.03  # per frame

FrameStatistics = tuple[FloatArray | None, ...]


class FramePipeline[Statistics: FrameStatistics](Protocol):
    """The thread-safe stages of an image job. `Statistics` is a NamedTuple, or `tuple[()]` for a job that has none."""

    def preprocess(self, image: ImageData, /) -> UInt8Array:
        """Return the working image (HxWx3), which is the network's input."""

    def compute_statistics(self, working: UInt8Array, /) -> Statistics:
        """Measure whole-image statistics. In a video they are smoothed over time."""

    def infer(self, working: UInt8Array, statistics: Statistics, /) -> UInt8Array:
        """Return CxHxW layers. In a video they are then blended with the previous frame's, in place."""

    def composite(self, layers: UInt8Array, image: ImageData, statistics: Statistics | None = None, /) -> ImageData:
        """Render `layers` at the size of `image`. `statistics` is None for a still image."""


class FrameState(NamedTuple):
    image: ImageData
    working: UInt8Array
    motion: MotionField | None  # None in the first frame of a scene
    statistics: FrameStatistics


def predict_layers(pipeline: FramePipeline[Any], image: ImageData) -> UInt8Array:
    """Run every stage before `composite` on a still image."""
    working = pipeline.preprocess(image)
    return pipeline.infer(working, pipeline.compute_statistics(working))


def process_image(pipeline: FramePipeline[Any], image: ImageData) -> ImageData:
    return pipeline.composite(predict_layers(pipeline, image), image)


def process_frames(pipeline: FramePipeline[Any], frames: Iterator[ImageData], concurrency: int) -> Generator[ImageData]:
    """Yield one result for each frame, in order, with `concurrency` frames in `infer` and in `composite` at once."""

    def infer_frame(frame: FrameState) -> tuple[FrameState, UInt8Array]:
        return frame, pipeline.infer(frame.working, frame.statistics)

    def composite_frame(item: tuple[FrameState, UInt8Array]) -> ImageData:
        frame, layers = item
        return pipeline.composite(layers, frame.image, frame.statistics)

    with closing(imap_parallel(infer_frame, track_frames(pipeline, frames), concurrency, concurrency + 1)) as inferred:
        yield from imap_parallel(composite_frame, apply_temporal_filter(inferred), concurrency, concurrency)


def update_ema(average: FrameStatistics, latest: FrameStatistics) -> FrameStatistics:
    """One step of an exponential moving average of each field that is not None."""
    pairs = zip(average, latest, strict=True)
    values: list[Any] = [old if old is None or new is None else old + EMA_RATE * (new - old) for old, new in pairs]
    return type(average)(*values)


def track_frames(pipeline: FramePipeline[Any], frames: Iterator[ImageData]) -> Iterator[FrameState]:
    """Preprocess each frame, estimate its optical flow, and smooth its statistics within each scene."""
    tracker = OpticalFlowTracker()
    for index, image in enumerate(frames):
        working = pipeline.preprocess(image)
        motion = tracker.estimate_motion(working)
        if motion is None:
            statistics = latest = pipeline.compute_statistics(working)
        else:
            latest = pipeline.compute_statistics(working) if index % STATISTICS_INTERVAL == 0 else latest
            statistics = update_ema(statistics, latest)
        yield FrameState(image, working, motion, statistics)


def warp_layers(layers: UInt8Array, dx: FloatArray, dy: FloatArray) -> Iterator[UInt8Array]:
    """Backward-warp CxHxW `layers`. OpenCV warps 4 channels as fast as 1, so C is padded to a multiple of 4."""
    for start in range(0, len(layers), 4):
        group = cv2.merge([layers[index % len(layers)] for index in range(start, start + 4)])
        yield from cv2.split(warp_image(group, dx, dy))


def blend_in_place(layer: UInt8Array, target: UInt8Array, weights: UInt8Array) -> None:
    """`layer += (target - layer) * weights / 255`, with the two signs handled separately to stay in uint8."""
    differences = cv2.subtract(target, layer), cv2.subtract(layer, target)
    increase, decrease = (cv2.multiply(difference, weights, scale=1 / 255) for difference in differences)
    cv2.subtract(cv2.add(layer, increase), decrease, layer)


def apply_temporal_filter(items: Iterator[tuple[FrameState, UInt8Array]]) -> Iterator[tuple[FrameState, UInt8Array]]:
    """Motion-compensated recursive filter: blend each frame's layers with the warped previous result, in place."""
    previous = None
    for frame, layers in items:
        if frame.motion and previous is not None:
            dx, dy, history_weight = (cv2.resize(field, previous.shape[:0:-1]) for field in frame.motion)
            for layer, warped in zip(layers, warp_layers(previous, dx, dy), strict=False):
                blend_in_place(layer, warped, history_weight)
        previous = layers
        yield frame, layers
