"""A projection discriminator that judges patches against a style, on high-passed pixels and on VGG features."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from celwright.training.networks.layers import make_conv
from celwright.training.networks.style_code import get_layer_width

PIXEL_HEAD = ((3, 32, 64, 128, 128), (2, 2, 1, 1))  # channel counts and strides
FEATURE_HEADS = {"relu2_2": (2, 2), "relu3_2": (2, 1), "relu4_1": (1, 1)}  # the strides on each VGG layer
PIXEL_STRIDES = (1, 2)


class ProjectionHead(nn.Module):
    def __init__(self, widths: tuple[int, ...], strides: tuple[int, ...], style_size: int) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for (inputs, outputs), stride in zip(pairwise(widths), strides, strict=True):
            self.body.extend([spectral_norm(make_conv(inputs, outputs, 2 + stride, stride)), nn.LeakyReLU(0.2)])
        self.embedding = nn.Sequential(nn.Linear(style_size, 128), nn.SiLU(), nn.Linear(128, widths[-1]))

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        """A score for each patch, leaving out those that see padding."""
        scores: Tensor = (self.body(features) * self.embedding(style)[..., None, None]).sum(1)
        return scores[:, 1:-1, 1:-1].float()


class StyleDiscriminator(nn.Module):
    def __init__(self, style_size: int) -> None:
        super().__init__()
        self.pixel_heads = nn.ModuleList(ProjectionHead(*PIXEL_HEAD, style_size) for _ in PIXEL_STRIDES)
        self.feature_heads = nn.ModuleDict(
            {
                layer: ProjectionHead((get_layer_width(layer), 128, 128), strides, style_size)
                for layer, strides in FEATURE_HEADS.items()
            }
        )
        self.feature_scales = nn.Buffer(torch.ones(len(FEATURE_HEADS)))

    def calibrate(self, activations: dict[str, Tensor]) -> None:
        """Bring each head's input to unit RMS."""
        self.feature_scales.copy_(torch.stack([activations[name].square().mean().rsqrt() for name in FEATURE_HEADS]))

    def score_pixels(self, image: Tensor, style: Tensor) -> list[Tensor]:
        scores = []
        for head, stride in zip(self.pixel_heads, PIXEL_STRIDES, strict=True):
            reduced = functional.avg_pool2d(image, stride)
            low_pass = functional.interpolate(functional.avg_pool2d(reduced, 8), scale_factor=8, mode="bilinear")
            scores.append(head(4 * (reduced - low_pass), style))
        return scores

    def score_features(self, activations: dict[str, Tensor], style: Tensor) -> list[Tensor]:
        heads = zip(self.feature_heads.items(), self.feature_scales, strict=True)
        return [head(activations[layer] * scale, style) for (layer, head), scale in heads]
