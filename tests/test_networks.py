import pytest
import torch

from celwright.training.networks.cartoon_renderer import CartoonRenderer
from celwright.training.networks.encoders import ENCODERS, Encoder
from celwright.training.networks.layers import make_conv
from celwright.training.networks.soft_adain import Moments, SoftAdaIN, blend_statistics
from celwright.training.recipe_files import load_recipe


@pytest.mark.parametrize(("weight", "expected"), [(0, [1, 5]), (0.5, [2.5, 10.5]), (1, [4, 16])])
def test_blend_interpolates_from_identity_to_adain(weight, expected):
    features = torch.tensor([1.0, 5.0])  # mean 3, deviation 2; the style has 10 and 6
    gain, bias = blend_statistics(
        Moments(*torch.tensor([3.0, 2.0])), Moments(*torch.tensor([10.0, 6.0])), torch.tensor(weight)
    )
    assert (features * gain + bias).tolist() == pytest.approx(expected)


def test_full_weight_gives_style_statistics():
    torch.manual_seed(0)
    block, photo, style = SoftAdaIN(4, 2), torch.randn(1, 4, 16, 16), 3 * torch.randn(1, 4, 8, 12) + 1
    torch.nn.init.constant_(block.weigh[2].bias, 50)
    gain, bias = block(block.compute_statistics(photo, False), block.compute_statistics(style, True))
    result = photo * gain[..., None, None] + bias[..., None, None]
    for actual, expected in zip(
        *(torch.std_mean(tensor, (2, 3), correction=0) for tensor in (result, style)), strict=True
    ):
        assert torch.allclose(actual, expected, atol=0.01)


def test_renderer_accepts_custom_encoder(monkeypatch):
    def make_full_resolution_encoder(widths):
        stages = [make_conv(3, widths[0])] + [
            make_conv(widths[index], widths[index + 1], stride=2) for index in range(3)
        ]
        return Encoder(stages, widths, first_stride=1)

    monkeypatch.setitem(ENCODERS, "compact", make_full_resolution_encoder)
    recipe = load_recipe("fast", ["network.encoder_widths=[4,8,16,32]", "network.padding=reflect"])
    network = CartoonRenderer(recipe.network)
    features = network.encoder(torch.zeros(1, 3, 24, 40))
    photo, style = (network.coordinators.compute_statistics(features, as_style) for as_style in (False, True))
    assert network.size_multiple == 8
    assert network(features, photo, style, torch.ones(1, 1)).shape == (1, 6, 24, 40)
