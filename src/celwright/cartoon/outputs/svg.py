"""Color SVG: an Inkscape layer for each color, and a closed path for each region."""

import math
from collections import defaultdict

from celwright.array_types import UInt8Array
from celwright.cartoon.outputs.poster import Poster
from celwright.strokes.region_paths import format_region_paths
from celwright.strokes.regions import RegionMap
from celwright.strokes.svg import NAMESPACES

UNITS_PER_WORKING_PIXEL = 6  # at least; coordinates are integers
TRAP_WIDTH = 3  # in working pixels
CUT_COLOR, CUT_WIDTH = "#ff00ff", 0.25  # a magenta hairline; the width is in pixels


def format_color(color: UInt8Array) -> str:
    return f"#{color.tobytes().hex()}"


def format_layer(name: str, attributes: str, elements: list[str], label: str = "") -> list[str]:
    return [
        f'<g id="{name}" inkscape:groupmode="layer" inkscape:label="{label or name}" {attributes}>',
        *elements,
        "</g>",
    ]


def format_paths(region_map: RegionMap, scale: int) -> dict[int, list[str]]:
    """The path elements of each label, in the order of the labels."""
    paths = defaultdict(list)
    for label, data in format_region_paths(region_map, scale):
        paths[label].append(f'<path d="{data}"/>')
    return defaultdict(list, sorted(paths.items()))


def render_color_svg(poster: Poster, border: RegionMap | None = None, cut: RegionMap | None = None) -> str:
    """A sticker has a `cut` path, and may have a white `border` under its subject."""
    scale, (width, height) = math.ceil(UNITS_PER_WORKING_PIXEL / poster.working_pixel), poster.size
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f'<svg {NAMESPACES} width="{width}" height="{height}" viewBox="0 0 {width * scale} {height * scale}">',
    ]
    if border:
        lines += format_layer("border", 'fill="#ffffff"', format_paths(border, scale)[1])
    fills = format_paths(poster.fill, scale)
    colors = {label: format_color(poster.colors[label - 1]) for label in fills}
    # Renderers antialias abutting shapes separately, so the backdrop would show between them. Stroked clones lie
    # under the seams, in reverse order: a seam's backdrop then has the color that is painted first.
    clones = [f'<use xlink:href="#color-{label}" stroke="{color}"/>' for label, color in reversed(colors.items())]
    attributes = f'stroke-width="{TRAP_WIDTH * poster.working_pixel * scale:.3g}" stroke-linejoin="round"'
    if poster.silhouette:
        lines += ['<clipPath id="silhouette">', *format_paths(poster.silhouette, scale)[1], "</clipPath>"]
        attributes += ' clip-path="url(#silhouette)"'
    lines += format_layer("trapping", attributes, clones)
    for label, color in colors.items():
        lines += format_layer(f"color-{label}", f'fill="{color}"', fills[label], color)
    if poster.ink:
        lines += format_layer("ink", f'fill="{format_color(poster.colors[-1])}"', format_paths(poster.ink, scale)[1])
    if cut:
        attributes = f'fill="none" stroke="{CUT_COLOR}" stroke-width="{CUT_WIDTH * scale:g}"'
        lines += format_layer("cut", attributes, format_paths(cut, scale)[1])
    return "\n".join([*lines, "</svg>\n"])
