"""The front and the back of a solid, as height fields on a grid, in units of its cells."""

from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur
from celwright.shape.poisson import PoissonSystem
from celwright.shape.triangulation import find_crossings

INFLATION_PRESSURE = 3  # 2 gives a strip a circular section, and 4 makes a disk a sphere
MIN_INFLATION_SCALE = 0.6
MIN_THICKNESS = 0.5  # of the inflation's height
DETAIL_RADIUS, MID_SURFACE_RADIUS = 0.7, 4  # of smoothing
RIM_WIDTH = 4  # the estimated depth is unreliable this close to the silhouette
WARP_WIDTH = 6


class Inflation(NamedTuple):
    """A rounded height over a silhouette. It is vertical at the rim, where a regular grid would sample it in steps."""

    heights: FloatArray
    shifts: FloatArray  # HxWx2, x and y; they move the samples toward the rim, to space them evenly on the surface
    shifted_heights: FloatArray


class Surfaces(NamedTuple):
    middle: FloatArray  # a smooth surface through the rim
    front: FloatArray  # the height above `middle`
    back: FloatArray  # the depth below `middle`
    shifts: FloatArray  # as in `Inflation`


def make_laplacian(is_inside: BoolArray, screening: FloatArray, stiffness: float = 1) -> PoissonSystem:
    horizontal, vertical = is_inside[:, 1:] & is_inside[:, :-1], is_inside[1:] & is_inside[:-1]
    return PoissonSystem(screening, horizontal * np.float32(stiffness), vertical * np.float32(stiffness))


def inflate_silhouette(field: FloatArray) -> Inflation:
    """The height is the square root of the solution of a Poisson equation that is 0 where `field` is."""
    is_inside, steps = field > 0, [(shift, axis) for axis in (1, 0) for shift in (1, -1)]
    # An edge that leaves the region ends at the subpixel position of the rim.
    neighbors = [np.roll(field, *step) for step in steps]
    lengths = [np.where(other > 0, 1, find_crossings(field, other)) for other in neighbors]
    screening = np.add.reduce([(other <= 0) / length for other, length in zip(neighbors, lengths, strict=True)])
    pressure = is_inside * np.float32(INFLATION_PRESSURE)
    squared = make_laplacian(is_inside, screening * is_inside).solve(pressure, tolerance=1e-4).clip(1e-2) * is_inside
    left, right, up, down = (
        (np.roll(squared, *step) - squared) / length for step, length in zip(steps, lengths, strict=True)
    )
    gradient = np.dstack([right - left, down - up]) / 2
    slope = np.linalg.norm(gradient, axis=2) + 1e-6
    # Near the rim, the distance to it is squared / slope. Making that quadratic makes the heights linear.
    contraction = (1 - np.minimum(squared / slope / WARP_WIDTH, 1)) ** 2
    contraction *= apply_smoothstep(slope, 4, 14)  # a thin part has too few samples to move
    shifts = -gradient * (contraction * squared / slope**2)[..., None]
    return Inflation(np.sqrt(squared), shifts, np.sqrt(squared * (1 - contraction)))


def smooth_inside(values: FloatArray, weights: FloatArray, is_inside: BoolArray, radius: float) -> FloatArray:
    """Smooth `values` over `radius`, interpolating where `weights` is low, but not across gaps in `is_inside`."""
    screening = weights * is_inside
    return make_laplacian(is_inside, screening, radius**2).solve(screening * values, values)


def compute_surfaces(field: FloatArray, depth: FloatArray, shift_samples: bool) -> Surfaces:
    """The front is `depth`, rounded off at the rim. The back is the inflated silhouette, as flat as the front is."""
    is_inside, inflation = field > 0, inflate_silhouette(field)
    rows, columns = np.nonzero(is_inside)
    basis = np.column_stack([inflation.heights[is_inside], rows, columns, np.ones_like(rows)])
    scale = float(np.clip(np.linalg.lstsq(basis, depth[is_inside])[0][0], MIN_INFLATION_SCALE, 1))
    distance = gaussian_blur(cv2.distanceTransform(is_inside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE), 1)
    confidence = apply_smoothstep(distance, RIM_WIDTH / 2, 1.5 * RIM_WIDTH)
    offset = smooth_inside(depth - scale * inflation.heights, confidence + 0.01, is_inside, DETAIL_RADIUS)
    middle = smooth_inside(offset, 1 - confidence, is_inside, MID_SURFACE_RADIUS)
    heights = scale * (inflation.shifted_heights if shift_samples else inflation.heights)
    front = heights + (offset - middle) * apply_smoothstep(distance, 0, RIM_WIDTH)
    # Where the front is recessed, the back recedes with it.
    back = np.maximum(heights, MIN_THICKNESS * heights - front)
    return Surfaces(middle, front, back, inflation.shifts * shift_samples)
