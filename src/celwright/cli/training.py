"""`celwright train`, `celwright export` and `celwright protocol`."""

import json
import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from celwright.cli.console import open_progress_bar, print_result
from celwright.cli.flags import reject_empty_values
from celwright.errors import UsageError, require_extra

TRAIN_EXTRA = ("torch", "huggingface_hub", "matplotlib", "onnx", "onnxscript", "pydantic", "safetensors", "tensorboard")
# The recipe keys that `protocol` replaces for each experiment, or that only augmented training reads.
PROTOCOL_DATA_KEYS = ("pairs", "held_out_folds", "pictures", "photos", "portraits", "cartoons")
PROTOCOL_KEYS = ("train.images", *(f"data.{key}" for key in PROTOCOL_DATA_KEYS))


def get_override_keys(overrides: list[str] | None) -> set[str]:
    return {override.partition("=")[0].strip() for override in overrides or []}


def train(
    recipe: str,
    /,
    *,
    pairs: list[str] | None = None,
    meshes: list[str] | None = None,
    photos: list[str] | None = None,
    cartoons: list[str] | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    init: str | None = None,
    overrides: Annotated[list[str] | None, Parameter(name="--set")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    threads: int | None = None,
    memory: float = 4,
    quiet: bool = False,
) -> None:
    """Train a model on your own directories. The same command resumes a run.

    Args:
        recipe: A shipped recipe's name (such as `own-style`, `fast`, `lines-fast` or `shape`), or a TOML file.
        pairs: For line drawing, a directory from `celwright dataset`; may be repeated.
        meshes: For the shape model, a directory of meshes; may be repeated.
        photos: A directory of photos; may be repeated.
        cartoons: A directory of cartoons; may be repeated.
        output: The run's directory, for its checkpoint and TensorBoard logs. By default runs/RECIPE.
        init: Weights to start from, `fast`, `lines-fast` or a .safetensors file.
        overrides: Change a recipe's key, as in `--set train.images=50000`; may be repeated.
        device: Where to train.
        threads: How many cores to use; all by default.
        memory: How many gigabytes of examples to keep in memory. The rest are read from disk as they are drawn.
        quiet: Print only errors.
    """
    require_extra("train", TRAIN_EXTRA)
    from celwright.training.recipe import LinesRecipe
    from celwright.training.recipe_files import load_recipe

    reject_empty_values(init=init)
    data_overrides = []
    for name, paths in {"pairs": pairs, "meshes": meshes, "photos": photos, "cartoons": cartoons}.items():
        if paths:
            if f"data.{name}" in get_override_keys(overrides):
                raise UsageError(f"--{name} conflicts with --set data.{name}; give only one of them")
            data_overrides.append(f"data.{name}={json.dumps(paths, ensure_ascii=False)}")
    settings = load_recipe(recipe, [*data_overrides, *(overrides or [])])
    if isinstance(settings, LinesRecipe) and settings.data.pictures != "augmented" and (photos or cartoons):
        raise UsageError(f"--photos and --cartoons have no effect with data.pictures={settings.data.pictures!r}")

    from celwright.training.distributed import get_distributed_context
    from celwright.training.loop import CHECKPOINT_NAME
    from celwright.training.train import train_model

    quiet = quiet or get_distributed_context().rank > 0
    output = output or Path("runs", Path(recipe).stem)
    if init and not quiet and (checkpoint := output / CHECKPOINT_NAME).exists():
        logging.getLogger(__name__).warning("resuming from %s; --init applies only to a new run", checkpoint)
    with open_progress_bar(quiet) as progress:
        checkpoint = train_model(settings, output, init, device, threads, progress, memory)
    if not quiet:
        print_result(checkpoint)


def export(weights: str, /, *, output: Annotated[Path, Parameter(alias="-o")], overwrite: bool = False) -> None:
    """Make a model file from trained weights.

    Args:
        weights: A checkpoint, a .safetensors file, `fast` or `lines-fast`.
        output: A .onnx model file for `--model`, or a .safetensors file with the generator's weights alone.
        overwrite: Replace the output if it exists.
    """
    require_extra("train", TRAIN_EXTRA)
    from celwright.training.export import export_model

    export_model(weights, output, overwrite)
    print_result(output)


def protocol(
    recipe: str,
    meshes: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    overrides: Annotated[list[str] | None, Parameter(name="--set")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    threads: int | None = None,
    quiet: bool = False,
) -> None:
    """Run the line drawing paper's experiments, and write a table, a plot and a sheet. The same command resumes.

    Args:
        recipe: `lines-paper`, `lines-paper-small` for a CPU, or a TOML file.
        meshes: A directory of meshes, as for `celwright dataset`.
        output: The directory for the pairs, the models and the results.
        overrides: Change a recipe's key, as in `--set protocol.tested_folds=2`; may be repeated.
        device: Where to train.
        threads: How many cores to use; all by default.
        quiet: Print only errors.
    """
    require_extra("train", TRAIN_EXTRA)
    from celwright.training.recipe_files import load_recipe

    if unused_keys := sorted(get_override_keys(overrides).intersection(PROTOCOL_KEYS)):
        raise UsageError(f"--set {unused_keys[0]} has no effect: the protocol chooses the data and the schedule")
    settings = load_recipe(recipe, overrides or [])

    from celwright.training.lines.protocol import run_protocol

    with open_progress_bar(quiet) as progress:
        written = run_protocol(settings, meshes, output, device, threads, progress)
    if not quiet:
        print_result("\n".join(map(str, written)))
