"""Function-preserving expansion (Net2Net): initialize a larger renderer from a smaller one's weights."""

from dataclasses import replace

import torch
from torch import nn

from celwright.training.recipe import Architecture, RecipeSection
from celwright.training.weights import Weights, add_key_prefix, strip_key_prefix

EXPANDABLE_KEYS = {"renderer_widths", "renderer_depths"}


def can_expand(small: RecipeSection, large: RecipeSection) -> bool:
    if not (isinstance(small, Architecture) and isinstance(large, Architecture)):
        return False
    sizes = (pair for key in EXPANDABLE_KEYS for pair in zip(getattr(small, key), getattr(large, key), strict=True))
    is_rest_equal = small.model_dump(exclude=EXPANDABLE_KEYS) == large.model_dump(exclude=EXPANDABLE_KEYS)
    return is_rest_equal and all(old <= new for old, new in sizes)


def expand_weights(weights: Weights, network: nn.Module) -> Weights:
    """Pad `weights` to fit `network`. New channels stay random but feed no old one; new blocks are identities."""
    old, tensors = strip_key_prefix(weights.networks, "generator"), {}
    for name, initial in network.state_dict().items():
        tensors[name] = tensor = initial.clone()
        if name in old:
            tensor[: len(old[name])] = 0
            tensor[tuple(map(slice, old[name].shape))] = old[name]
        elif ".second." in name:
            tensors[name] = torch.zeros_like(initial)
    return replace(weights, networks=add_key_prefix(tensors, "generator"))
