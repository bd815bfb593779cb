"""`Turntable`, the result of `draw_mesh` with a frame count."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from celwright.errors import require_extra
from celwright.media.files import AnyPath
from celwright.media.image_writer import check_suffix
from celwright.media.video.detection import CLIP_OUTPUT_SUFFIXES
from celwright.media.video.types import Clip, Frame
from celwright.mesh.render.camera import Camera
from celwright.progress import FrameProgressCallback
from celwright.strokes.drawing import Drawing

REVOLUTION_SECONDS = 4
MAX_FRAME_RATE = 50  # the highest that browsers play from a GIF; more frames make the revolution longer


class Turntable:
    """The drawings of one revolution, with one framing. Each is drawn when it is accessed, and is not cached."""

    def __init__(self, draw_frame: Callable[[Camera], Drawing], cameras: Sequence[Camera], threads: int) -> None:
        self._draw_frame, self._cameras, self._threads = draw_frame, cameras, threads

    def __len__(self) -> int:
        return len(self._cameras)

    def __getitem__(self, index: int) -> Drawing:
        return self._draw_frame(self._cameras[index])

    def __iter__(self) -> Iterator[Drawing]:
        return map(self._draw_frame, self._cameras)

    def save(self, path: AnyPath, overwrite: bool = True, progress: FrameProgressCallback | None = None) -> None:
        """Write a video or a looping animation atomically. `progress` receives the completed and total frame count."""
        check_suffix(path := Path(path), CLIP_OUTPUT_SUFFIXES)
        require_extra("video", ["av"], "a turntable")
        from celwright.media.video.writer import write_clip

        def iterate_frames() -> Iterator[Frame]:
            for index, drawing in enumerate(self):
                yield Frame(drawing.to_image_data(), index, 1)
                if progress:
                    progress(index + 1, len(self))

        frame_rate = min(Fraction(len(self), REVOLUTION_SECONDS), Fraction(MAX_FRAME_RATE))
        write_clip(Clip(iterate_frames(), 1 / frame_rate, frame_rate, len(self)), path, overwrite, self._threads)
