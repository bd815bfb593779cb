"""The `cartoon-paper` task: CartoonRenderer as published, trained on unpaired photos and cartoons."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from celwright.array_types import UInt8Array
from celwright.cartoon.style import CartoonStyle, blend_styles
from celwright.cartoon.style_metrics import resize_reference
from celwright.training.data.images import make_image_pool, sample_crops
from celwright.training.data.pool import LoaderContext
from celwright.training.distributed import mixed_precision, to_tensor
from celwright.training.networks import discriminators
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.paper_renderer import PaperRenderer
from celwright.training.paper.losses import compute_content_loss, compute_style_loss, reconstruction_loss
from celwright.training.recipe import PaperRecipe
from celwright.training.task import Update, compute_generator_losses, make_image_grid, move_to_device

MIN_SIDE = 256
CALIBRATION_COUNT = 16  # crops of each kind, for VGG's gains and for the built-in style
SAMPLE_COUNT = 6


class UnpairedBatch(NamedTuple):
    photos: UInt8Array
    cartoons: UInt8Array


class PaperTask:
    def __init__(self, recipe: PaperRecipe, device: torch.device, loader: LoaderContext) -> None:
        self.recipe, self.device, self.batch_size = recipe, device, recipe.data.batch
        self.generator = PaperRenderer(recipe.network, recipe.method)
        self.discriminator = discriminators.MultiScaleDiscriminator(recipe.network.discriminator_width)
        self.networks = move_to_device(device, generator=self.generator, discriminator=self.discriminator)
        # Cartoons are downscaled, since a small crop of a large one is often a single flat color.
        sides = (MIN_SIDE, max(MIN_SIDE, 2 * recipe.data.crop))
        cartoons = make_image_pool("cartoons", recipe.data.cartoons, sides, loader)
        self.pools = cartoons, make_image_pool("photos", recipe.data.photos, sides, loader)
        self.fixed_batch = self.sample_batch(np.random.default_rng(0), CALIBRATION_COUNT)
        self.generator.encoder.calibrate(torch.cat(self.to_tensors(self.fixed_batch)))

    def sample_batch(self, rng: np.random.Generator, count: int = 0) -> UnpairedBatch:
        size, indices = self.recipe.data.crop, range(count or self.batch_size)
        cartoons, photos = (np.stack([sample_crops(pool, rng, size, 1)[0] for _ in indices]) for pool in self.pools)
        return UnpairedBatch(photos, cartoons)

    def to_tensors(self, batch: UnpairedBatch) -> list[Tensor]:
        return [to_signed(to_tensor(images, self.device)) for images in batch]

    def encode(self, images: Tensor) -> list[Tensor]:
        with mixed_precision(self.device):
            return self.generator.encoder(images)

    def reconstruct(self, features: list[Tensor]) -> Tensor:
        with mixed_precision(self.device):
            return self.generator.render(features).float()

    def cartoonize(self, photos: list[Tensor], cartoons: list[Tensor]) -> Tensor:
        compute = self.generator.coordinators.compute_statistics
        with mixed_precision(self.device):
            return self.generator(photos, compute(photos, as_style=False), compute(cartoons, as_style=True)).float()

    def discriminate(self, images: Tensor, is_real: bool) -> tuple[Tensor, Tensor]:
        """Return the adversarial loss summed over the discriminator's scales, and the finest scale's logits."""
        loss = discriminators.ADVERSARIAL_LOSSES[self.recipe.method.adversarial_loss]
        with mixed_precision(self.device):
            logits = [scale.float().flatten() for scale in self.discriminator(images)]
        return discriminators.sum_scale_losses(loss, logits, is_real), logits[0]

    def compute_updates(self, batch: UnpairedBatch) -> Iterator[Update]:
        _, cartoons = images = self.to_tensors(batch)
        photo_features, cartoon_features = features = [self.encode(part) for part in images]
        # Unclamped, the renderer meets the losses with values that no saved image can hold.
        results = self.cartoonize(photo_features, cartoon_features).clamp(-1, 1)
        if self.recipe.loss.adversarial:
            real, real_logits = self.discriminate(cartoons, is_real=True)
            fake, fake_logits = self.discriminate(results.detach(), is_real=False)
            yield Update("discriminator", {"discriminator": real + fake}, torch.cat([real_logits, fake_logits]))
        encode_results = cache(lambda: self.encode(results))
        terms = {
            "content": lambda: compute_content_loss(encode_results(), photo_features),
            "style": lambda: compute_style_loss(encode_results(), cartoon_features),
            "reconstruction": lambda: torch.add(*map(reconstruction_loss, map(self.reconstruct, features), images)),
            "adversarial": lambda: self.discriminate(results, True)[0],
        }
        losses = compute_generator_losses(self.recipe.loss, terms, self.discriminator)
        yield Update("generator", losses, results.flatten(2))

    @torch.no_grad()
    def render_sample_sheet(self) -> UInt8Array:
        """Return rows of photos, references, results, reconstructed photos and reconstructed references."""
        images = [part[:SAMPLE_COUNT] for part in self.to_tensors(self.fixed_batch)]
        features = [self.encode(part) for part in images]
        rows = *images, self.cartoonize(*features), *map(self.reconstruct, features)
        return make_image_grid([row / 2 + 0.5 for row in rows])

    @torch.no_grad()
    def compute_extras(self) -> dict[str, Any]:
        """The paper always needs a reference, so the built-in style is the mean of some training cartoons."""
        _, cartoons = self.to_tensors(self.fixed_batch)
        statistics = self.generator.coordinators.compute_statistics(self.generator.encoder(cartoons), as_style=True)
        references = map(resize_reference, self.fixed_batch.cartoons)
        mean = blend_styles(list(map(CartoonStyle.from_reference, references, statistics[:, None].cpu().numpy())))
        return {"styles": {"average": replace(mean, summary="The mean of some training cartoons").to_json()}}
