"""Post-training static quantization: a model file's int8 graphs, kept only if they match the float graph."""

import copy
from collections.abc import Sequence

import cv2
import numpy as np
from onnx import ModelProto, TensorProto, helper

from celwright.array_types import UInt8Array
from celwright.imgproc.ops import resize_image
from celwright.inference.model import INT8_GRAPH, OVERFLOW_PROBE_GRAPH, PROBE_CHANNELS, apply_output_luts
from celwright.inference.sessions import open_session
from celwright.training.data.dead_leaves import generate_dead_leaves
from celwright.training.quantization.analysis import GraphAnalysis, GraphInputs
from celwright.training.quantization.builder import GraphBuilder
from celwright.training.quantization.kernels import MAX_WEIGHT, ConvKernel
from celwright.training.quantization.quantizer import GraphQuantizer, Tolerance, can_quantize

CALIBRATION_COUNT, VALIDATION_COUNT = 24, 4
SIDE = 256
MAX_MEAN_ERROR = 4  # of any one layer, in 8-bit levels


def generate_calibration_images() -> list[UInt8Array]:
    """Generate synthetic images, so that export needs no data. A third have extreme contrast; some are line art."""
    images = []
    for seed in range(CALIBRATION_COUNT):
        image = resize_image(generate_dead_leaves(seed), SIDE, SIDE)
        if seed % 3 == 1:
            median = np.median(image, (0, 1) if seed % 2 else None)
            image = ((image - median) * (2 + seed / 3) + 128).clip(0, 255).astype(np.uint8)
        if seed % 6 == 2:
            image = cv2.subtract(image | np.uint8(seed * 12), cv2.merge([cv2.Canny(image, 40, 120)] * 3))
        images.append(image)
    return images


def build_overflow_probe(analysis: GraphAnalysis) -> ModelProto:
    """Build a channel mean with maximal weights, whose result shows if the CPU's int8 arithmetic saturates."""
    builder, shape = GraphBuilder(), (PROBE_CHANNELS, PROBE_CHANNELS, 1, 1)
    scale = np.array([1 / MAX_WEIGHT / PROBE_CHANNELS])
    mean = ConvKernel(np.full(shape, MAX_WEIGHT), np.zeros(PROBE_CHANNELS), (1, 1), (0, 0, 0, 0), scale)
    input_info = helper.make_tensor_value_info("pixels", TensorProto.UINT8, (1, 1, 1, PROBE_CHANNELS))
    return analysis.extract_subgraph([input_info], [builder.convolve("pixels", 0, mean, 0)], builder)


def convert_to_unsigned_weights(quantized: ModelProto) -> ModelProto:
    """Return a slower graph with the same results, which is exact also on CPUs whose signed products saturate."""
    converted, builder = copy.deepcopy(quantized), GraphBuilder("unsigned_")
    for node in converted.graph.node:
        if node.op_type == "QLinearConv":
            shifted = builder.add_node(
                "Add", builder.add_node("Cast", node.input[3], to=TensorProto.INT32), np.int32(128)
            )
            node.input[3] = builder.add_node("Cast", shifted, to=TensorProto.UINT8)
            node.input[5] = builder.get_input_name(np.uint8(128))
    converted.graph.node.extend(builder.nodes)  # onnxruntime sorts them
    converted.graph.initializer.extend(builder.constants)
    return converted


def build_int8_graphs(main: ModelProto, samples: Sequence[GraphInputs], tolerance: Tolerance) -> dict[str, ModelProto]:
    analysis = GraphAnalysis(main)
    if not can_quantize(analysis):
        return {}
    quantized = GraphQuantizer(analysis, samples[VALIDATION_COUNT:], tolerance).build_graph()
    graphs = {INT8_GRAPH: quantized, OVERFLOW_PROBE_GRAPH: build_overflow_probe(analysis)}
    exact, integer = (
        open_session(graph.SerializeToString(), "cpu", 1) for graph in (main, convert_to_unsigned_weights(quantized))
    )
    validation = samples[:VALIDATION_COUNT]
    expected = np.array([exact.run(None, sample)[0] for sample in validation], int)
    errors = expected - [apply_output_luts(*integer.run(None, sample)) for sample in validation]
    return graphs if np.abs(errors).mean((0, 2, 3)).max() <= MAX_MEAN_ERROR else {}
