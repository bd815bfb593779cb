"""Weights and checkpoints: safetensors files with the recipe in their metadata. Loading one runs no code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from celwright.errors import CelwrightError, translate_errors
from celwright.media.files import atomic_write
from celwright.resources import check_format_version, find_model_file
from celwright.training.recipe import Recipe
from celwright.training.registry import get_recipe_class

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Weights:
    recipe: Recipe
    images: int  # the number of training images seen
    networks: dict[str, Tensor]
    extras: dict[str, Any]  # what the task adds to the model file, such as encoded styles
    optimizers: dict[str, Tensor] = field(default_factory=dict)  # only in a checkpoint

    def save(self, path: Path, overwrite: bool = True) -> None:
        tensors = add_key_prefix(self.networks, "networks") | add_key_prefix(self.optimizers, "optimizers")
        recipe = strip_private_paths(self.recipe)
        header = json.dumps({"version": FORMAT_VERSION, "recipe": recipe, "images": self.images, "extras": self.extras})
        contents = save({name: tensor.contiguous() for name, tensor in tensors.items()}, {"celwright": header})
        with atomic_write(path, overwrite) as stream:
            stream.write(contents)

    def load_into(self, name: str, network: nn.Module, source: object) -> None:
        try:
            network.load_state_dict(strip_key_prefix(self.networks, name))
        except RuntimeError:
            raise CelwrightError(f"{source}: its weights do not fit the recipe's [network] sizes") from None


def strip_private_paths(recipe: Recipe) -> dict[str, Any]:
    """Dump `recipe` without local paths, since weights files are shared."""
    settings = recipe.model_dump()
    blanks = {"photos": [], "portraits": [], "cartoons": [], "pairs": [], "held_out_paths": [], "cache": ""}
    blanks |= {"face_masks": "", "meshes": []}
    settings["data"] |= {key: blank for key, blank in blanks.items() if key in settings["data"]}
    if "labeler" in settings["data"]:
        settings["data"]["labeler"] = Path(settings["data"]["labeler"]).name
    if "mentor" in settings:
        settings["mentor"]["weights"] = Path(settings["mentor"]["weights"]).name
    if start := settings.get("method", {}).get("start_from"):
        settings["method"]["start_from"] = Path(start).name
    for style in settings.get("styles", {}).values():
        style["reference"] = Path(style["reference"]).name
    return settings


def add_key_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def strip_key_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name[len(prefix) + 1 :]: tensor for name, tensor in tensors.items() if name.startswith(f"{prefix}.")}


def load_weights(name: str | Path) -> Weights:
    """Load shipped weights by name, or a .safetensors file by path."""
    path = find_model_file(name, ".safetensors")
    with translate_errors(path, "not celwright weights", SafetensorError, KeyError, TypeError, ValueError):
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["celwright"])
            check_format_version(path, header["version"], FORMAT_VERSION)
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118 (not a dict)
        networks, optimizers = (strip_key_prefix(tensors, part) for part in ("networks", "optimizers"))
        recipe = get_recipe_class(header["recipe"]).model_validate(header["recipe"])
        return Weights(recipe, header["images"], networks, header["extras"], optimizers)
