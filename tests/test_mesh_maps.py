from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from celwright import MeshDrawer, UsageError, draw_mesh
from celwright.media.geometry_maps import decode_normals
from tests.shapes import make_box, make_sphere

SIZE, RADIUS = 100, 0.92  # of a framed sphere, in half widths
X, Y = np.meshgrid((np.arange(SIZE) + 0.5) * 2 / SIZE - 1, 1 - (np.arange(SIZE) + 0.5) * 2 / SIZE)
IS_INSIDE = np.hypot(X, Y) < 0.85
SPHERE_NORMALS = np.dstack([X, Y, np.sqrt((RADIUS**2 - X**2 - Y**2).clip(0))]) / RADIUS


@pytest.fixture(scope="module")
def sphere():
    return MeshDrawer(make_sphere(3, 4), size=SIZE, subdivide=0)


def test_maps_of_a_sphere_are_in_camera_space(sphere):
    drawing = sphere.draw(shade="normals", ortho=True, turn=70, tilt=25)
    pixels = np.asarray(drawing.to_image())
    assert np.abs(decode_normals(pixels) - SPHERE_NORMALS)[IS_INSIDE].max() < 0.03
    assert (tuple(pixels[0, 0]), drawing.strokes) == ((128, 128, 255), [])
    assert np.ptp((drawing.maps.depth - RADIUS * SPHERE_NORMALS[..., 2])[IS_INSIDE]) < 0.01
    assert drawing.maps.mask.mean() / 255 == pytest.approx(np.pi * RADIUS**2 / 4, abs=0.003)


def test_back_faces_have_normals_toward_the_viewer():
    square = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]]), np.array([[0, 1, 2], [0, 2, 3]])
    for view in ("front", "back"):
        normal = draw_mesh(square, shade="normals", size=32, view=view, turn=30).maps.normals[16, 16]
        assert normal == pytest.approx((-0.5, 0, 0.75**0.5), abs=1e-4)


def test_controlnet_negates_x_and_has_8_bit_depth(sphere):
    plain, flipped = (sphere.draw(shade="normals", controlnet=flag).to_image() for flag in (False, True))
    assert decode_normals(np.asarray(flipped)) == pytest.approx(
        decode_normals(np.asarray(plain)) * (-1, 1, 1), abs=0.01
    )
    deep, shallow = (sphere.draw(shade="depth", controlnet=flag).to_image() for flag in (False, True))
    assert (deep.mode, shallow.mode) == ("I;16", "L")
    assert np.abs(np.asarray(deep) / 257 - np.asarray(shallow)).max() <= 0.51


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_depth_file_has_16_bits_with_near_as_white(sphere, tmp_path, suffix):
    sphere.draw(shade="depth").save(path := tmp_path / f"depth{suffix}")
    levels = np.asarray(Image.open(path))
    assert (levels.dtype, levels[0, 0], levels[49:51, 49:51].max()) == (np.uint16, 0, 65535)
    assert len(np.unique(levels)) > 256 and levels[levels > 0].min() == pytest.approx(6554, abs=1)


@pytest.mark.parametrize("shade", ["normals", "depth"])
def test_requested_lines_are_black_over_the_map(shade):
    drawing = draw_mesh(make_box(), shade=shade, size=64, turn=30, lines="creases", width=3)
    plain, levels = (
        np.asarray(draw_mesh(make_box(), shade=shade, size=64, turn=30).to_image()),
        np.asarray(drawing.to_image()),
    )
    is_line, is_clear = drawing.coverage() == 255, drawing.coverage() == 0
    assert is_line.sum() > 50 and not levels[is_line].any() and np.array_equal(levels[is_clear], plain[is_clear])
    assert drawing.to_image_data().rgb.shape == (64, 64, 3)
    with pytest.raises(UsageError, match="page"):
        drawing.to_image(page="a4")


def test_command_names_outputs_by_shade_and_does_not_skip_for_controlnet(cli):
    Path("meshes").mkdir()
    trimesh.Trimesh(*make_box()).export("meshes/box.stl")
    command = "draw", "meshes", "-o", "out", "--size", 32, "--shade", "depth"
    assert cli(*command).out == [str(Path("out/box.stl.depth.png"))]
    assert Image.open("out/box.stl.depth.png").mode == "I;16"
    rerun, changed = cli(*command), cli(*command, "--controlnet")
    assert (rerun.status, rerun.out, rerun.err) == (0, [], []) and (changed.out or changed.err)
