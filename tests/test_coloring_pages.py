"""`lines --closed`, and PDF output."""

import io
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
import pytest
import resvg_py
from PIL import Image

import celwright
from celwright.lines.closing import close_line_map
from celwright.lines.options import LineOptions
from celwright.lines.vectorize import TracedDrawing

MESH, WHITE = Path(__file__).parent / "fixtures/meshes/box.off", np.full((256, 256, 3), 255, np.uint8)


def label_regions(image):
    return cv2.connectedComponents(np.uint8(np.asarray(image.convert("L")) > 127))[1]


def render_page(pdf, width, **options):
    page = pypdfium2.PdfDocument(pdf)[0]
    return page.render(width / page.get_width() * 0.9999, **options).to_pil()


def draw_broken_outlines():
    """A circle with a gap of 30 pixels, a stem that stops short of the bottom, a speck and a detail."""
    line_map = cv2.ellipse(np.zeros((256, 256), np.uint8), (128, 100), (70, 70), 0, 12, 348, 255, 2, cv2.LINE_AA)
    cv2.line(line_map, (0, 215), (246, 215), 255, 2)
    cv2.line(line_map, (100, 100), (140, 100), 255, 2)
    return cv2.circle(line_map, (20, 20), 2, 255, -1)


@pytest.mark.parametrize("output", ["map", "strokes", "pdf"])
def test_gaps_are_closed_and_specks_dropped(output):
    line_map = draw_broken_outlines()
    assert label_regions(Image.fromarray(~line_map)).max() == 1
    drawing = TracedDrawing(close_line_map(line_map, WHITE, True), (256, 256), LineOptions(closed=True), None)
    width = 2.5 if output == "strokes" else None
    regions = label_regions(render_page(drawing.to_pdf(), 256) if output == "pdf" else drawing.to_image(width=width))
    assert regions.max() == len({regions[5, 5], regions[80, 128], regions[250, 128]}) == 3
    assert (regions == regions[80, 128]).sum() == pytest.approx(np.pi * 68.5**2, rel=0.03)
    assert regions[20, 20] == regions[5, 5] and regions[100, 120] == 0


@pytest.mark.parametrize(("follows_edges", "region_count"), [(True, 2), (False, 1)])
def test_outline_continues_along_color_edge(follows_edges, region_count):
    rgb = cv2.circle(WHITE.copy(), (128, 128), 50, (230, 180, 150), -1, cv2.LINE_AA)
    line_map = cv2.ellipse(np.zeros((256, 256), np.uint8), (128, 128), (50, 50), 0, 0, 90, 255, 2)
    closed = close_line_map(line_map, rgb, follows_edges)
    assert label_regions(Image.fromarray(~closed)).max() == region_count
    assert np.abs(np.hypot(*(np.argwhere(closed > 127) - 128).T) - 50).max() < 4


def test_outline_follows_faint_sharp_edge_but_not_blurred_background_edge():
    rgb = WHITE.copy()
    rgb[:, :128] = 90
    rgb = cv2.GaussianBlur(rgb, (0, 0), 6)
    rgb = cv2.rectangle(cv2.circle(rgb, (128, 130), 50, (240, 240, 240), -1), (40, 170), (216, 256), (240,) * 3, -1)
    regions = label_regions(Image.fromarray(~close_line_map(np.zeros((256, 256), np.uint8), rgb, True)))
    assert regions[5, 5] == regions[5, 250] == regions[200, 240] != regions[200, 190]


def test_outline_near_the_sides_does_not_divide_a_plain_background():
    rgb = cv2.circle(WHITE.copy(), (128, 128), 122, (255, 160, 40), -1, cv2.LINE_AA)
    line_map = cv2.circle(np.zeros((256, 256), np.uint8), (128, 128), 122, 255, 1, cv2.LINE_AA)
    regions = label_regions(Image.fromarray(~close_line_map(line_map, rgb, True)))
    assert len(set(regions[::255, ::255].ravel())) == 1 and regions[0, 0] != regions[128, 128]


