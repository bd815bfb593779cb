"""A job's options, in a form that can be sent to another host and compared with an earlier run's."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import celwright
from celwright.cartoon.options import CartoonOptions
from celwright.lines.options import LineOptions
from celwright.media.files import hash_file
from celwright.mesh.options import MeshDrawOptions
from celwright.progress import FrameProgressCallback
from celwright.shape.options import ShapeOptions

JobOptions = CartoonOptions | LineOptions | MeshDrawOptions | ShapeOptions
ConvertFunction = Callable[..., object]  # with the signature of `MediaConverter.convert`

# These names are hashed into stamps.
JOB_NAMES = {CartoonOptions: "cartoon", LineOptions: "lines", MeshDrawOptions: "mesh", ShapeOptions: "shape"}
UNHASHED_OPTIONS = ("tile", "device")  # they do not affect the output
# Hashed only when set, so that the stamps of 0.1.0 stay valid.
ADDED_OPTIONS = ("closed", "controlnet", "turntable")
ADDED_CARTOON_OPTIONS = ("colors", "background", "subject", "border", "segmenter")  # drawings always had a background


@dataclass(frozen=True)
class ConverterSpec:
    options: JobOptions  # with absolute paths
    settings: str  # equal for all runs that give the same outputs

    @classmethod
    def from_options(cls, options: JobOptions, threads: int) -> Self:
        make_converter(options, threads)  # reports an invalid model or style before any input is read
        hashed = vars(map_paths(options, lambda path: hash_file(Path(path)))) | dict.fromkeys(UNHASHED_OPTIONS)
        added = ADDED_CARTOON_OPTIONS if isinstance(options, CartoonOptions) else ADDED_OPTIONS
        hashed = {k: v for k, v in hashed.items() if k not in added or v != getattr(type(options), k)}
        settings = json.dumps([celwright.__version__, JOB_NAMES[type(options)], hashed])
        return cls(map_paths(options, os.path.abspath), settings)

    def describe_settings(self, source: Path) -> str:
        """`settings`, and for a mesh the digests of the files that `source` references."""
        if not isinstance(self.options, MeshDrawOptions):
            return self.settings
        from celwright.mesh.io.references import digest_referenced_files

        return self.settings + digest_referenced_files(source)

    @lru_cache(4)  # noqa: B019 (equal specs share an entry, and a worker receives few)
    def get_converter(self, threads: int) -> ConvertFunction:
        return make_converter(self.options, threads)


def map_paths(options: JobOptions, function: Callable[[str], str]) -> JobOptions:
    """Apply `function` to each style or model that names a file. The result is hashable."""
    if isinstance(options, CartoonOptions) and isinstance(options.style, list):
        styles = tuple(function(name) if is_style_file(name, options) else name for name in options.style)
        options = replace(options, style=styles)
    if isinstance(options, MeshDrawOptions) or options.model in (None, "fast", "best"):
        return options
    return replace(options, model=function(str(options.model)))


def is_style_file(name: str, options: CartoonOptions) -> bool:
    return os.path.isfile(name) and bool(Path(name).suffix or name not in celwright.styles(options.model))


def make_converter(options: JobOptions, threads: int) -> ConvertFunction:
    if isinstance(options, CartoonOptions):
        return celwright.Cartoonizer.from_options(options, threads).convert
    if isinstance(options, LineOptions):
        return celwright.LineExtractor.from_options(options, threads).convert
    if isinstance(options, ShapeOptions):
        from celwright.shape.api import make_shape_converter

        return make_shape_converter(options, threads)

    def convert_mesh(source: Path, target: Path, overwrite: bool, progress: FrameProgressCallback | None) -> None:
        drawer = celwright.MeshDrawer.from_options(source, options, threads)
        if options.turntable:
            drawer.draw_turntable(options, options.turntable).save(target, overwrite, progress)
        else:
            drawer.draw_view(options).save(target, overwrite)

    return convert_mesh
