"""The paper's experiments: cross-validation at several epoch counts, on two subdivisions and on faces."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from celwright.batch.executors import BatchExecutor
from celwright.dataset.builder import DatasetBuilder
from celwright.dataset.settings import Settings
from celwright.errors import CelwrightError, UsageError, translate_errors
from celwright.evaluation.baselines import BASELINES
from celwright.evaluation.scoring import score_methods
from celwright.inference.options import Device
from celwright.lines.api import LineExtractor
from celwright.media.files import atomic_write
from celwright.parallel import get_thread_count
from celwright.progress import ProgressCallback
from celwright.training.export import export_model
from celwright.training.lines.examples import list_pairs, list_training_pairs, load_resized_pair
from celwright.training.lines.protocol_report import FILTERS, FoldResult, write_report
from celwright.training.recipe import LinesRecipe, Recipe
from celwright.training.train import train_model

# Each experiment's --subdivide, its `data.pictures`, and its render size as a multiple of `data.crop`.
EXPERIMENTS = {"subdivision 0": ("0", "whole", 1), "subdivision 2": ("2", "whole", 1), "faces": ("2", "faces", 4)}
SAMPLE_COUNT = 2


def run_protocol(
    recipe: Recipe, meshes: Path, directory: Path, device: Device, threads: int | None, progress: ProgressCallback
) -> list[Path]:
    """Run the experiments that are not finished yet, and return the paths of the table, plot and sample sheet."""
    if not isinstance(recipe, LinesRecipe) or recipe.protocol.tested_folds > recipe.protocol.folds:
        raise UsageError("the protocol needs a lines recipe, with no more protocol.tested_folds than protocol.folds")
    check_run_recipe(directory, recipe)
    results: dict[tuple[str, int], list[FoldResult]] = {}
    for name, (subdivide, pictures, oversampling) in EXPERIMENTS.items():
        root = directory / name.replace(" ", "-")
        settings = Settings.from_options("paper", 1, oversampling * recipe.data.crop, subdivide, recipe.train.seed)
        builder = DatasetBuilder(meshes, root / "pairs", settings, recipe.protocol.folds, None, False)
        for done, failure in enumerate(builder.run(BatchExecutor(get_thread_count(threads)))):
            if isinstance(failure, CelwrightError):
                raise failure
            progress(f"{name}: pairs", done, len(builder.names))
        for fold, epochs in product(range(recipe.protocol.tested_folds), sorted(set(recipe.protocol.epochs))):
            changes = {"pairs": [str(root / "pairs")], "held_out_folds": [fold], "pictures": pictures}
            fold_recipe = recipe.model_copy(update={"data": recipe.data.model_copy(update=changes)})
            result_path, prefix = root / f"fold-{fold}" / f"epoch-{epochs}.npz", f"{name}, fold {fold}"
            if not result_path.exists():
                train_and_score(fold_recipe, epochs, result_path, device, threads, add_prefix(progress, prefix))
            with translate_errors(result_path, "is damaged", ValueError), np.load(result_path) as arrays:
                results.setdefault((name, epochs), []).append(dict(arrays))
    return write_report(directory, results)


def add_prefix(progress: ProgressCallback, prefix: str) -> ProgressCallback:
    return lambda stage, done, total: progress(f"{prefix}: {stage}", done, total)


def check_run_recipe(directory: Path, recipe: LinesRecipe) -> None:
    """Record `recipe` in `directory`, and raise if it holds another recipe's results."""
    path, contents = directory / "recipe.json", recipe.model_dump_json(indent=1).encode()
    with translate_errors(path, "cannot be read"):
        if path.exists() and path.read_bytes() != contents:
            raise CelwrightError(f"{directory}: contains a run of another recipe; choose another --output")
    with atomic_write(path) as stream:
        stream.write(contents)


def train_and_score(
    recipe: LinesRecipe, epochs: int, result_path: Path, device: Device, threads: int | None, progress: ProgressCallback
) -> None:
    """Resume training up to `epochs`, score the held-out fold, and save the result to `result_path`."""
    data, held_out_folds, model = recipe.data, recipe.data.held_out_folds, result_path.with_name("model.onnx")
    test_pairs = [partial(load_resized_pair, pair, data) for pair in list_pairs(data) if pair.fold in held_out_folds]
    image_count = epochs * len(list_training_pairs(data))
    if not (test_pairs and image_count):
        raise CelwrightError(f"{data.pairs[0]}: has too few families for {recipe.protocol.folds} folds")
    recipe = recipe.model_copy(update={"train": recipe.train.model_copy(update={"images": image_count})})
    export_model(train_model(recipe, result_path.parent, None, device, threads, progress), model, overwrite=True)
    extractor = LineExtractor(kind="form", scale="native", model=model, device=device, threads=threads)
    methods = {"model": lambda cartoon: [extractor(cartoon).coverage()]} | {name: BASELINES[name] for name in FILTERS}
    statistics = score_methods(test_pairs, methods, get_thread_count(threads), progress)
    indices = [len(test_pairs) * (2 * index + 1) // (2 * SAMPLE_COUNT) for index in range(SAMPLE_COUNT)]
    cartoons, truths = zip(*(test_pairs[index]() for index in indices), strict=True)
    drawn = [extractor(cartoon).coverage() for cartoon in cartoons]
    with atomic_write(result_path) as stream:
        np.savez_compressed(stream, allow_pickle=False, cartoons=cartoons, truths=truths, drawn=drawn, **statistics)
