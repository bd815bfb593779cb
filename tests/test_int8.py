"""The int8 graphs match the float32 graphs, and are used only on CPUs that compute them exactly."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import celwright
from celwright.inference import model
from celwright.inference.sessions import CPU_PROVIDER, CUDA_PROVIDER, onnxruntime
from celwright.resources import WEIGHTS_DIRECTORY
from celwright.training.quantization.analysis import GraphAnalysis
from celwright.training.quantization.kernels import ConvKernel, make_upsample_kernels
from celwright.training.quantization.quantizer import can_quantize
from support.float_models import write_float_model
from support.images import abs_difference, load_example


def has_exact_int8_matmul():
    """Check uint8 x int8 products for saturation, with a graph and a session that celwright did not build."""
    graph = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        probe (uint8[4, 64] a, int8[64, 64] b) => (int32[4, 64] product) { product = MatMulInteger(a, b) }
    """)
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    (product,) = session.run(None, {"a": np.full((4, 64), 255, np.uint8), "b": np.full((64, 64), 127, np.int8)})
    return bool((product == 64 * 255 * 127).all())


needs_int8 = pytest.mark.skipif(not has_exact_int8_matmul(), reason="int8 products saturate on this CPU")
RGB_CUBE_CORNERS = (np.mgrid[:2, :2, :2].reshape(3, 2, 4).transpose(1, 2, 0) * 255).astype(np.uint8)


def convolve_image(image, kernel):
    """Convolve an HxWxC image with PyTorch."""
    top, left, bottom, right = kernel.pads
    padded = torch.nn.functional.pad(torch.tensor(image).permute(2, 0, 1), (left, right, top, bottom))
    weights, bias = torch.tensor(kernel.weights), torch.tensor(kernel.bias)
    return torch.nn.functional.conv2d(padded, weights, bias, kernel.strides).permute(1, 2, 0).numpy()


@given(st.sampled_from([(1, 1), (3, 1), (4, 2)]), st.sampled_from([2, 4]), st.integers(1, 5))
def test_grouped_kernel_matches_original(shape, pixels, channels):
    (side, stride), rng = shape, np.random.default_rng(0)
    kernel = ConvKernel(
        rng.normal(size=(3, channels, side, side)), rng.normal(size=3), (stride,) * 2, ((side - 1) // 2,) * 4
    )
    image, grouped = rng.normal(size=(6, 16, channels)), kernel.group_pixels(pixels)
    actual = convolve_image(image.reshape(6, -1, grouped.weights.shape[1]), grouped)
    assert np.allclose(actual.reshape(6 // stride, -1, 3), convolve_image(image, kernel))


def test_upsample_kernels_are_bilinear():
    image = np.random.default_rng(0).normal(size=(4, 5, 2))
    padded = np.pad(image, [(1, 1), (1, 1), (0, 0)], "edge")
    rows = [
        convolve_image(padded[row : row + 5], kernel) * kernel.scales
        for row, kernel in enumerate(make_upsample_kernels(2))
    ]
    expected = torch.nn.functional.interpolate(torch.tensor(image).permute(2, 0, 1)[None], None, 2, "bilinear")
    assert np.allclose(np.hstack(rows).reshape(8, 10, 2), expected[0].permute(1, 2, 0))


@pytest.mark.parametrize(("name", "task"), [("fast", "cartoon"), ("best", "cartoon"), ("lines-fast", "lines")])
def test_int8_graph_is_used_if_and_only_if_cpu_is_exact(name, task):
    assert model.load_model(name, task, "cpu").is_int8 == has_exact_int8_matmul()


@pytest.mark.parametrize(
    ("provider", "output", "expected"),
    [(CPU_PROVIDER, 255, True), (CPU_PROVIDER, 129, False), (CUDA_PROVIDER, 255, False)],
)
def test_supports_int8_requires_exact_probe_output_on_cpu(provider, output, expected):
    probe = SimpleNamespace(
        get_providers=lambda: [provider], run=lambda _, inputs: [np.full_like(inputs["pixels"], output)]
    )
    assert model.supports_int8(probe) == expected


@needs_int8
@pytest.mark.parametrize("name", ["fast", "best"])
@pytest.mark.parametrize(("style", "strength"), [("cel", 1), ("poster", 2), (RGB_CUBE_CORNERS, 0.3)])
def test_int8_cartoon_matches_float32(tmp_path, name, style, strength):
    float_model = write_float_model(name, tmp_path)
    for photo in (load_example("coffee.jpg", (300, 200)), RGB_CUBE_CORNERS.repeat(80, 0).repeat(80, 1)):
        options = {"scale": "native", "strength": strength, "ink": 0, "device": "cpu"}
        errors = abs_difference(
            *(celwright.cartoonize(photo, style, model=source, **options) for source in (name, float_model))
        )
        assert 0 < errors.mean() < 2 and np.percentile(errors, 99) < 10


@needs_int8
def test_int8_lines_match_float32(tmp_path):
    cartoon = celwright.cartoonize(load_example("astronaut.jpg"), "comic", model="fast")
    actual, expected = (
        celwright.extract_lines(cartoon, model=source, device="cpu").coverage() > 127
        for source in ("fast", write_float_model("lines-fast", tmp_path))
    )
    assert (actual & expected).sum() > 0.9 * (actual | expected).sum() > 0


def test_saturating_cpu_uses_float32_graph(monkeypatch, tmp_path, photo):
    (copy := tmp_path / "copy.onnx").write_bytes((WEIGHTS_DIRECTORY / "fast.onnx").read_bytes())
    monkeypatch.setattr(model, "supports_int8", lambda probe: False)
    results = [
        celwright.cartoonize(photo, model=source, scale=1) for source in (copy, write_float_model("fast", tmp_path))
    ]
    assert np.array_equal(*results)


def test_unsupported_operator_prevents_quantization():
    graph = onnx.load(WEIGHTS_DIRECTORY / "lines-fast.onnx")
    assert can_quantize(GraphAnalysis(graph))
    next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Tanh"
    assert not can_quantize(GraphAnalysis(graph))
