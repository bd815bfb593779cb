"""Stroke chaining and ordering, and raster and SVG output."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from celwright import CelwrightError, Drawing, draw_mesh
from celwright.imgproc.metrics import compute_f_score
from celwright.strokes.chaining import bridge_gaps, chain_segments
from celwright.strokes.drawing import StrokeLayer
from celwright.strokes.polylines import pack_strokes, unpack_strokes
from support.images import abs_difference
from tests.shapes import get_ink_mask, make_box, make_sphere, make_torus, measure_length, merge_meshes, rasterize_svg

SVG = "{http://www.w3.org/2000/svg}"
SEEDS = st.integers(0, 10**6)


def make_drawing(*polylines, name="lines", size=200):
    return Drawing((size, size), {name: StrokeLayer(pack_strokes(polylines))}, 2.0)


@pytest.fixture(scope="module")
def scene_drawing():
    return draw_mesh(
        merge_meshes(make_torus(steps=30), make_box(2, 2, 2, center=(2, 2, 0)), make_sphere(center=(-2, -2, 1))),
        size=500,
        turn=50,
    )


@given(SEEDS, st.integers(3, 50), st.booleans())
def test_shuffled_segments_chain_back_into_their_stroke(seed, count, closed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 100, (count, 3)).astype(np.float32)
    points = np.vstack([points, points[:1]]) if closed else points
    segments = rng.permutation(np.stack([points[:-1], points[1:]], 1))
    [stroke] = unpack_strokes(
        chain_segments(np.where(rng.random((len(segments), 1, 1)) < 0.5, segments, segments[:, ::-1]))
    )
    assert len(stroke) == len(points)
    assert measure_length([stroke]) == pytest.approx(measure_length([points[:, :2]]))


def test_bridging_crosses_junctions_and_gaps_but_not_sideways():
    arms = [[(0, 50), (50, 50)], [(50, 50), (50, 0)], [(99, 50), (52, 50)], [(50, 99), (50, 50)], [(99, 52), (150, 52)]]
    assert sorted(
        round(measure_length([stroke])) for stroke in unpack_strokes(bridge_gaps(pack_strokes(arms), 3, 4))
    ) == [51, 99, 99]


@given(SEEDS, st.integers(1, 60))
def test_ordering_keeps_every_stroke(seed, count):
    rng = np.random.default_rng(seed)
    polylines = [rng.integers(0, 20, (rng.integers(2, 5), 2)) for _ in range(count)]

    def normalize_strokes(strokes):
        return sorted(min(stroke.tolist(), stroke[::-1].tolist()) for stroke in strokes)

    assert normalize_strokes(make_drawing(*polylines).strokes) == normalize_strokes(polylines)


def test_ordering_reduces_pen_up_travel():
    starts = np.random.default_rng(0).uniform(0, 200, (1000, 1, 2))
    dashes = list(starts + np.array([[0, 0], [3, 1]]))

    def measure_travel(strokes):
        return np.linalg.norm(np.array(strokes)[1:, 0] - np.array(strokes)[:-1, -1], axis=1).sum()

    assert measure_travel(make_drawing(*dashes).strokes) < measure_travel(dashes) / 15


@pytest.mark.parametrize("width", [0.5, 1, 2.5, 8])
def test_rasterized_line_has_its_width(width):
    coverage = make_drawing([(10, 20.3), (190, 80)]).coverage(width)
    assert coverage[:, 50:150].sum() / 255 == pytest.approx(width * np.hypot(100, 33.2), rel=0.03)


def test_svg_matches_raster_with_few_curves(scene_drawing):
    svg = scene_drawing.to_svg()
    assert compute_f_score(get_ink_mask(rasterize_svg(svg, 500)), get_ink_mask(scene_drawing), radius=1) > 0.995
    assert (
        abs_difference(rasterize_svg(svg, 500).convert("L"), 255 - scene_drawing.coverage()).sum()
        < 0.15 * scene_drawing.coverage().sum()
    )
    assert svg.count("<path") == len(scene_drawing.strokes) < 40
    assert len(re.findall(r"[CL]\d", svg)) < 400


@pytest.mark.parametrize("background", ["black", "transparent"])
@pytest.mark.parametrize("shade", ["none", "toon"])
def test_svg_and_raster_match_in_background_and_shading(background, shade):
    drawing = draw_mesh(make_sphere(), size=200, shade=shade, background=background)
    image = drawing.to_image().convert("RGBA")
    assert image.getpixel((0, 0)) == (0, 0, 0, 255 if background == "black" else 0)
    assert abs_difference(rasterize_svg(drawing.to_svg(), 200).convert("RGBa"), image.convert("RGBa")).mean() < 0.6


@given(SEEDS)
def test_curves_follow_any_polyline(seed):
    drawing = make_drawing(np.random.default_rng(seed).uniform(10, 190, (6, 2)))
    assert compute_f_score(get_ink_mask(rasterize_svg(drawing.to_svg(), 200)), get_ink_mask(drawing), radius=1) > 0.995


@pytest.mark.parametrize(
    ("style", "page", "side"),
    [
        ({}, (500 / 96 * 25.4,) * 2, 500 / 96 * 25.4),
        ({"page": "A4"}, (210, 297), 180),
        ({"page": "a3-landscape", "margin": "2cm"}, (420, 297), 257),
        ({"page": "8x10in", "margin": 0}, (203.2, 254), 203.2),
    ],
)
def test_pages_have_real_units_and_a_layer_for_each_kind(scene_drawing, style, page, side):
    root = ElementTree.fromstring(scene_drawing.to_svg(**style))
    left, top, box_width, box_height = map(float, root.get("viewBox").split())
    assert [float(root.get(name).removesuffix("mm")) for name in ("width", "height")] == pytest.approx(page, abs=0.001)
    assert (left + box_width / 2, top + box_height / 2, 500 * page[0] / box_width) == pytest.approx(
        (250, 250, side), abs=0.02
    )
    assert [(child.tag, child.get("id")) for child in root] == [(f"{SVG}g", kind) for kind in scene_drawing.layers]


def test_none_keyword_resets_an_option():
    drawing = draw_mesh(make_box(), size=64, page="a4")
    assert drawing.to_image().size != drawing.to_image(page=None).size == (64, 64)


def test_layer_name_is_escaped():
    name = '"><script>&'
    assert [
        layer.get("id") for layer in ElementTree.fromstring(make_drawing([(0, 0), (9, 9)], name=name).to_svg())
    ] == [name]


def test_save_writes_by_suffix_and_respects_overwrite(scene_drawing, tmp_path):
    scene_drawing.save(tmp_path / "a.PNG")
    scene_drawing.save(str(tmp_path / "a.svg"), width=5)
    assert abs_difference(Image.open(tmp_path / "a.PNG"), scene_drawing.to_image()).max() == 0
    with pytest.raises(CelwrightError, match="already exists"):
        scene_drawing.save(tmp_path / "a.svg", overwrite=False)
    assert (tmp_path / "a.svg").read_text() == scene_drawing.to_svg(width=5)
