"""Export of StyleGenerator to a model file's render and style graphs."""

import numpy as np
import torch
from torch import Tensor

from celwright.inference.metadata import CartoonMetadata
from celwright.training import onnx_graphs
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.style_generator import TRAIT_COUNT, StyleGenerator, split_outputs
from celwright.training.onnx_graphs import ExportedGraphs, GraphModule, export_onnx
from celwright.training.quantization.analysis import GraphInputs
from celwright.training.quantization.graphs import build_int8_graphs, generate_calibration_images
from celwright.training.quantization.quantizer import Tolerance
from celwright.training.recipe import ArtistsRecipe
from celwright.training.weights import Weights

TOLERANCE = Tolerance((15, 15, 15, 5), headroom=1.04)  # rounding noise is most visible in the flat fill


class StyleGraph(GraphModule[StyleGenerator]):
    """Maps a reference's NxHxWx3 patches to its style code."""

    def forward(self, patches: Tensor) -> Tensor:
        encoder = self.network.style_encoder
        return encoder.project_statistics(encoder.compute_statistics(to_signed(patches.permute(0, 3, 1, 2))))


class RenderGraph(GraphModule[StyleGenerator]):
    """Maps an HxWx3 tile to 4xHxW layers: red, green, blue and ink coverage."""

    def forward(self, tile: Tensor, style: Tensor, traits: Tensor, strength: Tensor) -> Tensor:
        fill, ink_logits = split_outputs(self.network(to_signed(tile.permute(2, 0, 1)[None]), style, traits, strength))
        layers = fill * 128 + 128.5, ink_logits.sigmoid() * 255 + 0.5
        return torch.cat([layer.clamp(0, 255).to(torch.uint8) for layer in layers], 1).squeeze(0)


def make_calibration_samples(code_size: int) -> list[GraphInputs]:
    """Pair the calibration images with styles and strengths from the whole range of training."""
    rng, samples = np.random.default_rng(0), []
    for image in generate_calibration_images():
        conditions = rng.normal(0, 1, code_size), rng.uniform(0, (4.1, 1)), rng.uniform(0, 2, 1)
        style, traits, strength = (values.astype(np.float32)[None] for values in conditions)
        samples.append({"tile": image, "style": style, "traits": traits, "strength": strength})
    return samples


def export_artists_graphs(weights: Weights, recipe: ArtistsRecipe, source: object) -> ExportedGraphs:
    network = StyleGenerator(recipe.network)
    weights.load_into("generator", network, source)
    widths = {"style": recipe.network.code_size, "traits": TRAIT_COUNT, "strength": 1}
    conditions = {name: torch.ones(1, width) for name, width in widths.items()}
    tile = onnx_graphs.make_blank_tile(2 * network.size_multiple)
    main = export_onnx(RenderGraph(network), {"tile": tile, **conditions}, ["layers"], {"tile": (0, 1)})
    style = export_onnx(StyleGraph(network), {"patches": torch.stack([tile] * 2)}, ["as_style"], {"patches": (0, 1, 2)})
    radius = onnx_graphs.measure_receptive_radius(
        lambda probes: network(probes, *conditions.values()), network.size_multiple
    )
    metadata = CartoonMetadata(
        size_multiple=network.size_multiple,
        receptive_radius=radius,
        working_side=recipe.working_side,
        statistics="style",
        **weights.extras,
    )
    int8_graphs = build_int8_graphs(main, make_calibration_samples(recipe.network.code_size), TOLERANCE)
    return ExportedGraphs(main, {"describe": style} | int8_graphs, metadata)
