"""Building a dataset of training pairs from a directory of meshes or clip art."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from PIL import Image

from celwright.batch.executors import BatchExecutor
from celwright.batch.stamps import SourceStamp
from celwright.dataset.clipart import Clipart
from celwright.dataset.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest, read_manifest, write_manifest
from celwright.dataset.scenes import Scene, draw_pair, generate_scenes
from celwright.dataset.settings import Settings
from celwright.dataset.splits import assign_folds, get_family, read_listing
from celwright.errors import CelwrightError, UsageError, require_extra, translate_errors
from celwright.media.directories import describe_skipped, scan_directory
from celwright.media.files import remove_stale_partials
from celwright.media.geometry_maps import MapName, encode_map, write_map
from celwright.media.locks import LockState, try_lock
from celwright.mesh.api import MeshDrawer
from celwright.mesh.io.reader import MESH_SUFFIXES
from celwright.mesh.io.references import digest_referenced_files
from celwright.mesh.options import CameraOptions

LISTING_NAME = "SOURCES.csv"
LOCK_FILE = ".celwright.lock"
MAP_DIRECTORIES: dict[MapName, str] = {"normals": "normals", "depth": "depth", "mask": "masks"}
IMAGE_DIRECTORIES = {"cartoon": "cartoons", "lines": "lines", "ink": "lines"} | MAP_DIRECTORIES


def list_image_keys(settings: Settings, version: int) -> tuple[str, ...]:
    """The keys of a manifest's entry that name images."""
    if settings.setting == "ink":
        return "cartoon", "ink"
    return "cartoon", "lines", *(MAP_DIRECTORIES if version > 1 else ())


def get_image_paths(name: str, scene: Scene, keys: Sequence[str]) -> dict[str, str]:
    return {key: f"{IMAGE_DIRECTORIES[key]}/{name}.{scene.name}.png" for key in keys}


def draw_images(drawer: MeshDrawer, scene: Scene) -> Iterator[Image.Image]:
    """Yield the images in the order of `list_image_keys`. The maps are rendered only if they are consumed."""
    yield from map(Image.fromarray, draw_pair(drawer, scene))
    maps = drawer.render_maps(CameraOptions(**scene.camera))
    yield from (encode_map(maps, name) for name in MAP_DIRECTORIES)


@dataclass(frozen=True)
class PairRenderer:
    source: Path
    output: Path
    settings: Settings
    image_keys: tuple[str, ...]
    overwrite: bool
    threads: int

    def __call__(self, name: str) -> None:
        """Render the pairs of the source file `name` that are missing or stale."""
        path = self.source / name
        settings = repr(self.settings) + digest_referenced_files(path)
        stamp = SourceStamp(self.output / "stamps" / f"{name}.sha256", path, settings)
        if not (is_current := not self.overwrite and bool(stamp.read_records())):
            stamp.remove()
        get_renderer = cache(lambda: self._load_source(path))
        for scene in generate_scenes(name, self.settings):
            files = [self.output / file for file in get_image_paths(name, scene, self.image_keys).values()]
            if not (is_current and all(file.exists() for file in files)):
                for file, image in zip(files, get_renderer()(scene), strict=False):
                    write_map(image, file, overwrite=True)
        if not is_current:
            stamp.write()

    def _load_source(self, path: Path) -> Callable[[Scene], Iterator[Image.Image]]:
        size, subdivide, is_raw = self.settings.size, self.settings.subdivide, self.settings.setting == "paper"
        if self.settings.setting == "ink":
            clipart = Clipart(path, size)
            return lambda scene: map(Image.fromarray, clipart.draw_pair(scene))
        return partial(draw_images, MeshDrawer(path, size=size, subdivide=subdivide, raw=is_raw, threads=self.threads))


