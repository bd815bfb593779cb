"""The validated JSON header of a model file. Field names are stored keys."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

MODEL_FORMAT_VERSION = 2
CARTOON_CONTROLS = ("strength", "ink", "color")
LINE_OUTPUTS = ("form", "ink")

CartoonKind = Literal["cel", "paper", "ink"]
CARTOON_KINDS: dict[str, CartoonKind] = {"patches": "cel", "whole": "paper", "style": "ink"}


@dataclass(frozen=True, kw_only=True)
class ModelMetadata:
    task: ClassVar[str]
    recipe: dict[str, Any] = field(default_factory=dict)
    images: int | None = None  # training samples seen
    size_multiple: int  # of the input's height and width
    receptive_radius: int  # in pixels
    tile: int | None = None  # the default tile size, for a model that needs small tiles

    def __post_init__(self) -> None:
        self._check("size_multiple", is_at_least(self.size_multiple, 1), "a positive integer")
        self._check("receptive_radius", is_at_least(self.receptive_radius, 0), "a non-negative integer")
        self._check("tile", self.tile is None or is_at_least(self.tile, 0), "a non-negative integer")

    def _check(self, key: str, is_valid: bool, expected: str) -> None:
        if not is_valid:
            raise ValueError(f"{key} must be {expected}, not {getattr(self, key)!r:.80}")

    def to_json(self) -> str:
        """Serialize the header, omitting fields that have their default value."""
        values = {item.name: value for item in fields(self) if (value := getattr(self, item.name)) != item.default}
        return json.dumps({"version": MODEL_FORMAT_VERSION, "task": self.task} | values)


@dataclass(frozen=True, kw_only=True)
class CartoonMetadata(ModelMetadata):
    task: ClassVar[str] = "cartoon"
    styles: dict[str, dict[str, Any]]  # `CartoonStyle.to_json` by name; the first is the default
    controls: Sequence[str] = CARTOON_CONTROLS  # the options that the model supports
    working_side: int = 0  # the input's short side at `scale="auto"`; 0 for the photo's own
    statistics: Literal["patches", "whole", "style"] = "patches"  # the statistics graph's input; "style": a reference

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("styles", isinstance(self.styles, dict) and bool(self.styles), "a non-empty object")
        self._check("controls", set(self.controls) <= set(CARTOON_CONTROLS), f"a subset of {CARTOON_CONTROLS}")
        self._check("working_side", is_at_least(self.working_side, 0), "a non-negative integer")
        self._check("statistics", self.statistics in CARTOON_KINDS, f"one of {tuple(CARTOON_KINDS)}")

    @property
    def kind(self) -> CartoonKind:
        """Selects the pipeline. Headers have no such key, but each kind computes its statistics differently."""
        return CARTOON_KINDS[self.statistics]


@dataclass(frozen=True, kw_only=True)
class LinesMetadata(ModelMetadata):
    task: ClassVar[str] = "lines"
    working_sides: Sequence[int]  # the minimum and maximum short side of the input at `scale="auto"`
    drop_specks: bool
    outputs: Sequence[str]  # the name of each output channel

    def __post_init__(self) -> None:
        super().__post_init__()
        is_positive = [is_at_least(side, 1) for side in self.working_sides]
        self._check("working_sides", is_positive == [True, True], "two positive integers")
        self._check("drop_specks", isinstance(self.drop_specks, bool), "a boolean")
        self._check("outputs", set() < set(self.outputs) <= set(LINE_OUTPUTS), f"one or more of {LINE_OUTPUTS}")


@dataclass(frozen=True, kw_only=True)
class ShapeMetadata(ModelMetadata):
    """The main graph maps `tile` (HxWx3, uint8) to `layers` (6xHxW, float32). It needs the whole figure in one tile.

    The layers are the normal's x, y and z and the depth, as in `GeometryMaps`, then the probabilities of the mask and
    of a form line.
    """

    task: ClassVar[str] = "shape"
    working_side: int  # of the square input, of which the figure spans 55 to 100%

    def __post_init__(self) -> None:
        super().__post_init__()
        is_valid = is_at_least(self.working_side, 1) and self.working_side % self.size_multiple == 0
        self._check("working_side", is_valid, "a positive multiple of size_multiple")


def is_at_least(value: object, minimum: int) -> bool:
    return isinstance(value, int) and value >= minimum


def parse_metadata(header: dict[str, Any]) -> ModelMetadata:
    """Validate a decoded header, ignoring unknown keys. Raises TypeError or ValueError."""
    for cls in (CartoonMetadata, LinesMetadata, ShapeMetadata):
        if cls.task == header.get("task"):
            return cls(**{item.name: header[item.name] for item in fields(cls) if item.name in header})
    raise ValueError(f"task must be cartoon, lines or shape, not {header.get('task')!r:.80}")
