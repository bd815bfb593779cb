"""The training loop. A `Task` supplies the networks, the batches and the losses."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from celwright.progress import ProgressCallback
from celwright.training.distributed import get_distributed_context, make_gradient_averager
from celwright.training.monitor import DivergenceMonitor, TensorBoardLogger
from celwright.training.optimizer import Optimizer
from celwright.training.recipe import Recipe
from celwright.training.task import Task
from celwright.training.weights import Weights, add_key_prefix, strip_key_prefix

CHECKPOINT_NAME = "checkpoint.safetensors"


def iterate_batches(task: Task, seed: int, starts: range, prefetch: bool) -> Generator[Any]:
    """Draw batches on a thread pool, each seeded by its start index, so that resuming is deterministic.

    `prefetch` keeps a GPU busy. On the CPU it would only compete with the network's threads.
    """
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads) as pool:
        rounds: deque[Iterator[Any]] = deque()
        for first in range(0, len(starts), threads):
            rngs = [np.random.default_rng([seed, start]) for start in starts[first : first + threads]]
            rounds.append(pool.map(task.sample_batch, rngs))
            if len(rounds) > prefetch:
                yield from list(rounds.popleft())
        yield from chain(*rounds)


def run_training_loop(
    task: Task, recipe: Recipe, directory: Path, resumed: Weights | None, progress: ProgressCallback
) -> Path:
    """Train until `recipe.train.images` images have been seen, and return the checkpoint path."""
    schedule, checkpoint, context = recipe.train, directory / CHECKPOINT_NAME, get_distributed_context()
    # The other networks, such as a moving average, are only saved.
    trained = {name: net for name, net in task.networks.items() if any(w.requires_grad for w in net.parameters())}
    optimizers = {name: Optimizer(network, schedule) for name, network in trained.items()}
    averagers = {name: make_gradient_averager(network, context) for name, network in trained.items()}
    monitor = DivergenceMonitor(checkpoint)
    image_count, step_size = resumed.images if resumed else 0, task.batch_size * context.world_size
    if resumed:
        for name, optimizer in optimizers.items():
            optimizer.load_state_dict(strip_key_prefix(resumed.optimizers, name))

    def save_checkpoint(logger: TensorBoardLogger) -> None:
        networks: dict[str, Tensor] = {}
        states: dict[str, Tensor] = {}
        for name, network in task.networks.items():
            networks |= add_key_prefix(network.state_dict(), name)
        for name, optimizer in optimizers.items():
            states |= add_key_prefix(optimizer.state_dict(), name)
        for key, tensor in networks.items():
            monitor.check_finite(f"the weight {key}", tensor, image_count)
        Weights(recipe, image_count, networks, task.compute_extras(), states).save(checkpoint)
        logger.add_image("samples", task.render_sample_sheet(), image_count, dataformats="HWC")
        logger.log_means(image_count)
        logger.flush()

    offset = context.rank * task.batch_size
    starts = range(image_count + offset, schedule.images + offset, step_size)
    batches = iterate_batches(task, schedule.seed, starts, prefetch=task.device.type == "cuda")
    with TensorBoardLogger(directory, image_count) if context.rank == 0 else nullcontext() as logger, closing(batches):
        while image_count < schedule.images:
            progress("training", image_count, schedule.images)
            start_time = time.perf_counter()
            batch = next(batches)
            wait_seconds, loss_values = time.perf_counter() - start_time, {}
            for name, losses, output in task.compute_updates(batch):
                for term, loss in losses.items():
                    monitor.check_finite(f"the {term} loss", loss, image_count)
                    loss_values[term] = loss.item()
                monitor.check_collapse(name, output, image_count)
                optimizers[name].step(averagers[name](torch.stack(list(losses.values())).sum()), image_count)
            image_count += step_size
            if logger:
                logger.add_step(loss_values, wait_seconds, image_count)
                is_due = image_count % schedule.checkpoint_images < step_size and image_count < schedule.images
                if is_due and monitor.is_healthy:
                    save_checkpoint(logger)
        if logger:
            save_checkpoint(logger)
    progress("training", schedule.images, schedule.images)
    return checkpoint
