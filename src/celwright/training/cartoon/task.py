"""The `cartoon` task: distillation of the teacher's layers into CartoonRenderer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from celwright.array_types import UInt8Array
from celwright.cartoon.compositing import Compositor
from celwright.cartoon.outlines import OutlineRenderer
from celwright.cartoon.style_metrics import REFERENCE_SIDE
from celwright.errors import CelwrightError
from celwright.training.cartoon.batches import CartoonArrays, CartoonBatch, sample_batch
from celwright.training.cartoon.graphs import layers_to_uint8
from celwright.training.cartoon.losses import compute_teacher_losses
from celwright.training.cartoon.styles import SUBSTITUTE_COUNT, BuiltinStyles, compute_style_statistics
from celwright.training.cartoon.targets import list_photo_views, load_photo_targets
from celwright.training.data.images import make_image_pool
from celwright.training.data.pool import ExamplePool, LoaderContext
from celwright.training.distributed import mixed_precision
from celwright.training.networks.cartoon_renderer import CartoonRenderer, Layers
from celwright.training.recipe import CartoonRecipe, FacesRecipe, OwnStyleRecipe
from celwright.training.task import Update, move_to_device
from celwright.training.weights import load_weights


class StudentTask:
    """The base of the tasks that train CartoonRenderer on the teacher's targets."""

    photos: ExamplePool[UInt8Array]
    cartoons: ExamplePool[UInt8Array]

    def __init__(self, recipe: CartoonRecipe | OwnStyleRecipe, device: torch.device) -> None:
        self.data, self.device, self.network = recipe.data, device, CartoonRenderer(recipe.network)
        self.networks = move_to_device(device, generator=self.network)
        self.batch_size = self.data.photos_per_batch * self.data.crops_per_photo

    def predict(self, network: CartoonRenderer, batch: CartoonBatch) -> Layers:
        crop_count, compute_statistics = self.data.crops_per_photo, network.coordinators.compute_statistics
        with mixed_precision(self.device):
            features = network.encoder(batch.photos)
            # The crops of one photo share its statistics, as tiles do at inference.
            photo = compute_statistics(features, as_style=False).unflatten(0, (-1, crop_count)).mean(1)
            photo = photo.repeat_interleave(crop_count, 0)
            style = compute_statistics(network.encoder(batch.references), as_style=True)
            style = style.repeat_interleave(crop_count * self.data.photos_per_reference, 0)[: len(photo)]
            outputs = network(features, photo, style, batch.strength)
        return Layers.from_outputs(outputs.contiguous().float())

    @torch.no_grad()
    def render_sample_sheet(self) -> UInt8Array:
        """Return rows of photos, targets and predictions for a fixed set of crops."""
        data = self.data.model_copy(update={"crop": 256})
        batch = sample_batch(self.photos, self.cartoons, data, np.random.default_rng(0)).to_tensors(self.device)
        return render_layer_sheet(batch.photos, batch.targets, self.predict(self.network, batch), data.crops_per_photo)


def render_layer_sheet(photos: Tensor, targets: Layers, predicted: Layers, step: int = 1) -> UInt8Array:
    """Return rows of every `step`th photo, target and prediction. `predicted` has logits."""
    blank, compositor = torch.zeros_like(targets.weight), Compositor(OutlineRenderer(1.8, np.zeros(3)), None, 1)
    layers = Layers(photos, blank, blank, blank), targets, predicted.apply_sigmoid()
    rows = (row[::step].cpu().numpy() for row in map(layers_to_uint8, layers))
    return np.vstack([np.hstack([compositor.composite(crop) for crop in row]) for row in rows])


def load_teacher_network(name: str, device: torch.device) -> CartoonRenderer:
    weights = load_weights(name)
    if not isinstance(weights.recipe, CartoonRecipe | FacesRecipe):
        raise CelwrightError(f"{name}: mentor.weights needs task 'cartoon' or 'faces', not {weights.recipe.task!r}")
    network = CartoonRenderer(weights.recipe.network).requires_grad_(False)
    weights.load_into("generator", network, name)
    move_to_device(device, mentor=network)
    return network


class CartoonTask(StudentTask):
    def __init__(self, recipe: CartoonRecipe, device: torch.device, loader: LoaderContext) -> None:
        super().__init__(recipe, device)
        self.loss, self.mentor_share = recipe.loss, recipe.mentor.share
        self.mentor = load_teacher_network(recipe.mentor.weights, device) if recipe.mentor.weights else None
        self.cartoons = make_image_pool("cartoons", self.data.cartoons, (REFERENCE_SIDE, REFERENCE_SIDE), loader)
        substitutes = self.cartoons.sample_with_fixed_seed(min(SUBSTITUTE_COUNT, 3 * self.cartoons.size))
        self.styles = BuiltinStyles(recipe, substitutes)
        load_targets = partial(load_photo_targets, cache=loader.cache_directory)
        self.photos = ExamplePool("photos", list_photo_views(self.data.photos), load_targets, loader)

    def sample_batch(self, rng: np.random.Generator) -> CartoonArrays:
        return sample_batch(self.photos, self.cartoons, self.data, rng)

    def compute_updates(self, arrays: CartoonArrays) -> Iterator[Update]:
        batch = arrays.to_tensors(self.device)
        predicted, targets = self.predict(self.network, batch), batch.targets
        if self.mentor is not None:
            # A larger network's predictions omit the unpredictable part of the teacher's targets. Its distances are
            # unsupervised away from lines, so they are not used.
            mentor_layers = self.predict(self.mentor, batch).apply_sigmoid()._replace(distance=targets.distance)
            targets = Layers(*map(partial(torch.lerp, weight=self.mentor_share), targets, mentor_layers))
        losses = compute_teacher_losses(predicted, targets)
        yield Update("generator", {name: weight * losses[name] for name, weight in self.loss}, predicted.fill)

    def compute_extras(self) -> dict[str, Any]:
        return {"styles": dict(self.styles.encode(partial(compute_style_statistics, self.network)))}
