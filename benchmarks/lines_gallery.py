"""Draw cartoons' lines beside Canny's and XDoG's: docs/images/lines.jpg, or a sheet of your own images.

python -m benchmarks.lines_gallery [SHEET CARTOON...]
"""

import sys

import numpy as np
from PIL import Image

from benchmarks.sheets import ROOT, make_cell, open_rgb, save_sheet
from celwright import draw_mesh, extract_lines
from celwright.evaluation.baselines import detect_canny, detect_xdog

CANNY, XDOG = 11, 13  # the index of a mid-range setting of each
SIZE = (300, 280)


def make_row(cartoon):
    images = {kind: extract_lines(cartoon, kind=kind).to_image() for kind in ("all", "ink", "form")}
    masks = {"Canny": detect_canny(np.asarray(cartoon))[CANNY], "XDoG": detect_xdog(np.asarray(cartoon))[XDOG]}
    images |= {name: Image.fromarray(~mask).convert("RGB") for name, mask in masks.items()}
    return [make_cell(image, SIZE, name, center=0.3) for name, image in ({"cartoon": cartoon} | images).items()]


def load_samples():
    yield from (open_rgb(ROOT / "examples" / "references" / f"{name}.png") for name in ("house", "diver", "sailing"))
    yield draw_mesh(ROOT / "examples" / "meshes" / "cow.off", turn=35, size=640, shade="toon", lines="none").to_image()
    yield open_rgb(ROOT / "examples" / "astronaut.jpg")


def main(sheet="lines", *paths):
    save_sheet(sheet, [make_row(cartoon) for cartoon in (map(open_rgb, paths) if paths else load_samples())])


if __name__ == "__main__":
    main(*sys.argv[1:])
