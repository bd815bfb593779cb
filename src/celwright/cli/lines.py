"""`celwright lines` and `celwright evaluate`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from celwright.cli.console import open_progress_bar, print_result
from celwright.cli.flags import DEFAULT_BATCH_PARAMS, DEFAULT_DRAWING_PARAMS, BatchParams, DrawingParams
from celwright.inference.options import Device
from celwright.lines.options import LineKind, LineOptions


def lines(
    cartoons: list[Path],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Literal["png", "svg", "pdf"] | None = None,
    kind: LineKind = LineOptions.kind,
    closed: bool = False,
    drawing: DrawingParams = DEFAULT_DRAWING_PARAMS,
    scale: str = str(LineOptions.scale),
    tile: int | None = None,
    model: str = str(LineOptions.model),
    device: Device = LineOptions.device,
    batch: BatchParams = DEFAULT_BATCH_PARAMS,
) -> int:
    """Turn cartoons into line drawings.

    Args:
        cartoons: Images, videos or animations, or directories of them.
        output: An SVG, PDF or image file, or a directory. By default cartoon.png gives cartoon.lines.png beside it.
        format: The format of still outputs that `--output` does not name: png, or TIFF for a multi-page input.
        kind: `form` for the lines that show shape, `ink` for those that the artist drew, or `all`.
        closed: Make a coloring page: close the gaps in outlines, so that a flood fill stays inside, and drop specks.
        scale: `auto` resizes the image into the model's training range, `native` does not resize it, and a number
            is a scale factor. The output always has the input's size.
        tile: The tile size in pixels; 0 for no tiling.
        model: `fast`, `screentone` for manga and halftone prints, or a file from `celwright export`.
        device: Where the network runs.
    """
    from celwright.batch.planner import ConversionRules
    from celwright.cli.applicability import check_drawing_outputs
    from celwright.cli.batches import run_batch
    from celwright.media.image_reader import IMAGE_SUFFIXES
    from celwright.media.image_writer import DRAWING_SUFFIXES

    suffix = f".{format or 'png'}"
    rules = ConversionRules("images", IMAGE_SUFFIXES, DRAWING_SUFFIXES, "lines", suffix, accepts_clips=True)
    options = LineOptions(**vars(drawing), kind=kind, scale=scale, tile=tile, model=model, device=device, closed=closed)
    check_jobs = partial(check_drawing_outputs, format=format, background=drawing.background)
    return run_batch(options, rules, cartoons, output, batch, check_jobs)


def evaluate(
    pairs: Path,
    /,
    *,
    model: str = str(LineOptions.model),
    fold: list[int] | None = None,
    only: str = "",
    scale: str = str(LineOptions.scale),
    device: Device = LineOptions.device,
    threads: int | None = None,
    quiet: bool = False,
) -> None:
    """Score a line model on a dataset, and edge filter baselines at their best thresholds.

    Args:
        pairs: A directory from `celwright dataset`.
        model: `fast`, `screentone` for manga and halftone prints, or a file from `celwright export`.
        fold: Score only this fold; may be repeated.
        only: Score only the meshes or clip art whose path begins with this.
        scale: As for `celwright lines`.
        device: Where the network runs.
        threads: The number of CPU cores to use; all by default.
        quiet: Show no progress.
    """
    from celwright.evaluation.scoring import evaluate_model

    options = LineOptions(scale=scale, model=model, device=device)
    with open_progress_bar(quiet) as progress:
        table = evaluate_model(pairs, fold or [], only, options, threads, progress)
    print_result(table)
