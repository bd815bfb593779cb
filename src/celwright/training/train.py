"""Starting or resuming a training run."""

from pathlib import Path

import torch

from celwright.errors import CelwrightError, UsageError, translate_errors
from celwright.inference.options import Device
from celwright.parallel import get_thread_count
from celwright.progress import ProgressCallback
from celwright.training.data.pool import LoaderContext
from celwright.training.distributed import get_distributed_context, open_process_group, select_device
from celwright.training.expansion import can_expand, expand_weights
from celwright.training.loop import CHECKPOINT_NAME, run_training_loop
from celwright.training.recipe import Recipe
from celwright.training.registry import TASKS, import_attribute
from celwright.training.task import Task
from celwright.training.weights import load_weights, strip_key_prefix


def make_task(recipe: Recipe, device: torch.device, loader: LoaderContext) -> Task:
    return import_attribute(TASKS[recipe.task].task_class)(recipe, device, loader)


def train_model(
    recipe: Recipe,
    directory: Path,
    init: str | None = None,
    device: Device = "auto",
    threads: int | None = None,
    progress: ProgressCallback = lambda stage, done, total: None,
    memory: float = 4,
) -> Path:
    """Train into `directory`, resuming from its checkpoint if there is one, and return the checkpoint path.

    The processes on one host share `threads` and the `memory` gigabytes that cache examples.
    """
    spec = TASKS[recipe.task]
    if missing_flags := [f"--{key}" for key in spec.required_data if not getattr(recipe.data, key)]:
        raise UsageError(f"the {recipe.task} task needs a directory for {' and '.join(missing_flags)}")
    if not memory >= 0:
        raise UsageError(f"memory must be 0 or more gigabytes, not {memory}")
    context = get_distributed_context()
    threads = max(get_thread_count(threads) // context.local_world_size, 1)
    torch.set_num_threads(threads)
    torch.manual_seed(recipe.train.seed)
    checkpoint = directory / CHECKPOINT_NAME
    is_resumed = checkpoint.exists()
    source = checkpoint if is_resumed else init or spec.default_init
    weights = load_weights(source) if source else None
    is_resized = weights is not None and weights.recipe.network != recipe.network
    if weights and is_resized and (is_resumed or not can_expand(weights.recipe.network, recipe.network)):
        raise CelwrightError(f"{source}: its [network] sizes are not the recipe's")
    with translate_errors(directory, "cannot be written"):
        cache, torch_device = getattr(recipe.data, "cache", "") or directory / "targets", select_device(device, context)
        shard = slice(context.rank, None, context.world_size)
        loader = LoaderContext(Path(cache), threads, progress, memory * 1e9 / context.local_world_size, shard)
        task = make_task(recipe, torch_device, loader)
        if weights:
            weights = expand_weights(weights, task.networks["generator"]) if is_resized else weights
            for name, network in task.networks.items():
                if name == "generator" or is_resumed or strip_key_prefix(weights.networks, name):
                    weights.load_into(name, network, source)
        with open_process_group(context, torch_device):
            return run_training_loop(task, recipe, directory, weights if is_resumed else None, progress)
