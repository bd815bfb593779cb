"""Progress callback types."""

from collections.abc import Callable

ProgressCallback = Callable[[str, int, int], None]  # (stage, done, total)
FrameProgressCallback = Callable[[int, int], None]  # (done, total): the public signature of `convert(progress=...)`
