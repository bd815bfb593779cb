"""The options of the cartoon job. The CLI imports this module at startup, so it must not load NumPy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

from celwright.errors import UsageError
from celwright.inference.metadata import CARTOON_CONTROLS
from celwright.inference.options import Device, check_tile_size, parse_scale

if TYPE_CHECKING:
    from celwright.media.files import AnyPath
    from celwright.media.image_reader import ImageSource

DEFAULT_IMAGE_MODEL, DEFAULT_VIDEO_MODEL = "best", "fast"
MAX_CONTROL = 2  # of strength, ink and color; the minimum is 0
MIN_COLORS, MAX_COLORS, DEFAULT_SVG_COLORS = 2, 64, 24
MAX_BORDER = 1000  # pixels
DEFAULT_SEGMENTER = "facebook/sam2.1-hiera-tiny"

CartoonBackground = Literal["keep", "transparent"]
type Subject = Sequence[float] | Sequence[Sequence[float]] | None  # one X,Y point, or several
type StyleSources = ImageSource | Sequence[ImageSource] | None


@dataclass(frozen=True)
class CartoonOptions:
    """Validated options, documented in `Cartoonizer`. Batch records store the fields in this order."""

    style: StyleSources = None
    strength: float = 1.0
    ink: float = 1.0
    color: float = 1.0
    scale: str | float = "auto"
    tile: int | None = None
    model: "AnyPath | None" = None
    device: Device = "auto"
    colors: int | None = None
    background: CartoonBackground = "keep"
    subject: Subject = None
    border: int = 0
    segmenter: "AnyPath" = DEFAULT_SEGMENTER

    def __post_init__(self) -> None:
        for name in CARTOON_CONTROLS:
            if not 0 <= (value := getattr(self, name)) <= MAX_CONTROL:
                raise UsageError(f"{name} must be from 0 to {MAX_CONTROL}, not {value}")
        check_tile_size(self.tile)
        parse_scale(self.scale)
        if self.colors is not None and not (
            isinstance(self.colors, Integral) and MIN_COLORS <= self.colors <= MAX_COLORS
        ):
            raise UsageError(f"colors must be an integer from {MIN_COLORS} to {MAX_COLORS}, not {self.colors!r}")
        if self.background not in ("keep", "transparent"):
            raise UsageError(f"background must be keep or transparent, not {self.background!r}")
        if not (isinstance(self.border, Integral) and 0 <= self.border <= MAX_BORDER):
            raise UsageError(f"border must be an integer from 0 to {MAX_BORDER} pixels, not {self.border!r}")
        object.__setattr__(self, "subject", parse_subject(self.subject))
        for name in ("subject", "border", "segmenter"):
            if not self.is_sticker and getattr(self, name) != getattr(CartoonOptions, name):
                raise UsageError(f"{name} has no effect without --background transparent")

    @property
    def is_sticker(self) -> bool:
        return self.background == "transparent"

    def check_clip(self, source: object) -> None:
        """Raise if an option applies only to still images."""
        if self.colors or self.is_sticker:
            name = "colors" if self.colors else "background transparent"
            raise UsageError(f"{name} applies to still images, and {source} is a clip")


def parse_subject(subject: Any) -> tuple[tuple[float, float], ...] | None:
    """Normalize one point or several, each a pair of numbers or an "X,Y" string."""
    if subject is None:
        return None
    with suppress(TypeError, ValueError, LookupError):
        items = [subject] if isinstance(subject, str) or isinstance(subject[0], Real) else subject
        points = tuple((float(x), float(y)) for x, y in (p.split(",") if isinstance(p, str) else p for p in items))
        if all(x >= 0 and y >= 0 for x, y in points):
            return points
    raise UsageError(f"subject must be X,Y in pixels from the top left, not {subject!r}")
