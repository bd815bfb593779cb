"""Line segments on a surface, as Nx2x4 arrays: x, y, z and a strength that is 1 at the line kind's threshold."""

from typing import NamedTuple

from celwright.array_types import FloatArray
from celwright.jit import jit_inline
from celwright.mesh.geometry.halfedge import HalfEdgeMesh
from celwright.mesh.geometry.vectors import Vector, get_row, lerp_vec
from celwright.mesh.render.camera import Camera
from celwright.mesh.render.raster import VisibleSet

Endpoint = tuple[Vector, float]  # position and strength
EdgePoint = tuple[int, int, float]  # two vertices, and the fraction of the way from the first to the second


class ViewState(NamedTuple):
    """A surface as one camera sees it."""

    surface: HalfEdgeMesh
    camera: Camera
    visible: VisibleSet  # the search for lines is limited to it
    is_two_sided: bool  # whether back faces have lines


@jit_inline
def append_segment(segments: FloatArray, count: int, start: Endpoint, end: Endpoint) -> int:
    """Write segment number `count`, and return the new count."""
    (segments[count, 0, 0], segments[count, 0, 1], segments[count, 0, 2]), segments[count, 0, 3] = start
    (segments[count, 1, 0], segments[count, 1, 1], segments[count, 1, 2]), segments[count, 1, 3] = end
    return count + 1


@jit_inline
def find_edge_zero(values: FloatArray, a: int, b: int) -> EdgePoint:
    """Locate the zero crossing of `values` on an edge. The vertices are sorted, so that both of its faces agree."""
    a, b = min(a, b), max(a, b)
    return a, b, abs(values[a]) / (abs(values[a]) + abs(values[b])) if values[a] != 0 else 0.0


@jit_inline
def make_endpoint(points: FloatArray, strengths: FloatArray, edge_point: EdgePoint) -> Endpoint:
    a, b, t = edge_point
    return lerp_vec(get_row(points, a), get_row(points, b), t), strengths[a] * (1 - t) + strengths[b] * t
