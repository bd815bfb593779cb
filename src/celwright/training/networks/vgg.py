"""The paper's modeling network: a frozen VGG, from Hugging Face."""

import os
from itertools import accumulate, pairwise

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from celwright.errors import translate_errors
from celwright.training.networks.encoders import Encoder

# torchvision's indices of the convolutions, in stages that end at relu1_1, relu2_1, relu3_1 and relu4_1.
STAGES = {
    "timm/vgg19.tv_in1k": ((0,), (2, 5), (7, 10), (12, 14, 16, 19)),
    "timm/vgg16.tv_in1k": ((0,), (2, 5), (7, 10), (12, 14, 17)),
}
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MAX_GAIN = 20  # relative to the layer's median; a channel that is inactive in calibration may be active later


def download_backbone(backbone: str) -> str:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read once, at import
    from huggingface_hub import hf_hub_download

    with translate_errors(backbone, "cannot be downloaded from Hugging Face; see network.backbone", Exception):
        return hf_hub_download(backbone, "model.safetensors")


class FrozenConv(nn.Module):
    """A 3x3 convolution with reflection padding and ReLU, whose weights are neither trained nor saved."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = (nn.Buffer(part, persistent=False) for part in (weight, bias))

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv2d(functional.pad(features, (1, 1, 1, 1), "reflect"), self.weight, self.bias).relu_()


class Vgg(Encoder):
    def __init__(self, backbone: str) -> None:
        path, widths = download_backbone(backbone), []
        stages: list[nn.Module] = []
        with translate_errors(path, "is damaged", SafetensorError), safe_open(path, "pt") as file:
            for indices in STAGES[backbone]:
                keys = [(f"features.{index}.weight", f"features.{index}.bias") for index in indices]
                layers = [FrozenConv(*(file.get_tensor(key).clone() for key in pair)) for pair in keys]
                pooling = [nn.MaxPool2d(2)] if stages else []
                stages.append(nn.Sequential(*layers[:-1], *pooling, layers[-1]))
                widths.append(len(layers[-1].bias))
        super().__init__(stages, widths, first_stride=1)
        mean, std = (torch.tensor(values)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))
        self.scale, self.shift = (nn.Buffer(part, persistent=False) for part in (0.5 / std, (0.5 - mean) / std))
        self.gains = nn.Buffer(torch.ones(sum(widths)))

    def forward(self, image: Tensor) -> list[Tensor]:
        taps = super().forward(image * self.scale + self.shift)
        gains = [self.gains[start:stop] for start, stop in pairwise(accumulate(self.widths, initial=0))]
        return [tap * gain[:, None, None].to(tap.dtype) for tap, gain in zip(taps, gains, strict=True)]

    @torch.no_grad()
    def calibrate(self, images: Tensor) -> None:
        """Normalize each channel's mean activation over `images` to 1, which the style loss's weight assumes."""
        self.gains.fill_(1)
        batch_means = [[tap.mean((0, 2, 3)) for tap in self(batch)] for batch in images.split(4)]
        gains = [1 / (torch.stack(means).mean(0) + 1e-6) for means in zip(*batch_means, strict=True)]
        self.gains.copy_(torch.cat([gain.clamp(max=MAX_GAIN * gain.median()) for gain in gains]))
