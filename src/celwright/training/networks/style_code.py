"""VGG-16 features, and the style code: a linear projection of their statistics."""

from typing import Self

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from celwright.training.networks import vgg
from celwright.training.networks.layers import make_conv

BACKBONE = "timm/vgg16.tv_in1k"
# The name, index in the checkpoint, input channels and output channels of each convolution.
VGG_LAYERS = (
    ("relu1_1", 0, 3, 64),
    ("relu1_2", 2, 64, 64),
    ("relu2_1", 5, 64, 128),
    ("relu2_2", 7, 128, 128),
    ("relu3_1", 10, 128, 256),
    ("relu3_2", 12, 256, 256),
    ("relu3_3", 14, 256, 256),
    ("relu4_1", 17, 256, 512),
    ("relu4_2", 19, 512, 512),
    ("relu4_3", 21, 512, 512),
)
CODE_LAYERS = ("relu1_2", "relu2_2", "relu3_1")
PRINCIPAL_COMPONENT_COUNT = 96
MAX_CODE = 3.0  # in standard deviations; limits references that are unlike any training cartoon


def get_layer_width(layer: str) -> int:
    return next(width for name, _, _, width in VGG_LAYERS if name == layer)


def compute_luma(rgb: Tensor) -> Tensor:
    return 0.299 * rgb[:, :1] + 0.587 * rgb[:, 1:2] + 0.114 * rgb[:, 2:3]


class VggFeatures(nn.Module):
    """The first `depth` convolutions, frozen. Average pooling keeps checkerboards out of the gradients."""

    def __init__(self, depth: int = len(VGG_LAYERS)) -> None:
        super().__init__()
        self.convs = nn.ModuleDict(
            {name: make_conv(inputs, outputs) for name, _, inputs, outputs in VGG_LAYERS[:depth]}
        )
        self.requires_grad_(False)

    def load_pretrained(self) -> Self:
        with safe_open(vgg.download_backbone(BACKBONE), "pt") as file:
            for (_, index, _, _), layer in zip(VGG_LAYERS, self.convs.values(), strict=False):
                layer.load_state_dict({key: file.get_tensor(f"features.{index}.{key}") for key in ("weight", "bias")})
        return self

    def forward(self, image: Tensor, last_layer: str = "") -> dict[str, Tensor]:
        """Map an image in [-1, 1] to its activations by layer name."""
        activations: dict[str, Tensor] = {}
        features = image * 2.2 + 0.22  # ImageNet's normalization, averaged over the channels
        for name, layer in self.convs.items():
            if activations and name.endswith("_1"):
                features = functional.avg_pool2d(features, 2)
            activations[name] = features = layer(features).relu_()
            if name == last_layer:
                break
        return activations


class StyleEncoder(nn.Module):
    """Sees only luma and is never trained by gradient, so it carries no palette and cannot memorize the cartoons."""

    def __init__(self, code_size: int) -> None:
        super().__init__()
        self.vgg = VggFeatures(depth=5)
        statistic_count = 2 * sum(map(get_layer_width, CODE_LAYERS))
        self.mean = nn.Buffer(torch.zeros(statistic_count))
        self.basis = nn.Buffer(torch.zeros(statistic_count, code_size))

    def compute_statistics(self, patches: Tensor) -> Tensor:
        """Log mean and log RMS of each channel over all `patches` (Nx3xHxW) of one reference."""
        activations = self.vgg(compute_luma(patches).expand(-1, 3, -1, -1))
        interiors = [activations[name][..., 2:-2, 2:-2].float() for name in CODE_LAYERS]
        means = [interior.mean((0, 2, 3)) for interior in interiors]
        roots = [interior.square().mean((0, 2, 3)).sqrt() for interior in interiors]
        return (torch.cat(means + roots) + 0.05).log()[None]

    def fit_basis(self, statistics: Tensor, labels: Tensor) -> None:
        """Linear discriminant analysis: keep the directions that separate `labels`, and drop those of content."""
        self.mean.copy_(statistics.mean(0))
        centered = (statistics - self.mean).double()
        components = torch.linalg.svd(centered, full_matrices=False).Vh[:PRINCIPAL_COMPONENT_COUNT].T
        reduced, membership = centered @ components, (labels[:, None] == labels).double()
        class_means = membership @ reduced / membership.sum(1, keepdim=True)
        variances, axes = torch.linalg.eigh((reduced - class_means).T.cov())
        whitening = axes / (variances.clamp(min=0) + 0.1 * variances.mean() + 1e-6).sqrt()
        directions = torch.linalg.svd(class_means @ whitening, full_matrices=False).Vh[: self.basis.shape[1]].T
        basis = components @ whitening @ directions
        deviations = (centered @ basis).std(0) + 1e-6
        self.basis[:, : basis.shape[1]] = basis / (deviations * deviations[:4].mean()).sqrt()

    def project_statistics(self, statistics: Tensor) -> Tensor:
        return ((statistics - self.mean) @ self.basis).clamp(-MAX_CODE, MAX_CODE)
