"""The on-disk cache of the teacher's targets, keyed by a hash of the photo."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from celwright.array_types import UInt8Array
from celwright.imgproc.ops import rescale_image
from celwright.media.files import atomic_write
from celwright.training.cartoon.teacher import pipeline
from celwright.training.data.images import find_image_groups, read_resized

PhotoView = tuple[Path, float]  # a file and a zoom factor
SHORT_SIDES = (352, 448)  # the teacher's filter sizes are tuned for this range
SMALL_DIRECTORY_SIZE = 200
ZOOMS = (1.0, 1.4, 0.75)  # scale augmentation for directories with fewer than SMALL_DIRECTORY_SIZE photos


def get_cached_targets(photo: UInt8Array, cache: Path) -> UInt8Array:
    digest = hashlib.sha256(f"{pipeline.TEACHER_VERSION} {photo.shape}".encode() + photo.tobytes()).hexdigest()
    path = cache / f"{digest[:32]}.npy"
    if not path.exists():
        with atomic_write(path) as stream:
            np.save(stream, pipeline.generate_targets(photo))
    return np.asarray(np.load(path))


def load_photo_targets(view: PhotoView, cache: Path) -> UInt8Array:
    path, zoom = view
    return get_cached_targets(rescale_image(read_resized(path, SHORT_SIDES), zoom), cache)


def list_photo_views(directories: Sequence[str], held_out: Sequence[str] = ()) -> list[list[PhotoView]]:
    return [
        [(path, zoom) for zoom in (ZOOMS if len(paths) < SMALL_DIRECTORY_SIZE else ZOOMS[:1]) for path in paths]
        for paths in find_image_groups(directories, held_out)
    ]
