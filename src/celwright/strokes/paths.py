"""What the SVG and PDF writers share: a page's contents, and strokes as text of Bezier paths."""

from typing import NamedTuple

import numpy as np

from celwright.media.image import ImageData
from celwright.strokes.bezier import fit_bezier_curves
from celwright.strokes.options import DrawingOptions
from celwright.strokes.polylines import Strokes, densify_strokes


class VectorPage(NamedTuple):
    size: tuple[int, int]  # of the drawing, in pixels
    layers: list[tuple[str, Strokes, float]]  # the name, the strokes in plotting order, and the line width
    options: DrawingOptions
    fill: ImageData | None

    @property
    def line_color(self) -> str:
        return "white" if self.options.background == "black" and not self.fill else "black"


class PathSyntax(NamedTuple):
    """The printf-style templates of a format's path commands."""

    move: str  # takes one point
    line: str  # takes one point
    curve: str  # takes three points
    open_end: str
    closed_end: str


MOVE, LINE, CURVE, OPEN_END, CLOSED_END = range(len(PathSyntax._fields))


def format_paths(strokes: Strokes, syntax: PathSyntax) -> str:
    """One path for each stroke. A single `%` operation formats all coordinates, which is faster than a loop."""
    curves, offsets = fit_bezier_curves(densify_strokes(strokes, 1.0))
    origins = strokes.xy[strokes.starts[:-1]].astype(float).view(complex)[:, 0]
    ends = np.where(curves[offsets[1:] - 1, 2] == origins, CLOSED_END, OPEN_END)
    # A stroke's end is inserted before the move of the next, which has the same index.
    commands = np.insert(
        np.where(np.isnan(curves[:, 0]), LINE, CURVE),
        np.repeat(offsets, 2)[1:-1],
        np.column_stack([np.full(len(ends), MOVE), ends]).ravel(),
    )
    points = np.insert(curves.ravel(), 3 * offsets[:-1], origins)
    template = "".join([syntax[command] for command in commands.tolist()])
    return template % tuple(points[~np.isnan(points)].view(float).tolist())
