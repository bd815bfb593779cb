"""Soft-AdaIN: adaptive instance normalization that interpolates between a photo's and a style's feature statistics."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from celwright.training.networks.layers import make_conv

EPSILON = 1e-3  # bounds the amplification of noise in a constant image
Pooling = Callable[[Tensor], Tensor]  # NxCxHxW to NxC
Affine = tuple[Tensor, Tensor]  # an NxC gain and bias


def spatial_mean(features: Tensor) -> Tensor:
    # Tensor.mean's backward pass divides at full size, which took a sixth of a training step.
    return features.sum((2, 3)).float() / (features.shape[2] * features.shape[3])


def compute_moments(features: Tensor, pool: Pooling = spatial_mean) -> tuple[Tensor, Tensor]:
    return pool(features), pool(features * features)


def compute_std(mean: Tensor, mean_square: Tensor) -> Tensor:
    return ((mean_square - mean * mean).relu() + EPSILON).sqrt()


def apply_channel_affine(features: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """Scale and shift NxCxHxW `features` by an NxC `gain` and `bias`."""
    gain, bias = (part[:, :, None, None].to(features.dtype) for part in (gain, bias))
    return features * gain + bias


class Moments(NamedTuple):
    mean: Tensor
    std: Tensor


def blend_statistics(photo: Moments, style: Moments, weight: Tensor, max_gain: float = math.inf) -> Affine:
    """Return the gain and bias that move `photo` toward `style` by `weight`: 0 is the identity and 1 is AdaIN."""
    gain = ((photo.std + weight * (style.std - photo.std)) / photo.std).clamp(max=max_gain)
    return gain, photo.mean + weight * (style.mean - photo.mean) - gain * photo.mean


def make_summary_network(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(make_conv(inputs, width, stride=2), nn.ReLU(True), make_conv(width, width, 1), nn.ReLU(True))


class SoftAdaIN(nn.Module):
    """One scale's block. Statistics are computed separately from the transform, so that images can be tiled."""

    def __init__(self, width: int, summary: int, is_soft: bool = True) -> None:
        super().__init__()
        self.sizes, self.is_soft = [width, width, summary], is_soft
        self.photo_net, self.style_net = make_summary_network(width, summary), make_summary_network(width, summary)
        gate = nn.Linear(2 * summary, width)
        nn.init.constant_(gate.bias, -2.0)  # start close to the photo
        self.weigh = nn.Sequential(nn.Linear(2 * summary, 2 * summary), nn.ReLU(), gate, nn.Sigmoid())

    def compute_statistics(self, features: Tensor, as_style: bool, pool: Pooling = spatial_mean) -> Tensor:
        """Return the pooled first and second moments and summary. All are means, so tiles can be averaged."""
        summary = (self.style_net if as_style else self.photo_net)(features)
        return torch.cat([*compute_moments(features, pool), pool(summary)], 1)

    def forward(self, photo: Tensor, style: Tensor, max_gain: float = math.inf) -> Affine:
        photo_moments, photo_summary = self.split_statistics(photo)
        style_moments, style_summary = self.split_statistics(style)
        weight = self.weigh(torch.cat([photo_summary, style_summary], 1)) if self.is_soft else photo.new_ones(1)
        return blend_statistics(photo_moments, style_moments, weight, max_gain)

    def split_statistics(self, statistics: Tensor) -> tuple[Moments, Tensor]:
        mean, mean_square, summary = torch.split(statistics, self.sizes, 1)
        return Moments(mean, compute_std(mean, mean_square)), summary


class Coordinators(nn.ModuleList):
    """One SoftAdaIN block per scale. Their statistics are concatenated into one vector."""

    def __init__(self, widths: Sequence[int], summary: int, is_soft: bool = True) -> None:
        blocks = [SoftAdaIN(width, summary, is_soft) for width in widths]
        super().__init__(blocks)
        self.statistics_functions = [block.compute_statistics for block in blocks]
        self.sizes = [sum(block.sizes) for block in blocks]

    def compute_statistics(self, features: Sequence[Tensor], as_style: bool, pool: Pooling = spatial_mean) -> Tensor:
        scales = zip(self.statistics_functions, features, strict=True)
        return torch.cat([compute(scale, as_style, pool) for compute, scale in scales], 1)

    def forward(self, photo: Tensor, style: Tensor, max_gain: float = math.inf) -> list[Affine]:
        """Return each scale's gain and bias, computed in float32."""
        photos, styles = (torch.split(statistics, self.sizes, 1) for statistics in (photo, style))
        with torch.autocast(photo.device.type, enabled=False):
            return [block(*pair, max_gain) for block, *pair in zip(self, photos, styles, strict=True)]
