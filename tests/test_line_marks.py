"""Dots, filled marks and short segments survive tracing, and lines stay single strokes."""

import cv2
import numpy as np
import pytest

from celwright import extract_lines
from celwright.lines.vectorize import TracedDrawing
from celwright.strokes.options import DrawingOptions
from tests.shapes import measure_length, rasterize_svg

SIZE = 160


def create_map():
    return np.zeros((SIZE, SIZE), np.uint8)


def trace_map(line_map):
    return TracedDrawing(line_map, line_map.shape[::-1], DrawingOptions(), None)


def render_svg(drawing, **style):
    return np.asarray(rasterize_svg(drawing.to_svg(background="transparent", **style), drawing.size[0]))[..., 3]


def compute_max_distance(source, target):
    """From a pixel of ink in `source` to the nearest in `target`."""
    return cv2.distanceTransform((target < 100).view(np.uint8), cv2.DIST_L2, 5)[source > 127].max()


@pytest.mark.parametrize("width", [None, 1, 3])
@pytest.mark.parametrize("radius", [2, 3, 5, 8, 20])
def test_dot_is_solid_and_keeps_its_size(radius, width):
    dot = cv2.circle(create_map(), (80, 80), radius, 255, -1)
    drawing = trace_map(cv2.line(dot.copy(), (10, 10), (150, 10), 255, 2))
    interior = cv2.erode(dot, np.ones((3, 3), np.uint8)) > 0
    for coverage in (render_svg(drawing, width=width), drawing.coverage(width or drawing.default_width)):
        assert coverage[interior].mean() > 200
        assert compute_max_distance(coverage[30:] | dot[30:], dot[30:]) <= 1.5
    assert len(drawing.strokes) == 2


def test_dot_is_opaque_in_an_image_with_hairlines():
    assert trace_map(cv2.circle(create_map(), (80, 80), 4, 255, -1)).coverage(0.3)[78:83, 78:83].min() == 255


def test_drawing_of_only_dots_has_one_stroke_for_each():
    line_map = create_map()
    for x in range(20, 140, 8):
        cv2.circle(line_map, (x, 80), 2, 255, -1)
    drawing = trace_map(line_map)
    assert len(drawing.strokes) == 15
    assert cv2.connectedComponents((render_svg(drawing) > 127).view(np.uint8))[0] - 1 == 15


def draw_ladder(line_map):
    line_map[70:72, 10:150] = line_map[76:78, 10:150] = 255
    line_map[70:78, 10:150:6] = line_map[70:78, 11:150:6] = 255


def draw_grid(line_map):
    line_map[20:141:5, 20:141] = line_map[20:141, 20:141:5] = 255


def draw_comb(line_map):
    line_map[70:73, 10:150] = 255
    for x in range(14, 146, 8):
        line_map[73:77, x : x + 3] = 255


def draw_pin(line_map):
    cv2.line(line_map, (80, 40), (80, 150), 255, 1)
    cv2.circle(line_map, (80, 40), 7, 255, -1)


def draw_bead(line_map):
    cv2.line(line_map, (10, 80), (150, 80), 255, 1)
    cv2.circle(line_map, (80, 80), 5, 255, -1)


def draw_triangle(line_map):
    cv2.fillPoly(line_map, [np.array([[60, 60], [84, 62], [70, 85]])], 255)


@pytest.mark.parametrize("draw", [draw_ladder, draw_grid, draw_comb, draw_pin, draw_bead, draw_triangle])
def test_svg_has_the_ink_of_the_line_map_and_no_other(draw):
    draw(line_map := create_map())
    coverage = render_svg(trace_map(line_map))
    # A round pen blunts sharp corners.
    assert compute_max_distance(line_map, coverage) <= (3 if draw is draw_triangle else 2.3)
    assert compute_max_distance(coverage, line_map) <= 2.3


def test_line_of_varying_width_is_one_stroke():
    line_map = cv2.line(create_map(), (10, 80), (150, 80), 255, 1)
    drawing = trace_map(cv2.line(line_map, (60, 80), (100, 80), 255, 5))
    assert len(drawing.strokes) == 1
    assert measure_length(drawing.strokes) == pytest.approx(140, abs=3)


def test_dot_eyes_reach_the_svg_and_a_redrawn_image():
    face = cv2.circle(np.full((512, 512, 3), 255, np.uint8), (256, 256), 150, (0, 0, 0), 3, cv2.LINE_AA)
    for x, radius in ((200, 2), (256, 3), (312, 4)):
        cv2.circle(face, (x, 220), radius, (0, 0, 0), -1, cv2.LINE_AA)
    drawing = extract_lines(face)
    for coverage in (drawing.coverage(), render_svg(drawing), drawing.coverage(2)):
        assert coverage[220, [200, 256, 312]].min() > 200
