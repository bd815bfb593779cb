"""Agglomerative merging of an image's regions, by the mean strength of their borders."""

import heapq
from collections.abc import Callable

import numpy as np

from celwright.array_types import FloatArray, IndexArray


def measure_borders(basins: IndexArray, strength: FloatArray) -> list[dict[int, tuple[float, float]]]:
    """For each basin and each of its neighbors, the sum of `strength` along their border, and its length."""
    basin_count, keys, values = int(basins.max()) + 1, [], []
    for first, second in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
        is_border = basins[first] != basins[second]
        a, b = basins[first][is_border].astype(np.int64), basins[second][is_border]
        keys.append(np.minimum(a, b) * basin_count + np.maximum(a, b))
        values.append(np.maximum(strength[first][is_border], strength[second][is_border]))
    pairs, inverse, lengths = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    totals = np.bincount(inverse, np.concatenate(values))
    borders: list[dict[int, tuple[float, float]]] = [{} for _ in range(basin_count)]
    for pair, total, length in zip(pairs.tolist(), totals.tolist(), lengths.tolist(), strict=True):
        low, high = divmod(pair, basin_count)
        borders[low][high] = borders[high][low] = total, length
    return borders


class RegionGraph:
    """A region adjacency graph. A merged region keeps the label of its larger part."""

    def __init__(self, basins: IndexArray, strength: FloatArray) -> None:
        """`basins` (HxW) labels the initial regions, and `strength` (HxW) is the evidence for a border."""
        self.areas: list[float] = (np.bincount(basins.ravel()) / basins.size).tolist()  # as fractions of the image
        self.borders, self._merges = measure_borders(basins, strength), list[tuple[int, int]]()

    def merge_regions(self, get_threshold: Callable[[int, int], float]) -> None:
        """Remove each border whose mean strength is below `get_threshold` of its two regions, weakest first."""
        borders, areas = self.borders, self.areas
        queue = [(total / size, a, b) for a, row in enumerate(borders) for b, (total, size) in row.items() if a < b]
        heapq.heapify(queue)
        while queue:
            mean, a, b = heapq.heappop(queue)
            is_stale = (border := borders[a].get(b)) is None or border[0] / border[1] != mean
            if is_stale or mean >= get_threshold(a, b):
                continue
            kept, merged = (a, b) if areas[a] >= areas[b] else (b, a)
            del borders[a][b], borders[b][a]
            for other, (total, length) in borders[merged].items():
                del borders[other][merged]
                kept_total, kept_length = borders[kept].get(other, (0, 0))
                borders[kept][other] = borders[other][kept] = total + kept_total, length + kept_length
                heapq.heappush(queue, ((total + kept_total) / (length + kept_length), kept, other))
            borders[merged], areas[kept] = {}, areas[a] + areas[b]
            self._merges.append((kept, merged))

    def get_regions(self) -> IndexArray:
        """The current region of each basin."""
        regions = np.arange(len(self.areas), dtype=np.int32)
        for kept, merged in reversed(self._merges):
            regions[merged] = regions[kept]
        return regions
