"""Lit drawings, maps and solids for the HTTP API. A drawing's shape is estimated once."""

from functools import lru_cache, partial

from fastapi import Response

from celwright.errors import CelwrightError
from celwright.mesh.api import MeshDrawer
from celwright.shape.api import Shape, estimate_shape
from celwright.shape.options import SOLID_SUFFIXES
from celwright.web.queries import ShapeQuery
from celwright.web.responses import make_saved_response
from celwright.web.uploads import DRAFT_SIDE, Upload, UploadStore, make_thumbnail

SOLID_VIEW_SIDE, SOLID_DRAFT_SIDE = 768, 280


class ShapeRenderer:
    def __init__(self, store: UploadStore) -> None:
        self._store, self._get_shape = store, lru_cache(3)(self._estimate_shape)
        self._get_drawer = lru_cache(2)(self._load_solid)

    def render(self, query: ShapeQuery) -> Response:
        source = self._store.get(query.drawing, Upload)
        name = source.make_result_name(f"{query.output}.{query.format}")
        is_solid_file = f".{query.format}" in SOLID_SUFFIXES
        if query.output == "solid" and not is_solid_file:
            drawer = self._get_drawer(source, query.relief)
            if query.size == "draft":
                drawer = drawer.make_scaled_copy(SOLID_DRAFT_SIDE / SOLID_VIEW_SIDE)
            drawing = drawer.draw(shade="toon", lines="contours", turn=query.turn, tilt=query.tilt)
            return make_saved_response(drawing.save, name)
        is_reduced = query.size == "draft" and max(source.preview.rgb.shape[:2]) > DRAFT_SIDE
        save = partial(
            self._get_shape(source, is_reduced).save,
            map=None if query.output == "lit" or query.output == "solid" else query.output,
            light=query.light if query.output == "lit" else None,
            controlnet=query.controlnet,
            relief=query.relief,
        )
        return make_saved_response(save, name)

    def _estimate_shape(self, source: Upload, is_reduced: bool) -> Shape:
        image = make_thumbnail(source.preview, DRAFT_SIDE) if is_reduced else source.read_image()
        try:
            return estimate_shape(image.to_image())
        except CelwrightError as error:
            raise CelwrightError(str(error).replace("the image:", f"{source.name}:", 1)) from None

    def _load_solid(self, source: Upload, is_relief: bool) -> MeshDrawer:
        solid = self._get_shape(source, False).to_mesh(relief=is_relief)
        return MeshDrawer(solid, size=SOLID_VIEW_SIDE, subdivide=0)
