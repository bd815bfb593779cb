"""The generator's non-adversarial losses, and the balancing of all its losses by gradient norm."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from celwright.training.artists.targets import Targets
from celwright.training.cartoon.losses import compute_fill_losses
from celwright.training.networks.style_code import compute_luma
from celwright.training.tensor_ops import apply_box_blur, apply_closing, dilate

REBALANCE_INTERVAL = 25  # steps
REFERENCE_LOSS = "content"
SUPERVISED_WEIGHTS = {"fill": 1.0, "gradient": 2.0, "hardness": 0.7, "ink": 0.6}


def compute_supervised_losses(fill: Tensor, ink_logits: Tensor, targets: Targets) -> dict[str, Tensor]:
    weight = targets.masks.compute_loss_weight()
    losses = compute_fill_losses(fill, targets.content, weight)
    losses["ink"] = functional.binary_cross_entropy_with_logits(ink_logits, targets.ink, weight)
    return {name: SUPERVISED_WEIGHTS[name] * loss for name, loss in losses.items()}


def compute_pixel_losses(
    fill: Tensor, ink_logits: Tensor, cartoon: Tensor, targets: Targets, ink_opacity: Tensor
) -> dict[str, Tensor]:
    ink, luma = ink_logits.sigmoid(), compute_luma(fill)
    error = functional.avg_pool2d(fill - targets.photo, 4)
    luma_error, face = compute_luma(error), functional.avg_pool2d(targets.masks.face, 4)
    detail_error = apply_box_blur(compute_luma(cartoon - targets.photo))
    detail_error = detail_error - apply_box_blur(detail_error, 11)
    # The length of the gradient is isotropic, and its concave power prefers one step to a ramp.
    steps = fill.diff(dim=2)[..., :-1].square() + fill.diff(dim=3)[..., :-1, :].square()
    top_hat = apply_closing(luma.detach(), 5) - luma
    ink_weight = (2 - ink_opacity) * (1 + 2 * targets.masks.face)
    stray_ink = ink * (1 - dilate(targets.ink, 5)) * (1 - targets.masks.features)
    return {
        "tone": (functional.avg_pool2d(luma_error, 2).square() * targets.fidelity).mean()
        + 2 * (luma_error.square() * face).mean(),
        "chroma": (((error - luma_error).square() + 1e-3).sqrt() * (1 + face)).mean(),
        "face_detail": (detail_error.square() * (targets.masks.features + 0.25 * targets.masks.face)).mean(),
        "variation": ((steps.mean(1, keepdim=True) + 2e-5).pow(0.35) / targets.fidelity).mean(),
        "fill_lines": (top_hat * (1 - targets.masks.features) * ink_opacity).mean(),
        "teacher_ink": functional.binary_cross_entropy_with_logits(ink_logits, targets.ink, ink_weight),
        "stray_ink": (stray_ink + 2 * ink * targets.masks.no_ink - 3 * dilate(-ink, 7)).mean(),
    }


def compute_feature_losses(
    actual: dict[str, Tensor], expected: dict[str, Tensor], targets: Targets
) -> dict[str, Tensor]:
    """From the VGG activations of the cartoon and of the content target."""

    def compute_face_error(layer: str, stride: int) -> Tensor:
        weight = functional.avg_pool2d(targets.masks.features + 0.4 * targets.masks.face, stride)
        return ((actual[layer] - expected[layer]).abs().mean(1, keepdim=True) * weight).mean()

    content_error = functional.avg_pool2d(actual["relu4_3"] - expected["relu4_3"], 2, 1).abs().mean(1, keepdim=True)
    return {
        "content": (content_error * targets.fidelity).mean(),
        "face": compute_face_error("relu3_2", 4) + compute_face_error("relu4_1", 8),
    }


class LossBalancer(nn.Module):
    """Weights each loss so that its gradient at the generator's output has a given norm, relative to the content's."""

    def __init__(self, ratios: dict[str, float]) -> None:
        super().__init__()
        self.ratios = ratios
        self.norms = nn.Buffer(torch.zeros(len(ratios)))

    def forward(self, losses: dict[str, Tensor], outputs: Tensor, is_measuring: bool) -> dict[str, Tensor]:
        if is_measuring:
            gradients = (torch.autograd.grad(losses[name], outputs, retain_graph=True)[0] for name in self.ratios)
            measured = torch.stack([gradient.norm() for gradient in gradients])
            # A norm follows a rise at once, so that no loss dominates after a quiet interval.
            smoothed = torch.maximum(torch.lerp(self.norms, measured, 0.2), measured / 2)
            self.norms.copy_(torch.where(self.norms > 0, smoothed, measured))
        # The gradient of a loss that has vanished, or that met no face, is not amplified without limit.
        weights = torch.where(self.norms > 0, 1 / self.norms, 0) * self.norms[list(self.ratios).index(REFERENCE_LOSS)]
        weighted = zip(self.ratios.items(), weights.clamp(max=1e4), strict=True)
        return {name: ratio * weight * losses[name] for (name, ratio), weight in weighted if ratio}
