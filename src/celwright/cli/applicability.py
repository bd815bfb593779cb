"""Usage errors for flags that can have no effect on a command's outputs."""

import logging
from collections.abc import Sequence

from celwright.batch.planner import Job
from celwright.cartoon.options import CartoonOptions
from celwright.errors import UsageError
from celwright.media.image_reader import count_pages
from celwright.media.image_writer import VECTOR_SUFFIXES, WRITE_FORMATS

ALPHA_CLIP_SUFFIXES = (".webm", ".gif", ".webp")


def check_cartoon_outputs(options: CartoonOptions, format: str | None, jobs: Sequence[Job]) -> None:
    """Raise if no job can honor `options` or `format`. Otherwise a clip that cannot is an error of its own job."""
    from celwright.cartoon.outputs.artwork import check_cartoon_suffix  # loads onnxruntime

    if jobs and all(job.is_clip for job in jobs):
        options.check_clip(jobs[0].source)
    check_drawing_outputs(jobs, format, "white")
    for job in jobs:
        if not job.is_clip:
            check_cartoon_suffix(job.target, options)


def check_drawing_outputs(jobs: Sequence[Job], format: str | None, background: str) -> None:
    """Raise if no job can honor `format` or `background`. Warn if only some can honor `background`."""
    if not jobs:
        return
    if format and not any(job.target.suffix.lower() == f".{format}" for job in jobs):
        if all(job.is_clip for job in jobs):
            raise UsageError(f"--format {format} applies to still images, and {jobs[0].source} is a clip")
        if format != "pdf" and (page_count := count_pages(jobs[0].source)) > 1:
            raise UsageError(f"--format {format} cannot hold the {page_count} pages of {jobs[0].source}")
        raise UsageError(f"--format {format} conflicts with the output {jobs[0].target}")
    if background == "transparent" and (opaque_jobs := [job for job in jobs if not supports_alpha(job)]):
        target = opaque_jobs[0].target
        if len(opaque_jobs) == len(jobs):
            suffixes = ", ".join(ALPHA_CLIP_SUFFIXES) if opaque_jobs[0].is_clip else ".png, .svg, .webp"
            raise UsageError(f"--background transparent needs a format with alpha ({suffixes}), not {target}")
        message = "--background transparent is white in %d of %d outputs, whose format has no alpha, such as %s"
        logging.getLogger(__name__).warning(message, len(opaque_jobs), len(jobs), target)


def supports_alpha(job: Job) -> bool:
    suffix = job.target.suffix.lower()
    if job.is_clip:
        return suffix in ALPHA_CLIP_SUFFIXES
    return suffix in VECTOR_SUFFIXES or WRITE_FORMATS[suffix].keeps_alpha
