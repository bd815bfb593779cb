"""`draw --size WxH` and `--turntable`."""

from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

import celwright

TORUS = trimesh.creation.torus(2, 0.8, 24, 12)
BAR = trimesh.creation.box((4, 1, 0.5))
SHADES = ["none", "toon", "hatch", "normals", "depth"]


def get_bounds(drawing):
    points = np.concatenate(drawing.strokes)
    return np.array([points.min(0), points.max(0)])


@pytest.mark.parametrize(
    ("size", "expected"), [("200x100", [(8, 27), (192, 73)]), ((400, 50), [(108, 2), (292, 48)])], ids=str
)
def test_mesh_is_framed_by_the_limiting_side(size, expected):
    assert get_bounds(celwright.draw_mesh(BAR, size=size, ortho=True)) == pytest.approx(np.array(expected), abs=0.1)


@pytest.mark.parametrize("shade", ["toon", "normals"])
@pytest.mark.parametrize(("size", "fov"), [((64, 256), 60), ((256, 64), np.degrees(2 * np.arctan(3**-0.5 / 4)))])
def test_frame_is_crop_of_square(shade, size, fov):
    options = {"eye": (1, 2, 7), "shade": shade, "lines": "none", "raw": True}
    square = celwright.draw_mesh(TORUS, size=256, fov=60, **options).to_image()
    left, top = (256 - np.array(size)) // 2
    expected = np.asarray(square, int)[top : top + size[1], left : left + size[0]]
    actual = np.asarray(celwright.draw_mesh(TORUS, size=size, fov=fov, **options).to_image())
    assert expected.std() > 20 and np.abs(actual - expected).mean() < 0.02


@pytest.mark.parametrize("size", [(64, 256), (256, 64)])
def test_lines_are_clipped_to_frame(size):
    drawing = celwright.draw_mesh(
        trimesh.creation.box((9, 9, 1)), size=size, eye=(8, 8, 3), fov=20 + 60 * (size[0] == 64)
    )
    assert get_bounds(drawing)[1][np.argmin(size)] == pytest.approx(64, abs=0.01)
    assert (get_bounds(drawing) <= np.add(size, 0.01)).all() and get_bounds(drawing).max() > 150


@pytest.mark.parametrize("size", [(64, 192), (192, 64)])
def test_markings_in_any_frame(size):
    plate = trimesh.creation.box((*size, 1)).subdivide()
    plate.visual.face_colors = np.where(plate.triangles_center[:, 1:2] > 0, [255, 0, 0, 255], [0, 0, 255, 255])
    (left, top), (right, bottom) = get_bounds(celwright.draw_mesh(plate, size=size, ortho=True, lines="markings"))
    assert (top, bottom) == pytest.approx((size[1] / 2,) * 2, abs=1) and right - left > 0.85 * size[0]


@pytest.mark.parametrize("size", ["64x", "8x64", "64x9000", "64x64x64", "wide", (64,), (64, 64.5), None])
def test_invalid_size_is_refused(size):
    with pytest.raises(celwright.UsageError, match="size must be from 16 to 8192"):
        celwright.draw_mesh(BAR, size=size)


@pytest.mark.parametrize("options", [{"ortho": True}, {"tilt": 30}, {"up": "z", "target": (1, 0, 0)}], ids=str)
def test_turntable_keeps_one_framing(options):
    frames = celwright.draw_mesh(BAR, size=(200, 100), turntable=8, **options)
    bounds = np.array([get_bounds(frame) for frame in frames])
    assert len(frames) == 8 and (bounds > (7.5, 3.5)).all() and (bounds < (192.5, 96.5)).all()
    assert np.ptp(bounds[..., 0]) > 100
    if "ortho" in options:
        assert np.ptp(bounds[:, :, 1], axis=0).max() < 0.01
        assert np.ptp(bounds[0, :, 0]) / np.ptp(bounds[2, :, 0]) == pytest.approx(8, rel=0.01)


def test_turntable_orbits_from_eye_in_direction_of_turn():
    drawer = celwright.MeshDrawer(BAR + trimesh.creation.box(bounds=[(1, 0, 0), (2, 2, 1)]), size=64)
    frame = drawer.draw(turntable=4, eye=(0, 3, 12), target=(0, 0, 0))[1]
    assert get_bounds(frame) == pytest.approx(get_bounds(drawer.draw(eye=(12, 3, 0), target=(0, 0, 0))), abs=0.01)


@pytest.mark.parametrize("shade", SHADES)
def test_gif_has_each_frame(cli, shade):
    BAR.export("bar.stl")
    result = cli("draw", "bar.stl", "--turntable=5", "--size=64x32", "--tilt=20", "--shade", shade)
    assert result.out == [f"bar.stl.{'lines' if shade == 'none' else shade}.gif"]
    gif = Image.open(result.out[0])
    assert (gif.size, gif.n_frames, gif.info["duration"], gif.info["loop"]) == ((64, 32), 5, 800, 0)
    gif.seek(3)
    expected = celwright.draw_mesh(BAR, turntable=5, size="64x32", tilt=20, shade=shade)[3].to_image_data().rgb
    assert cv2.PSNR(np.asarray(gif.convert("RGB")), expected) > 35


def test_video_lasts_one_revolution(tmp_path):
    progress = []
    celwright.draw_mesh(BAR, turntable=6, size=(48, 32)).save(
        tmp_path / "a.mp4", progress=lambda *p: progress.append(p)
    )
    with av.open(tmp_path / "a.mp4") as video:
        assert (video.duration, len(list(video.decode(video=0)))) == (4_000_000, 6)
    assert progress == [(index, 6) for index in range(1, 7)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--turntable 8 -o a.svg", "must end in one of .mp4"),
        ("--turntable 8 --format pdf", "cannot hold the frames"),
        ("--turntable 8 -o a.mp4 --background transparent", "needs a format with alpha"),
        ("--turntable 0", "from 2 to 3600 frames"),
        ("-o a.gif", "must end in one of .svg"),
    ],
)
def test_unsuitable_output_is_refused_before_reading(cli, arguments, message):
    Path("damaged.stl").write_text("solid")
    result = cli("draw", "damaged.stl", *arguments.split())
    assert result.status == 2 and message in result.err[0]
