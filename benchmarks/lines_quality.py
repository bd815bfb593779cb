"""Score the form lines on meshes that the model never saw, and print the tables of docs/figures.md.

python -m benchmarks.lines_quality MESHES PAIRS FOLD [PACK]

PAIRS is the data set that the model was trained on, FOLD a fold that was held out, and PACK a subdirectory of MESHES
held out whole. The images are those of `celwright draw` with its defaults, from three sides.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from celwright import LineExtractor, draw_mesh
from celwright.dataset.pairs import read_pairs
from celwright.evaluation.baselines import detect_canny, detect_xdog
from celwright.evaluation.scoring import format_score_table, score_methods
from celwright.parallel import get_thread_count

SIZES = (512, 1024)
TURNS = (0, 40, 90)


def render_pair(path, size, turn):
    drawing = draw_mesh(path, size=size, turn=turn, shade="toon", threads=1)
    return np.asarray(drawing.fill.composite_on_white()), drawing.coverage()


def main(meshes, pairs, fold, pack=None):
    folds = {pair.source: pair.fold for pair in read_pairs(Path(pairs))}
    in_pack = [name for name in folds if pack and name.startswith(f"{pack}/")]
    groups = {"families": [name for name in folds if folds[name] == int(fold) and name not in in_pack], pack: in_pack}
    extractor = LineExtractor(kind="form", threads=1)
    methods = {"celwright": lambda cartoon: [extractor(cartoon).coverage()], "Canny": detect_canny, "XDoG": detect_xdog}
    for size in SIZES:
        for group, names in groups.items():
            readers = [partial(render_pair, Path(meshes, name), size, turn) for name in names for turn in TURNS]
            if readers:
                statistics = score_methods(readers, methods, get_thread_count(None), lambda stage, done, total: None)
                print(format_score_table(f"{group}, {len(readers)} images of {size}", statistics) + "\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
