"""Random parameters and noise for a batch, drawn on its device so that augmentation never synchronizes."""

import torch
from torch import Tensor
from torch.nn import functional


class BatchSampler:
    """Per-image values are NxCx1x1, and fields are NxCxHxW."""

    def __init__(self, count: int, side: int, device: torch.device, seed: int) -> None:
        self.count, self.side, self.device = count, side, device
        self.generator = torch.Generator(device).manual_seed(seed)
        self.x = ((torch.arange(side, device=device) + 0.5) * (2 / side) - 1).view(1, 1, 1, side)
        self.y = self.x.view(1, 1, side, 1)

    def sample_uniform(self, low: float = 0, high: float = 1, channels: int = 1) -> Tensor:
        return torch.empty(self.count, channels, 1, 1, device=self.device).uniform_(low, high, generator=self.generator)

    def sample_flag(self, probability: float) -> Tensor:
        return torch.empty(self.count, 1, 1, 1, device=self.device).bernoulli_(probability, generator=self.generator)

    def sample_normal(self, channels: int = 1, side: int = 1) -> Tensor:
        return torch.randn(self.count, channels, side, side, device=self.device, generator=self.generator)

    def sample_field(self, cells: int, channels: int = 1) -> Tensor:
        """Smooth noise with a deviation near 1, and `cells` independent values along a side."""
        # As matrix products, since CUDA's bicubic kernel is serial over the batch.
        identity = torch.eye(cells, device=self.device)[None, None]
        basis = functional.interpolate(identity, (self.side, cells), mode="bicubic")[0, 0]
        return basis @ self.sample_normal(channels, cells) @ basis.T

    def sample_ramp(self) -> Tensor:
        """The signed distance to a line through the center at a random angle, in half sides."""
        angle = self.sample_uniform(0, 2 * torch.pi)
        return angle.cos() * self.x + angle.sin() * self.y

    def sample_ellipse(self, center: Tensor, radii: Tensor) -> Tensor:
        """The approximate signed distance in pixels to an ellipse. `center` and `radii` are Nx2x1x1, in half sides."""
        radius = torch.hypot((self.x - center[:, :1]) / radii[:, :1], (self.y - center[:, 1:]) / radii[:, 1:])
        return (radius - 1) * radii.prod(1, True).sqrt() * (self.side / 2)

    def sample_curves(self, cells: int) -> Tensor:
        """The approximate signed distance in pixels to the zero set of smooth noise."""
        field = self.sample_field(cells) + self.sample_uniform(0.2, 1.2)
        dy, dx = torch.gradient(field, dim=(2, 3))
        return field / (torch.hypot(dx, dy) + 1e-4)


def to_coverage(signed_distance: Tensor) -> Tensor:
    """Antialias the shape in which `signed_distance`, in pixels, is negative."""
    return (0.5 - signed_distance).clamp(0, 1)
