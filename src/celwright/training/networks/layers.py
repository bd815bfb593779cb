"""Building blocks that the networks share."""

from typing import Literal

from torch import Tensor, nn

Padding = Literal["zeros", "reflect"]


def make_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: Padding = "zeros") -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, padding_mode=padding)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, padding: Padding = "zeros") -> None:
        super().__init__()
        self.first, self.second = make_conv(width, width, padding=padding), make_conv(width, width, padding=padding)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()) + features


def init_as_pix2pix(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d):
        assert layer.bias is not None
        nn.init.normal_(layer.weight, float(isinstance(layer, nn.BatchNorm2d)), 0.02)
        nn.init.zeros_(layer.bias)
