"""Scoring of line drawings against ground truth: F-score, precision, recall and PSNR. Needs no PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import AnyArray, BoolArray, FloatArray, UInt8Array
from celwright.dataset.pairs import read_pairs
from celwright.errors import CelwrightError
from celwright.evaluation.baselines import BASELINES
from celwright.imgproc.metrics import count_matches, dilate_mask, f_score_from_counts
from celwright.lines.api import LineExtractor
from celwright.lines.options import LineOptions
from celwright.parallel import get_thread_count, imap_parallel
from celwright.progress import ProgressCallback

PairReader = Callable[[], tuple[UInt8Array, UInt8Array]]  # returns a cartoon and its true line coverage
LineMethod = Callable[[UInt8Array], list[AnyArray]]  # a cartoon to one coverage map per parameter setting
MIN_EDGE_CONTRAST = 6  # 8-bit levels, within a 3x3 window


class Score(NamedTuple):
    f_score: float
    precision: float
    recall: float
    edgeless_recall: float  # of the true lines that have no edge in the cartoon
    psnr: float


class MatchStatistics(NamedTuple):
    """Summable over images. A method's statistics are an array with one such row per parameter setting."""

    correct: float  # this and the next five are pixel counts
    predicted: float
    recalled: float
    expected: float
    edgeless_recalled: float
    edgeless: float
    psnr_sum: float
    image_count: float


def find_edgeless_lines(cartoon: UInt8Array, truth: UInt8Array) -> BoolArray:
    contrast = cv2.morphologyEx(cartoon, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(2)
    return (truth > 127) & ~dilate_mask(contrast >= MIN_EDGE_CONTRAST)


def compute_match_statistics(coverage: UInt8Array, truth: UInt8Array, edgeless: BoolArray) -> MatchStatistics:
    """Compare one image's `coverage` (uint8, or a boolean mask) with `truth`."""
    levels = coverage * np.uint8(255) if coverage.dtype == bool else coverage
    predicted, psnr = levels > 127, min(cv2.PSNR(levels, truth), 100)
    edgeless_counts = np.count_nonzero(edgeless & dilate_mask(predicted)), np.count_nonzero(edgeless)
    return MatchStatistics._make([*count_matches(predicted, truth > 127), *edgeless_counts, psnr, 1])


def compute_score(row: FloatArray) -> Score:
    """Score a row of summed `MatchStatistics`. Pixels are pooled over the images, and PSNR is averaged."""
    sums = MatchStatistics(*row)
    f_score = f_score_from_counts(np.array([sums.correct, sums.predicted, sums.recalled, sums.expected]))
    precision, recall = sums.correct / max(sums.predicted, 1), sums.recalled / max(sums.expected, 1)
    edgeless_recall = sums.edgeless_recalled / max(sums.edgeless, 1)
    return Score(f_score, precision, recall, edgeless_recall, sums.psnr_sum / sums.image_count)


def find_best_setting(statistics: FloatArray) -> int:
    return int(np.argmax([compute_score(row).f_score for row in statistics]))


def compute_best_score(statistics: FloatArray) -> Score:
    return compute_score(statistics[find_best_setting(statistics)])


def score_methods(
    pairs: Sequence[PairReader], methods: dict[str, LineMethod], threads: int, progress: ProgressCallback
) -> dict[str, FloatArray]:
    """Return each method's `MatchStatistics`, summed over `pairs`."""

    def score_pair(read: PairReader) -> dict[str, FloatArray]:
        cartoon, truth = read()
        score = partial(compute_match_statistics, truth=truth, edgeless=find_edgeless_lines(cartoon, truth))
        return {name: np.array([*map(score, method(cartoon))]) for name, method in methods.items()}

    totals: dict[str, FloatArray] = {}
    for done, statistics in enumerate(imap_parallel(score_pair, pairs, threads), 1):
        totals = {name: totals.get(name, 0) + rows for name, rows in statistics.items()}
        progress("scoring", done, len(pairs))
    return totals


def format_score_table(heading: str, statistics: dict[str, FloatArray]) -> str:
    """Format each method's best score as a row of a Markdown table."""
    rows = [f"| {heading} | F-score | Precision | Recall | Recall without an edge | PSNR |", "|---" + "|---:" * 5 + "|"]
    for name, counts in statistics.items():
        *rates, psnr = compute_best_score(counts)
        rows.append(f"| {name} | {' | '.join(f'{rate:.3f}' for rate in rates)} | {psnr:.1f} |")
    return "\n".join(rows)


def evaluate_model(
    directory: Path, folds: list[int], only: str, options: LineOptions, threads: int | None, progress: ProgressCallback
) -> str:
    """Tabulate the model and the baselines, on the pairs in `folds` (all if empty) whose source starts with `only`."""
    pairs = [pair for pair in read_pairs(directory) if pair.source.startswith(only)]
    pairs = [pair for pair in pairs if not folds or pair.fold in folds]
    if len({pair.kind for pair in pairs}) != 1:
        raise CelwrightError(f"{directory}: has {'both form and ink pairs' if pairs else 'no pairs that match'}")
    extractor = LineExtractor.from_options(replace(options, kind=pairs[0].kind), threads)
    methods: dict[str, LineMethod] = {"The model": lambda cartoon: [extractor(cartoon).coverage()], **BASELINES}
    statistics = score_methods([pair.read for pair in pairs], methods, get_thread_count(threads), progress)
    return format_score_table(f"{len(pairs)} {pairs[0].kind} pairs", statistics)
