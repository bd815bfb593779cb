"""The shape task's pools of views, which are rendered once and cached on disk, and the batches drawn from them."""

import hashlib
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from celwright.array_types import UInt8Array
from celwright.errors import CelwrightError
from celwright.imgproc.ops import resize_image
from celwright.media.files import atomic_write, hash_file
from celwright.mesh.io.reader import MESH_SUFFIXES
from celwright.training.data.images import find_file_groups, find_image_groups, make_image_pool, sample_crops
from celwright.training.data.pool import ExamplePool, LoaderContext
from celwright.training.recipe import ShapeRecipe
from celwright.training.shape.views import VIEWS_VERSION, read_clipart_view, render_character_views, render_mesh_views

SOURCE_SHARES = {"meshes": 12, "characters": 11, "clip art": 1}
PHOTO_ZOOM, DECAL_ZOOM = 4 / 3, 1.5

Variant = tuple[Path | None, int]  # a mesh, or None for a procedural character, and the variant's index


class ShapeBatch(NamedTuple):
    """The NxHxWxC arguments of `augment_views`."""

    views: UInt8Array
    photos: UInt8Array
    decals: UInt8Array
    seed: int


def load_views(variant: Variant, recipe: ShapeRecipe, cache: Path) -> UInt8Array:
    (mesh, index), side, count = variant, recipe.working_side, recipe.data.views
    key = VIEWS_VERSION, mesh and hash_file(mesh), index, side, count, recipe.train.seed
    digest = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    if not (path := cache / f"{digest}.npz").exists():
        rng = np.random.default_rng(int(digest, 16))
        views = render_mesh_views(mesh, side, count, rng) if mesh else render_character_views(side, count, rng)
        with atomic_write(path) as stream:
            np.savez_compressed(stream, views=views)
    with np.load(path) as archive:
        return archive["views"]


class ShapePools:
    def __init__(self, recipe: ShapeRecipe, loader: LoaderContext) -> None:
        data, self.side, self.batch_size = recipe.data, recipe.working_side, recipe.data.batch
        mesh_groups = find_file_groups(data.meshes, MESH_SUFFIXES, "meshes", data.held_out_paths)
        if not mesh_groups:
            raise CelwrightError("data.held_out_paths excludes every mesh")
        photo_side = round(PHOTO_ZOOM * self.side)
        self.photos = make_image_pool("photos", data.photos, (photo_side, photo_side), loader) if data.photos else None
        load_variant = partial(load_views, recipe=recipe, cache=loader.cache_directory)
        sources: dict[str, tuple[list[list[Any]], Callable[[Any], UInt8Array]]] = {
            "clip art": (find_image_groups(data.cartoons), partial(read_clipart_view, side=self.side)),
            "meshes": ([list(product(paths, range(data.variants))) for paths in mesh_groups], load_variant),
            "characters": ([list(product([None], range(data.characters)))], load_variant),
        }
        self.views: dict[str, ExamplePool[UInt8Array]] = {
            name: ExamplePool(name, groups, load, loader) for name, (groups, load) in sources.items() if any(groups)
        }

    def sample_view(self, name: str, rng: np.random.Generator) -> UInt8Array:
        views = self.views[name].sample_example(rng)
        return views[rng.integers(len(views))]

    def sample_decal(self, rng: np.random.Generator) -> UInt8Array:
        """Return an enlarged crop of clip art."""
        size = round(self.side / DECAL_ZOOM)
        y, x = rng.integers(self.side - size + 1, size=2)
        return resize_image(self.sample_view("clip art", rng)[y : y + size, x : x + size, :3], self.side, self.side)

    def sample_batch(self, rng: np.random.Generator) -> ShapeBatch:
        shares = np.array([SOURCE_SHARES[name] for name in self.views])
        names, blank = rng.choice(list(self.views), self.batch_size, p=shares / shares.sum()), np.uint8(255)
        photos, decals = np.full((2, self.batch_size, self.side, self.side, 3), blank)
        for index in range(self.batch_size):
            photos[index] = sample_crops(self.photos, rng, self.side, 1)[0] if self.photos else blank
            decals[index] = self.sample_decal(rng) if "clip art" in self.views else blank
        views = np.stack([self.sample_view(name, rng) for name in names])
        return ShapeBatch(views, photos, decals, int(rng.integers(1 << 62)))
