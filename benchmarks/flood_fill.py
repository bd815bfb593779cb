"""Flood fills of coloring pages: `python -m benchmarks.flood_fill DIRECTORY [CLIP_ART PORTRAITS]`.

DIRECTORY holds RGBA PNG files whose alpha is the subject's mask. celwright receives only their RGB channels.
With the `png` directory of Debian's `openclipart-png` and that of the portraits, the test set is written there first.
"""

import io
import sys
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
from PIL import Image

import celwright
from celwright.cartoon.options import CartoonOptions
from celwright.cartoon.outputs.sticker import compute_subject_alpha
from celwright.media.image_reader import read_image

# The first ten files under `animals` and `people`, by the SHA-256 of their names, that have sides of 256 to 1200
# pixels, and are 20 to 80% opaque and under 5% translucent.
CLIP_ART_NAMES = (
    "people/roller_blader_ganson.png",
    "animals/mammals/horses/cavallo_architetto_franc_05.png",
    "people/clothing/mitten_nathan_eady_01.png",
    "animals/birds/turkey_on_platter_01.png",
    "people/man_face_darek_adamkiewi_01.png",
    "animals/mammals/rhinoceros_3d_architetto_01.png",
    "animals/mammals/squeek_peterm_.png",
    "animals/mammals/housecats/gatto_cat_architetto_fra_01.png",
    "animals/birds/tacchino_architetto_fran_01.png",
    "people/handel_ganson.png",
)
# The ten of the 30 test portraits with the lowest mean CIELAB gradient in the upper halves of their outer eighths.
PORTRAIT_NAMES = [f"interfaces_{number:03}.webp" for number in (24, 33, 39, 42, 51, 72, 75, 87, 90, 96)]

BAND_FRACTION = 0.015  # of the short side; pixels this near to the mask's border are not scored
MAX_LEAK, MIN_REACH = 0.02, 0.9


def fill_background(gray, background):
    """Fill the 8-connected pixels lighter than 50%, from the innermost point of each part of `background`."""
    regions = cv2.connectedComponents((gray > 127).view(np.uint8))[1]
    part_count, parts = cv2.connectedComponents(background.view(np.uint8))
    depth = cv2.distanceTransform(np.pad(background, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1] * (regions > 0)
    seeds = [regions.flat[np.argmax(depth * (parts == part))] for part in range(1, part_count)]
    return np.isin(regions, seeds) & (regions > 0)


def score_page(gray, mask):
    """Return the filled fractions of the subject and of the background, and the fill."""
    band = BAND_FRACTION * min(mask.shape)
    subject, background = (cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) > band for side in (mask, ~mask))
    parts = cv2.connectedComponents(background.view(np.uint8))[1]
    background &= np.isin(parts, np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]]))  # not the holes
    filled = fill_background(gray, background)
    return filled[subject].mean(), filled[background].mean(), filled


def render_pdf(drawing):
    """Rasterize at twice the drawing's size, about 200 DPI."""
    [page] = pypdfium2.PdfDocument(io.BytesIO(drawing.to_pdf()))
    return page.render(2 * 96 / 72).to_pil()


def write_test_set(directory, clip_art, portraits):
    """A mask is the file's own alpha, or else that of the sticker segmenter."""
    Path(directory).mkdir(exist_ok=True)
    for path in [Path(clip_art, name) for name in CLIP_ART_NAMES] + [Path(portraits, name) for name in PORTRAIT_NAMES]:
        alpha = compute_subject_alpha(image := read_image(path), CartoonOptions(), 1)
        Image.fromarray(np.dstack([image.composite_on_white(), alpha])).save(Path(directory, f"{path.stem}.png"))


def main(directory):
    passed = {"PNG": 0, "PNG, closed": 0, "PDF, closed": 0}
    paths = sorted(Path(directory).glob("*.png"))
    for path in paths:
        rgba = np.asarray(Image.open(path))
        plain, closed = (celwright.extract_lines(rgba[..., :3], closed=closed) for closed in (False, True))
        cells = []
        for name, page in zip(passed, (plain.to_image(), closed.to_image(), render_pdf(closed)), strict=True):
            mask = cv2.resize(rgba[..., 3], page.size) > 127
            leak, reach, _ = score_page(np.asarray(page.convert("L")), mask)
            passed[name] += int(leak <= MAX_LEAK and reach >= MIN_REACH)
            cells.append(f"{name}: {leak:6.1%} {reach:6.1%}")
        print(f"{path.stem:32.32}", *cells, sep="   ")
    print(f"Passed, of {len(paths)}: {passed}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        write_test_set(*sys.argv[1:])
    main(sys.argv[1])
