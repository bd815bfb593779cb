"""Monitoring of a run: divergence checks, which precede each checkpoint, and the TensorBoard log."""

import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from celwright.errors import CelwrightError

MIN_OUTPUT_STD = 1e-3
MAX_COLLAPSED_STEPS = 200  # not 1, since an untrained network's output is constant at first
COLLAPSE_MESSAGES = {
    "generator": "the output has collapsed to constant images",
    "discriminator": "the discriminator is dead, and gives every patch the same logit",
}

STEPS_PER_LOG = 50


class DivergenceMonitor:
    def __init__(self, checkpoint: Path) -> None:
        self.checkpoint = checkpoint
        self.collapsed_steps: Counter[str] = Counter()

    @property
    def is_healthy(self) -> bool:
        return not self.collapsed_steps.total()

    def check_finite(self, name: str, values: Tensor, image_count: int) -> None:
        if not values.isfinite().all():
            raise self.make_error(f"{name} is not a number", image_count)

    def check_collapse(self, network: str, output: Tensor, image_count: int) -> None:
        """Raise once `output` has been constant along its last axis for MAX_COLLAPSED_STEPS consecutive steps."""
        is_collapsed = output.detach().float().std(-1, correction=0).mean() < MIN_OUTPUT_STD
        self.collapsed_steps[network] = self.collapsed_steps[network] + 1 if is_collapsed else 0
        if self.collapsed_steps[network] >= MAX_COLLAPSED_STEPS:
            raise self.make_error(f"{COLLAPSE_MESSAGES[network]},", image_count)

    def make_error(self, cause: str, image_count: int) -> CelwrightError:
        suffix = f". {self.checkpoint} is unchanged" if self.checkpoint.exists() else ""
        return CelwrightError(f"{cause} after {image_count} images; lower train.learning_rate{suffix}")


class TensorBoardLogger(SummaryWriter):
    def __init__(self, directory: Path, image_count: int) -> None:
        super().__init__(directory, purge_step=image_count + 1)
        self.losses: dict[str, list[float]] = defaultdict(list)
        self.reset(image_count)

    def reset(self, image_count: int) -> None:
        self.losses.clear()
        self.start_count, self.start_time = image_count, time.perf_counter()
        self.step_count, self.wait_seconds = 0, 0.0

    def add_step(self, losses: dict[str, float], wait_seconds: float, image_count: int) -> None:
        self.step_count, self.wait_seconds = self.step_count + 1, self.wait_seconds + wait_seconds
        for name, loss in losses.items():
            self.losses[name].append(loss)
        if self.step_count == STEPS_PER_LOG:
            self.log_means(image_count)

    def log_means(self, image_count: int) -> None:
        """Log the mean losses and the throughput since the previous call."""
        if self.step_count:
            seconds = time.perf_counter() - self.start_time
            for name, values in self.losses.items():
                self.add_scalar(f"loss/{name}", np.mean(values), image_count)
            self.add_scalar("speed/images_per_second", (image_count - self.start_count) / seconds, image_count)
            self.add_scalar("speed/share_waiting_for_data", self.wait_seconds / seconds, image_count)
        self.reset(image_count)
