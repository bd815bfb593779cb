"""Patch discriminators and adversarial losses."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from celwright.training.networks.layers import init_as_pix2pix, make_conv


def make_patch_gan(input_channels: int, width: int) -> nn.Module:
    """Build pix2pix's PatchGAN discriminator, which outputs one logit per 70x70 patch."""
    layers: list[nn.Module] = [make_conv(input_channels, width, 4, 2), nn.LeakyReLU(0.2, True)]
    for (inputs, outputs), stride in zip(pairwise(width * 2**level for level in range(4)), (2, 2, 1), strict=True):
        layers += [make_conv(inputs, outputs, 4, stride), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, True)]
    return nn.Sequential(*layers, make_conv(8 * width, 1, 4)).apply(init_as_pix2pix)


class MultiScaleDiscriminator(nn.Module):
    """MUNIT's discriminator: three patch discriminators at full, half and quarter resolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList()
        for _ in range(3):
            layers: list[nn.Module] = []
            for in_channels, out_channels in pairwise([3, *(width * 2**level for level in range(4))]):
                layers += [make_conv(in_channels, out_channels, 4, 2), nn.LeakyReLU(0.2, True)]
            self.scales.append(nn.Sequential(*layers, make_conv(8 * width, 1, 1)).apply(init_as_pix2pix))

    def forward(self, images: Tensor) -> list[Tensor]:
        logits = []
        for network in self.scales:
            logits.append(network(images))
            images = functional.avg_pool2d(images, 3, 2, 1, count_include_pad=False)
        return logits


def compute_log_loss(logits: Tensor, is_real: bool) -> Tensor:
    return functional.softplus(-logits if is_real else logits).mean()


def compute_least_squares_loss(logits: Tensor, is_real: bool) -> Tensor:
    return (logits - float(is_real)).square().mean()


ADVERSARIAL_LOSSES = {"log": compute_log_loss, "least-squares": compute_least_squares_loss}


def sum_scale_losses(loss: Callable[[Tensor, bool], Tensor], logits: list[Tensor], is_real: bool) -> Tensor:
    return torch.stack([loss(scale, is_real) for scale in logits]).sum()
