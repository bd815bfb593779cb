"""Translation of a compact network's float graph to 8-bit integers.

The result outputs the layers before their final nonlinearities, and those nonlinearities as lookup tables.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx

from celwright.array_types import FloatArray
from celwright.training.quantization.analysis import PROBES, GraphAnalysis, GraphInputs
from celwright.training.quantization.bases import compute_channel_ranges, compute_min_error_basis
from celwright.training.quantization.builder import ZERO_POINT, GraphBuilder, QuantizationParams
from celwright.training.quantization.kernels import make_pixel_shuffle_kernels, make_upsample_kernels, quantize_kernel

PREFERRED_CHANNELS = 64


class Tolerance(NamedTuple):
    layer_weights: Sequence[float]  # the cost of an error in each output layer, relative to one in a hidden layer
    headroom: float  # the quantized range divided by the calibration range


def can_quantize(analysis: GraphAnalysis) -> bool:
    op_types = [node.op_type for node in analysis.image_nodes]
    return set(op_types) <= {"Conv", "Relu", "Add", "Mul", "Resize"} and op_types.count("Resize") >= 2


class GraphQuantizer:
    def __init__(self, analysis: GraphAnalysis, samples: Sequence[GraphInputs], tolerance: Tolerance) -> None:
        self.layer_weights, self.headroom = tolerance
        self.analysis, self.builder = analysis, GraphBuilder()
        self.pixels = analysis.sample_activations([node.output[0] for node in analysis.image_nodes], samples)
        self.output_luts = analysis.compute_output_luts(len(self.layer_weights))
        # The head's bytes cover only the range in which each nonlinearity is not saturated.
        self.low, high = (PROBES[np.argmax(self.output_luts >= level, 1)].astype(float) for level in (1, 255))
        self.spans = high - self.low
        tile = self.builder.add_node("Unsqueeze", analysis.model.graph.input[0].name, [0])
        first_input = analysis.image_nodes[0].input[0]
        self.tensors = {first_input: QuantizationParams(tile, ZERO_POINT, 1 / ZERO_POINT, np.eye(3))}
        self.get_basis = cache(self.compute_shared_basis)
        self.is_width_even = False  # true after the first upsampling

    def choose_params(self, name: str) -> QuantizationParams:
        if self.analysis.producers[name].op_type == "Relu":
            return QuantizationParams(name, 0, self.headroom / 255, np.diag(compute_channel_ranges(self.pixels[name])))
        basis = self.get_basis(self.analysis.get_residual_group(name))
        peak = float(np.abs(np.linalg.inv(basis) @ self.pixels[name]).max())
        return QuantizationParams(name, ZERO_POINT, self.headroom * max(peak, 1e-6) / (255 - ZERO_POINT), basis)

    def compute_shared_basis(self, names: frozenset[str]) -> FloatArray:
        weights = []
        for node in self.analysis.image_nodes:
            if node.op_type == "Conv" and node.input[0] in names:
                is_head = node is self.analysis.image_nodes[-1]
                output_spans = (self.spans / self.layer_weights).repeat(4)
                spans = output_spans if is_head else compute_channel_ranges(self.pixels[node.output[0]])
                weights.append(self.analysis.get_kernel(node).weights / spans[:, None, None, None])
        return compute_min_error_basis([self.pixels[name] for name in sorted(names)], weights)

    def quantize_convolution(self, node: onnx.NodeProto) -> None:
        """Translate a Conv node, fused with a preceding channel affine and a following ReLU or Resize."""
        builder, producers, consumer = self.builder, self.analysis.producers, self.analysis.consumers[node.output[0]]
        target = self.choose_params((consumer if consumer.op_type in ("Relu", "Resize") else node).output[0])
        features, gain, bias = node.input[0], None, ""
        if features not in self.tensors:
            product, bias = producers[features].input
            features, gain = producers[product].input
        source = self.tensors[features]
        kernel = self.analysis.get_kernel(node).change_basis(source.scaled_basis, target.scaled_basis)
        kernel = kernel if gain else quantize_kernel(kernel)
        outputs, inputs, _, width = kernel.weights.shape
        image, is_first = source.name, node is self.analysis.image_nodes[0]
        if 2 * outputs <= PREFERRED_CHANNELS and (is_first or (width == 1 and self.is_width_even)):
            kernel = kernel.group_pixels(2)
            image = builder.reshape_channels(image, kernel.weights.shape[1])
        if gain:
            repeats = [1, kernel.weights.shape[1] // inputs, 1, 1]
            bias = builder.add_node("Div", bias, source.scaled_basis.diagonal()[:, None, None])
            gain, bias = (builder.add_node("Tile", part, repeats) for part in (gain, bias))
            image = builder.convolve_modulated(image, source.zero_point, kernel, gain, bias, target.zero_point)
        else:
            image = builder.convolve(image, source.zero_point, kernel, target.zero_point)
        image = builder.reshape_channels(image, outputs)
        if consumer.op_type == "Resize":
            image, self.is_width_even = self.add_upsampling(image, outputs), True
        self.tensors[target.name] = target._replace(name=image)

    def add_upsampling(self, image: str, channels: int) -> str:
        """Add 2x bilinear upsampling as convolutions; onnxruntime's uint8 Resize takes twice as long."""
        builder, rows = self.builder, []
        for row, kernel in enumerate(make_upsample_kernels(channels)):
            padded = builder.add_node("Pad", image, [0, 1 - row, 1, 0, 0, row, 1, 0], mode="edge")
            rows.append(builder.convolve(padded, ZERO_POINT, kernel, ZERO_POINT))
        return builder.interleave(rows[0], rows[1], channels)

    def quantize_head(self, node: onnx.NodeProto) -> list[str]:
        builder, source, scales = self.builder, self.tensors[node.input[0]], self.spans / 254
        offsets = self.low - scales / 2
        kernel = self.analysis.get_kernel(node)
        kernel = quantize_kernel(kernel.change_basis(source.scaled_basis, np.diag(scales.repeat(4)), offsets.repeat(4)))
        image = builder.reshape_channels(source.name, 4 * len(source.basis))
        row_kernels = [row.group_pixels(4) for row in make_pixel_shuffle_kernels(kernel)]
        even, odd = (builder.convolve(image, source.zero_point, row, 0) for row in row_kernels)
        shuffled = builder.add_node("Squeeze", builder.interleave(even, odd, len(scales)), [0])
        indices = np.searchsorted(PROBES, offsets[:, None] + scales[:, None] * np.arange(256))
        tables = np.take_along_axis(self.output_luts, indices, 1)
        return [builder.add_node("Transpose", shuffled, perm=(2, 0, 1)), builder.add_node("Identity", tables)]

    def build_graph(self) -> onnx.ModelProto:
        analysis, builder = self.analysis, self.builder
        for node in analysis.image_nodes[:-1]:
            if node.op_type == "Conv":
                self.quantize_convolution(node)
            elif node in analysis.add_nodes:
                total = self.choose_params(node.output[0])
                image = builder.add_tensors(self.tensors[node.input[0]], self.tensors[node.input[1]], total)
                self.tensors[total.name] = total._replace(name=image)
        outputs = self.quantize_head(analysis.image_nodes[-1])
        return analysis.extract_subgraph(analysis.model.graph.input, outputs, builder)
