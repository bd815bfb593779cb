"""The interface between the training loop and a task, and helpers that tasks share."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from celwright.array_types import UInt8Array
from celwright.training.recipe import RecipeSection


class Update(NamedTuple):
    network: str
    losses: dict[str, Tensor]  # weighted
    output: Tensor  # the network's output; the run has collapsed if this is constant along its last axis


class Task(Protocol):
    networks: dict[str, nn.Module]
    device: torch.device
    batch_size: int

    def sample_batch(self, rng: np.random.Generator) -> Any:
        """Sample a batch as NumPy arrays. Called from several threads at once."""

    def compute_updates(self, batch: Any) -> Iterator[Update]:
        """Yield each network's losses. The loop steps that network's optimizer before resuming the iterator."""

    def render_sample_sheet(self) -> UInt8Array: ...

    def compute_extras(self) -> dict[str, Any]:
        """Return the metadata that the model file needs besides the weights, such as encoded styles."""


def move_to_device(device: torch.device, **networks: nn.Module) -> dict[str, nn.Module]:
    for network in networks.values():
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return networks


def compute_generator_losses(
    weights: RecipeSection, terms: Mapping[str, Callable[[], Tensor]], discriminator: nn.Module
) -> dict[str, Tensor]:
    """Evaluate and weight the `terms` whose weight is nonzero, with the discriminator frozen."""
    discriminator.requires_grad_(False)
    losses = {name: weight * terms[name]() for name, weight in weights if weight}
    discriminator.requires_grad_(True)
    return losses


def make_image_grid(rows: list[Tensor]) -> UInt8Array:
    """Tile NxCxHxW batches in [0, 1] into one HxWxC image, with one batch per row."""
    grid = torch.cat([torch.cat(list(row), 2) for row in rows], 1)
    return (grid.clamp(0, 1) * 255).to(torch.uint8).permute(1, 2, 0).cpu().numpy()
