"""Named views of a cartoon model's CxHxW output."""

from typing import NamedTuple, Protocol, Self

from celwright.array_types import FloatArray, UInt8Array


class CartoonLayers(NamedTuple):
    fill: UInt8Array  # 3xHxW, RGB
    ink: UInt8Array  # KxHxW, read by the `InkRenderer` of the model's kind; K is 0 for a paper model

    @classmethod
    def from_array(cls, layers: UInt8Array) -> Self:
        return cls(layers[:3], layers[3:])


class OutlineLayers(NamedTuple):
    """The ink layers of a cel model, each HxW."""

    distance: UInt8Array  # to the nearest outline, in units of DISTANCE_UNIT
    weight: UInt8Array  # the importance of that outline
    creases: UInt8Array  # the strength of interior lines


class InkRenderer(Protocol):
    """Draws ink layers over a fill. The compositor resamples the color and the distance before it calls `draw`."""

    @property
    def width(self) -> float:
        """The line width in working pixels; at 0, nothing is drawn."""

    def compute_ink_color(self, fill: UInt8Array) -> UInt8Array: ...
    def compute_signed_distance(self, ink: UInt8Array) -> FloatArray: ...
    def draw(self, fill: UInt8Array, color: UInt8Array, distance: FloatArray, pixels_per_unit: float) -> UInt8Array: ...
