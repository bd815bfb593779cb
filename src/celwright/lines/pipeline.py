"""The line job's `FramePipeline`."""

import numpy as np

from celwright.array_types import UInt8Array
from celwright.errors import CelwrightError
from celwright.imgproc.ops import rescale_image
from celwright.inference.metadata import LinesMetadata
from celwright.inference.model import Model, load_model
from celwright.inference.options import parse_scale
from celwright.inference.scaling import compute_nominal_side, compute_scale_factor
from celwright.lines.closing import close_line_map
from celwright.lines.options import LineOptions
from celwright.lines.postprocess import merge_line_maps, remove_specks
from celwright.lines.vectorize import TracedDrawing
from celwright.media.image import ImageData
from celwright.temporal.pipeline import predict_layers


class LinePipeline:
    def __init__(self, options: LineOptions, threads: int | None = None) -> None:
        self.options, name = (
            options,
            f"lines-{options.model}" if options.model in ("fast", "screentone") else options.model,
        )
        self.model: Model[LinesMetadata] = load_model(name, "lines", options.device, threads)
        if options.kind != "all" and options.kind not in self.model.metadata.outputs:
            raise CelwrightError(f"{self.model.path}: draws no {options.kind} lines")

    def preprocess(self, image: ImageData) -> UInt8Array:
        height, width = image.rgb.shape[:2]
        min_side, max_side = self.model.metadata.working_sides
        working_side = float(np.clip(compute_nominal_side(height, width), min_side, max_side))
        factor = compute_scale_factor(height, width, parse_scale(self.options.scale), working_side)
        return rescale_image(image.composite_on_white(), factor)

    def compute_statistics(self, working: UInt8Array) -> tuple[()]:
        return ()

    def infer(self, working: UInt8Array, statistics: tuple[()]) -> UInt8Array:
        """Return the line map as a single layer (1xHxW)."""
        metadata, kind = self.model.metadata, self.options.kind
        outputs = dict(zip(metadata.outputs, self.model.predict(working, self.options.tile), strict=True))
        line_map = merge_line_maps(**outputs) if kind == "all" else outputs[kind]
        line_map = np.ascontiguousarray(remove_specks(line_map) if metadata.drop_specks else line_map)
        if self.options.closed:
            line_map = close_line_map(line_map, working, follows_edges=kind != "ink")
        return line_map[None]

    def composite(self, layers: UInt8Array, image: ImageData, statistics: tuple[()] | None = None) -> ImageData:
        return self.make_drawing(image, layers).to_image_data()

    def make_drawing(self, image: ImageData, layers: UInt8Array | None = None) -> TracedDrawing:
        """Return the drawing at the size of `image`, running the network unless `layers` is given."""
        [line_map] = predict_layers(self, image) if layers is None else layers
        return TracedDrawing(line_map, (image.rgb.shape[1], image.rgb.shape[0]), self.options, image.dpi)
