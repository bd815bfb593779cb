"""Analysis of a float ONNX graph: its structure, and its activations on calibration inputs."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from celwright.array_types import FloatArray, UInt8Array
from celwright.inference.sessions import open_session
from celwright.training.quantization.builder import GraphBuilder
from celwright.training.quantization.kernels import ConvKernel

GraphInputs = dict[str, Any]  # arrays by input name
PIXELS_PER_SAMPLE = 997
PROBES = np.linspace(-8, 8, 1 << 16, dtype=np.float32)  # covers every head output that is not saturated


def find_required_nodes(
    nodes: Sequence[NodeProto], outputs: Sequence[str], input_names: Sequence[str]
) -> list[NodeProto]:
    """Return the nodes needed to compute `outputs` from the tensors named in `input_names`, in graph order."""
    required, selected = set(outputs), []
    for node in reversed(nodes):
        if required.intersection(node.output).difference(input_names):
            required.update(node.input)
            selected.append(node)
    return selected[::-1]


class GraphAnalysis:
    def __init__(self, model: ModelProto) -> None:
        self.model, self.nodes = model, list(model.graph.node)
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.producers = {name: node for node in self.nodes for name in node.output}
        self.consumers = {name: node for node in self.nodes for name in node.input}  # the last consumer of each tensor
        first = next(node for node in self.nodes if node.op_type == "Conv")
        self.image_nodes: list[NodeProto] = []  # the nodes that process feature maps, up to the pixel shuffle
        activations = {first.input[0]}
        for node in takewhile(lambda node: node.op_type != "DepthToSpace", self.nodes):
            if activations.intersection(node.input):
                self.image_nodes.append(node)
                activations.update(node.output)
        self.add_nodes = [node for node in self.image_nodes if node.op_type == "Add" and activations >= {*node.input}]

    def get_residual_group(self, name: str) -> frozenset[str]:
        """Return `name` and all tensors connected to it by Add nodes; these must share a basis."""
        names = {name}
        for node in (*self.add_nodes, *reversed(self.add_nodes)):
            if names & {*node.input, *node.output}:
                names |= {*node.input, *node.output}
        return frozenset(names)

    def extract_subgraph(
        self, inputs: Sequence[ValueInfoProto], outputs: Sequence[str], extra: GraphBuilder | None = None
    ) -> ModelProto:
        """Return the model from `inputs` to `outputs`, out of this graph's nodes and those in `extra`."""
        extra = extra or GraphBuilder()
        nodes = find_required_nodes([*self.nodes, *extra.nodes], outputs, [input_info.name for input_info in inputs])
        used = {*outputs, *(name for node in nodes for name in node.input)}
        infos = [helper.make_empty_tensor_value_info(name) for name in outputs]
        constants = [tensor for tensor in (*self.model.graph.initializer, *extra.constants) if tensor.name in used]
        graph = helper.make_graph(nodes, "part", inputs, infos, constants)
        versions = {opset.domain: opset.version for opset in self.model.opset_import}
        opsets = [helper.make_opsetid(name, versions.get(name, 1)) for name in sorted({"", *(n.domain for n in nodes)})]
        return helper.make_model(graph, opset_imports=opsets, ir_version=self.model.ir_version)

    def get_kernel(self, convolution: NodeProto) -> ConvKernel:
        """Read a Conv node's parameters, looking through the Cast that follows float16 weights."""
        names = [name if name in self.constants else self.producers[name].input[0] for name in convolution.input[1:]]
        weights, *bias = (self.constants[name].astype(float) for name in names)
        strides, pads = (tuple(helper.get_node_attr_value(convolution, key)) for key in ("strides", "pads"))
        return ConvKernel(weights, bias[0] if bias else np.zeros(len(weights)), strides, pads)

    def sample_activations(self, names: Sequence[str], samples: Sequence[GraphInputs]) -> dict[str, FloatArray]:
        """Return a CxN sample of each named tensor's pixels that includes every channel's extremes."""
        session = open_session(self.extract_subgraph(self.model.graph.input, names).SerializeToString(), "cpu", 0)
        collected: dict[str, list[FloatArray]] = {name: [] for name in names}
        for sample in samples:
            for name, image in zip(names, session.run(None, sample), strict=True):
                pixels = image.reshape(image.shape[1], -1)
                indices = np.linspace(0, pixels.shape[1] - 1, PIXELS_PER_SAMPLE).astype(int)
                collected[name].append(pixels[:, [*indices, *pixels.argmin(1), *pixels.argmax(1)]])
        return {name: np.hstack(parts) for name, parts in collected.items()}

    def compute_output_luts(self, layers: int) -> UInt8Array:
        """Evaluate the nodes after the pixel shuffle on PROBES, giving `layers` x len(PROBES) bytes."""
        shuffled = self.consumers[self.image_nodes[-1].output[0]].output[0]
        input_info = helper.make_tensor_value_info(shuffled, TensorProto.FLOAT, (1, layers, 1, len(PROBES)))
        tail = self.extract_subgraph([input_info], [self.model.graph.output[0].name]).SerializeToString()
        return open_session(tail, "cpu", 1).run(None, {shuffled: np.tile(PROBES, (1, layers, 1, 1))})[0][:, 0]
