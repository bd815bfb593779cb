"""Color SVG, and rasters with a limited palette."""

import re
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from PIL import Image

import celwright
from celwright.cartoon.outputs.poster import Poster
from celwright.cartoon.outputs.quantization import quantize_fill
from celwright.cartoon.outputs.svg import render_color_svg
from celwright.strokes.region_paths import format_region_paths
from celwright.strokes.regions import rasterize_regions, trace_regions
from tests.shapes import rasterize_svg

FAST = {"model": "fast", "scale": 1}
RED, BLUE, WHITE = (200, 30, 40), (20, 60, 190), (250, 250, 250)


def count_colors(image):
    return len(Image.fromarray(np.asarray(image)).getcolors(1 << 24))


def make_random_labels(seed, shape=(60, 90)):
    noise = np.random.default_rng(seed).random((*shape, 4), np.float32)
    return cv2.GaussianBlur(noise, (0, 0), 4).argmax(2).astype(np.uint8) + 1


def test_ring_is_one_path_of_few_curves_with_a_hole():
    radii = np.hypot(*(np.indices((100, 100)) - 49.5))
    region_map = trace_regions(((radii > 20) & (radii < 40)).astype(np.uint8), (1000, 1000), 0.6)
    [(label, data)] = format_region_paths(region_map, 1)
    assert (label, data.count("M"), data.count("z")) == (1, 2, 2)
    assert len(re.findall("[cl]", data)) <= 16
    radii = np.hypot(*(np.indices((1000, 1000)) - 499.5))
    is_wrong = rasterize_regions(region_map, (1000, 1000)) != (np.abs(radii - 300) < 100)
    assert np.abs(np.abs(radii[is_wrong] - 300) - 100).max() < 8  # below one pixel of the label map


@pytest.mark.parametrize(
    "labels",
    [make_random_labels(0), np.random.default_rng(0).integers(1, 4, (9, 11), np.uint8), np.ones((1, 1), np.uint8)],
    ids=["blobs", "noise", "pixel"],
)
def test_regions_leave_no_gap_at_any_zoom(labels):
    size = labels.shape[::-1]
    region_map = trace_regions(labels, size, 0.6)
    assert rasterize_regions(region_map, size, 5).all()
    svg = render_color_svg(Poster(size, 1, region_map, np.array([RED, BLUE, WHITE, WHITE], np.uint8), None, None))
    for zoom in (1, 3):
        assert np.asarray(rasterize_svg(svg, size[0] * zoom))[..., 3].min() >= 250


def test_traced_regions_match_their_labels():
    labels = make_random_labels(1)
    assert (rasterize_regions(trace_regions(labels, (90, 60), 0.6), (90, 60)) == labels).mean() > 0.96


def test_quantization_drops_edge_colors_and_faint_specks_but_keeps_highlights():
    fill = np.full((80, 80, 3), BLUE, np.uint8)
    fill[:, :40], fill[:20], fill[50:56, 60:66] = RED, (110, 45, 115), WHITE  # the top is the mean of red and blue
    fill[60:63, 10:13] = (110, 45, 115)
    labels, colors = quantize_fill(cv2.GaussianBlur(fill, (3, 3), 0), np.ones((80, 80), bool), 4, None)
    assert colors[labels[[40, 40, 52], [10, 70, 62]] - 1].astype(int) == pytest.approx(
        np.array([RED, BLUE, WHITE]), abs=6
    )
    assert [len(set(labels[row])) for row in (40, 61)] == [2, 2]


@pytest.mark.parametrize(("color_count", "scale"), [(2, 1), (8, 2)])
def test_svg_matches_the_raster_of_the_same_colors(photo, color_count, scale):
    cartoonizer = celwright.Cartoonizer(model="fast", scale=scale, colors=color_count)
    raster, svg = cartoonizer(photo), cartoonizer.to_svg(photo)
    assert count_colors(raster) == color_count
    layers = {group.get("id"): group for group in ElementTree.fromstring(svg)}
    assert list(layers) == ["trapping", *(f"color-{index + 1}" for index in range(color_count)), "ink"]
    assert {f"#{bytes(rgb).hex()}" for rgb in raster.reshape(-1, 3)} == set(re.findall('fill="(.*?)"', svg))
    assert all(data.endswith("z") for data in re.findall(' d="(.*?)"', svg)) and "<image" not in svg
    assert cv2.PSNR(raster, np.asarray(rasterize_svg(svg, 256).convert("RGB"))) > (28 if color_count > 2 else 22)


def test_svg_and_raster_keep_transparency_without_ink(photo):
    alpha = cv2.circle(np.zeros((256, 256), np.uint8), (128, 128), 90, 255, -1)
    cartoonizer, rgba = celwright.Cartoonizer(**FAST, ink=0, colors=4), np.dstack([photo, alpha])
    svg = cartoonizer.to_svg(rgba)
    assert 'id="ink"' not in svg
    for result in (cartoonizer(rgba), np.asarray(rasterize_svg(svg, 256))):
        assert np.count_nonzero((result[..., 3] > 127) != (alpha > 0)) < 200  # the circumference is 565


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 300, 3), (40, 40, 4)])
def test_degenerate_image_keeps_its_size(shape):
    cartoonizer, image = celwright.Cartoonizer(model="fast", colors=5), np.zeros(shape, np.uint8)
    assert cartoonizer(image).shape == shape
    assert rasterize_svg(cartoonizer.to_svg(image), shape[1]).size == shape[1::-1]


def test_command_names_outputs_by_format_and_colors(cli, photo):
    Path("photos").mkdir()
    Image.fromarray(photo[:64, :96]).save("photos/a.jpg")
    flags = ("cartoonize", "photos", "-o", "out", "--model", "fast", "--scale", "1")
    assert cli(*flags, "--format", "svg").out == [str(Path("out/a.jpg.cartoon.svg"))]
    for color_count in (3, 4):  # a rerun with another count is not up to date
        assert cli(*flags, "--colors", color_count, "--overwrite").out == [str(Path("out/a.jpg.cartoon.png"))]
        assert count_colors(Image.open("out/a.jpg.cartoon.png")) == color_count


@pytest.mark.parametrize("color_count", [0, 1, 65, 2.5, "8"])
def test_invalid_color_count_is_refused(color_count):
    with pytest.raises(celwright.UsageError, match="colors must be an integer from 2 to 64"):
        celwright.Cartoonizer(colors=color_count)
