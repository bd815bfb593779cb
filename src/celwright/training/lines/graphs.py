"""Export of a line generator to a model file's graph, with uint8 input and output."""

import torch
from torch import Tensor, nn

from celwright.inference.metadata import LINE_OUTPUTS, LinesMetadata
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.line_generators import UNet, make_line_generator
from celwright.training.onnx_graphs import ExportedGraphs, export_onnx, make_blank_tile, measure_receptive_radius
from celwright.training.quantization.graphs import build_int8_graphs, generate_calibration_images
from celwright.training.quantization.quantizer import Tolerance
from celwright.training.recipe import LinesRecipe
from celwright.training.weights import Weights

LINE_SIDES = (512, 1080)  # the range of short sides for `--scale auto`, for a model trained with augmentation
COVERAGE_FLOOR = 0.15  # lower coverage is uncertainty, not antialiasing
LOGIT_BIAS = 0.6  # favors recall: a gap in a line looks worse than an extra segment
HEADROOM = 0.8  # a strong edge survives clipping, and a faint one needs finer quantization steps


class LinesGraph(nn.Module):
    """Maps an HxWx3 tile to CxHxW coverage."""

    def __init__(self, generator: nn.Module, is_augmented: bool) -> None:
        super().__init__()
        self.generator = generator
        self.floor = COVERAGE_FLOOR if is_augmented else 0.0
        self.logit_bias = LOGIT_BIAS if is_augmented else 0.0

    def forward(self, tile: Tensor) -> Tensor:
        coverage = torch.sigmoid(self.generator(to_signed(tile.permute(2, 0, 1)[None])) + self.logit_bias)
        gain = 255 / (1 - 2 * self.floor)
        return (coverage * gain + (0.5 - self.floor * gain)).clamp(0, 255).to(torch.uint8).squeeze(0)


def export_lines_graphs(weights: Weights, recipe: LinesRecipe, source: object) -> ExportedGraphs:
    network, is_augmented = make_line_generator(recipe.network).eval(), recipe.data.pictures == "augmented"
    weights.load_into("generator", network, source)
    multiple = network.size_multiple
    metadata = LinesMetadata(
        size_multiple=multiple,
        # Probing a deep U-Net would take many gigabytes; its radius is at most three times its total stride.
        receptive_radius=3 * multiple if isinstance(network, UNet) else measure_receptive_radius(network, multiple),
        working_sides=LINE_SIDES if is_augmented else [recipe.data.crop] * 2,
        drop_specks=is_augmented,  # the paper's drawings are scored without postprocessing
        outputs=LINE_OUTPUTS[: recipe.network.outputs],
    )
    tile = make_blank_tile(multiple)
    main = export_onnx(LinesGraph(network, is_augmented), {"tile": tile}, ["lines"], {"tile": (0, 1)})
    if isinstance(network, UNet):
        return ExportedGraphs(main, {}, metadata)
    samples = [{"tile": image} for image in generate_calibration_images()]
    tolerance = Tolerance([0.4] * recipe.network.outputs, HEADROOM)
    return ExportedGraphs(main, build_int8_graphs(main, samples, tolerance), metadata)
