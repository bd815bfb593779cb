"""Export of PyTorch modules to the ONNX graphs of a model file."""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from celwright.inference.metadata import ModelMetadata

OPSET = 18


class ExportedGraphs(NamedTuple):
    main: onnx.ModelProto
    embedded: dict[str, onnx.ModelProto]  # stored by name in the main graph's metadata
    metadata: ModelMetadata  # `serialize_model` adds the recipe and the image count


class GraphModule[Network: nn.Module](nn.Module):
    """Wraps a network for export. The parameter names of a subclass's `forward` become the ONNX input names."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network


def export_onnx(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], dynamic_axes: dict[str, tuple[int, ...]]
) -> onnx.ModelProto:
    module.eval()
    shapes = {name: dict.fromkeys(dynamic_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in inputs}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists optional packages that are absent
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module, kwargs=inputs, output_names=outputs, dynamic_shapes=shapes, opset_version=OPSET, verbose=False
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # The exporter's metadata holds stack traces with local paths.
    annotated: list[Any] = [graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in annotated:
        del part.metadata_props[:]
    store_as_half(graph)
    return model


def is_large_kernel(shape: Sequence[int]) -> bool:
    return len(shape) == 4 and bool(np.prod(shape) > 4096)


def store_as_half(graph: onnx.GraphProto) -> None:
    """Store large kernels as float16. onnxruntime folds the casts on load and computes in float32."""
    nodes = list(graph.node)
    for weight in graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and is_large_kernel(weight.dims):
            name, half = weight.name, f"{weight.name}.half"
            weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).astype(np.float16), half))
            nodes.insert(0, onnx.helper.make_node("Cast", [half], [name], to=onnx.TensorProto.FLOAT))
    del graph.node[:]
    graph.node.extend(nodes)


def measure_receptive_radius(network: Callable[[Tensor], Tensor], multiple: int) -> int:
    """Return the receptive field's radius in pixels, measured by propagating NaNs through `network`."""
    length = 64 * multiple
    columns = torch.arange(length // 2, length // 2 + multiple)  # each phase of the strides
    probes = torch.zeros(multiple, 3, multiple, length)
    probes[torch.arange(multiple), :, :, columns] = torch.nan
    with torch.no_grad():
        is_affected = network(probes).isnan().any(1).any(1)
    return int(((torch.arange(length) - columns[:, None]).abs() * is_affected).max())


def make_blank_tile(multiple: int) -> Tensor:
    return torch.zeros(2 * multiple, 4 * multiple, 3, dtype=torch.uint8)
