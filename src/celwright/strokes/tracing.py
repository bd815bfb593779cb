"""Tracing of a one-pixel-wide mask into strokes."""

import numpy as np

from celwright.array_types import BoolArray
from celwright.strokes.chaining import chain_segments
from celwright.strokes.polylines import Strokes


def trace_mask(mask: BoolArray, density: float = 1.0) -> Strokes:
    """Strokes through the centers of 8-connected pixels, with coordinates divided by `density`."""
    width = mask.shape[1] + 2
    padded = np.pad(mask, 1).ravel()
    indices = np.flatnonzero(padded)
    right, left, below = padded[indices + 1], padded[indices - 1], padded[indices + width]
    # Diagonal neighbors are linked only if no 4-connected path of two steps joins them.
    steps = {
        1: right,
        width: below,
        width + 1: padded[indices + width + 1] & ~right & ~below,
        width - 1: padded[indices + width - 1] & ~left & ~below,
    }
    edges = np.concatenate([indices[is_edge, None] + (0, step) for step, is_edge in steps.items()])
    rows, columns = np.divmod(edges, width)
    ends = (columns - 0.5) / density, (rows - 0.5) / density, np.ones(rows.shape)
    return chain_segments(np.stack(ends, axis=-1, dtype=np.float32))
