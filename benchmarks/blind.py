"""Blind tests: two directories of cartoons side by side, and which reference or style a result was made from.

python -m benchmarks.blind sheets PHOTOS OURS THEIRS SHEETS KEY.json
python -m benchmarks.blind references PHOTOS SHEETS KEY.json color|gray CARTOONS...
python -m benchmarks.blind styles PHOTOS SHEETS KEY.json
python -m benchmarks.blind score KEY.json VERDICTS.csv [NAME ...]

Cartoons are paired with their photos by name. A sheet's references come from four of the CARTOONS, each a pattern for
the files of one style. Give the judge only the SHEETS directory and the question. Each row of its verdicts is a sheet's
number, then left, right or tie, a reference's letter, or a built-in style's name.
Names of photos limit the score to those.
"""

import csv
import glob
import json
import random
import sys
from pathlib import Path

from PIL import ImageOps

import celwright
from benchmarks.sheets import make_cell, make_sheet, open_rgb
from support.images import EXAMPLES

QUESTION = "Which would you rather post as a cartoon of this photo?"
REFERENCE_QUESTION = "Which of the references, a to d, gave its style to the result?"
SIDE, PHOTO_SIDE, REFERENCE_SIDE = 720, 340, 380
SIDES, LETTERS = ("left", "right"), "abcd"


def index_by_stem(directory):
    return {path.stem: path for path in sorted(Path(directory).iterdir())}


def create_sheet_directory(directory, key_file):
    if Path(key_file).resolve().is_relative_to(Path(directory).resolve()):
        sys.exit("the key must lie outside the directory of sheets")
    Path(directory).mkdir(parents=True)
    return Path(directory)


def assign_positions(names, positions):
    """Shuffle and number `names`, using each of `positions` equally often to cancel the judge's position bias."""
    balanced = [positions[index % len(positions)] for index in range(len(names))]
    shuffled = (random.sample(list(items), len(items)) for items in (names, balanced))
    return enumerate(zip(*shuffled, strict=True), 1)


def write_reference_sheets(photos, directory, key_file, mode, *patterns):
    photos, directory, key = index_by_stem(photos), create_sheet_directory(directory, key_file), {}
    styles, size = [sorted(glob.glob(pattern)) for pattern in patterns], (REFERENCE_SIDE, REFERENCE_SIDE)
    for number, (name, letter) in assign_positions(photos, LETTERS):
        chosen = dict(zip(LETTERS, map(random.choice, random.sample(styles, len(LETTERS))), strict=True))
        result = ImageOps.contain(celwright.cartoonize(photos[name], Path(chosen[letter])), (2 * REFERENCE_SIDE, 520))
        cells = [make_cell(open_rgb(path), size, label) for label, path in chosen.items()]
        sheet = make_sheet([[make_cell(result, result.size, "result")], cells[:2], cells[2:]])
        sheet.convert({"color": "RGB", "gray": "L"}[mode]).save(directory / f"{number:02}.png")
        key[number] = {"photo": name, "ours": letter, "reference": Path(chosen[letter]).name}
    Path(key_file).write_text(json.dumps(key, indent=1), encoding="utf-8")
    print(REFERENCE_QUESTION)


def write_style_sheets(photos, directory, key_file):
    """The legend shows every style on two sample photos."""
    photos, directory, key = index_by_stem(photos), create_sheet_directory(directory, key_file), {}
    styles, size = list(celwright.styles()), (310, 310)
    for sample in ("astronaut", "mountains"):
        cells = [make_cell(celwright.cartoonize(EXAMPLES / f"{sample}.jpg", name), size, name) for name in styles]
        make_sheet([cells[:4], cells[4:8], cells[8:]]).save(directory / f"legend-{sample}.png")
    for number, (name, style) in assign_positions(photos, styles):
        images = {"photo": open_rgb(photos[name]), "result": celwright.cartoonize(photos[name], style)}
        size = ImageOps.contain(images["photo"], (630, 630)).size
        row = [make_cell(image, size, label) for label, image in images.items()]
        make_sheet([row]).save(directory / f"{number:02}.png")
        key[number] = {"photo": name, "ours": style}
    Path(key_file).write_text(json.dumps(key, indent=1), encoding="utf-8")
    print("Which style of the legend does the result have?")


def write_comparison_sheets(photos, ours, theirs, directory, key_file):
    photos, ours, theirs = map(index_by_stem, (photos, ours, theirs))
    directory, key = create_sheet_directory(directory, key_file), {}
    for number, (name, side) in assign_positions(ours, SIDES):
        pair = [open_rgb(ours[name]), open_rgb(theirs[name])][:: 1 if side == "left" else -1]
        photo = ImageOps.contain(open_rgb(photos[name]), (2 * PHOTO_SIDE, PHOTO_SIDE))
        size = ImageOps.contain(pair[0], (SIDE, SIDE)).size
        row = [make_cell(image, size, label) for image, label in zip(pair, SIDES, strict=True)]
        make_sheet([[make_cell(photo, photo.size, "photo")], row]).save(directory / f"{number:02}.png")
        key[number] = {"photo": name, "ours": side}
    Path(key_file).write_text(json.dumps(key, indent=1), encoding="utf-8")
    print(QUESTION)


def print_score(key_file, verdicts_file, *names):
    key = json.loads(Path(key_file).read_text(encoding="utf-8"))
    with open(verdicts_file, encoding="utf-8-sig", newline="") as stream:
        verdicts = {int(row[0]): row[1].strip().lower() for row in csv.reader(stream) if row}
    points = []
    for number, entry in key.items():
        verdict = verdicts.get(int(number))
        allowed = (*SIDES, "tie") if entry["ours"] in SIDES else (*LETTERS, *celwright.styles())
        if verdict not in allowed:
            sys.exit(f"sheet {number} needs one of these verdicts: {', '.join(allowed)}")
        if not names or entry["photo"] in names:
            points.append(0.5 if verdict == "tie" else verdict == entry["ours"])
    print(f"ours chosen on {sum(points):g} of {len(points)} ({sum(points) / len(points):.0%}); ties count as half")


if __name__ == "__main__":
    commands = {"sheets": write_comparison_sheets, "references": write_reference_sheets, "score": print_score}
    commands["styles"] = write_style_sheets
    commands[sys.argv[1]](*sys.argv[2:])
