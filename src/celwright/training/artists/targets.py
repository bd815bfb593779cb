"""A batch on the device, and the generator's inputs and non-adversarial targets that are made from it."""

from typing import NamedTuple

import torch
from torch import Tensor

from celwright.cartoon.ink import FILL_WEIGHT, LINE_COLOR_WEIGHT, MAX_FILL_FRACTION
from celwright.cartoon.outlines import MIN_OUTLINE_WIDTH
from celwright.training.artists.mentors import Mentor, predict_cel_layers
from celwright.training.distributed import mixed_precision
from celwright.training.faces.targets import FaceMasks, augment_photos, find_dark_lines
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.style_generator import StyleGenerator, split_outputs
from celwright.training.recipe import ArtistsRecipe
from celwright.training.tensor_ops import sample_uniform

CODE_NOISE = 0.2


class DeviceBatch(NamedTuple):
    """Images are NxCxHxW uint8. The first three fields belong to the photos, and the others to the styles."""

    photos: Tensor
    brightened: Tensor
    face_masks: Tensor
    real: Tensor
    grain: Tensor
    code: Tensor
    traits: Tensor
    line_color: Tensor


class Inputs(NamedTuple):
    photo: Tensor
    code: Tensor
    traits: Tensor
    strength: Tensor


class Targets(NamedTuple):
    """Images are NxCxHxW."""

    photo: Tensor  # brightened, with retouched skin
    content: Tensor  # the photo, simplified outside faces
    ink: Tensor  # the mentor's lines, and the dark lines of facial features
    masks: FaceMasks
    fidelity: Tensor  # Nx1x1x1; falls as the strength rises


def compute_ink_opacity(traits: Tensor) -> Tensor:
    """Nx1x1x1; 0 for a style without lines."""
    return (traits[:, :1, None, None] / MIN_OUTLINE_WIDTH).clamp(max=1)


def composite_ink(fill: Tensor, coverage: Tensor, batch: DeviceBatch) -> Tensor:
    """Ink takes a little of the fill's color, and is never lighter than it."""
    brightness, line_color = (fill + 1) / 2, batch.line_color[..., None, None] / 255
    ink = torch.minimum(LINE_COLOR_WEIGHT * line_color + FILL_WEIGHT * brightness, MAX_FILL_FRACTION * brightness)
    return torch.lerp(fill, 2 * ink - 1, coverage * compute_ink_opacity(batch.traits))


def sample_inputs(batch: DeviceBatch) -> tuple[Inputs, Tensor]:
    """The augmented inputs, and the brightened photos under the same change of exposure."""
    photo, brightened = augment_photos(batch.photos, batch.brightened)
    strength = sample_uniform(-0.2, 1.2, photo, 2).sum(1).clamp(0, 2).view(-1, 1)
    return Inputs(photo, batch.code + CODE_NOISE * torch.randn_like(batch.code), batch.traits, strength), brightened


def make_targets(
    batch: DeviceBatch, inputs: Inputs, brightened: Tensor, mentor: Mentor, recipe: ArtistsRecipe
) -> Targets:
    masks = FaceMasks.from_pixels(batch.face_masks)
    level, line_width = inputs.strength[..., None, None], inputs.traits[:, :1, None, None]
    fidelity = torch.full_like(level, recipe.method.fidelity_range) ** (1 - level)
    with mixed_precision(brightened.device):
        if isinstance(mentor, StyleGenerator):
            fill, ink_logits = split_outputs(mentor(*inputs))
            return Targets(fill, fill, ink_logits.sigmoid(), masks, fidelity)
        layers = predict_cel_layers(mentor, inputs.photo, to_signed(batch.real), inputs.strength)
    outlines = (line_width.clamp(1.6, 4) * 0.4 + 0.6 - layers.distance[:, None]).clamp(0, 1)
    outlines *= (2.5 * layers.weight[:, None] - 0.4).clamp(0, 1)
    ink = torch.maximum(outlines, (1.6 * layers.creases[:, None] - 0.65).clamp(0, 1))
    ink = torch.lerp(ink, find_dark_lines(brightened), masks.features) * (1 - masks.no_ink)
    is_kept = masks.compute_blend_weight()
    content = torch.lerp(brightened, layers.fill, recipe.mentor.share * level.clamp(max=1) * (1 - is_kept))
    return Targets(brightened, content, ink, masks, fidelity)
