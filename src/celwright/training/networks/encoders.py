"""Encoders (the paper's modeling network), which map an image to features at four scales."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from celwright.training.networks.layers import make_conv


class Encoder(nn.Module):
    """Returns the output of each stage. Every stage after the first halves the resolution."""

    def __init__(self, stages: Sequence[nn.Module], widths: Sequence[int], first_stride: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.widths, self.first_stride = tuple(widths), first_stride

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [image]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


def make_compact_encoder(widths: Sequence[int]) -> Encoder:
    """Build an encoder with strides 2 to 16. No layer runs at full resolution, which would cost the most."""
    stages = [nn.Sequential(make_conv(3, widths[0], 4, stride=2), nn.ReLU(True))]
    for inputs, width in pairwise(widths):
        downsample, refine = make_conv(inputs, width, stride=2), make_conv(width, width)
        stages.append(nn.Sequential(downsample, nn.ReLU(True), refine, nn.ReLU(True)))
    return Encoder(stages, widths, first_stride=2)


ENCODERS = {"compact": make_compact_encoder}
