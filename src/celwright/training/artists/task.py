"""Learning to draw from artists' cartoons: a GAN that is conditioned on the reference's style."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.style_encoder import sample_patches
from celwright.cartoon.style_metrics import resize_reference
from celwright.training.artists.batches import Batch, sample_batch
from celwright.training.artists.cartoons import Cartoon, load_cartoons
from celwright.training.artists.graphs import StyleGraph
from celwright.training.artists.losses import (
    REBALANCE_INTERVAL,
    LossBalancer,
    compute_feature_losses,
    compute_pixel_losses,
    compute_supervised_losses,
)
from celwright.training.artists.mentors import copy_cel_weights, load_mentor
from celwright.training.artists.targets import (
    DeviceBatch,
    Inputs,
    Targets,
    composite_ink,
    compute_ink_opacity,
    make_targets,
    sample_inputs,
)
from celwright.training.cartoon.styles import SUBSTITUTE_COUNT, BuiltinStyles
from celwright.training.data.pool import LoaderContext
from celwright.training.distributed import mixed_precision, to_tensor
from celwright.training.faces.photos import load_photos
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.style_code import VggFeatures, compute_luma
from celwright.training.networks.style_discriminator import FEATURE_HEADS, StyleDiscriminator
from celwright.training.networks.style_generator import TRAIT_COUNT, StyleGenerator, join_style, split_outputs
from celwright.training.recipe import ArtistsRecipe
from celwright.training.task import Update, make_image_grid, move_to_device
from celwright.training.tensor_ops import apply_box_blur, sample_uniform

RAMP_STEPS = 200  # a new discriminator's gradients are noise


def jitter_colors(image: Tensor, parameters: Tensor) -> Tensor:
    """Change hue, saturation and brightness, so that the discriminator judges the drawing and not the palette."""
    luma, (saturation, gain) = compute_luma(image), parameters[:, 3:].split(1, 1)
    weights = (4 * parameters[:, :3]).softmax(1).split(1, 1)
    chroma = sum(weight * (image - luma).roll(shift, 1) for shift, weight in enumerate(weights))
    jittered: Tensor = (luma + 1 + chroma * (0.3 + 0.8 * saturation)) * (0.75 + 0.35 * gain) - 1
    return jittered.contiguous(memory_format=torch.channels_last)


class ArtistsTask:
    """`online` is trained, and `generator` is its exponential moving average."""

    def __init__(self, recipe: ArtistsRecipe, device: torch.device, loader: LoaderContext) -> None:
        self.recipe, self.device, self.batch_size = recipe, device, recipe.data.batch
        self.photos, self.faces = load_photos(recipe.data, loader)
        self.cartoons = load_cartoons(recipe.data, loader)
        self.mentor = load_mentor(recipe.mentor.weights)
        self.online = StyleGenerator(recipe.network)
        self.online.style_encoder.vgg.load_pretrained()
        self.generator = copy.deepcopy(self.online).requires_grad_(False)
        self.discriminator = StyleDiscriminator(recipe.network.code_size + TRAIT_COUNT)
        self.balancer, self.vgg = LossBalancer(dict(recipe.loss)), VggFeatures().load_pretrained()
        self.networks = move_to_device(
            device,
            generator=self.generator,
            online=self.online,
            discriminator=self.discriminator,
            balancer=self.balancer,
        )
        move_to_device(device, vgg=self.vgg, mentor=self.mentor)
        self.statistics: dict[str, Tensor] = {}
        self.step_count: int | None = None
        samples = self.cartoons.sample_with_fixed_seed(min(recipe.method.code_samples, 3 * self.cartoons.size))
        samples = list({cartoon.key: cartoon for cartoon in samples}.values())
        if isinstance(self.mentor, StyleGenerator):
            self.generator.style_encoder.load_state_dict(self.mentor.style_encoder.state_dict())
        else:
            labels = np.unique([cartoon.label for cartoon in samples], return_inverse=True)[1]
            self.generator.style_encoder.fit_basis(self.get_statistics(samples), torch.tensor(labels, device=device))
        self.styles = BuiltinStyles(recipe, [resize_reference(cartoon.image) for cartoon in samples[:SUBSTITUTE_COUNT]])
        batches = [self.sample_batch(np.random.default_rng(seed)) for seed in range(-(-16 // self.batch_size))]
        photos, real = (
            to_signed(to_tensor(np.concatenate(crops), device))
            for crops in zip(*((batch.photos, batch.real) for batch in batches), strict=True)
        )
        self.discriminator.calibrate(self.vgg(real))
        if recipe.method.start_from:
            copy_cel_weights(self.generator, recipe.method.start_from, photos, real)

    def get_statistics(self, cartoons: list[Cartoon]) -> Tensor:
        for cartoon in cartoons:
            if cartoon.key not in self.statistics:
                patches = to_signed(to_tensor(cartoon.reference_patches, self.device))
                self.statistics[cartoon.key] = self.generator.style_encoder.compute_statistics(patches)
        return torch.cat([self.statistics[cartoon.key] for cartoon in cartoons])

    def sample_batch(self, rng: np.random.Generator) -> Batch:
        return sample_batch(self.photos, self.faces, self.cartoons, self.recipe.data, rng)

    def upload_batch(self, batch: Batch) -> DeviceBatch:
        images = (batch.photos, batch.brightened, batch.face_masks, batch.real, batch.grain)
        rows = [(cartoon.traits, cartoon.line_color) for cartoon in batch.cartoons]
        code = self.generator.style_encoder.project_statistics(self.get_statistics(batch.cartoons))
        columns = (torch.from_numpy(np.stack(column)).to(self.device) for column in zip(*rows, strict=True))
        return DeviceBatch._make([*(to_tensor(pixels, self.device) for pixels in images), code, *columns])

    @torch.no_grad()
    def prepare_batch(self, batch: DeviceBatch) -> tuple[Inputs, Targets]:
        inputs, brightened = sample_inputs(batch)
        return inputs, make_targets(batch, inputs, brightened, self.mentor, self.recipe)

    def compute_updates(self, batch: Batch) -> Iterator[Update]:
        if self.step_count is None:  # checkpoints are loaded after __init__
            self.step_count = int(self.generator.step_count)
            if not self.online.step_count:  # a new run, or one from exported weights
                self.online.load_state_dict(self.generator.state_dict())
                self.step_count = min(self.step_count, self.recipe.method.supervised_steps)
        torch.manual_seed(batch.seed)
        yield from self.run_step(self.upload_batch(batch), self.step_count - self.recipe.method.supervised_steps)
        self.step_count += 1
        for network in (self.online, self.generator):
            network.step_count.fill_(self.step_count)

    def run_step(self, batch: DeviceBatch, step: int) -> Iterator[Update]:
        """`step` is negative in the supervised phase. Nothing here waits for the device."""
        inputs, targets = self.prepare_batch(batch)
        with mixed_precision(self.device):
            outputs = self.online(*inputs)
        if step < 0:
            fill, ink_logits = split_outputs(outputs)
            yield Update("online", compute_supervised_losses(fill, ink_logits, targets), fill)
        else:
            yield from self.update_adversarially(batch, inputs, targets, outputs, step)
        rate = max(self.batch_size / self.recipe.method.average_images, 5 / (5 + max(step, 0)))
        with torch.no_grad():
            torch._foreach_lerp_([*self.generator.parameters()], [*self.online.parameters()], min(rate, 1))

    def update_adversarially(
        self, batch: DeviceBatch, inputs: Inputs, targets: Targets, outputs: Tensor, step: int
    ) -> Iterator[Update]:
        """Least-squares GAN. Blurred cartoons and cartoons under another's style are negatives too."""
        fill, ink_logits = split_outputs(outputs)
        cartoon, style = composite_ink(fill, ink_logits.sigmoid(), batch), join_style(inputs.code, inputs.traits)
        jitter, grain = sample_uniform(0, 1, fill, 5), to_signed(batch.grain)
        fake, real = jitter_colors(cartoon + grain, jitter), jitter_colors(to_signed(batch.real), jitter)
        extra_count = max(len(real) // 8, 1)
        others = torch.cat([real, apply_box_blur(real[:extra_count])])
        self.discriminator.requires_grad_(False)
        with mixed_precision(self.device):
            with torch.no_grad():
                expected = self.vgg(jitter_colors(targets.content + grain, jitter))
                other_activations = self.vgg(others, "relu4_1")
            actual = self.vgg(fake)
            scores = {
                "adversarial_pixels": self.discriminator.score_pixels(fake, style),
                "adversarial_features": self.discriminator.score_features(actual, style),
            }
        self.discriminator.requires_grad_(True)
        losses = compute_pixel_losses(fill, ink_logits, cartoon, targets, compute_ink_opacity(batch.traits))
        losses |= compute_feature_losses(actual, expected, targets)
        losses |= {
            name: torch.stack([(head - 1).square().mean() for head in heads]).sum() for name, heads in scores.items()
        }
        losses = self.balancer(losses, outputs, step % REBALANCE_INTERVAL == 0)
        for name in scores.keys() & losses.keys():
            losses[name] = losses[name] * min(step / RAMP_STEPS, 1)
        yield Update("online", losses | {"range": 20 * (fill.abs() - 1).relu().square().mean()}, fill)

        def join_samples(other: Tensor, generated: Tensor) -> Tensor:
            return torch.cat([other, generated.detach(), other[:extra_count]])

        styles = torch.cat([style, style[:extra_count], style, style[-extra_count:]])
        with mixed_precision(self.device):
            activations = {layer: join_samples(other_activations[layer], actual[layer]) for layer in FEATURE_HEADS}
            heads = self.discriminator.score_pixels(join_samples(others, fake), styles)
            heads += self.discriminator.score_features(activations, styles)
        errors = [(head[: len(real)] - 1).square().mean() + head[len(real) :].square().mean() for head in heads]
        yield Update("discriminator", {"discriminator": torch.stack(errors).mean()}, heads[-1].flatten(1))

    @torch.no_grad()
    def render_sample_sheet(self) -> UInt8Array:
        """Rows of photos, content targets, results and references, on the same crops each time."""
        torch.manual_seed(0)
        batch = self.upload_batch(self.sample_batch(np.random.default_rng(0)))
        inputs, targets = self.prepare_batch(batch)
        fill, ink_logits = split_outputs(self.generator(*inputs))
        target = composite_ink(targets.content, targets.ink, batch)
        rows = inputs.photo, target, composite_ink(fill, ink_logits.sigmoid(), batch), to_signed(batch.real)
        return make_image_grid([(row[:8] + 1) / 2 for row in rows])

    def compute_extras(self) -> dict[str, Any]:
        def compute_code(reference: UInt8Array) -> FloatArray:
            patches = torch.from_numpy(sample_patches(reference, self.generator.size_multiple)).to(self.device)
            return StyleGraph(self.generator)(patches).cpu().numpy()

        return {"styles": dict(self.styles.encode(compute_code))}
