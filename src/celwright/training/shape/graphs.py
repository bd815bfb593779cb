"""Export of the shape network to a model file's graph."""

import torch
from torch import Tensor

from celwright.inference.metadata import ShapeMetadata
from celwright.training.networks.shape_network import SIZE_MULTIPLE, ShapeNetwork
from celwright.training.onnx_graphs import ExportedGraphs, GraphModule, export_onnx, make_blank_tile
from celwright.training.recipe import ShapeRecipe
from celwright.training.weights import Weights


class ShapeGraph(GraphModule[ShapeNetwork]):
    """Maps an HxWx3 tile to the 6xHxW layers that `ShapeMetadata` describes."""

    def forward(self, tile: Tensor) -> Tensor:
        normals, depth, mask_logits, line_logits = self.network(tile.permute(2, 0, 1)[None].float() / 255)
        return torch.cat([normals, depth, mask_logits.sigmoid(), line_logits.sigmoid()], 1).squeeze(0)


def export_shape_graphs(weights: Weights, recipe: ShapeRecipe, source: object) -> ExportedGraphs:
    network, side = ShapeNetwork(recipe.network.widths), recipe.working_side
    weights.load_into("generator", network, source)
    main = export_onnx(ShapeGraph(network), {"tile": make_blank_tile(SIZE_MULTIPLE)}, ["layers"], {"tile": (0, 1)})
    # No input in training was larger than `side`, so farther pixels have no trained effect.
    return ExportedGraphs(
        main, {}, ShapeMetadata(size_multiple=SIZE_MULTIPLE, receptive_radius=side, working_side=side)
    )