def test_strokes_keep_a_tangent_contact_with_a_side():
    line_map = cv2.circle(np.zeros((256, 256), np.uint8), (128, 128), 125, 255, 6)
    drawing = TracedDrawing(line_map, (256, 256), LineOptions(closed=True), None)
    assert label_regions(drawing.to_image(width=2)).max() == label_regions(Image.fromarray(~line_map)).max() == 5


def test_downscaled_page_stays_closed():
    line_map = close_line_map(np.zeros((256, 256), np.uint8), cv2.circle(WHITE.copy(), (128, 128), 90, 0, -1), True)
    assert label_regions(TracedDrawing(line_map, (100, 100), LineOptions(closed=True), None).to_image()).max() == 2


def test_small_marks_in_a_group_are_kept():
    line_map = np.zeros((256, 256), np.uint8)
    line_map[100:103, 100:108] = line_map[100:103, 118:126] = line_map[200:203, 200:208] = 255
    closed = close_line_map(line_map, WHITE, True)
    assert (closed[101, 104], closed[101, 122], closed[201, 204]) == (255, 255, 0)


def test_closed_flag_writes_a4_page(cli):
    Image.fromarray(~draw_broken_outlines()).save("in.png")
    assert cli("lines", "in.png", "--closed", "--format", "pdf", "--page", "a4").out == ["in.png.lines.pdf"]
    page = pypdfium2.PdfDocument("in.png.lines.pdf")[0]
    assert page.get_size() == pytest.approx((595.28, 841.89), abs=0.01)
    assert {item.type for item in page.get_objects()} == {pypdfium2.raw.FPDF_PAGEOBJ_PATH}
    regions = label_regions(render_page("in.png.lines.pdf", 840))
    assert 0 != regions[450, 420] != regions[5, 5]


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (40, 40)])
def test_closed_blank_image_has_no_strokes(shape):
    drawing = celwright.extract_lines(np.full(shape, 200, np.uint8), closed=True, scale="native")
    assert drawing.strokes == [] and not drawing.coverage().any()
    assert len(pypdfium2.PdfDocument(drawing.to_pdf())) == 1


@pytest.mark.parametrize("options", [{}, {"background": "black"}, {"shade": "toon", "background": "black"}])
def test_pdf_matches_svg(options):
    drawing = celwright.draw_mesh(MESH, size=128, turn=25, tilt=20, width=3, page="100x50mm", margin=5, **options)
    png = resvg_py.svg_to_bytes(drawing.to_svg(), width=800, dpi=96, background="white")
    expected = np.asarray(Image.open(io.BytesIO(bytes(png))).convert("RGB"), float)
    assert expected.std() > 20
    assert np.abs(np.asarray(render_page(drawing.to_pdf(), 800)) - expected).mean() < 0.6


def test_pdf_background_can_be_transparent(cli):
    assert cli("draw", MESH, "-o", "a.pdf", "--size=64", "--background=transparent").status == 0
    assert render_page("a.pdf", 64, fill_color=(255, 0, 0, 255)).getpixel((0, 0)) == (255, 0, 0)


def test_oversized_page_uses_larger_unit():
    pdf = celwright.draw_mesh(MESH, size=64, page="300x100in").to_pdf()
    assert b"/UserUnit 2" in pdf and pypdfium2.PdfDocument(pdf)[0].get_mediabox() == (0, 0, 10800, 3600)


def test_multipage_tiff_gives_multipage_pdf_and_animation_is_refused(cli):
    first, second = Image.new("L", (96, 48)), Image.new("L", (48, 96), 255)
    for name in ("in.tif", "in.gif"):
        first.save(name, append_images=[second])
    assert cli("lines", "in.tif", "-o", "a.pdf").status == 0
    assert [page.get_size() for page in pypdfium2.PdfDocument("a.pdf")] == [(72, 36), (36, 72)]
    result = cli("lines", "in.gif", "-o", "b.pdf")
    assert result.status == 1 and "is animated, so the output must end in" in result.err[0]
