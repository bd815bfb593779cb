"""`celwright shape` and `estimate_shape`, with the shipped model."""

from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import celwright
from celwright.media.geometry_maps import decode_normals
from celwright.shape import solid
from support.images import draw_snowman

DRAWING = draw_snowman()
BODY = 210, 150  # the row and column of its center


@pytest.fixture(autouse=True)
def coarse_grid(monkeypatch):
    monkeypatch.setattr(solid, "GRID_SIDE", 64)


@pytest.fixture(scope="module")
def shape():
    return celwright.estimate_shape(DRAWING.convert("RGB"))


def compute_iou(actual, expected):
    return np.sum((actual > 127) & (expected > 127)) / np.sum((actual > 127) | (expected > 127))


def test_maps_describe_a_round_figure(shape):
    assert compute_iou(shape.mask, np.asarray(DRAWING)[..., 3]) > 0.99
    assert np.linalg.norm(shape.normals, axis=2) == pytest.approx(1, abs=1e-4)
    left, right, bottom = shape.normals[[210, 210, 282], [78, 222, 150]]
    assert left[0] < -0.5 < 0.5 < right[0] and bottom[1] < -0.5 and shape.normals[BODY][2] > 0.9
    assert 0.1 < shape.depth[BODY] - shape.depth[210, 74] < 0.6  # 0.37 on a sphere
    assert (shape.normals[0, 0].tolist(), shape.depth[0, 0], shape.depth.min()) == ([0, 0, 1], 0, 0)


def test_small_figure_on_a_large_page_has_the_same_shape(shape):
    page = Image.new("RGB", (1200, 900), "white")
    page.paste(DRAWING.convert("RGB"), (800, 50))
    actual, window = celwright.estimate_shape(page), np.s_[50:370, 800:1100]
    assert compute_iou(actual.mask[window], shape.mask) > 0.99
    assert abs(actual.normals[window] - shape.normals).mean() < 0.01
    assert abs(actual.depth[window] * 4 - shape.depth).mean() < 0.01


def test_alpha_is_the_mask():
    rgba = np.array(DRAWING)
    rgba[200:220, 140:160, 3] = 0
    assert np.array_equal(celwright.estimate_shape(rgba).mask, rgba[..., 3])


def test_strokes_on_transparency_are_filled(shape):
    strokes = Image.new("RGBA", DRAWING.size)
    strokes.putalpha(Image.fromarray(~np.asarray(DRAWING.convert("L"))))
    actual = celwright.estimate_shape(strokes)
    assert compute_iou(actual.mask, shape.mask) > 0.99
    lit = np.asarray(actual.to_image(light=(0, 0, 1)))
    assert (lit[BODY].tolist(), lit[0, 0, 3]) == ([255] * 4, 0)


@pytest.mark.parametrize(("name", "size"), [("a.glb", 1), ("a.OBJ", 1), ("a.stl", 100)])
def test_solid_files(shape, tmp_path, name, size):
    shape.save(tmp_path / name)
    mesh = trimesh.load_mesh(tmp_path / name)
    assert mesh.is_volume and mesh.euler_number == 2 and [*tmp_path.iterdir()] == [tmp_path / name]
    assert mesh.extents / size == pytest.approx([0.62, 1, 0.5], abs=0.2)
    if name == "a.glb":  # the eyes are on the texture's upper half
        dark = mesh.vertices[(mesh.visual.to_color().vertex_colors[:, 0] < 60) & (abs(mesh.vertices[:, 0]) < 0.1)]
        assert np.any(abs(dark[:, 1] - 0.83) < 0.03) and not np.any(abs(dark[:, 1] - 0.17) < 0.05)


def test_command_writes_each_output_and_resumes(cli, shape):
    Path("in").mkdir()
    DRAWING.convert("RGB").save("in/a.png")
    for flags, name in [
        (["--map", "normals"], "a.normals.png"),
        (["--map", "depth"], "a.depth.png"),
        (["--light", "-1,0,0.3"], "a.lit.png"),
        (["--relief", "--format", "stl"], "a.png.shape.stl"),
    ]:
        result = cli("shape", "in", *flags)
        assert (result.status, result.out) == (0, [str(Path("in", name))])
    assert cli("shape", "in", "--map", "depth").out == []
    assert abs(decode_normals(np.asarray(Image.open("in/a.normals.png"))) - shape.normals).max() < 0.02
    assert np.asarray(Image.open("in/a.depth.png")).max() == 65535
    lit = np.asarray(Image.open("in/a.lit.png"))
    assert (lit[210, 85].tolist(), lit[210, 215].tolist()) == ([255] * 3, [148, 145, 173])
    assert trimesh.load_mesh("in/a.png.shape.stl").bounds[:, 2] == pytest.approx([0, 17], abs=1)


def test_controlnet_conventions(shape):
    normals, negated = (np.asarray(shape.to_image(controlnet=flag), int)[210, 80] for flag in (False, True))
    assert negated == pytest.approx([255 - normals[0], *normals[1:]], abs=1)
    assert shape.to_image(map="depth", controlnet=True).getextrema() == (0, 255)


@pytest.mark.parametrize(("mode", "size"), [("RGB", (1, 1)), ("L", (800, 10)), ("RGBA", (64, 64))])
def test_blank_image_has_no_figure(cli, mode, size):
    Image.new(mode, size).save("blank.png")
    result = cli("shape", "blank.png")
    assert result.status == 1 and result.err[0].startswith("celwright: blank.png: no figure found")
    assert [path.name for path in Path().iterdir()] == ["blank.png"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--map depth -o a.glb", "map gives an image"),
        ("--map depth -o a.jpg", "16 bits"),
        ("--relief -o a.png", "must end in one of .glb, .obj, .stl"),
        ("--map mask --controlnet", "controlnet applies only"),
        ("--map depth --light 1,1,1", "map and light select different outputs"),
        ("--light 0,0,0", "nonzero direction"),
        ("--light 1,2", "three numbers"),
        ("--format stl -o a.glb", "conflicts"),
        ("--format stl --map mask", "applies to solids"),
        ("-o a.svg", "must end in"),
    ],
)
def test_invalid_flags_are_refused_before_the_input_is_read(cli, flags, message):
    result = cli("shape", "missing.png", *flags.split())
    assert result.status == 2 and message in result.err[0]
