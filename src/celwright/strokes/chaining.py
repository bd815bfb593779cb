"""Joining polylines at their endpoints. Endpoint `2 * i` is the first point of stroke i, and `2 * i + 1` its last."""

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.jit import jit_kernel
from celwright.strokes.polylines import Strokes, X, Y, compute_direction, point_distance

MIN_BRIDGE_COSINE = 0.55  # the cosine of the largest turning angle of a bridge
MAX_NEIGHBORS = 256
MAX_OVERLAP = 0.25  # how far a bridge may lead backward, as a fraction of the gap


def chain_segments(segments: FloatArray) -> Strokes:
    """Join Nx2x3 float32 segments wherever exactly two of them share an endpoint."""
    keys = np.ascontiguousarray(segments[..., :2]).view(np.int64)[..., 0]
    has_length = keys[:, 0] != keys[:, 1]
    points, keys = segments.compress(has_length, 0).reshape(-1, 3), keys.compress(has_length, 0).ravel()
    order = np.argsort(keys)
    groups = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    pair_starts = groups[:-1][np.diff(groups) == 2]
    partners = np.full(len(keys), -1)
    partners[order[pair_starts]], partners[order[pair_starts + 1]] = order[pair_starts + 1], order[pair_starts]
    return link_strokes(Strokes(points, np.arange(0, len(points) + 1, 2)), partners)


def bridge_gaps(strokes: Strokes, gap: float, window: float, sideways: float = 0.2) -> Strokes:
    """Join endpoints up to `gap` apart, straightest first. Tangents are estimated over the distance `window`.

    A bridge must follow both tangents, unless it is shorter than `sideways * gap`.
    """
    ends = get_endpoint_indices(strokes)
    x_order = np.argsort(strokes.points[ends, X], kind="stable")
    pairs, costs = find_bridge_candidates(strokes, ends, x_order, gap, window, sideways)
    return link_strokes(strokes, pair_greedily(pairs[np.argsort(costs, kind="stable")], len(ends)))


def get_endpoint_indices(strokes: Strokes) -> IndexArray:
    return np.column_stack([strokes.starts[:-1], strokes.starts[1:] - 1]).ravel()


@jit_kernel
def find_bridge_candidates(
    strokes: Strokes, ends: IndexArray, x_order: IndexArray, gap: float, window: float, sideways: float
) -> tuple[IndexArray, FloatArray]:
    """Pairs of endpoints that may be joined, and their costs, from a sweep along x."""
    points = strokes.points
    tangents, is_closed = np.empty((len(ends), 2)), np.empty(len(ends), np.bool_)
    for end in range(len(ends)):
        tangents[end, X], tangents[end, Y] = compute_direction(points, ends[end], ends[end ^ 1], window)
        is_closed[end] = point_distance(points, ends[end], ends[end ^ 1]) == 0
    pairs, costs, count = np.empty((4 * len(ends), 2), np.int64), np.empty(4 * len(ends)), 0
    for rank in range(len(ends)):
        a = x_order[rank]
        for other_rank in range(rank + 1, min(rank + MAX_NEIGHBORS, len(ends))):
            b = x_order[other_rank]
            x, y = points[ends[b], X] - points[ends[a], X], points[ends[b], Y] - points[ends[a], Y]
            if x > gap or count == len(costs):
                break
            if abs(y) > gap or is_closed[a] or is_closed[b]:
                continue
            length = point_distance(points, ends[a], ends[b])
            straightness = -(tangents[a, X] * tangents[b, X] + tangents[a, Y] * tangents[b, Y])
            advance = min(-(x * tangents[a, X] + y * tangents[a, Y]), x * tangents[b, X] + y * tangents[b, Y])
            # Back to back: a dash's own two ends, or the opposite ends of two parallel dashes.
            if advance < (0 if a == b ^ 1 else -MAX_OVERLAP * gap):
                continue
            is_aligned = advance > 0.7 * length or length < sideways * gap
            if length <= gap and straightness > MIN_BRIDGE_COSINE and is_aligned:
                pairs[count, 0], pairs[count, 1], costs[count] = a, b, length / gap - 2 * straightness
                count += 1
    return pairs[:count], costs[:count]


@jit_kernel
def pair_greedily(pairs: IndexArray, endpoint_count: int) -> IndexArray:
    """Greedy matching in the order of `pairs`: the partner of each endpoint, or -1."""
    partners = np.full(endpoint_count, -1)
    for index in range(len(pairs)):
        a, b = pairs[index, 0], pairs[index, 1]
        if partners[a] < 0 and partners[b] < 0:
            partners[a], partners[b] = b, a
    return partners


@jit_kernel
def link_strokes(strokes: Strokes, partners: IndexArray) -> Strokes:
    """Concatenate strokes whose endpoints are partners: open chains first, then cycles."""
    points, starts = strokes
    sources, new_starts = np.empty(len(points) + len(starts), np.int64), np.zeros(len(starts), np.int64)
    visited, count, stroke_count = np.zeros(len(starts), np.bool_), 0, 0
    for closed in (False, True):
        for first in range(len(partners)):
            if visited[first // 2] or (partners[first] >= 0 and not closed):
                continue
            end = first
            while end >= 0 and not visited[end // 2]:
                visited[end // 2] = True
                start, stop = starts[end // 2], starts[end // 2 + 1]
                for step in range(stop - start):
                    index = stop - 1 - step if end & 1 else start + step
                    if step or end == first or point_distance(points, index, sources[count - 1]) > 0:
                        sources[count] = index
                        count += 1
                end = partners[end ^ 1]
            if closed and point_distance(points, sources[new_starts[stroke_count]], sources[count - 1]) > 0:
                sources[count] = sources[new_starts[stroke_count]]
                count += 1
            stroke_count += 1
            new_starts[stroke_count] = count
    linked = np.empty((count, 3), np.float32)
    for index in range(count):
        for axis in range(3):
            linked[index, axis] = points[sources[index], axis]
    return Strokes(linked, new_starts[: stroke_count + 1])