class DatasetBuilder:
    def __init__(
        self, source: Path, output: Path, settings: Settings, folds: int, families: Path | None, overwrite: bool
    ) -> None:
        if not 1 <= folds <= 1000:
            raise UsageError(f"folds must be from 1 to 1000, not {folds}")
        self.source, self.output, self.settings, self.overwrite = source, output, settings, overwrite
        is_ink = settings.setting == "ink"
        if is_ink:
            require_extra("train", ["resvg_py"], "the ink setting")
        scan = scan_directory(source, [".svg"] if is_ink else MESH_SUFFIXES)
        # An unreadable subdirectory stays an input, so that its error is reported in order.
        paths = [*scan.files, *(path for path in scan.unreadable_directories if path != source)]
        self.names = [path.relative_to(source).as_posix() for path in paths]
        if not self.names:
            missing = "contains no SVG files" if is_ink else "contains no meshes"
            raise CelwrightError(f"{source}: {missing if source.is_dir() else 'is not a directory'}")
        listing_path = families or source / LISTING_NAME
        self.skipped_summary = describe_skipped([path for path in scan.skipped_files if path != listing_path])
        self.listing = read_listing(listing_path) if families or listing_path.exists() else {}
        if self.listing and not self.listing.keys() & self.names:
            raise CelwrightError(f"{listing_path}: lists none of the files; give each path below {source}")
        self.families = {name: get_family(name, self.listing) for name in self.names}
        self.folds = assign_folds(list(self.families.values()), folds, settings.seed)

    def run(self, executor: BatchExecutor) -> Iterator[Path | CelwrightError | None]:
        """Yield None or the error for each source file, and then the manifest's path."""
        with ExitStack() as stack:
            with translate_errors(self.output, "cannot be written"):
                self.output.mkdir(parents=True, exist_ok=True)
                # A concurrent run could replace images that this run's stamps mark as current.
                if stack.enter_context(try_lock(self.output / LOCK_FILE)) is LockState.BUSY:
                    raise CelwrightError(f"{self.output}: another run is writing this data set")
                version = self._prepare_output()
            yield from self._build_pairs(executor, version)

    def _build_pairs(self, executor: BatchExecutor, version: int) -> Iterator[Path | CelwrightError | None]:
        pairs, failed, keys = [], [], list_image_keys(self.settings, version)
        source, output = (path.absolute() if executor.scheduler else path for path in (self.source, self.output))
        threads = executor.get_threads_per_item(len(self.names))
        render_pairs = PairRenderer(source, output, self.settings, keys, self.overwrite, threads)
        for name, error in zip(self.names, executor.run(render_pairs, self.names), strict=True):
            if error:
                failed.append(name)
            else:
                pairs += [self._make_entry(name, scene, keys) for scene in generate_scenes(name, self.settings)]
            yield error
        remove_stale_partials(self.output, recursive=True)
        yield write_manifest(self.output, Manifest(version, asdict(self.settings), pairs, failed))

    def _prepare_output(self) -> int:
        """Return the format version to write. A data set that is resumed keeps its own."""
        settings = asdict(self.settings)
        if not self.overwrite and (self.output / MANIFEST_NAME).exists():
            version, stored, *_ = read_manifest(self.output)
            if stored != settings:
                flags = ", ".join(f"--{key} {value}" for key, value in stored.items() if settings.get(key) != value)
                raise CelwrightError(f"{self.output}: was made with {flags}; pass --overwrite to replace it")
            return version
        if not self.overwrite and any((self.output / name).exists() for name in IMAGE_DIRECTORIES.values()):
            raise CelwrightError(f"{self.output}: contains images but no manifest; pass --overwrite to write there")
        write_manifest(self.output, Manifest(FORMAT_VERSION, settings, [], []))
        return FORMAT_VERSION

    def _make_entry(self, name: str, scene: Scene, keys: Sequence[str]) -> dict[str, Any]:
        family, kind = self.families[name], self.listing.get(name, {}).get("kind", "").strip().casefold()
        metadata = {"source": name, "kind": kind, "family": family, "fold": self.folds[family], "scene": asdict(scene)}
        return get_image_paths(name, scene, keys) | metadata
