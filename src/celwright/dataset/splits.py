"""Grouped k-fold splits: a family of variants of one mesh stays in one fold."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np

from celwright.errors import CelwrightError, translate_errors


def read_listing(path: Path) -> dict[str, dict[str, str]]:
    """The rows of a CSV file, keyed by the `file` column."""
    with (
        translate_errors(path, "not CSV in UTF-8", ValueError, csv.Error),
        path.open(encoding="utf-8-sig", newline="") as stream,
    ):
        rows = csv.DictReader(stream, restval="", skipinitialspace=True)
        rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or []]
        if not {"file", "family"} <= set(rows.fieldnames):
            raise CelwrightError(f"{path}: needs the columns file and family, with commas between")
        return {PureWindowsPath(row["file"].strip()).as_posix(): row for row in rows}


def get_family(source_name: str, listing: dict[str, dict[str, str]]) -> str:
    """The listed family, or else the directory and the first word of the name, which poses and recolors share."""
    path = PurePosixPath(source_name)
    word = re.match(r"[\W_]*([^\W\d_]+|\d*)", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem).casefold())
    listed_family = listing.get(source_name, {}).get("family", "").strip().casefold()
    return listed_family or (path.parent / (word[1] if word else "")).as_posix()


def assign_folds(families: Sequence[str], fold_count: int, seed: int) -> dict[str, int]:
    """Map each family to a fold, given each mesh's family: largest family first, each to the smallest fold."""
    sizes, fold_sizes, assignment = Counter(families), np.zeros(fold_count, int), {}
    names = sorted(sizes)
    shuffled = [names[index] for index in np.random.default_rng(seed).permutation(len(names))]
    for name in sorted(shuffled, key=lambda name: -sizes[name]):
        assignment[name] = int(fold_sizes.argmin())
        fold_sizes[assignment[name]] += sizes[name]
    return assignment
