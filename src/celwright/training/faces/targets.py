"""Augmentation of face crops, and the targets that faces take from the photo, where a mentor loses eyes and teeth."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.style_code import compute_luma
from celwright.training.tensor_ops import apply_box_blur, apply_closing, dilate, sample_uniform


class FaceMasks(NamedTuple):
    """Each is Nx1xHxW, from 0 to 1."""

    face: Tensor
    features: Tensor
    no_ink: Tensor

    @classmethod
    def from_pixels(cls, masks: Tensor) -> Self:
        return cls(*(masks / 255).split(1, 1))

    def compute_blend_weight(self) -> Tensor:
        return apply_box_blur(dilate(self.face, 3), 7)

    def compute_loss_weight(self) -> Tensor:
        return 1 + self.face + 3 * self.features


def augment_photos(photos: Tensor, brightened: Tensor) -> tuple[Tensor, Tensor]:
    """Map both uint8 batches to [-1, 1] under one change of exposure, and vary the sharpness and noise of `photos`."""
    photo, brightened = to_signed(photos), to_signed(brightened)
    gamma = sample_uniform(-0.25, 0.3, photo).exp() * sample_uniform(0.96, 1.04, photo, 3)
    photo, brightened = (2 * ((image + 1) / 2) ** gamma - 1 for image in (photo, brightened))
    # Photos that are reduced to the working size are sharper than the training photos.
    photo = torch.lerp(photo, apply_box_blur(photo), sample_uniform(-1, 0.3, photo)).clamp(-1, 1)
    photo = photo + torch.randn_like(photo) * sample_uniform(-0.03, 0.04, photo).clamp(min=0)
    return photo, brightened


def find_dark_lines(image: Tensor) -> Tensor:
    """The coverage of thin dark lines. The contrast is relative, so that it is the same on every skin tone."""
    log_luma = (compute_luma(torch.lerp(image, apply_box_blur(image), 0.6)) + 1.12).clamp(min=0.1).log()
    return (5 * (apply_closing(log_luma, 7) - log_luma) - 0.7).clamp(0, 1)
