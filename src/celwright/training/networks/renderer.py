"""The decoder half of a U-Net (the paper's rendering network)."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor, nn
from torch.nn import functional

from celwright.training.networks.layers import Padding, ResidualBlock, make_conv

Sizes = Sequence[int]  # one for each scale, from the finest to the coarsest


class UpBlock(nn.Module):
    """Upsamples by 2, adds the skip connection, and applies residual blocks."""

    def __init__(self, coarse: int, skip: int, width: int, depth: int, padding: Padding) -> None:
        super().__init__()
        # A 1x1 convolution of a concatenation, as a sum of two: the coarse half then runs before upsampling.
        self.from_below, self.from_skip = make_conv(coarse, width, 1), make_conv(skip, width, 1)
        self.refine = nn.Sequential(*(ResidualBlock(width, padding) for _ in range(depth)))

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        upsampled = functional.interpolate(self.from_below(coarse), scale_factor=2.0, mode="bilinear")
        return self.refine(self.from_skip(skip) + upsampled)


class Renderer(nn.Module):
    def __init__(self, skips: Sizes, widths: Sizes, depths: Sizes, outputs: int, stride: int, padding: Padding) -> None:
        """`skips` are the encoder's widths, and `stride` is that of its finest scale."""
        super().__init__()
        blocks = (ResidualBlock(widths[-1], padding) for _ in range(depths[-1]))
        self.bottom = nn.Sequential(make_conv(skips[-1], widths[-1], 1), *blocks)
        self.blocks = nn.ModuleList(
            UpBlock(widths[scale + 1], skips[scale], widths[scale], depths[scale], padding)
            for scale in reversed(range(len(skips) - 1))
        )
        self.head = nn.Sequential(make_conv(widths[0], outputs * stride**2, 1), nn.PixelShuffle(stride))

    def list_skip_convs(self) -> list[nn.Conv2d]:
        """The 1x1 convolution that reads each scale of the encoder, from the finest."""
        return cast(list[nn.Conv2d], [*(block.from_skip for block in reversed(self.blocks)), self.bottom[0]])

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        result = self.bottom(features[-1])
        for block, skip in zip(self.blocks, reversed(features[:-1]), strict=True):
            result = block(result, skip)
        return self.head(result)
