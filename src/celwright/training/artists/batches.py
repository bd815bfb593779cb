"""Batches of augmented photo crops, each paired with a cartoon crop."""

from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import UInt8Array
from celwright.cartoon.texture import SampleGrid, Texture
from celwright.training.artists.cartoons import Cartoon
from celwright.training.data.pool import ExamplePool
from celwright.training.faces.photos import Photo, sample_photo_crop
from celwright.training.recipe import ArtistsData

CROP_CANDIDATE_COUNT = 3


class Batch(NamedTuple):
    """Images are NxHxWxC."""

    photos: UInt8Array
    brightened: UInt8Array
    face_masks: UInt8Array
    real: UInt8Array
    grain: UInt8Array  # centered on 128
    cartoons: list[Cartoon]
    seed: int  # for the augmentation that runs on the device


def crop_cartoon(image: UInt8Array, size: int, rng: np.random.Generator) -> UInt8Array:
    """The most detailed of a few crops, since blank paper teaches nothing."""
    corners = rng.integers(0, np.array(image.shape[:2]) - size + 1, (CROP_CANDIDATE_COUNT, 2))
    candidates = [image[top : top + size, left : left + size] for top, left in corners]
    crop = max(candidates, key=lambda candidate: cv2.norm(candidate[1:], candidate[:-1], cv2.NORM_L1))
    return cv2.flip(crop, 1) if rng.random() < 0.5 else crop


def sample_batch(
    photos: ExamplePool[Photo],
    faces: ExamplePool[Photo],
    cartoons: ExamplePool[Cartoon],
    data: ArtistsData,
    rng: np.random.Generator,
) -> Batch:
    rows, chosen = [], [cartoons.sample_example(rng) for _ in range(data.batch)]
    gray = np.full((data.crop, data.crop, 3), 128, np.uint8)
    for cartoon in chosen:
        layers = sample_photo_crop(photos, faces, data, rng)
        grain = Texture(cartoon.grain).apply(gray, SampleGrid(*rng.integers(0, 512, 2).tolist()))
        rows.append((*layers, crop_cartoon(cartoon.image, data.crop, rng), grain))
    rgb, brightened, face_masks, real, grains = map(np.stack, zip(*rows, strict=True))
    return Batch(rgb, brightened, face_masks, real, grains, chosen, int(rng.integers(2**31)))
