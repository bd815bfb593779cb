"""The paper's content, style and reconstruction losses."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from celwright.training.networks.soft_adain import apply_channel_affine, compute_moments, compute_std

PAPER_CROP_ELEMENTS = 3 * 256 * 256


def compute_mean_std(features: Tensor) -> tuple[Tensor, Tensor]:
    """Return the NxC spatial mean and standard deviation of NxCxHxW `features`."""
    mean, mean_square = compute_moments(features)
    return mean, compute_std(mean, mean_square)


def normalize_features(features: Tensor) -> Tensor:
    mean, std = compute_mean_std(features)
    return apply_channel_affine(features, 1 / std, -mean / std)


def compute_content_loss(result: Sequence[Tensor], photo: Sequence[Tensor]) -> Tensor:
    """The L1 distance between instance-normalized features, summed over the scales."""
    distances = list(map(functional.l1_loss, map(normalize_features, result), map(normalize_features, photo)))
    return torch.stack(distances).float().sum()


def compute_style_loss(result: Sequence[Tensor], reference: Sequence[Tensor]) -> Tensor:
    """The RMS difference over channels of the means and standard deviations, averaged over the scales."""
    distances = [
        torch.linalg.vector_norm(actual - target, dim=1).mean() / actual.shape[1] ** 0.5
        for pair in zip(result, reference, strict=True)
        for actual, target in zip(*map(compute_mean_std, pair), strict=True)
    ]
    return torch.stack(distances).mean()


def reconstruction_loss(reconstructed: Tensor, images: Tensor) -> Tensor:
    """The sum of squared errors, rescaled to the paper's crop size so that its weight suits any crop."""
    return PAPER_CROP_ELEMENTS * functional.mse_loss(reconstructed, images)
