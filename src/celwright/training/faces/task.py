"""The `faces` task: a cel model learns painted faces, and a frozen mentor supplies its targets elsewhere."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from celwright.array_types import UInt8Array
from celwright.cartoon.style_metrics import REFERENCE_SIDE
from celwright.training.cartoon.graphs import MAX_GAIN
from celwright.training.cartoon.losses import compute_teacher_losses
from celwright.training.cartoon.styles import SUBSTITUTE_COUNT, BuiltinStyles, compute_style_statistics
from celwright.training.cartoon.task import load_teacher_network, render_layer_sheet
from celwright.training.data.images import make_image_pool, sample_crops
from celwright.training.data.pool import LoaderContext
from celwright.training.distributed import mixed_precision, to_tensor
from celwright.training.faces.photos import load_photos, sample_photo_crop
from celwright.training.faces.targets import FaceMasks, augment_photos, find_dark_lines
from celwright.training.networks.cartoon_renderer import CartoonRenderer, Layers, to_signed
from celwright.training.recipe import FacesRecipe
from celwright.training.task import Update, move_to_device
from celwright.training.tensor_ops import sample_uniform

SKIN_CREASE_GAIN = 0.68  # only the deepest folds of the skin stay visible
FULL_PAINT_STRENGTH = 0.45  # below it, faces fade to the mentor's, which is the photo at 0


class FaceBatch(NamedTuple):
    """Images are NxHxWx3."""

    photos: UInt8Array
    painted: UInt8Array
    face_masks: UInt8Array
    references: UInt8Array
    seed: int  # for the augmentation that runs on the device


def replace_faces(layers: Layers, painted: Tensor, masks: FaceMasks, strength: Tensor) -> Layers:
    fill = torch.lerp(
        layers.fill, painted, masks.compute_blend_weight() * (strength / FULL_PAINT_STRENGTH).clamp(max=1)
    )
    features, no_ink = masks.features[:, 0], masks.no_ink[:, 0]
    folds = layers.creases * (1 - (1 - SKIN_CREASE_GAIN) * no_ink)
    creases = torch.lerp(folds, torch.maximum(find_dark_lines(painted)[:, 0], layers.creases) * (1 - no_ink), features)
    return Layers(fill, layers.distance, layers.weight * (1 - torch.maximum(features, no_ink)), creases)


class FacesTask:
    def __init__(self, recipe: FacesRecipe, device: torch.device, loader: LoaderContext) -> None:
        self.recipe, self.device, self.batch_size = recipe, device, recipe.data.batch
        self.network, self.mentor = CartoonRenderer(recipe.network), load_teacher_network(recipe.mentor.weights, device)
        self.networks = move_to_device(device, generator=self.network)
        self.cartoons = make_image_pool("cartoons", recipe.data.cartoons, (REFERENCE_SIDE, REFERENCE_SIDE), loader)
        substitutes = self.cartoons.sample_with_fixed_seed(min(SUBSTITUTE_COUNT, 3 * self.cartoons.size))
        self.styles = BuiltinStyles(recipe, substitutes)
        self.photos, self.faces = load_photos(recipe.data, loader)

    def sample_batch(self, rng: np.random.Generator) -> FaceBatch:
        data = self.recipe.data
        rows = [
            sample_photo_crop(self.photos, self.faces, data, rng) + sample_crops(self.cartoons, rng, data.crop, 1)
            for _ in range(data.batch)
        ]
        return FaceBatch._make([*map(np.stack, zip(*rows, strict=True)), int(rng.integers(2**31))])

    def predict_with_targets(self, batch: FaceBatch) -> tuple[Tensor, Layers, Layers, FaceMasks]:
        """The augmented photos, the network's layers, the target layers and the masks."""
        torch.manual_seed(batch.seed)
        photos, painted, face_masks, references = (to_tensor(images, self.device) for images in batch[:-1])
        (photos, painted), masks = augment_photos(photos, painted), FaceMasks.from_pixels(face_masks)
        # Most values fall between 0.4 and 1, as the styles' do, and the tails cover the whole range.
        strength = (0.7 + 0.25 * sample_uniform(-1.3, 1.42, photos).tan()).clamp(0, 2)

        def predict(network: CartoonRenderer) -> Layers:
            with mixed_precision(self.device):
                features = network.encoder(photos)
                statistics = network.compute_statistics(features, to_signed(references))
                outputs = network(features, *statistics, strength.view(-1, 1), MAX_GAIN)
            return Layers.from_outputs(outputs.contiguous().float())

        targets = replace_faces(predict(self.mentor).apply_sigmoid(), painted, masks, strength)
        return photos, predict(self.network), targets, masks

    def compute_updates(self, batch: FaceBatch) -> Iterator[Update]:
        _, predicted, targets, masks = self.predict_with_targets(batch)
        losses = compute_teacher_losses(predicted, targets, masks.compute_loss_weight())
        yield Update("generator", {name: weight * losses[name] for name, weight in self.recipe.loss}, predicted.fill)

    @torch.no_grad()
    def render_sample_sheet(self) -> UInt8Array:
        photos, predicted, targets, _ = self.predict_with_targets(self.sample_batch(np.random.default_rng(0)))
        return render_layer_sheet(photos, targets, predicted)

    def compute_extras(self) -> dict[str, Any]:
        return {"styles": dict(self.styles.encode(partial(compute_style_statistics, self.network)))}
