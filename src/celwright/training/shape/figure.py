"""A builder of figures from solid and painted strokes. Figures face +z, with y up, and are about 2 units tall."""

import colorsys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from celwright.array_types import FloatArray
from celwright.training.shape.solids import Capsules, compute_distances

SHARP_BLEND = 0.015
MIN_THICKNESS = 0.022  # the smallest radius that the grid resolves
IDENTITY = np.eye(3)


def make_rotation(yaw: float = 0, pitch: float = 0, roll: float = 0) -> FloatArray:
    """Angles are in radians, about y, x and z."""
    about_y, about_x, about_z = (cv2.Rodrigues(axis)[0] for axis in IDENTITY[[1, 0, 2]] * [[yaw], [pitch], [roll]])
    return about_y @ about_x @ about_z


def normalize_vector(vector: ArrayLike) -> FloatArray:
    return np.asarray(vector, float) / np.linalg.norm(np.asarray(vector))


def sample_bezier(start: FloatArray, control: FloatArray, end: FloatArray, count: int) -> FloatArray:
    t = np.linspace(0, 1, count)[:, None]
    return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end


class Figure:
    """A region is an area of one color. Lines are drawn between regions, even between two of the same color."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.colors: list[Sequence[float]] = [(1, 1, 1)]
        self.solids: list[tuple[Any, ...]] = []
        self.paints: list[tuple[Any, ...]] = []
        self.azimuth = 0.0  # of the typical view, in radians
        self.skin, self.accent = self.add_region(), self.add_region()
        self.black, self.white = self.add_region([rng.uniform(0, 0.1)] * 3), self.add_region((1, 1, 1))

    def sample_flag(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def sample_choice(self, weights: dict[str, float]) -> str:
        probabilities = np.array(list(weights.values())) / sum(weights.values())
        return list(weights)[self.rng.choice(len(weights), p=probabilities)]

    def add_region(self, color: Sequence[float] | None = None) -> int:
        hue, saturation, value = self.rng.random(3)
        self.colors.append(color or colorsys.hsv_to_rgb(hue, saturation, 1 - 0.85 * value**2))
        return len(self.colors) - 1

    def sample_joint(self, parent: int, max_blend: float = 0.14) -> dict[str, Any]:
        """Return the `region` and `blend` of a part: a fillet with its parent, or a seam and often a new color."""
        if self.sample_flag(0.5):
            return {"region": parent, "blend": self.rng.uniform(SHARP_BLEND, max_blend)}
        color = (self.colors[parent], self.colors[self.accent], None)[self.rng.choice(3, p=(0.6, 0.2, 0.2))]
        return {"region": self.add_region(color), "blend": SHARP_BLEND}

    def add_stroke(
        self,
        points: ArrayLike,
        radii: ArrayLike,
        region: int,
        blend: float = SHARP_BLEND,
        scales: ArrayLike = (1, 1, 1),
        frame: FloatArray = IDENTITY,
        is_paint: bool = False,
    ) -> None:
        """Sweep an ellipsoid along `points`. Its semi-axes are the columns of `frame`, times `scales` and `radii`."""
        path, factors = np.atleast_2d(np.asarray(points, float)), np.asarray(scales, float)
        path = path.repeat(2, 0) if len(path) == 1 else path
        profile = np.atleast_1d(np.asarray(radii, float))
        sizes = np.interp(np.linspace(0, 1, len(path)), np.linspace(0, 1, len(profile)), profile) * factors.min()
        sizes = sizes if is_paint else np.maximum(sizes, MIN_THICKNESS)
        transform = (frame * factors.min() / factors).T  # it only shrinks, so distances are never overestimated
        capsules = self.paints if is_paint else self.solids
        chain = len(capsules)
        for (start, end), ends in zip(pairwise(path), pairwise(sizes), strict=True):
            reach = np.linalg.norm(end - start) / 2 + max(ends) * factors.max() / factors.min()
            bounds = (*(start + end) / 2, reach)
            capsules.append((start, transform, transform @ (end - start), ends, bounds, blend, chain, region))

    def find_surface(self, origin: FloatArray, direction: ArrayLike) -> FloatArray:
        """Return where the ray from `origin`, which is inside, leaves the solids added so far."""
        points = origin + np.linspace(0, 1.5, 150)[:, None] * normalize_vector(direction)
        return points[np.argmax(compute_distances(pack_capsules(self.solids), points) > 0)]


def pack_capsules(capsules: Sequence[tuple[Any, ...]]) -> Capsules:
    columns = list(zip(*capsules, strict=True)) or [()] * len(Capsules._fields)
    shapes = ((3,), (3, 3), (3,), (2,), (4,), ())
    arrays = [np.array(column, float).reshape(-1, *shape) for column, shape in zip(columns, shapes, strict=False)]
    return Capsules._make([*arrays, *np.array(columns[-2:], np.int64)])
