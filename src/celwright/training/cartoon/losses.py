"""Distillation losses between the network's layers and the teacher's."""

import torch
from torch import Tensor
from torch.nn import functional

from celwright.training.networks.cartoon_renderer import Layers

MAX_LINE_DISTANCE = 3.5  # pixels


def compute_differences(image: Tensor) -> tuple[Tensor, Tensor]:
    corner = image[..., :-1, :-1]
    return image[..., :-1, 1:] - corner, image[..., 1:, :-1] - corner


def measure_edge_softness(dx: Tensor, dy: Tensor) -> Tensor:
    """Return the root of the gradient magnitude, which grows with edge width, pooled to tolerate small shifts."""
    squares = (dx * dx + dy * dy).mean(1, keepdim=True)
    return functional.avg_pool2d((squares + 1e-4).sqrt().sqrt(), 6)


def compute_fill_losses(fill: Tensor, target: Tensor, weight: Tensor) -> dict[str, Tensor]:
    """`weight` is Nx1xHxW."""
    gradients, target_gradients = compute_differences(fill), compute_differences(target)
    gradient_errors = torch.stack(gradients) - torch.stack(target_gradients)
    return {
        "fill": ((fill - target).abs() * weight).mean(),
        "gradient": (gradient_errors.abs() * weight[..., :-1, :-1]).mean(),
        # L1 alone blurs an edge whose position is uncertain.
        "hardness": functional.l1_loss(measure_edge_softness(*gradients), measure_edge_softness(*target_gradients)),
    }


def compute_teacher_losses(predicted: Layers, targets: Layers, weight: Tensor | None = None) -> dict[str, Tensor]:
    """Return the loss terms, with `weight` (Nx1xHxW) for each pixel. `predicted.weight` and `.creases` are logits."""
    weight = torch.ones_like(targets.fill[:, :1]) if weight is None else weight
    # Distance is supervised only near lines, so that it stays accurate where the predicted weight is low.
    near_line = (targets.distance < MAX_LINE_DISTANCE).float()
    return compute_fill_losses(predicted.fill, targets.fill, weight) | {
        "line_distance": ((predicted.distance - targets.distance).abs() * near_line).sum() / (near_line.sum() + 1),
        "line_weight": functional.binary_cross_entropy_with_logits(predicted.weight, targets.weight, weight[:, 0]),
        "creases": functional.binary_cross_entropy_with_logits(predicted.creases, targets.creases, weight[:, 0]),
    }
