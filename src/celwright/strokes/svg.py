"""SVG for editors and pen plotters: a layer for each kind of line, and a path for each stroke."""

import base64
import io
from xml.sax.saxutils import quoteattr

from celwright.strokes.paths import PathSyntax, VectorPage, format_paths

NAMESPACES = (
    'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
    'xmlns:inkscape="http://www.inkscape.org/namespaces/inkscape"'
)
SVG_SYNTAX = PathSyntax('<path d="M%.2f %.2f', "L%.2f %.2f", "C%.2f %.2f %.2f %.2f %.2f %.2f", '"/>\n', 'Z"/>\n')


def render_svg(page: VectorPage) -> str:
    """Coordinates stay in pixels; the viewBox positions the page."""
    (size, layers, options, fill), color = page, page.line_color
    width_mm, height_mm, pixel_mm = options.compute_layout(*size)
    box = width_mm / pixel_mm, height_mm / pixel_mm
    left, top, box_width, box_height = map(format_number, ((size[0] - box[0]) / 2, (size[1] - box[1]) / 2, *box))
    # A plotter would draw a white rectangle's outline.
    css = ' style="background-color:white"' if options.background == "white" else ""
    frame = f'width="{width_mm:.4f}mm" height="{height_mm:.4f}mm" viewBox="{left} {top} {box_width} {box_height}"'
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', f"<svg {NAMESPACES} {frame}{css}>"]
    if options.background == "black":
        lines.append(f'<rect x="{left}" y="{top}" width="{box_width}" height="{box_height}" fill="black"/>')
    if fill:
        fill.to_image().save(png := io.BytesIO(), "PNG", compress_level=3)
        data_url = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        lines.append(f'<image width="{size[0]}" height="{size[1]}" xlink:href="{data_url}"/>')
    for number, (name, strokes, width) in enumerate(layers, 1):
        # Plotter programs take a layer's number from the start of its label.
        lines.append(
            f'<g id={quoteattr(name)} inkscape:groupmode="layer" inkscape:label={quoteattr(f"{number} {name}")} '
            f'fill="none" stroke="{color}" stroke-width="{width:.4g}" stroke-linecap="round" stroke-linejoin="round">'
        )
        lines.append(f"{format_paths(strokes, SVG_SYNTAX)}</g>")
    return "\n".join([*lines, "</svg>\n"])


def format_number(value: float) -> str:
    return f"{round(value, 2) + 0.0:.10g}"
