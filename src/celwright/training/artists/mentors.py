"""The trained network that guides an `artists` run: a cel model as a prior, or a style generator to distill."""

import torch
from torch import Tensor

from celwright.errors import CelwrightError
from celwright.training.cartoon.graphs import MAX_GAIN
from celwright.training.networks.cartoon_renderer import CartoonRenderer, Layers
from celwright.training.networks.style_generator import StyleGenerator
from celwright.training.recipe import ArtistsRecipe, CartoonRecipe, FacesRecipe
from celwright.training.weights import load_weights

type Mentor = CartoonRenderer | StyleGenerator
CEL_STRENGTH = 0.6  # a cel model's strength for each unit of the generator's


def load_mentor(name: str) -> Mentor:
    weights = load_weights(name)
    mentor: Mentor
    if isinstance(weights.recipe, CartoonRecipe | FacesRecipe):
        mentor = CartoonRenderer(weights.recipe.network)
    elif isinstance(weights.recipe, ArtistsRecipe):
        mentor = StyleGenerator(weights.recipe.network)
    else:
        raise CelwrightError(f"{name}: mentor.weights cannot have task {weights.recipe.task!r}")
    weights.load_into("generator", mentor, name)
    return mentor.requires_grad_(False)


def predict_cel_layers(mentor: CartoonRenderer, photos: Tensor, cartoons: Tensor, strength: Tensor) -> Layers:
    features = mentor.encoder(photos)
    outputs = mentor(features, *mentor.compute_statistics(features, cartoons), CEL_STRENGTH * strength, MAX_GAIN)
    return Layers.from_outputs(outputs.float()).apply_sigmoid()


def list_shapes(network: Mentor) -> list[torch.Size]:
    """The shapes of the weights that both kinds of network have, which are all but the head's."""
    return [weight.shape for weight in (*network.encoder.parameters(), *network.renderer.parameters())][:-2]


@torch.no_grad()
def copy_cel_weights(generator: StyleGenerator, name: str, photos: Tensor, cartoons: Tensor) -> None:
    """Make `generator` draw the fill that the cel model `name` draws for typical `photos` and `cartoons`."""
    source = load_mentor(name).to(photos.device)
    if not isinstance(source, CartoonRenderer) or list_shapes(source) != list_shapes(generator):
        raise CelwrightError(f"{name}: method.start_from must be a cel model with the recipe's [network] sizes")
    generator.encoder.load_state_dict(source.encoder.state_dict())
    state = source.renderer.state_dict()
    for key in ("head.0.weight", "head.0.bias"):
        *fill, distance, _, creases = state[key].chunk(6)
        state[key] = torch.cat([*fill, 0.6 * (creases - distance)])
    generator.renderer.load_state_dict(state)
    photo, style = (part.mean(0, True) for part in source.compute_statistics(source.encoder(photos), cartoons))
    affines = source.compute_affines(photo, style, photos.new_full((1, 1), CEL_STRENGTH), MAX_GAIN)
    for conv, (gain, bias) in zip(generator.renderer.list_skip_convs(), affines, strict=True):
        conv.get_parameter("bias").add_(conv.weight[..., 0, 0] @ bias[0])
        conv.weight.mul_(gain[..., None, None])
    for parameter in generator.mapping[-1].parameters():
        parameter.mul_(0.1)
