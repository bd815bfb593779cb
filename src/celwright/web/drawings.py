"""Line drawings of cartoons and meshes for the HTTP API, with caches of the steps that most options do not affect."""

import math
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path

from fastapi import Response

from celwright.array_types import UInt8Array
from celwright.batch.executors import record_warnings
from celwright.lines.options import LineKind, LineOptions
from celwright.lines.pipeline import LinePipeline
from celwright.media.image import ImageData
from celwright.mesh.api import MeshDrawer
from celwright.mesh.options import MeshOptions, ViewOptions, parse_line_kinds, parse_size
from celwright.strokes.drawing import Drawing
from celwright.temporal.pipeline import predict_layers
from celwright.web.archives import open_mesh_upload
from celwright.web.queries import LinesQuery, MeshQuery
from celwright.web.responses import make_saved_response
from celwright.web.uploads import DRAFT_SIDE, Upload, UploadStore, make_thumbnail

MIN_VISIBLE_COVERAGE = 32  # of 255
MESH_DRAFT_SIDE, TOON_DRAFT_SIDE = 560, 352  # of a square with the draft's area; toon shading is supersampled
# What a mesh needs for each line kind that many meshes lack.
KIND_REQUIREMENTS = {
    "markings": "markings are borders between colors or materials",
    "boundaries": "boundaries are the edges of an open surface",
    "creases": "creases are sharp edges",
    "intersections": "intersections are where parts pass through each other",
}


class LineRenderer:
    def __init__(self, store: UploadStore) -> None:
        self._store, self._get_layers = store, lru_cache(4)(self._predict_layers)
        self._get_image = lru_cache(1)(Upload.read_image)

    def render(self, query: LinesQuery) -> Response:
        source = self._store.get(query.cartoon, Upload)
        options = LineOptions(**query.model_dump(exclude={"cartoon", "size", "format"}))
        image, layers = self._get_image(source), self._get_layers(source, query.kind, query.closed, query.scale)
        if layers.max() < MIN_VISIBLE_COVERAGE:
            kind = "" if query.kind == "all" else f"{query.kind} "
            warnings.warn(f"{source.name}: no {kind}lines were found, so the drawing is blank", stacklevel=1)
        if query.size == "draft":
            image, options = self._shrink_to_draft(source, image, options)
        drawing = LinePipeline(options).make_drawing(image, layers)
        return make_saved_response(drawing.save, source.make_result_name(f"lines.{query.format}"))

    def _shrink_to_draft(self, source: Upload, image: ImageData, options: LineOptions) -> tuple[ImageData, LineOptions]:
        draft = make_thumbnail(source.preview, DRAFT_SIDE)
        factor = max(draft.rgb.shape[:2]) / max(image.rgb.shape[:2])
        return draft, replace(options, width=options.width and options.width * factor)

    def _predict_layers(self, source: Upload, kind: LineKind, closed: bool, scale: str) -> UInt8Array:
        return predict_layers(LinePipeline(LineOptions(kind=kind, closed=closed, scale=scale)), self._get_image(source))


class MeshRenderer:
    def __init__(self, store: UploadStore) -> None:
        self._store, self._get_drawer = store, lru_cache(2)(self._load_mesh)

    def render(self, query: MeshQuery) -> Response:
        source = self._store.get(query.mesh, Upload)
        options = ViewOptions(**query.model_dump(include={field.name for field in fields(ViewOptions)}))
        drawer, messages = self._get_drawer(source, query.to_mesh_options())
        if query.draft:
            side = TOON_DRAFT_SIDE if query.shade == "toon" else MESH_DRAFT_SIDE
            factor = min(side / math.sqrt(math.prod(parse_size(query.size))), 1)
            drawer = drawer.make_scaled_copy(factor)
            options = replace(options, width=options.width and options.width * factor)
        if query.turntable is None:
            drawing = drawer.draw_view(options)
            save: Callable[[Path], None] = drawing.save
            messages = messages + explain_missing_lines(drawing, query.lines, source.name)
        else:
            save = drawer.draw_turntable(options, query.turntable).save
        for message in messages:
            warnings.warn(message, stacklevel=1)
        tag = "lines" if query.shade == "none" else query.shade
        return make_saved_response(save, source.make_result_name(f"{tag}.{query.format}"))

    def _load_mesh(self, source: Upload, options: MeshOptions) -> tuple[MeshDrawer, list[str]]:
        """The drawer, and the warnings of loading it, which every response repeats."""
        with record_warnings() as messages, open_mesh_upload(source) as path:
            return MeshDrawer.from_options(path, options), messages


def explain_missing_lines(drawing: Drawing, lines: str | None, name: str) -> list[str]:
    """A message if `drawing` has no stroke of any of the comma-separated kinds in `lines`."""
    if not lines or not (kinds := parse_line_kinds(lines)):
        return []
    if any(len(drawing.lines[kind].strokes.xy) for kind in kinds if kind in drawing.lines):
        return []
    requirements = [KIND_REQUIREMENTS[kind] for kind in kinds if kind in KIND_REQUIREMENTS]
    return ["; ".join([f"{name}: has no {' or '.join(kinds)} in this view", *requirements])]
