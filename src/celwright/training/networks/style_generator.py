"""A U-Net that draws a photo as fill and ink, modulated by a style. It uses no image statistics, so tiles are exact."""

import torch
from torch import Tensor, nn

from celwright.training.networks.encoders import make_compact_encoder
from celwright.training.networks.renderer import Renderer
from celwright.training.networks.soft_adain import apply_channel_affine
from celwright.training.networks.style_code import StyleEncoder
from celwright.training.recipe import ArtistsArchitecture

TRAIT_COUNT = 2  # the reference's measured line width and flatness
CONDITION_WIDTH = 128
OUTPUT_CHANNELS = 4


def join_style(code: Tensor, traits: Tensor) -> Tensor:
    """The code, followed by the traits scaled to about unit variance."""
    line_width, flatness = torch.split(traits, 1, 1)
    return torch.cat([code, line_width - 1.6, 4 * flatness - 1.6], 1)


def split_outputs(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The fill in [-1, 1], and the logits of the ink's coverage."""
    return outputs[:, :3], 8 * outputs[:, 3:] - 3


class StyleGenerator(nn.Module):
    """The style modulates the skip connections only, so that every 3x3 kernel is constant and can be quantized."""

    def __init__(self, architecture: ArtistsArchitecture) -> None:
        super().__init__()
        widths = architecture.encoder_widths
        self.size_multiple = 2 ** len(widths)
        self.step_count = nn.Buffer(torch.zeros((), dtype=torch.int64))  # of training, which has two phases
        self.style_encoder = StyleEncoder(architecture.code_size)
        self.mapping = nn.Sequential(
            nn.Linear(architecture.code_size + TRAIT_COUNT + 1, CONDITION_WIDTH),
            nn.SiLU(),
            nn.Linear(CONDITION_WIDTH, CONDITION_WIDTH),
            nn.SiLU(),
            nn.Linear(CONDITION_WIDTH, 2 * sum(widths)),
        )
        self.encoder = make_compact_encoder(widths)
        sizes = architecture.renderer_widths, architecture.renderer_depths
        self.renderer = Renderer(widths, *sizes, OUTPUT_CHANNELS, self.encoder.first_stride, "zeros")
        for layer in self.encoder.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, photo: Tensor, code: Tensor, traits: Tensor, strength: Tensor) -> Tensor:
        """Map a photo in [-1, 1] to the four channels that `split_outputs` reads. `strength` is Nx1, from 0 to 2."""
        with torch.autocast(photo.device.type, enabled=False):
            film = self.mapping(torch.cat([join_style(code, traits), 2 * (strength - 1)], 1))
        parts = torch.split(film, [width for width in self.encoder.widths for _ in range(2)], 1)
        scales = zip(self.encoder(photo), parts[::2], parts[1::2], strict=True)
        modulated = [apply_channel_affine(features, 1 + gain.tanh(), bias) for features, gain, bias in scales]
        return self.renderer(modulated).float()
