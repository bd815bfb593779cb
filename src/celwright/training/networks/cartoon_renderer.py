"""The compact CartoonRenderer: an encoder, Soft-AdaIN at each scale, and a U-Net decoder."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from celwright.training.networks.encoders import ENCODERS
from celwright.training.networks.renderer import Renderer
from celwright.training.networks.soft_adain import Affine, Coordinators, apply_channel_affine
from celwright.training.recipe import Architecture

OUTPUT_CHANNELS = 6


def to_signed(pixels: Tensor) -> Tensor:
    """Map [0, 255] to [-1, 1). Dividing by a power of two keeps every level exact in bfloat16."""
    return (pixels.float() - 128) * (1 / 128)


class Layers(NamedTuple):
    fill: Tensor  # Nx3xHxW in [-1, 1); the other layers are NxHxW
    distance: Tensor  # to the nearest outline in pixels, softened near 0 as OutlineRenderer expects
    weight: Tensor  # of that outline
    creases: Tensor

    @classmethod
    def from_outputs(cls, outputs: Tensor) -> Self:
        """Split and rescale the Nx6xHxW network output. `weight` and `creases` are logits until `apply_sigmoid`."""
        return cls(outputs[:, :3], 2 + 4 * outputs[:, 3], 8 * outputs[:, 4] - 2, 8 * outputs[:, 5] - 3)

    def apply_sigmoid(self) -> Self:
        return self._replace(weight=self.weight.sigmoid(), creases=self.creases.sigmoid())


class CartoonRenderer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.encoder = ENCODERS[architecture.encoder](architecture.encoder_widths)
        widths = self.encoder.widths
        self.size_multiple = self.encoder.first_stride * 2 ** (len(widths) - 1)
        self.coordinators = Coordinators(widths, architecture.summary_width)
        self.steer = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 2 * sum(widths)))
        sizes = architecture.renderer_widths, architecture.renderer_depths
        self.renderer = Renderer(widths, *sizes, OUTPUT_CHANNELS, self.encoder.first_stride, architecture.padding)

    def compute_statistics(self, features: list[Tensor], cartoons: Tensor) -> tuple[Tensor, Tensor]:
        """The `photo` and `style` inputs, from the encoded photos and a cartoon for each."""
        compute = self.coordinators.compute_statistics
        return compute(features, as_style=False), compute(self.encoder(cartoons), as_style=True)

    def compute_affines(self, photo: Tensor, style: Tensor, strength: Tensor, max_gain: float) -> list[Affine]:
        """Each scale's Soft-AdaIN, fused with a learned affine function of `strength` (FiLM)."""
        with torch.autocast(photo.device.type, enabled=False):
            film = torch.split(self.steer(strength - 1) * 0.25, [2 * width for width in self.encoder.widths], 1)
        affines = []
        for scale, (gain, bias) in enumerate(self.coordinators(photo, style, max_gain)):
            gamma, beta = torch.split(film[scale], self.encoder.widths[scale], 1)
            affines.append((gain * (1 + gamma), bias * (1 + gamma) + beta))
        return affines

    def forward(
        self, features: list[Tensor], photo: Tensor, style: Tensor, strength: Tensor, max_gain: float = math.inf
    ) -> Tensor:
        scales = zip(features, self.compute_affines(photo, style, strength, max_gain), strict=True)
        return self.renderer([apply_channel_affine(scale, *affine) for scale, affine in scales])
