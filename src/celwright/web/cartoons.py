"""Cartoons for the HTTP API. Layers are cached, so no slider's draft runs the network again."""

import io
import threading
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

from fastapi import Response

from celwright.array_types import UInt8Array
from celwright.cartoon.options import DEFAULT_VIDEO_MODEL, CartoonOptions
from celwright.cartoon.outputs.artwork import Artwork
from celwright.cartoon.outputs.sticker import compute_padding, compute_subject_alpha
from celwright.cartoon.pipeline import CartoonPipeline, make_pipeline
from celwright.cartoon.style import CartoonStyle
from celwright.cartoon.style_encoder import encode_reference
from celwright.imgproc.ops import resize_image
from celwright.inference.model import load_model
from celwright.inference.options import parse_scale
from celwright.inference.scaling import MAX_AUTO_SCALE, compute_nominal_side, compute_scale_factor
from celwright.media.image import ImageData
from celwright.media.layered import LAYERED_SUFFIXES
from celwright.parallel import get_thread_count
from celwright.temporal.pipeline import predict_layers
from celwright.web.layers import CachingPipeline, LayerCacheEntry, interpolate_layers, pad_layers
from celwright.web.queries import MAX_BLENDED, CartoonQuery
from celwright.web.responses import make_file_response
from celwright.web.segmenter import check_segmenter
from celwright.web.uploads import DRAFT_SIDE, PREVIEW_SIDE, Upload, UploadStore, make_thumbnail

OUTPUT_SIDES = {"preview": PREVIEW_SIDE, "draft": DRAFT_SIDE, "thumbnail": 240}
STICKER_DRAFT_SIDE = 480  # a sticker also needs inpainting, distance transforms and a PNG
FAST_WORKING_SIDES = {"draft": 420, "thumbnail": 240}  # short sides, for the sizes that use the fast model
COMPOSITING_FIELDS = {"ink", "color", "colors", "format"}  # those that the layers do not depend on


def to_pixel(point: tuple[float, float] | None, image: ImageData) -> tuple[int, int] | None:
    """The x and y of `point`, which is in fractions of the size of `image`."""
    height, width = image.rgb.shape[:2]
    return point and (round(point[0] * (width - 1)), round(point[1] * (height - 1)))


class CartoonRenderer:
    def __init__(self, store: UploadStore) -> None:
        self._store, self._get_style = store, lru_cache(2 * MAX_BLENDED)(self._encode_reference)
        self._get_small_entry = lru_cache(32)(lambda query: LayerCacheEntry())
        self._get_large_entry = lru_cache(2)(lambda query: LayerCacheEntry())  # at native scale, 6 bytes per pixel
        self._get_full_image = lru_cache(1)(Upload.read_image)
        self._get_reduced_image = lru_cache(4)(lambda photo, side: make_thumbnail(photo.preview, side))
        self._get_alpha, self._alpha_lock = lru_cache(2)(self._segment_subject), threading.Lock()
        self._get_resized_alpha = lru_cache(2)(lambda shape, *key: resize_image(self._get_alpha(*key), *shape))

    def render(self, query: CartoonQuery) -> Response:
        photo, path = self._store.get(query.photo, Upload), Path(f"cartoon.{query.format}")
        is_sticker, has_layers = query.background == "transparent", path.suffix in LAYERED_SUFFIXES
        side = STICKER_DRAFT_SIDE if is_sticker and query.size == "draft" else OUTPUT_SIDES.get(query.size)
        image = self._get_reduced_image(photo, side) if side else self._get_full_image(photo)
        options = self._make_options(query, photo, image)
        if is_sticker:
            image, options = self._add_sticker_options(query, photo, image, options, has_layers)
        check_segmenter(image, options)
        if query.size == "draft" and not has_layers:
            pipeline = CachingPipeline(make_pipeline(options), lambda _: self._get_draft_layers(query, options, image))
        else:
            pipeline = CachingPipeline(make_pipeline(options), partial(self._get_layers, query, options))
        Artwork(cast(CartoonPipeline, pipeline), image).encode(stream := io.BytesIO(), path)
        return make_file_response(stream.getvalue(), photo.make_result_name(path.name))

    def _get_layers(self, query: CartoonQuery, options: CartoonOptions, image: ImageData) -> UInt8Array:
        get_entry = self._get_small_entry if query.size in FAST_WORKING_SIDES else self._get_large_entry
        entry = get_entry(CartoonQuery(**query.model_dump(exclude=COMPOSITING_FIELDS)))
        return entry.get_layers(lambda: predict_layers(make_pipeline(options), image))

    def _get_draft_layers(self, query: CartoonQuery, options: CartoonOptions, image: ImageData) -> UInt8Array:
        """Derive the layers of any strength and border from those of strengths 0, 1 and 2 without a border."""

        def get_layers(strength: int) -> UInt8Array:
            key = query.model_copy(update={"strength": strength, "border": 0})
            return self._get_layers(key, replace(options, strength=strength), image)

        layers = interpolate_layers(get_layers, options.strength)
        if image.alpha is None:
            return layers
        return pad_layers(layers, compute_padding(image.alpha, options.border), len(image.rgb))

    def _make_options(self, query: CartoonQuery, photo: Upload, image: ImageData) -> CartoonOptions:
        model = DEFAULT_VIDEO_MODEL if query.size in FAST_WORKING_SIDES else query.model
        options = query.to_options(partial(self._get_style, model=model))
        scale = self._compute_scale(query, photo, image)
        return replace(options, model=model, scale=scale, colors=query.colors)

    def _encode_reference(self, key: str, model: str) -> CartoonStyle:
        return encode_reference(load_model(model, "cartoon"), self._store.get(key, Upload).read_reference())

    def _compute_scale(self, query: CartoonQuery, photo: Upload, image: ImageData) -> str | float:
        """For the fast sizes, the factor to their working side, or to that of `query.scale` if it is smaller."""
        if not (working_side := float(FAST_WORKING_SIDES.get(query.size, 0))):
            return query.scale
        if query.scale != "auto":
            height, width = self._get_full_image(photo).rgb.shape[:2]
            factor = compute_scale_factor(height, width, parse_scale(query.scale), working_side)
            working_side = min(working_side, factor * compute_nominal_side(height, width))
        return min(working_side / compute_nominal_side(*image.rgb.shape[:2]), MAX_AUTO_SCALE)

    def _add_sticker_options(
        self, query: CartoonQuery, photo: Upload, image: ImageData, options: CartoonOptions, has_layers: bool
    ) -> tuple[ImageData, CartoonOptions]:
        """Pass the cached mask as the image's own alpha, except for a layered file, which holds the uncut photo."""
        scale = len(image.rgb) / len(self._get_full_image(photo).rgb)
        options = replace(options, background="transparent", border=round(query.border * scale))
        if has_layers:
            return image, replace(options, subject=to_pixel(query.subject, image))
        with self._alpha_lock:  # so that a draft and its exact result share one segmentation
            alpha = self._get_resized_alpha(image.rgb.shape[:2], photo, query.subject)
        return replace(image, alpha=alpha), options

    def _segment_subject(self, photo: Upload, subject: tuple[float, float] | None) -> UInt8Array:
        image = self._get_full_image(photo)
        options = CartoonOptions(background="transparent", subject=to_pixel(subject, image))
        check_segmenter(image, options)
        return compute_subject_alpha(image, options, get_thread_count(None))
