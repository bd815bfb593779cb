"""The figures of color SVG, layers and stickers.

python -m benchmarks.outputs svg|layers|stickers DIRECTORY PHOTO...   # files are written to DIRECTORY
python -m benchmarks.outputs cookbook                                 # the images in docs/images
"""

import io
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import resvg_py
import vtracer
from PIL import Image

import celwright
from benchmarks.sheets import make_cell, open_rgb, save_sheet
from celwright.cartoon.options import CartoonOptions
from celwright.cartoon.outputs.poster import FILL_TOLERANCE, Poster
from celwright.cartoon.outputs.separation import SeparatedCartoon
from celwright.cartoon.outputs.svg import render_color_svg
from celwright.cartoon.pipeline import make_pipeline
from celwright.media.image_reader import read_image
from celwright.strokes.regions import trace_regions
from support.images import EXAMPLES, abs_difference, compose_layers

COLOR_COUNT = 16
VTRACER_PARAMETERS = (
    *("colormode", "hierarchical", "mode", "filter_speckle", "color_precision", "layer_difference"),
    *("corner_threshold", "length_threshold", "max_iterations", "splice_threshold", "path_precision"),
)
VTRACER_EXACT = {"filter_speckle": 0, "color_precision": 8, "layer_difference": 0, "path_precision": 1}
VTRACER_SETTINGS = {
    "vtracer, defaults": {},
    "vtracer, every color and speck, splines": VTRACER_EXACT,
    "vtracer, every color and speck, polygons": VTRACER_EXACT | {"mode": "polygon"},
    "vtracer, specks under 4 pixels dropped, pixel outlines": VTRACER_EXACT | {"mode": "none", "filter_speckle": 2},
}
GIMP_SCRIPT = """(let* ((image (car (gimp-file-load RUN-NONINTERACTIVE "{0}" ""))))
  (for-each (lambda (layer) (gimp-message (car (gimp-item-get-name layer))))
    (vector->list (cadr (gimp-image-get-layers image))))
  (file-png-save-defaults RUN-NONINTERACTIVE image (car (gimp-image-flatten image)) "{0}.png" ""))"""


def render_svg(svg, width=None):
    return Image.open(io.BytesIO(resvg_py.svg_to_bytes(svg, width=width))).convert("RGBA")


def time_cpu(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def trace_raster(png):
    """celwright's tracer alone, on the input that vtracer gets."""
    image = Image.open(io.BytesIO(png)).quantize(COLOR_COUNT, Image.Quantize.MAXCOVERAGE)
    colors = np.reshape(image.getpalette(), (-1, 3)).astype(np.uint8)
    regions = trace_regions(np.asarray(image) + 1, image.size, FILL_TOLERANCE)
    return render_color_svg(Poster(image.size, 1, regions, colors, None, None))


def measure_svg(directory, photos):
    pipeline, rows = make_pipeline(CartoonOptions(), 1), {}
    for index, photo in enumerate(photos):
        cartoon = SeparatedCartoon(pipeline, image := read_image(photo))
        if index == 0:
            Poster.from_cartoon(cartoon, image, COLOR_COUNT)  # loads the kernels
        poster, poster_seconds = time_cpu(Poster.from_cartoon, cartoon, image, COLOR_COUNT)
        svg, svg_seconds = time_cpu(render_color_svg, poster)
        (directory / f"{photo.stem}.svg").write_text(svg)
        (raster := poster.rasterize().to_image()).save(png := io.BytesIO(), "PNG")
        results = {"celwright, from the network's output": (svg, poster_seconds + svg_seconds)}
        results["celwright's tracer on the raster"] = time_cpu(trace_raster, png.getvalue())
        for name, settings in VTRACER_SETTINGS.items():
            # vtracer 0.6.15 crashes on keyword arguments under Python 3.14.
            arguments = [settings.get(parameter) for parameter in VTRACER_PARAMETERS]
            results[name] = time_cpu(vtracer.convert_raw_image_to_svg, png.getvalue(), "png", *arguments)
        for name, (svg, seconds) in results.items():
            psnr = cv2.PSNR(np.asarray(raster), np.asarray(compose_layers([render_svg(svg)], "white").convert("RGB")))
            rows.setdefault(name, []).append((psnr, len(svg) / 1000, seconds))
    print("| Method | Mean dB | Lowest dB | Mean kB | Mean CPU seconds |\n|---|---|---|---|---|")
    for name, values in rows.items():
        psnr, size, seconds = np.mean(values, 0)
        print(f"| {name} | {psnr:.1f} | {min(values)[0]:.1f} | {size:.0f} | {seconds:.2f} |")


def measure_layers(directory, photos):
    """GIMP 2.10 flattens each PSD, and Krita each OpenRaster file. Prints the largest errors."""
    cartoonizer = celwright.Cartoonizer(threads=1)
    for photo in photos:
        psd, ora = (cartoonizer.convert(photo, directory / f"{photo.stem}{end}", True) for end in (".psd", ".ora"))
        subprocess.run(["gimp-console", "-idf", "-b", GIMP_SCRIPT.format(psd), "-b", "(gimp-quit 0)"], check=True)
        subprocess.run(["xvfb-run", "-a", "krita", ora, "--export", "--export-filename", f"{ora}.png"], check=True)
        flat = cartoonizer(photo)
        print(photo.name, *(abs_difference(open_rgb(f"{path}.png"), flat).max() for path in (psd, ora)), flush=True)


def make_stickers(directory, photos):
    cartoonizer = celwright.Cartoonizer(background="transparent", border=12, threads=1)
    for photo in photos:
        sticker, seconds = time_cpu(cartoonizer, photo)
        compose_layers([sticker], "steelblue").save(directory / f"{photo.stem}.png")
        print(f"{photo.name}: {seconds:.1f} CPU seconds", flush=True)


def make_cookbook_images():
    astronaut, coffee, size = EXAMPLES / "astronaut.jpg", EXAMPLES / "coffee.jpg", (200, 200)
    posters = {count: render_svg(celwright.Cartoonizer(colors=count, threads=1).to_svg(coffee)) for count in (24, 8, 4)}
    save_sheet("poster", [[make_cell(image, size, f"{count} colors") for count, image in posters.items()]])
    layers = celwright.Cartoonizer(threads=1).to_layers(astronaut)
    save_sheet("layers", [[make_cell(compose_layers([image], "white"), size, name) for name, image in layers.items()]])
    sticker = compose_layers(
        [celwright.cartoonize(astronaut, background="transparent", border=14, threads=1)], "steelblue"
    )
    save_sheet(
        "sticker",
        [
            [
                make_cell(open_rgb(astronaut), size),
                sticker.resize((200 * sticker.width // sticker.height, 200), Image.Resampling.LANCZOS),
            ]
        ],
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["cookbook"]:
        make_cookbook_images()
    else:
        measure = {"svg": measure_svg, "layers": measure_layers, "stickers": make_stickers}[sys.argv[1]]
        measure(Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
