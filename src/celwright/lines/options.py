"""The options of `extract_lines`. The CLI imports this at startup, so it imports nothing heavy."""

from dataclasses import dataclass
from os import PathLike
from typing import Literal, get_args

from celwright.errors import UsageError
from celwright.inference.options import Device, check_tile_size, parse_scale
from celwright.strokes.options import DrawingOptions

LineKind = Literal["all", "form", "ink"]


@dataclass(frozen=True)
class LineOptions(DrawingOptions):
    """The keywords of `LineExtractor`, except `threads`. Batch records hash the fields in this order."""

    kind: LineKind = "all"
    scale: str | float = "auto"
    tile: int | None = None
    model: str | PathLike[str] = "fast"
    device: Device = "auto"
    closed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind not in get_args(LineKind):
            raise UsageError(f"kind must be all, form or ink, not {self.kind!r}")
        check_tile_size(self.tile)
        parse_scale(self.scale)
