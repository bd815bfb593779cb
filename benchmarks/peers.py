"""The peers, built from their published layers with random weights, since speed does not depend on the weights."""

from functools import cache

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from celwright.inference.sessions import open_session
from celwright.inference.tiling import round_up
from celwright.parallel import get_thread_count
from celwright.training.networks.line_generators import UNet
from celwright.training.onnx_graphs import export_onnx


def make_conv(inputs, outputs, kernel=3, stride=1, groups=1, padding="zeros"):
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, padding_mode=padding)


def upsample(features):
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


class Residual(nn.Sequential):
    def forward(self, features):
        return features + super().forward(features)


class MicroAST(nn.Module):
    """Without its style encoder, as our style is cached too."""

    def __init__(self):
        super().__init__()

        def make_layer(*sizes):
            return nn.Sequential(make_conv(*sizes, padding="reflect"), nn.ReLU())

        def make_residual():
            return Residual(make_layer(64, 64), make_conv(64, 64, padding="reflect"))

        self.encoder = nn.Sequential(
            make_layer(3, 16, 9),
            *(make_layer(16, 32, 3, 2, 16), make_layer(32, 32, 1), make_layer(32, 64, 3, 2, 32), make_layer(64, 64, 1)),
            *(make_residual(), make_residual()),
        )
        layers = (layer for _ in range(2) for layer in (nn.InstanceNorm2d(64, affine=True), make_residual()))
        self.styled = nn.Sequential(*layers)
        self.half_size = nn.Sequential(make_layer(64, 32, 3, 1, 32), make_layer(32, 32, 1))
        head = make_conv(16, 3, 9, padding="reflect")
        self.full_size = nn.Sequential(make_layer(32, 16, 3, 1, 16), make_layer(16, 16, 1), head)

    def forward(self, photo):
        return self.full_size(upsample(self.half_size(upsample(self.styled(self.encoder(photo))))))


class WhiteBox(nn.Module):
    def __init__(self):
        super().__init__()

        def make_layer(*sizes):
            return nn.Sequential(make_conv(*sizes), nn.LeakyReLU(0.2))

        self.first = make_layer(3, 32, 7)
        self.second = nn.Sequential(make_layer(32, 32, 3, 2), make_layer(32, 64))
        residuals = (Residual(make_layer(128, 128), make_conv(128, 128)) for _ in range(4))
        self.middle = nn.Sequential(make_layer(64, 64, 3, 2), make_layer(64, 128), *residuals, make_layer(128, 64))
        self.half_size = nn.Sequential(make_layer(64, 64), make_layer(64, 32))
        self.full_size = nn.Sequential(make_layer(32, 32), make_conv(32, 3, 7))

    def forward(self, photo):
        first = self.first(photo)
        second = self.second(first)
        return self.full_size(upsample(self.half_size(upsample(self.middle(second)) + second)) + first)


class Anime2Sketch(UNet):
    def __init__(self):
        super().__init__([64, 128, 256, 512, 512, 512, 512, 512], 1)
        for block in (*self.down, *self.up):
            if isinstance(block[-1], nn.BatchNorm2d):
                block[-1] = nn.InstanceNorm2d(block[-1].num_features)

    def forward(self, photo):
        return super().forward(photo)


PEERS = {"MicroAST": MicroAST, "White-box": WhiteBox, "Anime2Sketch": Anime2Sketch}


@cache
def export_peer(name, height, width):
    return export_onnx(PEERS[name](), {"photo": torch.zeros(1, 3, height, width)}, ["cartoon"], {}).SerializeToString()


def make_peer_runner(name, height, width):
    """Return a function that runs only the peer's network at one size, with celwright's onnxruntime settings."""
    multiple = 256 if name == "Anime2Sketch" else 4
    photo = torch.rand(1, 3, round_up(height, multiple), round_up(width, multiple))
    session = open_session(export_peer(name, *photo.shape[2:]), "cpu", get_thread_count(None))
    inputs = {"photo": np.asarray(photo)}
    return lambda: session.run(None, inputs)
