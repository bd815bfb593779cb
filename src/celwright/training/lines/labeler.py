"""Pseudo-labels from an earlier line model, for self-training: its lines, completed, and without its specks."""

import cv2
import numpy as np
import torch

from celwright.array_types import BoolArray, UInt8Array
from celwright.errors import CelwrightError
from celwright.imgproc.components import keep_long_components, keep_seeded_components
from celwright.imgproc.metrics import dilate_mask
from celwright.imgproc.ops import apply_smoothstep, pad_to_multiple
from celwright.training.distributed import to_tensor
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.line_generators import make_line_generator
from celwright.training.recipe import LinesRecipe
from celwright.training.task import move_to_device
from celwright.training.weights import load_weights

WEAK, STRONG = 70, 160  # hysteresis thresholds on the coverage, of 255
MIN_LINE_LENGTH = 24  # pixels
TEXTURE_WINDOW, TEXTURE_DENSITY = 65, 9  # short marks are texture if they cover this much of a window, of 255
PADDING_MULTIPLE = 128  # few distinct shapes, since a GPU plans its convolutions for each


def clean_line_map(coverage: UInt8Array) -> tuple[UInt8Array, BoolArray]:
    """Return `coverage` with long lines at full strength and crowded marks removed, and a confidence mask."""
    is_weak = coverage > WEAK
    is_seeded, is_long = (
        keep_seeded_components(is_weak, coverage > STRONG, 4),
        keep_long_components(is_weak, MIN_LINE_LENGTH),
    )
    is_short = is_weak & ~is_long
    is_crowded = cv2.blur(is_short * np.uint8(255), (TEXTURE_WINDOW, TEXTURE_WINDOW)) > TEXTURE_DENSITY
    is_kept = is_seeded & (is_long | ~is_crowded)
    # Dividing by the local peak strengthens faint stretches without widening the others.
    peak = cv2.max(cv2.dilate(coverage, np.ones((3, 3), np.uint8)), np.full_like(coverage, 2 * WEAK))
    lines = cv2.convertScaleAbs(apply_smoothstep(coverage / peak.astype(np.float32), 0.4, 1), alpha=255)
    lines *= dilate_mask(is_kept, 1)
    return lines, ~dilate_mask(is_weak & ~is_kept & ~is_crowded, 1)


class ModelLabeler:
    def __init__(self, source: str, device: torch.device) -> None:
        weights = load_weights(source)
        if not isinstance(weights.recipe, LinesRecipe) or weights.recipe.network.outputs != 2:
            raise CelwrightError(f"{source}: data.labeler needs the weights of a line model with two outputs")
        self.network, self.device = make_line_generator(weights.recipe.network).eval(), device
        weights.load_into("generator", self.network, source)
        move_to_device(device, labeler=self.network)

    @torch.no_grad()
    def predict_coverage(self, rgb: UInt8Array) -> UInt8Array:
        """Return the 2xHxW mean of the predictions for `rgb` and its mirror image, which cancels some of the noise."""
        image = to_signed(to_tensor(pad_to_multiple(rgb, PADDING_MULTIPLE)[None].copy(), self.device))
        upright, mirrored = self.network(torch.cat([image, image.flip(3)])).sigmoid()
        coverage = (upright + mirrored.flip(2))[:, : rgb.shape[0], : rgb.shape[1]]
        return np.asarray((127.5 * coverage).round().byte().contiguous().cpu())

    def label_image(self, rgb: UInt8Array) -> UInt8Array:
        """Return the HxWx4 channels of `batches.Labels`."""
        maps, masks = zip(*map(clean_line_map, self.predict_coverage(rgb)), strict=True)
        return np.dstack([*maps, *(mask * np.uint8(255) for mask in masks)])
