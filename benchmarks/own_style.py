"""Draw docs/images/own-style.jpg.

python -m benchmarks.own_style LABEL REFERENCE TUNED_MODEL [LABEL REFERENCE TUNED_MODEL ...]
"""

import sys
from itertools import batched, product

import celwright
from benchmarks.gallery import PHOTOS
from benchmarks.sheets import make_cell, save_sheet


def main(*arguments):
    rows = []
    for label, reference, model in batched(arguments, 3, strict=True):
        variants = {f"one {label} as --style": {"style": reference}, "tuned": {"model": model}}
        cases = product(PHOTOS[::2], variants.items())
        rows.append([make_cell(celwright.cartoonize(photo, **args), (380, 340), name) for photo, (name, args) in cases])
    save_sheet("own-style", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
