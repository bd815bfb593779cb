"""Pools of training examples: cached in memory up to a budget, and otherwise read from disk on each draw."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from celwright.errors import CelwrightError
from celwright.parallel import imap_parallel
from celwright.progress import ProgressCallback

LOAD_CHUNK_SIZE = 64


@dataclass
class LoaderContext:
    """The settings and the remaining memory budget that all pools of one process share."""

    cache_directory: Path
    threads: int
    progress: ProgressCallback
    spare_bytes: float
    shard: slice = field(default_factory=lambda: slice(None))  # this process's part of each group


def count_bytes(example: Any) -> int:
    parts = example if isinstance(example, tuple) else (example,)
    return sum(part.nbytes for part in parts if isinstance(part, np.ndarray))


class ExamplePool[Example]:
    """Samples each group in proportion to the square root of its size, so that a large one does not dominate."""

    def __init__(
        self, name: str, groups: Iterable[Sequence[Any]], load: Callable[[Any], Example], loader: LoaderContext
    ) -> None:
        self.name, self.load, self.groups = name, load, [group[loader.shard] or group for group in groups]
        self.cached: dict[tuple[int, int], Example] = {}
        self.unreadable: set[tuple[int, int]] = set()
        sizes = np.array([len(group) for group in self.groups])
        self.size, self.probabilities = int(sizes.sum()), np.sqrt(sizes) / np.sqrt(sizes).sum()
        keys = [(group, index) for group, size in enumerate(sizes.tolist()) for index in range(size)]
        for start in range(0, self.size, LOAD_CHUNK_SIZE):
            if loader.spare_bytes <= 0:
                break
            chunk = keys[start : start + LOAD_CHUNK_SIZE]
            for key, example in zip(chunk, imap_parallel(self.read, chunk, loader.threads), strict=True):
                if example is not None and loader.spare_bytes > 0:
                    self.cached[key] = example
                    loader.spare_bytes -= count_bytes(example)
            loader.progress(name, start + len(chunk), self.size)

    def read(self, key: tuple[int, int]) -> Example | None:
        if key in self.cached or key in self.unreadable:
            return self.cached.get(key)
        group, index = key
        try:
            return self.load(self.groups[group][index])
        except CelwrightError as error:
            self.unreadable.add(key)
            logging.getLogger(__name__).warning("skipped %s", error)
            return None

    def sample_example(self, rng: np.random.Generator) -> Example:
        """Return a random readable example. The result depends on `rng` only, not on what is cached."""
        while len(self.unreadable) < self.size:
            group = int(rng.choice(len(self.groups), p=self.probabilities))
            example = self.read((group, int(rng.integers(len(self.groups[group])))))
            if example is not None:
                return example
        raise CelwrightError(f"none of the {self.name} can be read")

    def sample_with_fixed_seed(self, count: int) -> list[Example]:
        """Return `count` examples, drawn with a fixed seed."""
        rng = np.random.default_rng(0)
        return [self.sample_example(rng) for _ in range(count)]
