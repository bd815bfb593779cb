"""Export of CartoonRenderer to a model file's render and statistics graphs, with uint8 input and output."""

from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from celwright.cartoon.outlines import DISTANCE_UNIT
from celwright.inference.metadata import CartoonMetadata
from celwright.training import onnx_graphs
from celwright.training.networks.cartoon_renderer import CartoonRenderer, Layers, to_signed
from celwright.training.onnx_graphs import ExportedGraphs, GraphModule, export_onnx
from celwright.training.quantization.analysis import GraphInputs
from celwright.training.quantization.graphs import build_int8_graphs, generate_calibration_images
from celwright.training.quantization.quantizer import Tolerance
from celwright.training.recipe import CartoonRecipe, FacesRecipe, OwnStyleRecipe
from celwright.training.weights import Weights

# At inference, statistics come from sampled patches. A feature absent from them has a deviation near 0, and
# Soft-AdaIN would amplify it hundreds of times, into a checkerboard.
MAX_GAIN = 4.0
# Rounding noise and clipping are most visible in the flat fill.
TOLERANCE = Tolerance((15, 15, 15, 4, 4, 4), headroom=1.04)


def layers_to_uint8(layers: Layers) -> Tensor:
    lines = (layers.distance / DISTANCE_UNIT, layers.weight * 255, layers.creases * 255)
    scaled = (layers.fill * 128 + 128.5, *(layer[:, None] + 0.5 for layer in lines))
    return torch.cat([layer.clamp(0, 255).to(torch.uint8) for layer in scaled], 1)


class StatisticsGraph(GraphModule[CartoonRenderer]):
    """Maps NxHxWx3 patches to their mean statistics vectors, as a photo and as a style."""

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.encoder(to_signed(patches.permute(0, 3, 1, 2)))
        compute = self.network.coordinators.compute_statistics
        return compute(features, False).mean(0, keepdim=True), compute(features, True).mean(0, keepdim=True)


class RenderGraph(GraphModule[CartoonRenderer]):
    """Maps an HxWx3 tile to 6xHxW layers: red, green, blue, outline distance, outline weight and creases."""

    def forward(self, tile: Tensor, photo: Tensor, style: Tensor, strength: Tensor) -> Tensor:
        features = self.network.encoder(to_signed(tile.permute(2, 0, 1)[None]))
        layers = Layers.from_outputs(self.network(features, photo, style, strength, MAX_GAIN))
        return layers_to_uint8(layers.apply_sigmoid()).squeeze(0)


@torch.no_grad()
def make_calibration_samples(network: CartoonRenderer, weights: Weights) -> list[GraphInputs]:
    """Pair the calibration images with built-in styles and each other's statistics, at several strengths."""
    images = generate_calibration_images()
    photos, styles = zip(*(StatisticsGraph(network)(torch.tensor(image[None])) for image in images), strict=True)
    builtin_styles = [style["description"] for style in weights.extras.get("styles", {}).values()]
    style_vectors = np.array(builtin_styles + [style.tolist() for style in styles[:4]], np.float32)
    strengths = np.array([1, 0, 2, 0.6, 1.3], np.float32)[:, None, None]
    samples = zip(images, map(Tensor.numpy, photos), cycle(style_vectors), cycle(strengths))
    return [dict(zip(("tile", "photo", "style", "strength"), sample, strict=True)) for sample in samples]


def export_cartoon_graphs(
    weights: Weights, recipe: CartoonRecipe | FacesRecipe | OwnStyleRecipe, source: object
) -> ExportedGraphs:
    network = CartoonRenderer(recipe.network)
    weights.load_into("generator", network, source)
    multiple, vector_shape = network.size_multiple, (1, sum(network.coordinators.sizes))
    shared = {"photo": torch.ones(vector_shape), "style": torch.ones(vector_shape), "strength": torch.ones(1, 1)}
    tile = onnx_graphs.make_blank_tile(2 * multiple)
    main = export_onnx(RenderGraph(network), {"tile": tile, **shared}, ["layers"], {"tile": (0, 1)})
    patches = {"patches": torch.stack([tile] * 2)}
    statistics = export_onnx(StatisticsGraph(network), patches, ["as_photo", "as_style"], {"patches": (0, 1, 2)})
    radius = onnx_graphs.measure_receptive_radius(lambda probes: network(network.encoder(probes), **shared), multiple)
    int8_graphs = build_int8_graphs(main, make_calibration_samples(network, weights), TOLERANCE)
    side = recipe.working_side
    metadata = CartoonMetadata(size_multiple=multiple, receptive_radius=radius, working_side=side, **weights.extras)
    return ExportedGraphs(main, {"describe": statistics} | int8_graphs, metadata)
