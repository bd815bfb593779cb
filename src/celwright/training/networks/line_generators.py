"""Generators from a cartoon to the logits of its line maps."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from celwright.training.networks.encoders import make_compact_encoder
from celwright.training.networks.layers import init_as_pix2pix, make_conv
from celwright.training.networks.renderer import Renderer
from celwright.training.recipe import LinesArchitecture


class CompactGenerator(nn.Module):
    """A U-Net that is narrow at high resolution, for speed, and deep at low resolution, for receptive field."""

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.size_multiple = 2 ** len(widths)
        self.encoder = make_compact_encoder(widths)
        depths = [1, 1, *[3] * (len(widths) - 2)]
        self.renderer = Renderer(widths, [max(widths[0] // 2, 1), *widths[1:]], depths, outputs, 2, "zeros")

    def forward(self, cartoon: Tensor) -> Tensor:
        return 4 * self.renderer(self.encoder(cartoon)) - 3


class UNet(nn.Module):
    """pix2pix's U-Net: a strided and a transposed 4x4 convolution per width, with skip connections."""

    def __init__(self, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.size_multiple = 2 ** len(widths)
        self.down, self.up = nn.ModuleList(), nn.ModuleList()
        for level, (outer, width) in enumerate(zip([3, *widths], widths, strict=False)):
            is_top, is_bottom = level == 0, level == len(widths) - 1
            down = [nn.LeakyReLU(0.2), make_conv(outer, width, 4, 2), nn.BatchNorm2d(width)]
            self.down.append(nn.Sequential(*down[is_top : 2 if is_top or is_bottom else 3]))
            up = nn.ConvTranspose2d(width if is_bottom else 2 * width, outputs if is_top else outer, 4, 2, 1)
            self.up.append(nn.Sequential(up, *([] if is_top else [nn.BatchNorm2d(outer), nn.ReLU(True)])))
        self.apply(init_as_pix2pix)

    def forward(self, cartoon: Tensor) -> Tensor:
        skips = [cartoon]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        features = self.up[-1](skips.pop().relu())
        for layer in reversed(self.up[:-1]):
            features = layer(torch.cat([skips.pop().relu(), features], 1))
        return 2 * features  # sigmoid(2x) is pix2pix's tanh(x), mapped to [0, 1]


def make_line_generator(architecture: LinesArchitecture) -> CompactGenerator | UNet:
    generator_class = CompactGenerator if architecture.generator == "compact" else UNet
    return generator_class(architecture.widths, architecture.outputs)
