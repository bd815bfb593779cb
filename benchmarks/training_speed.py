"""Time and profile a few steps of a recipe, in one process.

python -m benchmarks.training_speed RECIPE STEPS [KEY=VALUE ...]

Give the directories as overrides, such as "data.photos=['photos']". The environment variable MEMORY sets --memory.
"""

import os
import resource
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from celwright.training.data.pool import LoaderContext
from celwright.training.loop import iterate_batches
from celwright.training.optimizer import Optimizer
from celwright.training.recipe_files import load_recipe
from celwright.training.train import make_task


def main(name, steps, *overrides):
    recipe, steps = load_recipe(name, overrides), int(steps)
    with TemporaryDirectory() as directory:
        cache, memory = Path(getattr(recipe.data, "cache", "") or directory), float(os.environ.get("MEMORY", "4"))
        started = time.perf_counter()
        loader = LoaderContext(cache, os.cpu_count(), lambda *_: None, memory * 1e9)
        task = make_task(recipe, torch.device("cpu"), loader)
        load_seconds = time.perf_counter() - started
        optimizers = {name: Optimizer(network, recipe.train) for name, network in task.networks.items()}

        def run_steps(count):
            """Return the total seconds, and the seconds spent in the networks."""
            started, busy_seconds = time.perf_counter(), 0
            for batch in iterate_batches(task, count, range(count), prefetch=False):
                busy_seconds -= time.perf_counter()
                for network, losses, _ in task.compute_updates(batch):
                    optimizers[network].step(sum(losses.values()), 0)
                busy_seconds += time.perf_counter()
            return time.perf_counter() - started, busy_seconds

        run_steps(1)
        seconds, busy_seconds = run_steps(steps)
        with torch.profiler.profile() as profile:
            run_steps(1)
    times = Counter({event.key: event.self_cpu_time_total for event in profile.key_averages()})
    convolution_share = sum(spent for key, spent in times.items() if "convolution" in key) / times.total()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    rate, wait_share = steps * task.batch_size / seconds, 1 - busy_seconds / seconds
    print(f"{name}: {rate:.1f} images/s, {wait_share:.1%} waiting for data,", end=" ")
    print(f"{convolution_share:.0%} in convolutions; {load_seconds:.0f} s to load, peak {peak:.1f} GB")
    print(", ".join(f"{key} {spent / times.total():.0%}" for key, spent in times.most_common(7)))


if __name__ == "__main__":
    main(*sys.argv[1:])
