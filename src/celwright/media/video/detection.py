"""Detection of clips: videos and animated images."""

from contextlib import suppress
from pathlib import Path

from celwright.media.image_reader import is_animated, is_video, open_image

ANIMATION_SUFFIXES = {".gif", ".webp", ".png", ".apng", ".avif", ".avifs"}
CLIP_OUTPUT_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".gif", ".webp")


def is_clip(path: Path) -> bool:
    if path.suffix.lower() in ANIMATION_SUFFIXES:
        with suppress(Exception), open_image(path) as image:  # the reader reports any error
            return is_animated(image)
    return is_video(path)
