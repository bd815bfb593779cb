"""Cartoon to line drawing with the shipped model, and tracing."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from celwright import UsageError, draw_mesh, extract_lines
from celwright.imgproc.metrics import compute_f_score, dilate_mask
from celwright.lines.postprocess import merge_line_maps
from celwright.lines.vectorize import TracedDrawing
from celwright.strokes.options import DrawingOptions
from support.images import EXAMPLES, abs_difference, load_example
from tests.shapes import get_ink_mask, measure_length, rasterize_svg

SIDE = 512
WHITE, DARK_BLUE = (255, 255, 255), (45, 50, 70)


def create_canvas(color):
    return np.full((SIDE, SIDE, 3), color, np.uint8)


def draw_ring(width, radius=150):
    return cv2.circle(np.zeros((SIDE, SIDE), np.uint8), (256, 256), radius, 255, width, cv2.LINE_AA)


def trace_map(line_map):
    return TracedDrawing(line_map, line_map.shape[::-1], DrawingOptions(), None)


def draw_outlined_ball(background, width=2):
    image = cv2.circle(create_canvas(background), (256, 256), 150, (240, 170, 60), -1, cv2.LINE_AA)
    return cv2.circle(image, (256, 256), 150, (10, 10, 10), width, cv2.LINE_AA)


@pytest.mark.parametrize("background", [WHITE, DARK_BLUE])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_outlined_circle_is_one_closed_path(background, width):
    drawing = extract_lines(draw_outlined_ball(background, width))
    [circle] = drawing.strokes
    assert np.hypot(*(circle - 256.5).T) == pytest.approx(150, abs=1.5)
    assert drawing.to_svg().count("<path") == drawing.to_svg().count('Z"') == 1


def test_ink_excludes_shading_edges_and_black_fills():
    image = draw_outlined_ball((255, 255, 255))
    image[(draw_ring(-1, 146) > 0) & (np.arange(SIDE) > 320)] = (190, 125, 50)
    cv2.circle(image, (220, 256), 40, (10, 10, 10), -1, cv2.LINE_AA)
    ink_mask = get_ink_mask(extract_lines(image, kind="ink"))
    assert dilate_mask(ink_mask)[draw_ring(2) > 127].all()
    assert (
        not ink_mask[130:380, 314:326].any()
        and not ink_mask[draw_ring(-1, 32)[:, np.arange(SIDE) - SIDE + 36] > 0].any()
    )


def test_small_eyes_and_a_small_mouth_are_kept():
    image = draw_outlined_ball(WHITE)
    for x in (236, 276):
        cv2.circle(image, (x, 240), 2, (30, 20, 20), -1, cv2.LINE_AA)
    cv2.ellipse(image, (256, 270), (5, 2), 0, 0, 180, (60, 30, 20), 1, cv2.LINE_AA)
    ink_mask = get_ink_mask(extract_lines(image))
    assert dilate_mask(ink_mask, 1)[[240, 240, 272], [236, 276, 256]].all() and ink_mask[200:300, 200:300].sum() < 120


def test_form_fills_a_gap_in_the_ink_and_does_not_double_it():
    drawn, along, beside = np.zeros((3, 20, 60), np.uint8)
    drawn[9:11, :28] = drawn[9:11, 32:] = along[9:11] = beside[12:14] = 255
    assert (merge_line_maps(along, drawn) == along).all()
    assert (merge_line_maps(beside, along) == along).all()


def test_shape_without_outlines_has_form_and_no_ink():
    image = cv2.circle(create_canvas((120, 190, 240)), (256, 256), 150, (220, 70, 60), -1, cv2.LINE_AA)
    assert not get_ink_mask(extract_lines(image, kind="ink")).any()
    assert compute_f_score(get_ink_mask(extract_lines(image)), draw_ring(1) > 127) > 0.99


def test_form_matches_the_lines_of_an_unseen_mesh():
    options = {"size": 512, "turn": 35}
    toon = draw_mesh(EXAMPLES / "meshes" / "cow.off", shade="toon", lines="none", **options).to_image()
    assert (
        compute_f_score(
            get_ink_mask(extract_lines(toon, kind="form")),
            get_ink_mask(draw_mesh(EXAMPLES / "meshes" / "cow.off", **options)),
        )
        > 0.8
    )


@pytest.mark.parametrize("color", [0, 128, 255, (200, 30, 30), (20, 30, 70)])
@pytest.mark.parametrize("shape", [(1, 1), (100, 8000), (333, 517)])
def test_blank_image_gives_blank_drawing_of_same_size(color, shape):
    drawing = extract_lines(np.full((*shape, 3), color, np.uint8))
    assert drawing.coverage().shape == shape
    assert not drawing.coverage().any() and not drawing.strokes and "<path" not in drawing.to_svg()


def test_transparent_pixels_draw_no_lines(photo):
    alpha = np.zeros(photo.shape[:2], np.uint8)
    alpha[:, :100] = 255
    blanked = np.where(alpha[..., None], photo, 0).astype(np.uint8)
    first, second = (extract_lines(np.dstack([rgb, alpha])).coverage() for rgb in (photo, blanked))
    assert (first == second).all() and first[:, :100].any() and not first[:, 110:].any()


@pytest.mark.parametrize("tile", [64, 200])
def test_tiled_equals_untiled(tile):
    image = load_example("astronaut.jpg", (413, 371))
    untiled, tiled = (extract_lines(image, scale="native", tile=size, kind="form").coverage() for size in (0, tile))
    assert abs_difference(untiled, tiled).max() <= 1


def test_upsampled_lines_have_sharp_edges():
    coverage = extract_lines(cv2.resize(draw_outlined_ball((255, 255, 255)), (4000, 4000))).coverage()
    row = coverage[2000, :2000]
    assert (row > 240).sum() > 10 and ((row > 25) & (row < 230)).sum() <= 6


def test_svg_matches_line_map():
    drawing = extract_lines(EXAMPLES / "references" / "house.png")
    assert (
        compute_f_score(get_ink_mask(rasterize_svg(drawing.to_svg(), drawing.size[0])), get_ink_mask(drawing)) >= 0.95
    )


def test_black_background_inverts_and_width_redraws_strokes():
    drawing = extract_lines(draw_outlined_ball((255, 255, 255)))
    assert (np.asarray(drawing.to_image(background="black")) == ~np.asarray(drawing.to_image())).all()
    assert drawing.coverage(9).sum() / 255 == pytest.approx(9 * 300 * np.pi, rel=0.02)


def test_calls_from_several_threads_agree(photo):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: extract_lines(photo).to_svg(), range(8)))) == 1


@pytest.mark.parametrize("options", [{"kind": "edges"}, {"scale": 0}, {"tile": 3}, {"background": "red"}])
def test_invalid_option_raises_usage_error(photo, options):
    with pytest.raises(UsageError):
        extract_lines(photo, **options)


@given(st.integers(20, 200), st.integers(1, 10))
def test_ring_is_one_stroke_of_its_width(radius, width):
    drawing = trace_map(draw_ring(width, radius))
    assert measure_length(drawing.strokes) == pytest.approx(2 * np.pi * radius, rel=0.04)
    assert len(drawing.strokes) == 1
    assert drawing.default_width == pytest.approx(draw_ring(width, radius).sum() / 255 / (2 * np.pi * radius), rel=0.25)


@pytest.mark.parametrize(
    ("angle", "crossing_angle", "width"),
    [
        *product((0, 0.4, 0.8, 1.2, 2.5), (1.0, 1.6, 2.1), (1, 2, 3)),
        (1.9375, 1.0625, 1),
    ],
)
def test_strokes_continue_through_a_crossing(angle, crossing_angle, width):
    line_map = np.zeros((200, 200), np.uint8)
    for direction in (angle, angle + crossing_angle):
        offset = np.round(80 * np.array([np.cos(direction), np.sin(direction)])).astype(int)
        cv2.line(line_map, 100 - offset, 100 + offset, 255, width, cv2.LINE_AA)
    assert [np.linalg.norm(stroke[0] - stroke[-1]) for stroke in trace_map(line_map).strokes] == pytest.approx(
        [160, 160], abs=6
    )


def test_gap_is_bridged_and_speck_is_dropped():
    line_map = np.zeros((50, 200), np.uint8)
    line_map[20:22, 10:100] = line_map[20:22, 103:190] = line_map[40, 50:52] = 255
    [stroke] = trace_map(line_map).strokes
    assert measure_length([stroke]) == pytest.approx(180, abs=3)


def test_output_with_an_array_names_the_cause(tmp_path):
    with pytest.raises(UsageError, match="cartoon must be a path"):
        extract_lines(create_canvas(WHITE), output=tmp_path / "lines.png")


def test_screentone_model_removes_dots_and_keeps_the_outline():
    rows, columns = np.indices((256, 256))
    radius = np.hypot(rows - 128, columns - 128)
    is_dot = (np.cos((rows + columns) * 0.74) + np.cos((rows - columns) * 0.74) > 0.8) & (radius < 100)
    image = cv2.circle(np.where(is_dot, 0, 255).astype(np.uint8), (128, 128), 100, 0, 3)
    coverage = extract_lines(image, model="screentone", scale="native").coverage() > 127
    assert coverage[radius < 90].mean() < 0.01
    assert coverage[np.abs(radius - 100) < 1].mean() > 0.9
