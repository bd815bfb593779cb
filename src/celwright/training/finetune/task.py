"""The `own-style` task: fine-tuning on recolored teacher targets, with an adversarial loss for fine texture."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.compositing import Compositor
from celwright.cartoon.outlines import OutlineRenderer
from celwright.cartoon.style import EMPTY_HISTOGRAM, CartoonStyle, blend_styles
from celwright.cartoon.style_metrics import resize_reference
from celwright.training.cartoon.batches import CartoonArrays, sample_batch
from celwright.training.cartoon.losses import compute_teacher_losses
from celwright.training.cartoon.styles import compute_style_statistics
from celwright.training.cartoon.targets import PhotoView, get_cached_targets, list_photo_views, load_photo_targets
from celwright.training.cartoon.task import StudentTask
from celwright.training.cartoon.teacher.pipeline import FILL_COUNT, FIRST_LINE_LAYER
from celwright.training.data.dead_leaves import generate_dead_leaves
from celwright.training.data.images import make_image_pool, sample_crops
from celwright.training.data.pool import ExamplePool, LoaderContext
from celwright.training.distributed import mixed_precision, to_tensor
from celwright.training.finetune.colors import fit_color_lut
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.discriminators import (
    MultiScaleDiscriminator,
    compute_least_squares_loss,
    sum_scale_losses,
)
from celwright.training.recipe import OwnStyleRecipe
from celwright.training.task import Update, compute_generator_losses, move_to_device

CARTOON_SIDES = (400, 600)
SAMPLE_COUNT = 60  # cartoons from which the colors and the outline style are estimated
HIGH_PASS_SIDE = 9  # pixels; given lower frequencies, the discriminator would recolor skies and faces


class FinetuneArrays(NamedTuple):
    base: CartoonArrays
    ink_color: UInt8Array  # NxHxWx3, of the target outlines
    coverage: FloatArray  # NxHxWx1 in [0, 1], of the target outlines
    cartoons: UInt8Array  # NxHxWx3: the discriminator's real samples


def apply_high_pass(images: Tensor) -> Tensor:
    padded = functional.pad(images, [HIGH_PASS_SIDE // 2] * 4, "reflect")
    low_pass = functional.avg_pool2d(functional.avg_pool2d(padded, (HIGH_PASS_SIDE, 1), 1), (1, HIGH_PASS_SIDE), 1)
    return torch.asinh(12 * (images - low_pass))  # compressed, so that black lines do not outweigh faint grain


class FinetuneTask(StudentTask):
    def __init__(self, recipe: OwnStyleRecipe, device: torch.device, loader: LoaderContext) -> None:
        super().__init__(recipe, device)
        tuning, self.loss = recipe.tuning, recipe.loss
        self.discriminator = MultiScaleDiscriminator(tuning.discriminator_width)
        self.networks |= move_to_device(device, discriminator=self.discriminator)
        self.cartoons = make_image_pool("cartoons", recipe.data.cartoons, CARTOON_SIDES, loader)
        self.references = [resize_reference(cartoon) for cartoon in self.cartoons.sample_with_fixed_seed(SAMPLE_COUNT)]
        self.style = blend_styles([CartoonStyle.from_reference(cartoon, np.empty(0)) for cartoon in self.references])
        self.outlines = OutlineRenderer(self.style.line_width, self.style.line_colour)
        compositor = Compositor(self.outlines, fit_color_lut(self.references, tuning.color), 1)

        def load_targets(source: PhotoView | int) -> UInt8Array:
            if isinstance(source, int):
                layers = get_cached_targets(generate_dead_leaves(source), loader.cache_directory)
            else:
                layers = load_photo_targets(source, loader.cache_directory)
            for fill in np.split(layers[..., 3:FIRST_LINE_LAYER], FILL_COUNT, 2):
                fill[:] = compositor.grade_fill(fill.transpose(2, 0, 1))
            return layers

        views = [view for group in list_photo_views(recipe.data.photos) for view in group]
        selected = [views[index] for index in np.random.default_rng(0).permutation(len(views))[: tuning.photos]]
        self.photos = ExamplePool("photos", [[*selected, *range(tuning.photos - len(selected))]], load_targets, loader)

    def sample_batch(self, rng: np.random.Generator) -> FinetuneArrays:
        base, outlines = sample_batch(self.photos, self.cartoons, self.data, rng), self.outlines
        fills, lines = np.concatenate(base.fills), np.concatenate(base.lines)  # the crops as one tall image
        depth = outlines.compute_signed_distance(lines.transpose(2, 0, 1).copy())
        coverage = (outlines.compute_coverage(depth, 1.2) / np.float32(255)).reshape(*base.fills.shape[:3], 1)
        cartoons = np.stack([sample_crops(self.cartoons, rng, self.data.crop, 1)[0] for _ in range(self.batch_size)])
        return FinetuneArrays(base, outlines.compute_ink_color(fills).reshape(base.fills.shape), coverage, cartoons)

    def discriminate(self, images: Tensor) -> list[Tensor]:
        with mixed_precision(self.device):
            return [scale.float().flatten(1) for scale in self.discriminator(images)]

    def compute_updates(self, arrays: FinetuneArrays) -> Iterator[Update]:
        batch = arrays.base.to_tensors(self.device)
        layers = self.predict(self.network, batch)
        # The adversarial gradient fades below strength 1, where the result should remain a photo.
        fill = torch.lerp(layers.fill.detach(), layers.fill, batch.strength.clamp(max=1)[..., None, None] ** 2)
        ink, real = (to_signed(to_tensor(images, self.device)) for images in (arrays.ink_color, arrays.cartoons))
        fake = apply_high_pass(torch.lerp(fill, ink, to_tensor(arrays.coverage, self.device)))
        if self.loss.adversarial:
            pairs = [logits.chunk(2) for logits in self.discriminate(torch.cat([apply_high_pass(real), fake.detach()]))]
            losses = [
                compute_least_squares_loss(reals, True) + compute_least_squares_loss(fakes, False)
                for reals, fakes in pairs
            ]
            yield Update("discriminator", {"discriminator": torch.stack(losses).sum()}, torch.cat(pairs[0]).flatten())
        teacher_losses = compute_teacher_losses(layers, batch.targets)
        terms: dict[str, Callable[[], Tensor]] = {name: loss.clone for name, loss in teacher_losses.items()}
        terms["adversarial"] = lambda: sum_scale_losses(
            compute_least_squares_loss, self.discriminate(fake), is_real=True
        )
        yield Update("generator", compute_generator_losses(self.loss, terms, self.discriminator), layers.fill)

    def compute_extras(self) -> dict[str, Any]:
        description = np.mean([compute_style_statistics(self.network, cartoon) for cartoon in self.references], 0)
        style = replace(self.style, palette_amount=0, swatches=EMPTY_HISTOGRAM, strength=1)
        style = replace(style, description=description, summary="As the cartoons it was tuned on")
        # The colors are learned by the weights, so there is no `color` control.
        return {"styles": {"own": style.to_json()}, "controls": ["strength", "ink"]}
