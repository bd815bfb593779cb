"""Triangulation of the region in which a sampled field is positive, by marching triangles."""

from typing import NamedTuple

import numpy as np

from celwright.array_types import FloatArray, IndexArray

MIN_CROSSING = 0.04  # of an edge, between a rim vertex and either end, so that no two vertices coincide


class PlanarMesh(NamedTuple):
    """A manifold whose boundary edges are exactly the edges between two rim vertices."""

    points: FloatArray  # Nx2 columns and rows; the rim vertices come last
    faces: IndexArray  # counterclockwise as displayed
    inner_count: int
    rim_edges: IndexArray  # Mx2, directed as in `faces`


def find_crossings(inside: FloatArray, outside: FloatArray) -> FloatArray:
    """The position of the zero between the values `inside` (positive) and `outside`, from 0 to 1."""
    return np.clip(inside / np.maximum(inside - outside, 1e-9), MIN_CROSSING, 1 - MIN_CROSSING)


def triangulate_field(field: FloatArray) -> PlanarMesh:
    """Clip a regular grid of triangles to `field > 0`. The field must not be positive on its border."""
    values, width = field.ravel(), field.shape[1]
    is_inside, cells = values > 0, np.arange(field.size).reshape(field.shape)[:-1, :-1].reshape(-1, 1)
    # The diagonal that follows the contours gives the smoother surface.
    corners = values[cells + np.array([0, 1, width, width + 1])]
    is_falling = abs(corners[:, 0] - corners[:, 3]) < abs(corners[:, 1] - corners[:, 2])
    falling, rising = (0, width, width + 1, 0, width + 1, 1), (0, width, 1, 1, width, width + 1)
    triangles = (cells + np.where(is_falling[:, None], falling, rising)).reshape(-1, 3)
    inside_counts = is_inside[triangles].sum(1)

    def rotate_triangles(inside_count: int) -> IndexArray:
        """3xN corners of the triangles with `inside_count`, starting with the corner that is alone on its side."""
        selected = triangles[inside_counts == inside_count]
        first = np.argmax(is_inside[selected] == (inside_count == 1), axis=1)
        return np.take_along_axis(selected, (first[:, None] + np.arange(3)) % 3, 1).T

    (tip, left, right), (notch, first, second) = rotate_triangles(1), rotate_triangles(2)
    keys = np.concatenate([tip, tip, first, second]) * field.size + np.concatenate([left, right, notch, notch])
    keys, rim_indices = np.unique(keys, return_inverse=True)
    inner_ends, outer_ends = np.divmod(keys, field.size)
    inner, indices = np.flatnonzero(is_inside), np.cumsum(is_inside) - 1
    left, right, after, before = np.split(rim_indices + len(inner), np.cumsum([len(tip), len(tip), len(notch)]))
    tip, first, second = indices[tip], indices[first], indices[second]
    clipped = np.hstack([[tip, left, right], [first, second, before], [first, before, after]]).T

    def get_points(samples: IndexArray) -> FloatArray:
        return np.column_stack(np.divmod(samples, width)[::-1]).astype(np.float32)

    crossings = find_crossings(values[inner_ends], values[outer_ends])[:, None]
    rim_points = get_points(inner_ends) * (1 - crossings) + get_points(outer_ends) * crossings
    faces, rim_edges = (
        np.vstack([indices[triangles[inside_counts == 3]], clipped]),
        np.hstack([[left, right], [before, after]]),
    )
    return PlanarMesh(np.vstack([get_points(inner), rim_points]), faces, len(inner), rim_edges.T)
