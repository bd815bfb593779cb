"""Export of the paper's CartoonRenderer to a model file's render and statistics graphs, with uint8 input and output."""

import torch
from torch import Tensor
from torch.nn import functional

from celwright.inference.metadata import CartoonMetadata
from celwright.training import onnx_graphs
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.paper_renderer import PaperRenderer
from celwright.training.onnx_graphs import ExportedGraphs, GraphModule, export_onnx
from celwright.training.recipe import PaperRecipe
from celwright.training.weights import Weights

TILE = 448  # a tile, with its margins, takes about 3 kB a pixel


class StatisticsGraph(GraphModule[PaperRenderer]):
    """Maps an HxWx3 tile to its contribution to an image's statistics; `shares` is each cell's weight in the image."""

    def forward(self, tile: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        def pool_cells(features: Tensor) -> Tensor:
            side = int(features.shape[2] // shares.shape[0])
            return (functional.avg_pool2d(features, side) * shares).sum((2, 3))

        features = self.network.encoder(to_signed(tile.permute(2, 0, 1)[None]))
        compute = self.network.coordinators.compute_statistics
        return compute(features, False, pool_cells), compute(features, True, pool_cells)


class RenderGraph(GraphModule[PaperRenderer]):
    """Maps an HxWx3 tile to a 3xHxW cartoon."""

    def forward(self, tile: Tensor, photo: Tensor, style: Tensor) -> Tensor:
        cartoon = self.network(self.network.encoder(to_signed(tile.permute(2, 0, 1)[None])), photo, style)
        return (cartoon * 128 + 128.5).clamp(0, 255).to(torch.uint8).squeeze(0)


def export_paper_graphs(weights: Weights, recipe: PaperRecipe, source: object) -> ExportedGraphs:
    network = PaperRenderer(recipe.network, recipe.method)
    weights.load_into("generator", network, source)
    multiple, tile = network.size_multiple, onnx_graphs.make_blank_tile(network.size_multiple)
    shared = {name: torch.ones(1, sum(network.coordinators.sizes)) for name in ("photo", "style")}
    main = export_onnx(RenderGraph(network), {"tile": tile, **shared}, ["layers"], {"tile": (0, 1)})
    inputs = {"tile": tile, "shares": torch.ones(tile.shape[0] // multiple, tile.shape[1] // multiple)}
    statistics = export_onnx(StatisticsGraph(network), inputs, ["as_photo", "as_style"], dict.fromkeys(inputs, (0, 1)))
    radius = onnx_graphs.measure_receptive_radius(lambda probes: network(network.encoder(probes), **shared), multiple)
    metadata = CartoonMetadata(
        size_multiple=multiple, receptive_radius=radius, tile=TILE, statistics="whole", controls=(), **weights.extras
    )
    return ExportedGraphs(main, {"describe": statistics}, metadata)
