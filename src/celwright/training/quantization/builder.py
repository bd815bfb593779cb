"""Construction of ONNX graphs whose activations are uint8 tensors in 1xHxWxC layout."""

from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from celwright.array_types import FloatArray
from celwright.training.quantization.kernels import MAX_WEIGHT, MIN_WEIGHT_PEAK, ConvKernel

DOMAIN = "com.microsoft"  # onnxruntime's own operators
ZERO_POINT = 128


class QuantizationParams(NamedTuple):
    """A quantized tensor, whose real value is `basis @ (bytes - zero_point) * scale`."""

    name: str
    zero_point: int
    scale: float
    basis: FloatArray

    @property
    def scaled_basis(self) -> FloatArray:
        return self.scale * self.basis


class GraphBuilder:
    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix  # of tensor names
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def get_input_name(self, value: Any) -> str:
        """Return `value` if it is a tensor name; otherwise add it as a constant and return its name."""
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"{self.prefix}c{len(self.constants)}"))
        return self.constants[-1].name

    def add_node(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        output, domain = f"{self.prefix}n{len(self.nodes)}", DOMAIN if op_type.startswith("QLinear") else None
        names = [self.get_input_name(value) for value in inputs]
        self.nodes.append(helper.make_node(op_type, names, [output], domain=domain, **attributes))
        return output

    def reshape_channels(self, image: str, channels: int) -> str:
        return self.add_node("Reshape", image, [1, 0, -1, channels])

    def convolve(self, image: str, zero: int, kernel: ConvKernel, new_zero: int) -> str:
        """Add a convolution by an already quantized `kernel`; `zero` and `output_zero` are zero points."""
        weights, bias, scales = kernel.weights.astype(np.int8), kernel.bias.astype(np.int32), kernel.scales
        return self.add_qlinear_conv(image, zero, kernel, weights, scales, bias, new_zero)

    def convolve_modulated(self, image: str, zero: int, kernel: ConvKernel, gain: str, bias: str, new_zero: int) -> str:
        """Add a 1x1 convolution of `image * gain + bias`, folding both into weights that are quantized at run time."""
        add_node = self.add_node
        weights = add_node("Mul", kernel.weights, gain)
        peak = add_node("ReduceMax", add_node("Abs", weights), [1, 2, 3])
        scales = add_node("Div", add_node("Max", peak, MIN_WEIGHT_PEAK), float(MAX_WEIGHT))
        shift = add_node("ReduceSum", add_node("Mul", kernel.weights, bias), [1, 2, 3])
        shift = add_node("Add", shift, kernel.bias[:, None, None, None])
        weights = add_node("Cast", add_node("Round", add_node("Div", weights, scales)), to=onnx.TensorProto.INT8)
        shift = add_node("Cast", add_node("Round", add_node("Div", shift, scales)), to=onnx.TensorProto.INT32)
        scales, shift = add_node("Reshape", scales, [-1]), add_node("Reshape", shift, [-1])
        return self.add_qlinear_conv(image, zero, kernel, weights, scales, shift, new_zero)

    def add_qlinear_conv(
        self, image: str, zero: int, shape: ConvKernel, weights: Any, scales: Any, bias: Any, new_zero: int
    ) -> str:
        inputs = (image, 1.0, np.uint8(zero), weights, scales, np.int8(0), 1.0, np.uint8(new_zero), bias)
        return self.add_node("QLinearConv", *inputs, channels_last=1, strides=shape.strides, pads=shape.pads)

    def add_tensors(self, first: QuantizationParams, second: QuantizationParams, total: QuantizationParams) -> str:
        one, other, result = ((part.name, part.scale, np.uint8(part.zero_point)) for part in (first, second, total))
        return self.add_node("QLinearAdd", *one, *other, *result[1:])

    def interleave(self, even_rows: str, odd_rows: str, channels: int) -> str:
        both = self.add_node("Concat", even_rows, odd_rows, axis=2)
        height = self.add_node("Mul", self.add_node("Shape", both, start=1, end=2), 2)
        return self.add_node("Reshape", both, self.add_node("Concat", [1], height, [-1, channels], axis=0))
