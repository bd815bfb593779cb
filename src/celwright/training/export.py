"""Export of trained weights to a model file."""

import base64
import zlib
from dataclasses import replace
from pathlib import Path

import onnx

from celwright.errors import UsageError
from celwright.inference.model import GRAPH_KEY_PREFIX, HEADER_KEY
from celwright.media.files import atomic_write, check_writable
from celwright.training.onnx_graphs import is_large_kernel
from celwright.training.registry import TASKS, import_attribute
from celwright.training.weights import Weights, add_key_prefix, load_weights, strip_key_prefix, strip_private_paths


def serialize_model(weights: Weights, source: object) -> bytes:
    """Return the ONNX model file of `weights`; `source` names them in error messages."""
    export_graphs = import_attribute(TASKS[weights.recipe.task].exporter)
    main, embedded, metadata = export_graphs(weights, weights.recipe, source)
    header = replace(metadata, recipe=strip_private_paths(weights.recipe), images=weights.images).to_json()
    properties = {HEADER_KEY: header}
    for name, graph in embedded.items():
        properties[GRAPH_KEY_PREFIX + name] = base64.b64encode(zlib.compress(graph.SerializeToString())).decode()
    onnx.helper.set_model_props(main, properties)
    return bytes(main.SerializeToString())


def export_model(source: str | Path, output: Path, overwrite: bool = False) -> None:
    """Write a model file (.onnx), or the generator's weights alone (.safetensors)."""
    suffix = output.suffix.lower()
    if suffix not in (".onnx", ".safetensors"):
        raise UsageError(f"{output}: the output must end in .onnx or .safetensors")
    check_writable(output, overwrite)
    weights = load_weights(source)
    if suffix == ".safetensors":
        generator = add_key_prefix(strip_key_prefix(weights.networks, "generator"), "generator")
        # Model files store these kernels as float16 too, so no precision is lost.
        halved = {name: tensor.half() for name, tensor in generator.items() if is_large_kernel(tensor.shape)}
        replace(weights, networks=generator | halved, optimizers={}).save(output, overwrite)
        return
    contents = serialize_model(weights, source)
    with atomic_write(output, overwrite) as stream:
        stream.write(contents)
