"""The `shape` task: supervised regression from augmented renders to their geometry."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from celwright.array_types import UInt8Array
from celwright.training.data.pool import LoaderContext
from celwright.training.distributed import mixed_precision, to_tensor
from celwright.training.networks.shape_network import ShapeNetwork, ShapeOutputs
from celwright.training.networks.vgg import download_backbone
from celwright.training.recipe import ShapeRecipe
from celwright.training.shape.augmentation import Example, augment_views
from celwright.training.shape.batches import ShapeBatch, ShapePools
from celwright.training.shape.losses import compute_shape_losses
from celwright.training.task import Update, make_image_grid, move_to_device

SAMPLE_COUNT = 8


class ShapeTask:
    def __init__(self, recipe: ShapeRecipe, device: torch.device, loader: LoaderContext) -> None:
        self.recipe, self.device, self.batch_size = recipe, device, recipe.data.batch
        self.generator = ShapeNetwork(recipe.network.widths)
        if recipe.network.backbone:
            published = load_file(download_backbone(recipe.network.backbone))
            self.generator.encoder.load_state_dict({key: published[key] for key in self.generator.encoder.state_dict()})
        self.networks = move_to_device(device, generator=self.generator)
        self.pools = ShapePools(recipe, loader)

    def sample_batch(self, rng: np.random.Generator) -> ShapeBatch:
        return self.pools.sample_batch(rng)

    def make_example(self, batch: ShapeBatch) -> Example:
        views, photos, decals = (to_tensor(images, self.device) for images in (batch.views, batch.photos, batch.decals))
        return augment_views(views, photos, decals, batch.seed)

    def predict(self, image: Tensor) -> ShapeOutputs:
        with mixed_precision(self.device):
            return self.generator(image.contiguous(memory_format=torch.channels_last))

    def compute_updates(self, batch: ShapeBatch) -> Iterator[Update]:
        example = self.make_example(batch)
        outputs = self.predict(example.image)
        yield Update("generator", compute_shape_losses(outputs, example, self.recipe.loss), outputs.normals.flatten(2))

    @torch.no_grad()
    def render_sample_sheet(self) -> UInt8Array:
        """Return a row of inputs, then rows of the expected and the predicted normals and lines, for a fixed batch."""
        example = Example._make(
            part[:SAMPLE_COUNT] for part in self.make_example(self.sample_batch(np.random.default_rng(0)))
        )
        self.generator.eval()
        outputs = self.predict(example.image)
        self.generator.train()
        normals = (example.normals + 1) / 2 * example.mask, (outputs.normals + 1) / 2 * outputs.mask_logits.sigmoid()
        lines = [1 - coverage.expand(-1, 3, -1, -1) for coverage in (example.lines, outputs.line_logits.sigmoid())]
        return make_image_grid([example.image, *normals, *lines])

    def compute_extras(self) -> dict[str, Any]:
        return {}
