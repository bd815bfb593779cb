"""Reuse of a cartoon network's layers: a cache entry, interpolation for drafts, and a pipeline that returns them."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from celwright.array_types import UInt8Array
from celwright.cartoon.outputs.sticker import Padding
from celwright.cartoon.pipeline import CartoonPipeline
from celwright.media.image import ImageData


class LayerCacheEntry:
    """Concurrent requests for the same layers share one run of the network."""

    def __init__(self) -> None:
        self._layers: UInt8Array | None = None
        self._lock = threading.Lock()

    def get_layers(self, predict: Callable[[], UInt8Array]) -> UInt8Array:
        with self._lock:
            if self._layers is None:
                self._layers = predict()
            return self._layers


@dataclass(frozen=True)
class CachingPipeline:
    """A proxy of `pipeline` whose stages before compositing return the result of `get_layers`."""

    pipeline: CartoonPipeline
    get_layers: Callable[[ImageData], UInt8Array]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.pipeline, name)

    def preprocess(self, image: ImageData) -> UInt8Array:
        return self.get_layers(image)

    def compute_statistics(self, layers: UInt8Array) -> None:
        return None

    def infer(self, layers: UInt8Array, statistics: None) -> UInt8Array:
        return layers


def interpolate_layers(get_layers: Callable[[int], UInt8Array], strength: float) -> UInt8Array:
    """Interpolate linearly between the layers of the two nearest integer strengths."""
    lower, upper = get_layers(math.floor(strength)), get_layers(math.ceil(strength))
    planes = (cv2.addWeighted(a, 1 - strength % 1, b, strength % 1, 0) for a, b in zip(lower, upper, strict=True))
    return np.stack(list(planes))


def pad_layers(layers: UInt8Array, padding: Padding, image_height: int) -> UInt8Array:
    """Extend CxHxW `layers` by `padding`, which is in the pixels of an image of `image_height` rows."""
    scaled = np.rint(np.multiply(padding, layers.shape[1] / image_height)).astype(int)
    return np.pad(layers, [(0, 0), *scaled], "edge")
