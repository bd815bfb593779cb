"""Vector PDF, with the page layout and the curves of the SVG."""

import io
import math
from collections.abc import Iterable

import pydyf

from celwright.media.image import ImageData
from celwright.strokes.options import MM_PER_UNIT
from celwright.strokes.paths import PathSyntax, VectorPage, format_paths

PDF_SYNTAX = PathSyntax("%.2f %.2f m ", "%.2f %.2f l ", "%.2f %.2f %.2f %.2f %.2f %.2f c ", "S\n", "s\n")
MAX_PAGE_UNITS = 14_400  # Acrobat's limit on a side; a larger page needs a larger unit
ROUND = 1  # the line cap and line join style
COLORS = {"white": (1, 1, 1), "black": (0, 0, 0)}


def render_pdf(pages: Iterable[VectorPage]) -> bytes:
    document = pydyf.PDF()
    for page in pages:
        add_page(document, page)
    document.write(output := io.BytesIO())
    return output.getvalue()


def add_page(document: pydyf.PDF, page: VectorPage) -> None:
    (width, height), background = page.size, page.options.background
    layout = [length / MM_PER_UNIT["pt"] for length in page.options.compute_layout(width, height)]
    user_unit = math.ceil(max(layout) / MAX_PAGE_UNITS)
    page_width, page_height, pixel_size = (length / user_unit for length in layout)
    content, images = pydyf.Stream(compress=True), pydyf.Dictionary()
    if background != "transparent":
        content.set_color_rgb(*COLORS[background])
        content.rectangle(0, 0, page_width, page_height)
        content.fill()
    # From here on, coordinates are in pixels from the drawing's top left.
    left, top = (page_width - width * pixel_size) / 2, (page_height + height * pixel_size) / 2
    content.set_matrix(pixel_size, 0, 0, -pixel_size, left, top)
    if page.fill:
        images["fill"] = add_image(document, page.fill)
        content.push_state()
        content.set_matrix(width, 0, 0, -height, 0, height)
        content.draw_x_object("fill")
        content.pop_state()
    content.set_color_rgb(*COLORS[page.line_color], stroke=True)
    content.set_line_cap(ROUND)
    content.set_line_join(ROUND)
    for _, strokes, line_width in page.layers:
        content.set_line_width(float(line_width))
        content.stream.append(format_paths(strokes, PDF_SYNTAX))
    document.add_object(content)
    entries = {"Type": "/Page", "Parent": document.pages.reference, "Contents": content.reference}
    entries |= {"MediaBox": pydyf.Array([0, 0, page_width, page_height]), "UserUnit": user_unit}
    document.add_page(pydyf.Dictionary(entries | {"Resources": pydyf.Dictionary({"XObject": images})}))


def add_image(document: pydyf.PDF, image: ImageData) -> bytes:
    """Embed `image` losslessly, with its alpha as a soft mask, and return its reference."""
    height, width = image.rgb.shape[:2]
    entries = {"Type": "/XObject", "Subtype": "/Image", "Width": width, "Height": height, "BitsPerComponent": 8}
    color = pydyf.Stream([image.rgb.tobytes()], entries | {"ColorSpace": "/DeviceRGB"}, compress=True)
    if image.alpha is not None:
        mask = pydyf.Stream([image.alpha.tobytes()], entries | {"ColorSpace": "/DeviceGray"}, compress=True)
        document.add_object(mask)
        color.extra["SMask"] = mask.reference
    document.add_object(color)
    return color.reference
