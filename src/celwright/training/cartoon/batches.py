"""Training batches for the cartoon model: photo crops, reference crops and the teacher's targets."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.outlines import DISTANCE_SOFTENING, DISTANCE_UNIT
from celwright.cartoon.style_metrics import measure_flatness
from celwright.imgproc.ops import gaussian_blur
from celwright.training.cartoon.teacher.pipeline import FILL_COUNT, FIRST_LINE_LAYER
from celwright.training.data.images import sample_crops
from celwright.training.data.pool import ExamplePool
from celwright.training.distributed import to_tensor
from celwright.training.networks.cartoon_renderer import Layers, to_signed
from celwright.training.recipe import CartoonData


class CartoonArrays(NamedTuple):
    """A batch as sampled; all but `strength` are NxHxWx3."""

    photos: UInt8Array  # the crops of one photo are consecutive
    references: UInt8Array  # one for every `photos_per_reference` photos
    fills: UInt8Array
    lines: UInt8Array  # outline distance, outline weight and creases
    strength: FloatArray  # Nx1

    def to_tensors(self, device: torch.device) -> "CartoonBatch":
        distance, weight, creases = to_tensor(self.lines, device).contiguous().float().unbind(1)
        softened = ((distance * DISTANCE_UNIT).square() + DISTANCE_SOFTENING**2).sqrt()
        photos, references, fills = (to_tensor(array, device) for array in (self.photos, self.references, self.fills))
        targets = Layers(to_signed(fills.contiguous()), softened, weight / 255, creases / 255)
        strength = torch.from_numpy(self.strength).to(device)
        return CartoonBatch(to_signed(photos), to_signed(references), strength, targets)


class CartoonBatch(NamedTuple):
    photos: Tensor
    references: Tensor
    strength: Tensor
    targets: Layers


def compute_fill_level(flatness: float, strength: float) -> float:
    """Return the target's fractional fill index, from 0 (the photo) to FILL_COUNT (the strongest fill)."""
    default_level = float(np.interp(flatness, (0.1, 0.35, 0.55, 0.75), (1.4, 2, 2, 2.4)))
    return float(np.interp(strength, (0, 1, 2), (0, default_level, FILL_COUNT)))


def copy_channels(layers: UInt8Array, first: int) -> UInt8Array:
    """Copy three channels from index `first`, as whole pixels, which is several times faster than bytewise."""
    return layers[..., first : first + 3].view("V3").copy().view(np.uint8)


def interpolate_fill(layers: UInt8Array, level: float) -> UInt8Array:
    lower = min(int(level), FILL_COUNT - 1)
    milder, stronger = (copy_channels(layers, 3 * index) for index in (lower, lower + 1))
    return cv2.addWeighted(milder, lower + 1 - level, stronger, level - lower, 0)


def augment_photo(photo: UInt8Array, rng: np.random.Generator) -> UInt8Array:
    """Randomly blur or sharpen `photo` and add noise, to simulate other cameras and resolutions."""
    sharpening = rng.uniform(-0.6, 0.8)
    photo = cv2.addWeighted(photo, 1 + sharpening, gaussian_blur(photo, 1.0), -sharpening, 0)
    if rng.random() < 0.3:
        noise = rng.integers(0, 256, photo.shape, np.uint8)
        gain = rng.uniform(0, 0.06)
        photo = cv2.addWeighted(photo, 1, noise, gain, -127.5 * gain)
    return photo


def sample_batch(
    photos: ExamplePool[UInt8Array], cartoons: ExamplePool[UInt8Array], data: CartoonData, rng: np.random.Generator
) -> CartoonArrays:
    references, inputs, strengths, fills, lines = [], [], [], [], []
    for index in range(data.photos_per_batch):
        if index % data.photos_per_reference == 0:
            references.append(np.ascontiguousarray(sample_crops(cartoons, rng, data.crop, 1)[0]))
            flatness = measure_flatness(references[-1])
        for layers in sample_crops(photos, rng, data.crop, data.crops_per_photo):
            strengths.append(1.0 if rng.random() < 0.6 else float(np.clip(rng.uniform(-0.1, 2.2), 0, 2)))
            inputs.append(augment_photo(copy_channels(layers, 0), rng))
            fills.append(interpolate_fill(layers, compute_fill_level(flatness, strengths[-1])))
            lines.append(copy_channels(layers, FIRST_LINE_LAYER))
    return CartoonArrays._make([*map(np.stack, (inputs, references, fills, lines)), np.array(strengths, "f")[:, None]])
