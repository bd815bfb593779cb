"""`celwright shape`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from celwright.cli.flags import DEFAULT_BATCH_PARAMS, BatchParams, Coordinates, parse_point
from celwright.errors import UsageError
from celwright.inference.options import Device


def shape(
    drawings: list[Path],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Literal["glb", "obj", "stl"] | None = None,
    relief: bool = False,
    map: Literal["normals", "depth", "mask"] | None = None,
    controlnet: bool = False,
    light: Coordinates = None,
    model: str = "best",
    device: Device = "auto",
    batch: BatchParams = DEFAULT_BATCH_PARAMS,
) -> int:
    """Turn drawings of figures into solids, normal and depth maps, or shaded drawings.

    Args:
        drawings: Line drawings or cartoons, or directories of them.
        output: A .glb, .obj, .stl or image file, or a directory. By default cat.png gives cat.png.shape.glb beside it.
        format: The format of solids that `--output` does not name; glb by default.
        relief: Give the solid a flat back, for printing.
        map: Write this map instead of a solid. An image output holds the normals by default.
        controlnet: Write the map as ControlNet expects it: normals with x negated, or 8-bit depth.
        light: Write the drawing cel-shaded from the direction X,Y,Z: right, up and toward the viewer.
        model: `best`, or a file from `celwright export`.
        device: Where the network runs.
    """
    from celwright.batch.planner import ConversionRules, Job
    from celwright.cli.batches import run_batch
    from celwright.media.image_reader import IMAGE_SUFFIXES
    from celwright.shape.options import SHAPE_SUFFIXES, ShapeOptions

    options = ShapeOptions(map, controlnet, parse_point("light", light), relief, model, device)
    image_tag = "lit" if light is not None else map or ("normals" if controlnet else None)
    if format and image_tag:
        raise UsageError(f"--format {format} applies to solids, not to --map, --controlnet or --light")

    def check_jobs(jobs: list[Job]) -> None:
        for job in jobs:
            options.check_path(job.target)
            if format and job.target.suffix.lower() != f".{format}":
                raise UsageError(f"--format {format} conflicts with the output {job.target}")

    suffix = ".png" if image_tag else f".{format or 'glb'}"
    rules = ConversionRules("images", IMAGE_SUFFIXES, SHAPE_SUFFIXES, image_tag or "shape", suffix)
    return run_batch(options, rules, drawings, output, batch, check_jobs)
