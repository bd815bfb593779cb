"""Inference with a shape model, which needs the whole figure at one size: finding the figure, and framing it."""

from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, UInt8Array
from celwright.imgproc.ops import resize_image
from celwright.inference.metadata import ShapeMetadata
from celwright.inference.model import MAIN_GRAPH, Model, load_model
from celwright.inference.options import Device
from celwright.media.files import AnyPath

FIGURE_SPAN = 0.9  # of the network's input
MIN_FIGURE_SPAN = 0.7  # a figure that turns out to be smaller is framed again
MIN_FIGURE_SIDE = 8  # in pixels
BACKGROUND_TOLERANCE = 12  # in 8-bit levels
MIN_PLAIN_FRACTION = 0.5  # of the border's pixels, for the background to count as one color


class Box(NamedTuple):
    """A rectangle of pixels, which indexes an image."""

    rows: slice
    columns: slice

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start


class FigureLayers(NamedTuple):
    """The network's outputs at the working resolution. They cover `box` of the image."""

    box: Box
    normals: FloatArray  # HxWx3
    depth: FloatArray  # in pixels of these layers
    mask: FloatArray  # this and `lines` are probabilities
    lines: FloatArray
    background: FloatArray | None  # its color, if it is plain


def load_shape_model(name: AnyPath, device: Device, threads: int | None) -> Model[ShapeMetadata]:
    return load_model("shape-best" if name == "best" else name, "shape", device, threads)


def find_bounding_box(mask: BoolArray) -> Box | None:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(slice(top, top + height), slice(left, left + width)) if width else None


def find_plain_background(rgb: UInt8Array) -> FloatArray | None:
    """The color of most of the image's border, or None if it has no single color."""
    border = np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]])
    color = np.median(border, axis=0)
    return color if np.mean(abs(border - color).max(1) <= BACKGROUND_TOLERANCE) >= MIN_PLAIN_FRACTION else None


def predict_mirrored(model: Model[ShapeMetadata], tile: UInt8Array) -> FloatArray:
    """The mean of the layers of `tile` and of its mirror image, which has less noise and no bias to one side."""
    [layers], [mirrored] = (model.run(MAIN_GRAPH, tile=pixels) for pixels in (tile, cv2.flip(tile, 1)))
    mirrored[0] *= -1
    return (layers + mirrored[..., ::-1]) / 2


def predict_box(
    model: Model[ShapeMetadata], rgb: UInt8Array, figure: Box, background: FloatArray | None
) -> FigureLayers:
    """Run the network on a square around `figure`. It is padded with `background`, or else the border's colors."""
    side, source_side = model.metadata.working_side, round(max(figure.shape) / FIGURE_SPAN)
    scale, source, target = side / source_side, [], []
    for extent, length in zip(figure, rgb.shape, strict=False):
        origin = (extent.start + extent.stop - source_side) // 2
        source.append(slice(max(origin, 0), min(origin + source_side, length)))
        start = min(round((source[-1].start - origin) * scale), side - 1)
        target.append(slice(start, max(round((source[-1].stop - origin) * scale), start + 1)))
    box, window = Box(*source), Box(*target)
    padding = [margin for extent in window for margin in (extent.start, side - extent.stop)]
    border = (cv2.BORDER_REPLICATE,) if background is None else (cv2.BORDER_CONSTANT, None, background.tolist())
    layers = predict_mirrored(model, cv2.copyMakeBorder(resize_image(rgb[box], *window.shape), *padding, *border))
    x, y, z, depth, mask, lines = (np.ascontiguousarray(layer[window]) for layer in layers)
    return FigureLayers(box, np.dstack([x, y, z]), depth * (side / 2), mask, lines, background)


def predict_figure(model: Model[ShapeMetadata], rgb: UInt8Array, mask: BoolArray | None = None) -> FigureLayers | None:
    """Return the layers around the figure, or None for a blank image. Outside `mask`, `rgb` must be white."""
    if mask is not None:
        figure = find_bounding_box(mask)
        return figure and predict_box(model, rgb, figure, np.full(3, 255.0))
    background, figure = find_plain_background(rgb), Box(slice(0, rgb.shape[0]), slice(0, rgb.shape[1]))
    if background is not None:
        figure = find_bounding_box(
            cv2.inRange(rgb, background - BACKGROUND_TOLERANCE, background + BACKGROUND_TOLERANCE) == 0
        )
    if figure is None or max(figure.shape) < MIN_FIGURE_SIDE:
        return None
    layers = predict_box(model, rgb, figure, background)
    found = find_bounding_box(layers.mask > 0.5)
    if found is None or max(found.shape) >= MIN_FIGURE_SPAN * model.metadata.working_side:
        return layers
    extents = []
    for inner, outer, length in zip(found, layers.box, layers.mask.shape, strict=True):
        scale = (outer.stop - outer.start) / length
        extents.append(slice(outer.start + int(inner.start * scale), outer.start + int(np.ceil(inner.stop * scale))))
    return predict_box(model, rgb, Box(*extents), background)
