"""CartoonRenderer as published: VGG, four Soft-AdaIN blocks, and a renderer of four blocks."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from celwright.training.networks.layers import make_conv
from celwright.training.networks.soft_adain import Coordinators, apply_channel_affine
from celwright.training.networks.vgg import Vgg
from celwright.training.recipe import Method, PaperArchitecture


def make_padded_conv(inputs: int, outputs: int) -> nn.Conv2d:
    layer = make_conv(inputs, outputs, padding="reflect")
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


class DecoderBlock(nn.Module):
    """An upsampling path and a concatenation path, joined along the channels."""

    def __init__(self, coarse: int, skip: int, width: int) -> None:
        super().__init__()
        first, second = make_padded_conv(coarse, width), make_padded_conv(width, width)
        self.upsampling = nn.Sequential(first, nn.ReLU(True), nn.Upsample(scale_factor=2.0), second)
        self.concatenation = make_padded_conv(skip, width)

    def forward(self, coarse: Tensor, skip: Tensor | None) -> Tensor:
        upsampled = self.upsampling(coarse)
        lateral = torch.zeros_like(upsampled) if skip is None else self.concatenation(skip)
        return torch.cat([upsampled, lateral], 1).relu_()


class PaperRenderer(nn.Module):
    size_multiple = 16  # Soft-AdaIN's small networks halve the coarsest features once more

    def __init__(self, architecture: PaperArchitecture, method: Method) -> None:
        super().__init__()
        self.encoder, self.scales = Vgg(architecture.backbone), method.scales
        skip_widths, (last, *widths) = self.encoder.widths, architecture.renderer_widths
        self.coordinators = Coordinators(skip_widths, architecture.summary_width, is_soft=method.blend == "soft")
        coarse_widths = [*(2 * width for width in widths[1:]), skip_widths[-1]]
        self.blocks = nn.ModuleList(map(DecoderBlock, coarse_widths, skip_widths, widths))
        hidden, head = make_padded_conv(2 * widths[0], last), make_conv(last, 3, padding="reflect")
        self.last = nn.Sequential(hidden, nn.ReLU(True), head)

    def render(self, features: Sequence[Tensor]) -> Tensor:
        """Decode `features` to an image in about [-1, 1]. With `scales` 1, only the coarsest features are used."""
        result = features[-1]
        for scale in reversed(range(len(self.blocks))):
            result = self.blocks[scale](result, features[scale] if self.scales > 1 else None)
        return self.last(result)

    def forward(self, features: Sequence[Tensor], photo: Tensor, style: Tensor) -> Tensor:
        """Render a photo's `features`, given the statistics vectors of the `photo` and of the `style` reference."""
        scales = zip(features, self.coordinators(photo, style), strict=True)
        return self.render([apply_channel_affine(scale, gain, bias) for scale, (gain, bias) in scales])
