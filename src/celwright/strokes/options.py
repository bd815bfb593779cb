"""Output options of a drawing, and its page layout. The CLI imports this at startup, so it imports nothing heavy."""

import re
from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal, get_args

from celwright.errors import UsageError

Background = Literal["white", "black", "transparent"]

MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "in": 25.4, "pt": 25.4 / 72, "px": 25.4 / 96}
ISO_SIDES = (1189.0, 841.0, 594.0, 420.0, 297.0, 210.0, 148.0, 105.0)  # mm; each A size halves the one before
PAGE_SIZES = {f"a{index}": (ISO_SIDES[index + 1], ISO_SIDES[index]) for index in range(7)}
PAGE_SIZES |= {"letter": (215.9, 279.4), "legal": (215.9, 355.6), "tabloid": (279.4, 431.8)}
DEFAULT_MARGIN_MM = 15.0
CSS_DPI = 96.0
MAX_LINE_WIDTH = 100  # pixels
LENGTH_PATTERN = re.compile(rf"([0-9]{{1,6}}(?:\.[0-9]*)?|\.[0-9]+) *({'|'.join(MM_PER_UNIT)})?")


class Unset(Enum):
    """Marks an omitted keyword argument where None is a valid value."""

    UNSET = "unset"


UNSET = Unset.UNSET


@dataclass(frozen=True)
class DrawingOptions:
    """
    Args:
        width: The width of the heaviest lines, in pixels.
        background: On black the lines are white, as ControlNet expects.
        page: a4, a3-landscape, letter, 200x300mm, 8x10in and the like. A raster image is padded to it.
        margin: In millimeters, or with a unit; 15 on a page.
    """

    width: float | None = None
    background: Background = "white"
    page: str | None = None
    margin: str | float | None = None

    def __post_init__(self) -> None:
        if self.width is not None and not 0 < self.width <= MAX_LINE_WIDTH:
            raise UsageError(f"width must be above 0 and up to {MAX_LINE_WIDTH} pixels, not {self.width}")
        if self.background not in get_args(Background):
            raise UsageError(f"background must be white, black or transparent, not {self.background!r}")
        self.compute_layout(1, 1)

    def override(self, **values: float | str | Unset | None) -> "DrawingOptions":
        return replace(self, **{name: value for name, value in values.items() if value is not UNSET})  # type: ignore[arg-type]

    def compute_layout(self, width: int, height: int) -> tuple[float, float, float]:
        """The page's width and height and the size of a pixel, in mm, for a centered drawing of this size."""
        default_margin = DEFAULT_MARGIN_MM if self.page else 0
        margin = default_margin if self.margin is None else parse_length_mm(self.margin, "margin")
        if self.page is None:
            pixel_mm = MM_PER_UNIT["px"]
            return width * pixel_mm + 2 * margin, height * pixel_mm + 2 * margin, pixel_mm
        page_width, page_height = parse_page_size(self.page)
        if min(page_width, page_height) <= 2 * margin:
            raise UsageError(f"margin {margin:g} mm leaves no room on a page of {page_width:g}x{page_height:g} mm")
        return page_width, page_height, min((page_width - 2 * margin) / width, (page_height - 2 * margin) / height)

    def compute_canvas(
        self, size: tuple[int, int], dpi: tuple[float, float] | None
    ) -> tuple[tuple[int, int], tuple[float, float] | None]:
        """The size in pixels and the DPI of the raster page that holds a drawing of `size` pixels at `dpi`."""
        if self.page is None and self.margin is None:
            return size, dpi
        if self.page is None:
            dpi, margin = dpi or (CSS_DPI, CSS_DPI), parse_length_mm(self.margin or 0, "margin") / MM_PER_UNIT["in"]
            width, height = (side + 2 * round(margin * density) for side, density in zip(size, dpi, strict=True))
        else:
            page_width, page_height, pixel_mm = self.compute_layout(*size)
            width, height = round(page_width / pixel_mm), round(page_height / pixel_mm)
            dpi = (MM_PER_UNIT["in"] / pixel_mm,) * 2
        return (width, height), dpi


def parse_length_mm(length: str | float, name: str, default_unit: str = "mm") -> float:
    if not (match := LENGTH_PATTERN.fullmatch(str(length).strip().lower())):
        raise UsageError(f"{name} must be a length such as 15, 2cm or 0.5in, not {length!r}")
    return float(match[1]) * MM_PER_UNIT[match[2] or default_unit]


def parse_page_size(page: str) -> tuple[float, float]:
    name = page.strip().lower()
    if name.removesuffix("-landscape") in PAGE_SIZES:
        page_width, page_height = PAGE_SIZES[name.removesuffix("-landscape")]
        return (page_height, page_width) if name.endswith("-landscape") else (page_width, page_height)
    if not (match := re.fullmatch(rf"({LENGTH_PATTERN.pattern}) *x *({LENGTH_PATTERN.pattern})", name)):
        raise UsageError(f"page must be like a4, a3-landscape, letter, 200x300mm or 8x10in, not {page!r}")
    return parse_length_mm(match[1], "page", match[6] or "mm"), parse_length_mm(match[4], "page")
