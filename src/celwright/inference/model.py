"""Model files: an ONNX graph whose metadata holds a JSON header and further, compressed graphs."""

import base64
import json
import threading
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.errors import CelwrightError, translate_errors
from celwright.inference.metadata import MODEL_FORMAT_VERSION, ModelMetadata, parse_metadata
from celwright.inference.options import Device
from celwright.inference.sessions import CUDA_PROVIDER, open_session, read_metadata
from celwright.inference.tiling import run_tiled
from celwright.media.files import AnyPath, get_file_fingerprint
from celwright.parallel import get_thread_count
from celwright.resources import check_format_version, find_model_file

HEADER_KEY, GRAPH_KEY_PREFIX = "celwright", "celwright.graph."
MAIN_GRAPH, INT8_GRAPH, OVERFLOW_PROBE_GRAPH = "main", "integer", "overflow"
PROBE_CHANNELS = 64
NOT_A_MODEL_MESSAGE = "not a celwright model file, which `celwright export` makes"

_load_lock = threading.Lock()


class Model[Metadata: ModelMetadata]:
    """The metadata and inference sessions of a model file. The int8 graph is used where the CPU supports it."""

    def __init__(self, path: Path, device: Device, threads: int) -> None:
        self.path, self.threads = path, threads
        with translate_errors(path, NOT_A_MODEL_MESSAGE, Exception):  # onnxruntime's errors share no base class
            graphs = {MAIN_GRAPH: path.read_bytes()}
            properties = read_metadata(graphs[MAIN_GRAPH])
            if HEADER_KEY not in properties:
                raise CelwrightError(f"{path}: {NOT_A_MODEL_MESSAGE}")
            header = json.loads(properties[HEADER_KEY])
            check_format_version(path, header["version"], MODEL_FORMAT_VERSION)
            self.metadata = cast(Metadata, parse_metadata(header))  # `load_model` checks the task
            for key, encoded in properties.items():
                if key.startswith(GRAPH_KEY_PREFIX):
                    graphs[key.removeprefix(GRAPH_KEY_PREFIX)] = zlib.decompress(base64.b64decode(encoded))
            int8_graph, probe = graphs.pop(INT8_GRAPH, b""), graphs.pop(OVERFLOW_PROBE_GRAPH, b"")
            self.is_int8 = bool(int8_graph) and supports_int8(open_session(probe, device, 1))
            if self.is_int8:
                graphs[MAIN_GRAPH] = int8_graph
            self._sessions = {name: open_session(graph, device, threads) for name, graph in graphs.items()}

    def predict(self, image: UInt8Array, tile: int | None, **inputs: FloatArray) -> UInt8Array:
        """Run the main graph on `image` (HxWx3) in tiles, and return CxHxW layers. `inputs` go to every tile."""

        def predict_tile(pixels: UInt8Array) -> UInt8Array:
            outputs = self.run(MAIN_GRAPH, tile=pixels, **inputs)
            return apply_output_luts(*outputs) if self.is_int8 else outputs[0]

        return run_tiled(predict_tile, image, tile, self.metadata.receptive_radius, self.metadata.size_multiple)

    def run(self, graph: str, **inputs: FloatArray | UInt8Array) -> list[Any]:
        with translate_errors(self.path, "failed to run", Exception):
            return list(self._sessions[graph].run(None, inputs))


@lru_cache(maxsize=8)
def _load_cached(path: Path, fingerprint: object, device: Device, threads: int) -> Model[Any]:
    return Model(path, device, threads)


def load_model(name: AnyPath, task: str, device: Device = "auto", threads: int | None = None) -> Model[Any]:
    """Load a bundled model or a file, and check its task. The result is cached until the file changes."""
    path = find_model_file(name, ".onnx")
    with _load_lock:
        model = _load_cached(path, get_file_fingerprint(path), device, get_thread_count(threads))
    if model.metadata.task != task:
        raise CelwrightError(f"{path}: is a {model.metadata.task} model, not a {task} model")
    return model


def supports_int8(probe: Any) -> bool:
    """Run the overflow probe. CUDA lacks the operators, and x86 CPUs without VNNI saturate 16-bit partial sums."""
    white = np.full((1, 1, 1, PROBE_CHANNELS), 255, np.uint8)
    return CUDA_PROVIDER not in probe.get_providers() and np.array_equal(probe.run(None, {"pixels": white})[0], white)


def apply_output_luts(layers: UInt8Array, luts: UInt8Array) -> UInt8Array:
    """Map each of the CxHxW `layers` through its row of `luts` (Cx256), in place."""
    for layer, lut in zip(layers, luts, strict=True):
        if not np.array_equal(lut, np.arange(256)):
            cv2.LUT(layer, lut, layer)
    return layers
