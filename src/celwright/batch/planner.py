"""Planning a batch: the output path for each input."""

import os
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from celwright.errors import UsageError
from celwright.media.directories import describe_skipped, scan_directory
from celwright.media.image_reader import VIDEO_SUFFIXES, count_pages, is_video
from celwright.media.image_writer import VECTOR_SUFFIXES, check_suffix
from celwright.media.video.detection import CLIP_OUTPUT_SUFFIXES, is_clip

# What later commands append to a result's stem: suffixes, copy numbers and tags, with a tag last.
DERIVED_ENDING = r"(-\d+)?(\..*)?\.(cartoon|lines|toon|hatch|normals|depth|mask|lit)"
# Results with these tags are inputs of no command while their source is present.
FINAL_TAGS = (".lines", ".normals", ".depth", ".mask", ".lit")


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    is_clip: bool = False
    is_resumable: bool = False  # true in a batch of several inputs or a directory

    def __str__(self) -> str:
        return str(self.source)


@dataclass(frozen=True)
class ConversionRules:
    """The file types that a command reads and writes."""

    input_noun: str  # plural, for messages
    input_suffixes: Collection[str]
    output_suffixes: Collection[str]
    tag: str
    suffix: str | None = None  # of results that the user does not name; by default, the input's
    accepts_clips: bool = False
    makes_clips: bool = False  # from every input

    def is_clip(self, source: Path) -> bool:
        return self.makes_clips or (self.accepts_clips and is_clip(source))


class BatchPlan(NamedTuple):
    jobs: list[Job]
    skipped_summary: str | None = None


def is_directory_output(output: str) -> bool:
    return output.endswith(("/", os.sep)) or os.path.isdir(output) or not Path(output).suffix


def plan_jobs(inputs: Sequence[Path], output: str | None, rules: ConversionRules) -> BatchPlan:
    """Make one job for each input file. An output is named like `photo.TAG.jpg`, beside its input or in `output`."""
    if output == "-":
        raise UsageError("--output must be a file or a directory, not '-'; standard output is not supported")
    is_batch = len(inputs) > 1 or os.path.isdir(inputs[0])
    if output is not None and not is_directory_output(output):
        if is_batch:
            raise UsageError(f"{output}: several {rules.input_noun} need an output directory; end it with a slash")
        is_clip_input = rules.is_clip(inputs[0])
        if Path(output).suffix.lower() not in rules.output_suffixes:  # a clip's job refuses a still format itself
            check_suffix(Path(output), CLIP_OUTPUT_SUFFIXES if is_clip_input else rules.output_suffixes)
        return BatchPlan([Job(inputs[0], Path(output), is_clip_input)])
    candidates: dict[tuple[str, str], tuple[Path, Path]] = {}
    unsupported_files, result_count = [], 0
    for input_path in inputs:
        sources = [input_path]
        if os.path.isdir(input_path):
            scan = scan_directory(input_path, {*rules.input_suffixes, *(VIDEO_SUFFIXES if rules.accepts_clips else ())})
            sources = exclude_results(scan.files, rules.tag)
            unsupported_files += scan.skipped_files
            result_count += len(scan.files) - len(sources)
            # An unreadable or empty directory stays a job, so that its error is reported in order.
            sources = [*sources, *scan.unreadable_directories] or [input_path]
        for source in sources:
            subdirectory = Path() if source == input_path else source.parent.relative_to(input_path)
            directory = source.parent if output is None else Path(output, subdirectory)
            candidates.setdefault((os.path.realpath(source.parent), source.name), (source, directory))
    # A repeated glob also names the results of earlier runs, of this command and of the others.
    results = {normalize_path(directory / make_output_name(source, rules)) for source, directory in candidates.values()}
    all_sources = {source for source, _ in candidates.values()}
    pending = []
    for source, directory in candidates.values():
        is_derived = directory == source.parent and has_tag(source, rules.tag) and has_source(source, all_sources)
        if not is_derived and normalize_path(source) not in results:
            pending.append((source, directory))
    reserved = {normalize_path(source) for source, _ in pending}
    jobs = [
        Job(source, reserve_output_path(source, directory, rules, reserved), rules.is_clip(source), is_batch)
        for source, directory in pending
    ]
    return BatchPlan(jobs, describe_skipped(unsupported_files, result_count + len(candidates) - len(pending)))


def has_tag(path: Path, tag: str) -> bool:
    """Whether `path` is named like a result of the command `tag`, or like a result of such a result."""
    return bool(re.search(rf"\.{tag}({DERIVED_ENDING})?\Z", path.stem))


def has_source(result: Path, paths: Collection[Path]) -> bool:
    """Whether `paths` holds the input that `make_output_name` would have derived `result` from."""
    base = result.stem.rpartition(".")[0]
    stems = (base, re.sub(r"-\d+\Z", "", base))
    return any(result.parent / f"{stem}{suffix}" in paths for stem in stems for suffix in ("", result.suffix))


def exclude_results(files: Sequence[Path], tag: str) -> list[Path]:
    """Drop outputs tagged `tag`, and those with one of FINAL_TAGS whose source is in `files`."""
    paths = set(files)
    drawings = {path for path in files if path.stem.endswith(FINAL_TAGS) and has_source(path, paths)}
    return [path for path in files if not has_tag(path, tag) and path not in drawings]


def normalize_path(path: Path) -> str:
    """A key that is equal for paths that are one file on a case-insensitive or normalizing file system."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def make_output_name(source: Path, rules: ConversionRules, copy_suffix: str = "") -> str:
    """A suffix that changes stays in the name, so that a.gif and a.png never map to one output."""
    kept_suffixes, fallback_suffix = [rules.suffix] if rules.suffix else rules.output_suffixes, rules.suffix or ".png"
    if rules.accepts_clips and is_clip(source):
        kept_suffixes, fallback_suffix = CLIP_OUTPUT_SUFFIXES, ".mp4" if is_video(source) else ".webp"
    elif rules.accepts_clips and rules.suffix not in VECTOR_SUFFIXES and count_pages(source) > 1:
        kept_suffixes, fallback_suffix = (".tif", ".tiff"), ".tif"
    if source.suffix.lower() in kept_suffixes:
        return f"{source.stem}{copy_suffix}.{rules.tag}{source.suffix}"
    return f"{source.name}{copy_suffix}.{rules.tag}{fallback_suffix}"


def reserve_output_path(source: Path, directory: Path, rules: ConversionRules, reserved: set[str]) -> Path:
    target, number = directory / make_output_name(source, rules), 1
    while normalize_path(target) in reserved:
        number += 1
        target = directory / make_output_name(source, rules, f"-{number}")
    reserved.add(normalize_path(target))
    return target
