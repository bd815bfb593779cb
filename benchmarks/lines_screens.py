"""Score the ink on clip art under dot and line screens, and print the table of docs/figures.md.

python -m benchmarks.lines_screens PAIRS [MODEL]

PAIRS is a data set made with `--setting ink`. The screens share no code with the training augmentations.
"""

import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from celwright import LineExtractor
from celwright.dataset.pairs import read_pairs
from celwright.evaluation.scoring import compute_best_score, score_methods
from celwright.parallel import get_thread_count

PITCHES = (4, 6, 8, 12)
MAX_TONE = 0.6  # the coverage of the screen on a black fill


def read_screened_pair(pair, seed, shape, pitch):
    """Replace the fills by a black screen at a random angle, whose coverage follows their darkness."""
    rgb, ink = pair.read()
    fills = cv2.morphologyEx(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.MORPH_CLOSE, np.ones((7, 7)))
    angle, (rows, columns) = np.random.default_rng(seed).uniform(0, np.pi), np.indices(ink.shape) * 2 * np.pi / pitch
    waves = np.cos(rows * np.cos(angle) + columns * np.sin(angle))
    if shape == "Dots":
        waves += np.cos(columns * np.cos(angle) - rows * np.sin(angle))
    thresholds = np.quantile(waves[::7, ::7], MAX_TONE * np.linspace(1, 0, 256))
    gray = np.where((waves < thresholds[fills]) & (fills < 250), 0, 255 - ink).astype(np.uint8)
    return np.dstack([gray] * 3), ink


def main(directory, model="fast"):
    pairs, extractor = read_pairs(Path(directory)), LineExtractor(kind="ink", model=model, threads=1)

    def compute_f_score(readers):
        methods = {"model": lambda cartoon: [extractor(cartoon).coverage()]}
        statistics = score_methods(readers, methods, get_thread_count(None), lambda stage, done, total: None)
        return f"{compute_best_score(statistics['model']).f_score:.3f}"

    print(f"{len(pairs)} images; without a screen: {compute_f_score([pair.read for pair in pairs])}\n")
    print(f"| Pitch in pixels | {' | '.join(map(str, PITCHES))} |\n|---{'|---:' * len(PITCHES)}|")
    for shape in ("Dots", "Lines"):
        scores = [
            compute_f_score([partial(read_screened_pair, pair, seed, shape, pitch) for seed, pair in enumerate(pairs)])
            for pitch in PITCHES
        ]
        print(f"| {shape} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
