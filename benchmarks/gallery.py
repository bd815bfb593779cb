"""Draw the cartoons in docs/images.

python -m benchmarks.gallery WALLPAPERS

WALLPAPERS holds the photos of Debian's lomiri-wallpapers-16.04 and -20.04.
"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

import celwright
from benchmarks.sheets import ROOT, make_cell, open_rgb, save_sheet
from support.server import open_browser_page, run_server

PHOTOS = [ROOT / "examples" / f"{name}.jpg" for name in ("astronaut", "coffee", "mountains")]
REFERENCES = [ROOT / "examples" / "references" / f"{name}.png" for name in ("house", "sailing", "swan", "diver")]


def draw_references():
    size, blank = (280, 230), Image.new("RGB", (280, 130), "white")
    headers = [make_cell(blank, blank.size, label) for label in ("photo", "default style")]
    headers += [ImageOps.pad(open_rgb(path), blank.size, color="white") for path in REFERENCES]
    cartoons = [
        [open_rgb(photo), *(celwright.cartoonize(photo, style) for style in (None, *REFERENCES))] for photo in PHOTOS
    ]
    save_sheet("references", [headers, *([make_cell(image, size) for image in row] for row in cartoons)])


def draw_styles():
    rows = []
    for photo, size in ((PHOTOS[0], (240, 220)), (PHOTOS[2], (240, 165))):
        cells = [make_cell(celwright.cartoonize(photo, name), size, name) for name in celwright.styles()]
        rows += [cells[:6], cells[6:]]
    save_sheet("styles", rows)


def draw_controls():
    shown, size = {"strength": PHOTOS[0], "ink": PHOTOS[1], "color": PHOTOS[2]}, (360, 300)
    rows = [
        [make_cell(celwright.cartoonize(photo, **{name: level}), size, f"--{name} {level}") for level in (0, 1, 2)]
        for name, photo in shown.items()
    ]
    save_sheet("controls", rows)


def draw_scale(path, center=(0.485, 0.58)):
    photo = open_rgb(path)
    thumbnail = ImageOps.contain(photo, (640, 640))
    large, size = celwright.cartoonize(photo), thumbnail.size
    left, top = (round(share * side - part / 2) for share, side, part in zip(center, photo.size, size, strict=True))
    box = (left, top, left + size[0], top + size[1])
    reduced = make_cell(large, size, f"cartoon of {photo.width}x{photo.height}, reduced")
    crops = [make_cell(photo.crop(box), size, "photo at 100%"), make_cell(large.crop(box), size, "cartoon at 100%")]
    small = make_cell(celwright.cartoonize(thumbnail), size, "cartoon of the thumbnail")
    save_sheet("scale", [[small, reduced], crops])


def draw_gallery(directory):
    hills, dogs, stream, sun = (
        open_rgb(directory / f"{name}_by_Aitzol_Berasategi.jpg") for name in ("aitzgorri", "friends", "life", "sunset")
    )
    size, astronaut, rows = (460, 330), open_rgb(PHOTOS[0]), []
    dogs = dogs.crop((0, dogs.height // 6, dogs.width, dogs.height * 2 // 3))
    for photo in (astronaut, open_rgb(PHOTOS[1]), dogs, hills):
        cartoons = [make_cell(celwright.cartoonize(photo, model=model), size, model) for model in ("best", "fast")]
        rows.append([make_cell(photo, size, "photo"), *cartoons])
    save_sheet("gallery", rows)
    far = ImageOps.expand(astronaut, 700, "silver")
    face, cat = (800, 720, 1060, 940), open_rgb(ROOT / "examples" / "cat.jpg")
    pairs = [[image.crop(face) for image in (far, celwright.cartoonize(far))]]
    pairs += [[photo, celwright.cartoonize(photo)] for photo in (stream, sun, cat)]
    save_sheet("failures", [[make_cell(image, (345, 260)) for image in row] for row in zip(*pairs, strict=True)])


def draw_page():
    with tempfile.TemporaryDirectory() as directory, run_server(directory) as server, open_browser_page() as tab:
        tab.goto(server.address)
        tab.get_by_role("button", name="mountains").click()
        tab.wait_for_selector(f".styles label:nth-child({len(celwright.styles())}) img")
        for _ in range(6):
            tab.get_by_role("slider", name="Compare").press("ArrowRight")
        tab.get_by_role("slider", name="Compare").blur()
        save_sheet("page", [[Image.open(io.BytesIO(tab.screenshot()))]])


if __name__ == "__main__":
    draw_references()
    draw_styles()
    draw_controls()
    draw_scale(Path(sys.argv[1], "Kleiber_by_Lukas_Baubkus.jpg"))
    draw_gallery(Path(sys.argv[1]))
    draw_page()
