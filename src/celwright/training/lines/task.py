"""The `lines` task: a conditional GAN (pix2pix) from cartoons to line drawings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from celwright.array_types import UInt8Array
from celwright.errors import CelwrightError
from celwright.training.data.pool import LoaderContext
from celwright.training.distributed import mixed_precision, to_tensor
from celwright.training.lines.batches import LinesBatch, sample_batch
from celwright.training.lines.examples import make_example_pools
from celwright.training.lines.labeler import ModelLabeler
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.discriminators import compute_log_loss, make_patch_gan
from celwright.training.networks.line_generators import make_line_generator
from celwright.training.recipe import LinesRecipe
from celwright.training.task import Update, compute_generator_losses, make_image_grid, move_to_device

SAMPLE_COUNT = 8


def compute_dice_loss(coverage: Tensor, targets: Tensor, confidence: Tensor) -> Tensor:
    """Dice loss, averaged over per-pixel and 4x4-block overlap, so that a slightly shifted line counts half."""
    coverage, targets = coverage * confidence, targets * confidence
    blocks = torch.minimum(functional.avg_pool2d(coverage, 4), functional.avg_pool2d(targets, 4))
    intersection = torch.minimum(coverage, targets).sum((0, 2, 3)) + 16 * blocks.sum((0, 2, 3))
    return (1 - (intersection + 100) / ((coverage + targets).sum((0, 2, 3)) + 100)).mean()


class LinesTask:
    def __init__(self, recipe: LinesRecipe, device: torch.device, loader: LoaderContext) -> None:
        self.recipe, self.device, self.batch_size = recipe, device, recipe.data.batch
        self.generator = make_line_generator(recipe.network)
        if recipe.data.crop % (multiple := self.generator.size_multiple):
            raise CelwrightError(f"data.crop must be a multiple of {multiple} for this network, not {recipe.data.crop}")
        self.discriminator = make_patch_gan(3 + recipe.network.outputs, recipe.network.discriminator_width)
        self.networks = move_to_device(device, generator=self.generator, discriminator=self.discriminator)
        labeler = ModelLabeler(recipe.data.labeler, device) if recipe.data.labeler else None
        self.pools = make_example_pools(recipe.data, loader, labeler)

    def sample_batch(self, rng: np.random.Generator) -> LinesBatch:
        return sample_batch(self.pools, self.recipe.data, rng)

    def to_tensors(self, batch: LinesBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the signed cartoons, the target coverage and its confidence."""
        (cartoons, labels), outputs = (to_tensor(array, self.device) for array in batch), self.recipe.network.outputs
        return to_signed(cartoons), labels[:, :outputs].contiguous(), labels[:, 2 : 2 + outputs].contiguous()

    def discriminate(self, cartoons: Tensor, coverage: Tensor) -> Tensor:
        """Return the patch logits of each (cartoon, drawing) pair, flattened."""
        pairs = torch.cat([cartoons, 1 - 2 * coverage], 1).contiguous(memory_format=torch.channels_last)
        with mixed_precision(self.device):
            return self.discriminator(pairs).float().flatten()

    def compute_updates(self, batch: LinesBatch) -> Iterator[Update]:
        cartoons, targets, confidence = self.to_tensors(batch)
        weights, subset = self.recipe.loss, slice(self.recipe.data.judged)
        with mixed_precision(self.device):
            logits = self.generator(cartoons).contiguous().float()
        coverage = logits.sigmoid()
        masked = coverage[subset] * confidence[subset]
        if weights.adversarial:
            real, fake = (self.discriminate(cartoons[subset], lines) for lines in (targets[subset], masked.detach()))
            loss = (compute_log_loss(real, is_real=True) + compute_log_loss(fake, is_real=False)) / 2
            yield Update("discriminator", {"discriminator": loss}, torch.cat([real, fake]))
        terms = {
            "l1": lambda: (2 * (coverage - targets).abs() * confidence).mean(),  # the paper's images are in [-1, 1]
            "cross_entropy": lambda: functional.binary_cross_entropy_with_logits(logits, targets, confidence),
            "overlap": lambda: compute_dice_loss(coverage, targets, confidence),
            "adversarial": lambda: compute_log_loss(self.discriminate(cartoons[subset], masked), is_real=True),
        }
        losses = compute_generator_losses(weights, terms, self.discriminator)
        yield Update("generator", losses, coverage[:, 0].flatten(1))

    @torch.no_grad()
    def render_sample_sheet(self) -> UInt8Array:
        """Return a row of cartoons, then rows of each output's targets and predictions, for a fixed batch."""
        batch = self.sample_batch(np.random.default_rng(0))
        cartoons, targets, _ = (tensor[:SAMPLE_COUNT] for tensor in self.to_tensors(batch))
        coverage = self.generator.eval()(cartoons).sigmoid()
        self.generator.train()
        drawings = [1 - maps[:, [output] * 3] for output in range(coverage.shape[1]) for maps in (targets, coverage)]
        return make_image_grid([cartoons / 2 + 0.5, *drawings])

    def compute_extras(self) -> dict[str, Any]:
        return {}
