"""`celwright cartoonize` and `celwright styles`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import celwright
from celwright.cartoon.options import CartoonBackground, CartoonOptions, parse_subject
from celwright.cli.console import print_result
from celwright.cli.flags import DEFAULT_BATCH_PARAMS, BatchParams, reject_empty_values
from celwright.inference.options import Device


def cartoonize(
    photos: list[Path],
    /,
    *,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    format: Literal["png", "svg", "psd", "ora"] | None = None,
    style: list[str] | None = None,
    strength: float = CartoonOptions.strength,
    ink: float = CartoonOptions.ink,
    color: float = CartoonOptions.color,
    colors: int | None = None,
    background: CartoonBackground = CartoonOptions.background,
    subject: list[str] | None = None,
    border: int = CartoonOptions.border,
    segmenter: str = str(CartoonOptions.segmenter),
    scale: str = str(CartoonOptions.scale),
    tile: int | None = None,
    model: str | None = None,
    device: Device = CartoonOptions.device,
    batch: BatchParams = DEFAULT_BATCH_PARAMS,
) -> int:
    """Turn photos and videos into cartoons.

    Args:
        photos: Images, videos or animations, or directories of them.
        output: A file, or a directory. By default photo.jpg gives photo.cartoon.jpg beside it.
        format: The format of still outputs that `--output` does not name. psd and ora have layers.
        style: A reference cartoon, or a name from `celwright styles`. Repeat it to blend.
        strength: How far shapes are simplified, from 0 to 2.
        ink: The weight of the lines, from 0 (none) to 2.
        color: How far colors move to the reference's palette, from 0 (the photo's own) to 2.
        colors: The number of flat colors, including the ink's, from 2 to 64. By default 24 in an SVG, else unlimited.
        background: `transparent` cuts out the subject, by the photo's own alpha or else with the `sticker` extra.
        subject: X,Y of a pixel on the subject, from the top left. Repeat it to keep several.
        border: The width in pixels of a white die-cut border around the subject.
        segmenter: The SAM 2 model that finds the subject: a Hugging Face name, or a directory.
        scale: `auto` looks the same at any resolution, `native` passes every pixel through the network, and a
            number resizes the photo for the network. The result always has the photo's size.
        tile: The tile size in pixels; 0 for no tiling.
        model: `best`, `fast`, or a file from `celwright export`. By default `best` for images and `fast` for video.
        device: Where the network runs.
    """
    from celwright.batch.planner import ConversionRules
    from celwright.cartoon.outputs.artwork import CARTOON_SUFFIXES
    from celwright.cli.applicability import check_cartoon_outputs
    from celwright.cli.batches import run_batch
    from celwright.media.image_reader import IMAGE_SUFFIXES

    reject_empty_values(model=model, segmenter=segmenter)
    options = CartoonOptions(
        style,
        strength,
        ink,
        color,
        scale,
        tile,
        model,
        device,
        colors,
        background,
        parse_subject(subject),
        border,
        segmenter,
    )
    # The input's format may be lossy, which would add colors, or lack alpha.
    suffix = f".{format or 'png'}" if format or colors or options.is_sticker else None
    rules = ConversionRules("pictures", IMAGE_SUFFIXES, CARTOON_SUFFIXES, "cartoon", suffix, accepts_clips=True)
    return run_batch(options, rules, photos, output, batch, partial(check_cartoon_outputs, options, format))


def styles(*, model: str | None = None) -> None:
    """List the built-in styles, the default first.

    Args:
        model: A shipped model's name, or a file from `celwright export`.
    """
    reject_empty_values(model=model)
    for name, summary in celwright.styles(model).items():
        print_result(f"{name:12}{summary}")
