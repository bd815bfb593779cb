"""The task registry. A new training task is a recipe class, a `Task`, an exporter, and one entry in TASKS."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from celwright.training.recipe import (
    ArtistsRecipe,
    CartoonRecipe,
    FacesRecipe,
    LinesRecipe,
    OwnStyleRecipe,
    PaperRecipe,
    Recipe,
    ShapeRecipe,
)


class TaskSpec(NamedTuple):
    """Code is named as `module:attribute` below this package, so that a recipe is validated without loading PyTorch."""

    recipe_class: type[Recipe]
    task_class: str  # (recipe, device, LoaderContext) -> Task
    exporter: str  # (weights, recipe, source) -> ExportedGraphs
    required_data: tuple[str, ...] = ("photos", "cartoons")  # `data` keys that must not be empty
    default_init: str | None = None  # the weights that a run starts from without --init


def import_attribute(name: str) -> Any:
    return resolve_name(f"{__package__}.{name}")


CARTOON_EXPORTER = "cartoon.graphs:export_cartoon_graphs"
TASKS = {
    "cartoon": TaskSpec(CartoonRecipe, "cartoon.task:CartoonTask", CARTOON_EXPORTER),
    "faces": TaskSpec(FacesRecipe, "faces.task:FacesTask", CARTOON_EXPORTER, default_init="best"),
    "own-style": TaskSpec(OwnStyleRecipe, "finetune.task:FinetuneTask", CARTOON_EXPORTER, ("cartoons",), "fast"),
    "artists": TaskSpec(ArtistsRecipe, "artists.task:ArtistsTask", "artists.graphs:export_artists_graphs"),
    "cartoon-paper": TaskSpec(PaperRecipe, "paper.task:PaperTask", "paper.graphs:export_paper_graphs"),
    "lines": TaskSpec(LinesRecipe, "lines.task:LinesTask", "lines.graphs:export_lines_graphs", ("pairs",)),
    "shape": TaskSpec(ShapeRecipe, "shape.task:ShapeTask", "shape.graphs:export_shape_graphs", ("meshes",)),
}


def get_recipe_class(settings: dict[str, Any]) -> type[Recipe]:
    """For a missing or unknown `task`, return CartoonRecipe, whose validation reports it."""
    return TASKS.get(str(settings.get("task")), TASKS["cartoon"]).recipe_class
