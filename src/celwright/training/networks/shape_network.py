"""The shape network: a U-Net on the first three stages of ResNet-18, deep enough to see the whole figure."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from celwright.training.networks.vgg import IMAGENET_MEAN, IMAGENET_STD

SIZE_MULTIPLE = 64
ENCODER_WIDTHS = (64, 64, 128, 256)  # at strides 2 to 16
DEPTH_GAIN = 0.25  # the deviation of depth is about this fraction of a normal's
LINE_LOGIT_PRIOR = -3.0


class ShapeOutputs(NamedTuple):
    """NxCxHxW layers, as `ShapeMetadata` describes them."""

    normals: Tensor
    depth: Tensor
    mask_logits: Tensor
    line_logits: Tensor


def make_normalized_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def upsample_features(features: Tensor) -> Tensor:
    with torch.autocast(features.device.type, enabled=False):  # CUDA would convert to float32
        return functional.interpolate(features, scale_factor=2, mode="bilinear")


class BasicBlock(nn.Module):
    """ResNet's block, with the parameter names of its published weights."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1, self.bn1 = make_normalized_conv(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = make_normalized_conv(outputs, outputs, 3)
        self.downsample = make_normalized_conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()
        nn.init.constant_(self.bn2.get_parameter("weight"), 0.3)

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (self.downsample(features) + residual).relu_()


class ResNetEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = make_normalized_conv(3, ENCODER_WIDTHS[0], 7, 2)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(BasicBlock(inputs, width, width // inputs), BasicBlock(width, width))
            for inputs, width in pairwise(ENCODER_WIDTHS)
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [self.bn1(self.conv1(image)).relu_()]
        features.append(self.layer1(functional.max_pool2d(features[-1], 3, 2, 1)))
        features.append(self.layer2(features[-1]))
        return [*features, self.layer3(features[-1])]


class DecoderStage(nn.Module):
    def __init__(self, coarse_width: int, skip_width: int, width: int) -> None:
        super().__init__()
        self.coarse = make_normalized_conv(coarse_width, width, 1)
        self.skip = make_normalized_conv(skip_width, width, 1)
        self.block = BasicBlock(width, width)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return self.block(upsample_features(self.coarse(coarse)) + self.skip(skip))


class ShapeNetwork(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        """`widths` are those of the decoder, at strides 2 to 64."""
        super().__init__()
        self.mean, self.std = (
            nn.Buffer(torch.tensor(values)[:, None, None], persistent=False) for values in (IMAGENET_MEAN, IMAGENET_STD)
        )
        self.encoder = ResNetEncoder()
        self.context = nn.ModuleList(
            nn.Sequential(BasicBlock(inputs, width, 2), BasicBlock(width, width))
            if is_last
            else BasicBlock(inputs, width, 2)
            for is_last, (inputs, width) in enumerate(pairwise((ENCODER_WIDTHS[-1], *widths[-2:])))
        )
        self.decoder = nn.ModuleList(map(DecoderStage, widths[1:], (*ENCODER_WIDTHS, widths[-2]), widths))
        # The encoder's first layer is too smooth to locate a line within a pixel.
        self.detail = make_normalized_conv(3, widths[0], 4, 2)
        self.refine = make_normalized_conv(widths[0], widths[0], 3)
        self.head = nn.Conv2d(widths[0], 4 + 2 * 4, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter[4:])  # the phases of the pixel shuffle start equal

    def forward(self, image: Tensor) -> ShapeOutputs:
        """`image` is Nx3xHxW in [0, 1], with sides that are multiples of SIZE_MULTIPLE."""
        image = (image - self.mean) / self.std
        skips = self.encoder(image)
        for stage in self.context:
            skips.append(stage(skips[-1]))
        features = skips.pop()
        for stage in reversed(self.decoder):
            features = stage(features, skips.pop())
        features = features + self.refine((features + self.detail(image)).relu_()).relu_()
        # Geometry is interpolated, since a pixel shuffle leaves a checkerboard that shows in shading.
        geometry, logits = self.head(features).float().contiguous().split((4, 8), 1)
        normals, depth = upsample_features(geometry).split((3, 1), 1)
        mask, lines = functional.pixel_shuffle(logits, 2).split(1, 1)
        return ShapeOutputs(functional.normalize(normals, dim=1), depth * DEPTH_GAIN, mask, lines + LINE_LOGIT_PRIOR)
