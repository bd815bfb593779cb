"""The losses of the shape task."""

import torch
from torch import Tensor
from torch.nn import functional

from celwright.training.networks.shape_network import ShapeOutputs
from celwright.training.recipe import ShapeLossWeights
from celwright.training.shape.augmentation import Example

GRADIENT_STRIDE = 3  # pixels
MIN_AREA = 0.05  # of the image; it keeps a tiny figure from weighing as much as a whole one


def average_per_image(values: Tensor, weight: Tensor) -> Tensor:
    """The weighted mean of each image, so that a thin figure counts about as much as a round one."""
    return ((values * weight).mean((1, 2, 3)) / weight.mean((1, 2, 3)).clamp(min=MIN_AREA)).mean()


def compute_gradient_loss(error: Tensor, weight: Tensor) -> Tensor:
    """Penalize differences between nearby errors, which favors smooth surfaces and sharp occlusions."""
    error, weight = (values[..., ::GRADIENT_STRIDE, ::GRADIENT_STRIDE] for values in (error, weight))
    across = average_per_image(error.diff(dim=3).abs(), weight[..., 1:] * weight[..., :-1])
    return across + average_per_image(error.diff(dim=2).abs(), weight[..., 1:, :] * weight[..., :-1, :])


def compute_shape_losses(outputs: ShapeOutputs, example: Example, weights: ShapeLossWeights) -> dict[str, Tensor]:
    inside, normal_error = example.geometry_weight, outputs.normals - example.normals
    depth_error = outputs.depth - example.depth
    depth_error = depth_error - (depth_error * inside).sum((2, 3), True) / inside.sum((2, 3), True).clamp(min=1)
    lines, line_weight = outputs.line_logits.sigmoid(), example.line_weight
    overlap = (torch.minimum(lines, example.lines) * line_weight).sum()
    terms = {
        "normals": average_per_image((normal_error.square().sum(1, True) + 1e-4).sqrt(), inside),
        "normal_gradients": compute_gradient_loss(normal_error, inside),
        "depth": average_per_image(depth_error.abs(), inside) + compute_gradient_loss(depth_error, inside),
        "mask": functional.binary_cross_entropy_with_logits(outputs.mask_logits, example.mask),
        "lines": functional.binary_cross_entropy_with_logits(outputs.line_logits, example.lines, line_weight),
        "line_overlap": 1 - (2 * overlap + 1) / (((lines + example.lines) * line_weight).sum() + 1),
    }
    return {name: weight * terms[name] for name, weight in weights if weight}
