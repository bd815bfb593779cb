"""Loading and cropping of the training images in the user's directories."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from celwright.array_types import UInt8Array
from celwright.errors import CelwrightError
from celwright.imgproc.ops import rescale_image
from celwright.media.directories import scan_directory
from celwright.media.image_reader import IMAGE_SUFFIXES, read_image
from celwright.training.data.pool import ExamplePool, LoaderContext


def find_image_groups(directories: Sequence[str], held_out: Sequence[str] = ()) -> list[list[Path]]:
    return find_file_groups(directories, IMAGE_SUFFIXES, "images", held_out)


def find_file_groups(
    directories: Sequence[str], suffixes: Collection[str], noun: str, held_out: Sequence[str]
) -> list[list[Path]]:
    """Find files recursively, grouped by parent directory. Skip relative paths that start with any of `held_out`."""
    groups: dict[Path, list[Path]] = {}
    for directory in map(Path, directories):
        paths = scan_directory(directory, suffixes).files
        if not paths:
            raise CelwrightError(
                f"{directory}: {f'contains no {noun}' if directory.is_dir() else 'is not a directory'}"
            )
        for path in paths:
            if not (held_out and path.relative_to(directory).as_posix().startswith(tuple(held_out))):
                groups.setdefault(path.parent, []).append(path)
    return list(groups.values())


def read_resized(path: Path, side_range: tuple[int, int]) -> UInt8Array:
    """Read an RGB image and rescale it so that its short side lies in `side_range`."""
    rgb = read_image(path, allow_pages=True).composite_on_white()
    side = min(rgb.shape[:2])
    return rescale_image(rgb, min(max(side, side_range[0]), side_range[1]) / side)


def make_image_pool(
    name: str, directories: Sequence[str], side_range: tuple[int, int], loader: LoaderContext
) -> ExamplePool[UInt8Array]:
    return ExamplePool(name, find_image_groups(directories), partial(read_resized, side_range=side_range), loader)


def sample_crops(pool: ExamplePool[UInt8Array], rng: np.random.Generator, size: int, count: int) -> list[UInt8Array]:
    """Return `count` random square crops of one random image, each flipped horizontally with probability 0.5."""
    image = pool.sample_example(rng)
    corners = rng.integers(0, np.array(image.shape[:2]) - size + 1, (count, 2))
    return [image[y : y + size, x : x + size][:, :: rng.choice((1, -1))] for y, x in corners]
