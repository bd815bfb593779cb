"""The protocol's score table, score plot and sample sheet."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from celwright.array_types import FloatArray
from celwright.evaluation.baselines import detect_canny
from celwright.evaluation.scoring import compute_best_score, find_best_setting, format_score_table
from celwright.media.files import atomic_write

FoldResult = dict[str, FloatArray]  # one fold's match statistics for each method, and its sample images
ProtocolResults = dict[tuple[str, int], list[FoldResult]]  # by experiment and epochs
FILTERS = ("Canny", "Blank page")
PLOTS = (("f_score", "F-score", "Canny"), ("psnr", "PSNR", "Blank page"))  # Score field, label, baseline


def write_report(directory: Path, results: ProtocolResults) -> list[Path]:
    names, epochs = (list(dict.fromkeys(part)) for part in zip(*results, strict=True))
    statistics = {}
    for name in names:
        rows = [(f"{count} epochs", count, "model") for count in epochs] + [(key, epochs[0], key) for key in FILTERS]
        statistics[name] = {row: np.sum([fold[key] for fold in results[name, count]], 0) for row, count, key in rows}
    table = "\n\n".join(format_score_table(name.capitalize(), rows) for name, rows in statistics.items())
    paths = [directory / name for name in ("table.md", "plot.png", "sheet.png")]
    with atomic_write(paths[0]) as stream:
        stream.write(f"{table}\n".encode())
    figures = plot_scores(statistics, epochs), plot_samples(results, statistics, epochs)
    for path, figure in zip(paths[1:], figures, strict=True):
        with atomic_write(path) as stream:
            figure.savefig(stream, format="png")
    return paths


def plot_scores(statistics: dict[str, dict[str, FloatArray]], epochs: list[int]) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    for axes, (metric, label, baseline) in zip(figure.subplots(1, 2), PLOTS, strict=True):
        for name, rows in statistics.items():
            values = {row: getattr(compute_best_score(counts), metric) for row, counts in rows.items()}
            [line] = axes.plot(epochs, list(values.values())[: len(epochs)], "o-", label=name)
            axes.axhline(values[baseline], color=line.get_color(), linestyle=":")
        axes.set(xlabel="Epochs", xticks=epochs, title=f"{label} (dotted: {baseline})")
        axes.legend()
    return figure


def plot_samples(results: ProtocolResults, statistics: dict[str, dict[str, FloatArray]], epochs: list[int]) -> Figure:
    rows = []
    for name in statistics:
        stages, setting = [results[name, count][0] for count in epochs], find_best_setting(statistics[name]["Canny"])
        for index, (cartoon, truth) in enumerate(zip(stages[0]["cartoons"], stages[0]["truths"], strict=True)):
            drawn = {f"{count} epochs": ~stage["drawn"][index] for count, stage in zip(epochs, stages, strict=True)}
            rows.append({name: cartoon, "truth": ~truth, "Canny": 255 * ~detect_canny(cartoon)[setting], **drawn})
    figure = Figure((2.6 * len(rows[0]), 2.8 * len(rows)), layout="constrained")
    for line, row in zip(figure.subplots(len(rows), len(rows[0])), rows, strict=True):
        for axes, (title, image) in zip(line, row.items(), strict=True):
            axes.imshow(image, cmap="gray", vmin=0, vmax=255)
            axes.set_title(title)
            axes.set_axis_off()
    return figure
