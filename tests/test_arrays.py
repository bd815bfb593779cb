"""Float arrays, tensors and batches, and the ComfyUI nodes that pass them."""

import runpy

import numpy as np
import pytest
import torch
from PIL import Image

import celwright
from support.images import EXAMPLES

FAST = {"model": "fast", "scale": 1}


@pytest.fixture(scope="module")
def batch(photo):
    return np.stack([photo[:32, 80:128], photo[64:96, 80:128]])


@pytest.fixture(scope="module")
def expected(batch):
    return np.stack([celwright.cartoonize(image, **FAST) for image in batch])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_batch_matches_uint8_images(batch, expected, dtype):
    result = celwright.cartoonize((batch / 255).astype(dtype), **FAST)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, expected / 255, atol=5e-4)


@pytest.mark.parametrize(("dtype", "maximum"), [(torch.uint8, 255), (torch.float32, 1), (torch.bfloat16, 1)])
def test_tensor_returns_a_tensor_of_its_dtype(batch, expected, dtype, maximum):
    tensor = (torch.tensor(batch) * (maximum / 255)).to(dtype).requires_grad_(dtype.is_floating_point)
    for source, reference in ((tensor, expected), (tensor[1], expected[1])):
        result = celwright.cartoonize(source, **FAST)
        assert (result.dtype, result.shape) == (dtype, source.shape)
        np.testing.assert_allclose(result.float() * 255 / maximum, reference, atol=0.6)


def test_list_returns_each_item_in_its_type(batch, expected):
    image, array = celwright.cartoonize([Image.fromarray(batch[0]), batch[1]], **FAST)
    assert (image.tobytes(), array.tobytes()) == (expected[0].tobytes(), expected[1].tobytes())


def test_lines_and_references_take_floats(batch):
    tensor = torch.tensor(batch[:1, ..., :1]) / 255
    gray = batch[0, ..., 0]
    assert np.array_equal(*(celwright.extract_lines(image, scale=1).coverage() for image in (tensor, gray)))
    assert np.array_equal(*(celwright.cartoonize(batch[1], style, **FAST) for style in (tensor, gray)))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.full((8, 8, 3), 255.0), "from 0 to 1, not from 255 to 255"),
        (np.full((8, 8, 3), -1.0), "not from -1 to -1"),
        (np.full((8, 8, 3), np.nan), "not from nan to nan"),
        (np.zeros((8, 8, 3), np.int64), "not int64"),
        (torch.zeros(2, 3, 8, 8), r"not \(2, 3, 8, 8\); move the channels last"),
        (np.zeros((0, 8, 8, 3)), "has no images"),
    ],
)
def test_invalid_array_is_refused(array, message):
    with pytest.raises(celwright.UsageError, match=message):
        celwright.cartoonize(array, **FAST)


def test_lines_refuse_a_batch(batch):
    with pytest.raises(celwright.UsageError, match="not a batch of 2"):
        celwright.extract_lines(batch)


def test_comfyui_nodes_run_from_their_declared_inputs(batch):
    """As ComfyUI does: a combo defaults to its first item, and FUNCTION takes keywords and returns a tuple."""
    pack, image = runpy.run_path(EXAMPLES.parent / "integrations/comfyui/__init__.py"), torch.tensor(batch) / 255
    assert pack["NODE_CLASS_MAPPINGS"].keys() == pack["NODE_DISPLAY_NAME_MAPPINGS"].keys()
    results = []
    for node in pack["NODE_CLASS_MAPPINGS"].values():
        declared = node.INPUT_TYPES()["required"] | node.INPUT_TYPES().get("optional", {})
        inputs = {
            name: image if kind == "IMAGE" else settings.get("default", kind[0])
            for name, (kind, settings) in declared.items()
        }
        assert (node.CATEGORY, node.RETURN_TYPES) == ("celwright", ("IMAGE",))
        results += getattr(node(), node.FUNCTION)(**inputs)
    cartoons, lines = results
    assert lines.dtype == torch.float32
    np.testing.assert_allclose(cartoons[1] * 255, celwright.cartoonize(batch[1], list(batch)), atol=0.01)
    np.testing.assert_allclose(
        lines[1] * 255, celwright.extract_lines(batch[1], background="black").to_image(), atol=0.01
    )
