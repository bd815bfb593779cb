"""Each flag changes the output or is a usage error."""

import os
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageDraw

from celwright import CelwrightError
from celwright.strokes.drawing import Drawing, StrokeLayer
from celwright.strokes.polylines import pack_strokes
from tests.shapes import rasterize_svg


@pytest.fixture(autouse=True)
def input_files(cli):
    frames = [Image.new("RGB", (90, 60), "white") for _ in range(2)]
    for index, frame in enumerate(frames):
        ImageDraw.Draw(frame).ellipse((10 + 9 * index, 10, 70, 50), outline="black", width=2)
    frames[0].save("still.png", dpi=(254, 254))
    frames[0].save("clip.gif", save_all=True, append_images=frames[1:], duration=100)
    trimesh.creation.box().export("box.stl")


def run_command(cli, command):
    return cli(*(argument.replace("''", "") for argument in command.split()))


def get_ink_bounding_box(image):
    return Image.fromarray(np.asarray(image.convert("L")) < 128).getbbox()


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
@pytest.mark.parametrize("command", ["lines still.png --scale native", "draw box.stl --size 90"])
def test_raster_page_prints_with_the_layout_of_the_svg(cli, command, suffix):
    for name in ("page.svg", f"page{suffix}"):
        assert run_command(cli, f"{command} -o {name} --page a4 --margin 28.8 --width 3").status == 0
    with Image.open(f"page{suffix}") as image:
        assert np.divide(image.size, np.array(image.info["dpi"], float)) * 25.4 == pytest.approx((210, 297), abs=1.5)
        svg = rasterize_svg(Path("page.svg").read_text("utf-8"), image.width)
        assert get_ink_bounding_box(image) == pytest.approx(get_ink_bounding_box(svg), abs=1.5)


@pytest.mark.parametrize(
    ("background", "color"), [("white", (255, 255, 255)), ("black", (0, 0, 0)), ("transparent", (0, 0, 0, 0))]
)
def test_margin_pads_at_the_dpi_of_the_input(cli, background, color):
    for flags in ("-o plain.png", "-o padded.png --margin 2"):
        assert run_command(cli, f"lines still.png --scale native --background {background} {flags}").status == 0
    with Image.open("plain.png") as plain, Image.open("padded.png") as padded:
        assert (padded.size, padded.getpixel((0, 0))) == ((130, 100), color)
        assert padded.crop((20, 20, 110, 80)).tobytes() == plain.tobytes()
        assert padded.info["dpi"] == pytest.approx((254, 254))


@pytest.mark.parametrize("name", ["out.gif", "out.webp"])
def test_page_and_background_apply_to_clip_frames(cli, name):
    flags = "--scale native --page 100x200mm --margin 5 --background transparent"
    assert run_command(cli, f"lines clip.gif -o {name} {flags}").status == 0
    with Image.open(name) as clip:
        assert (clip.size, clip.n_frames, clip.convert("RGBA").getpixel((0, 0))[3]) == ((100, 200), 2, 0)


def test_transparent_background_warns_for_the_opaque_outputs_of_a_batch(cli):
    assert run_command(cli, "lines clip.gif -o video.mp4 --scale native").status == 0
    result = run_command(cli, "lines still.png video.mp4 --scale native --background transparent")
    assert (result.status, len(result.out)) == (0, 2)
    assert "white in 1 of 2 outputs" in result.err[0]


def test_page_over_the_pixel_limit_is_refused():
    with pytest.raises(CelwrightError, match="megapixels"):
        Drawing((30_000, 10), {"fine": StrokeLayer(pack_strokes([]))}, 1).to_image(page="a4")


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("lines still.png -o out.png --format svg", "--format"),
        ("lines still.png -o out.svg --format png", "--format"),
        ("lines clip.gif --format svg", "--format"),
        ("lines still.png -o out.jpg --background transparent", "--background"),
        ("lines clip.gif -o out.mp4 --background transparent", "--background"),
        ("lines still.png --page ''", "page"),
        ("lines still.png --kind ink --kind form", "--kind"),
        ("draw box.stl -o out.png --format svg", "--format"),
        ("draw box.stl -o out.bmp --background transparent", "--background"),
        ("draw box.stl --eye 1,2,3 --view front", "--view"),
        ("draw box.stl --ortho --fov 20", "--fov"),
        ("draw box.stl --shade toon --lines none --width 2", "--width"),
        ("draw box.stl --shade normals --width 2", "--width"),
        ("draw box.stl --shade toon --controlnet", "controlnet"),
        ("draw box.stl --shade normals --background black", "background"),
        ("draw box.stl --shade depth --format svg", "--format"),
        ("draw box.stl --shade depth -o out.jpg", "16 bits"),
        ("draw box.stl --lines contours,creases --feature-size 1", "--feature-size"),
        ("cartoonize still.png --model ''", "--model"),
        ("cartoonize still.png --scheduler ''", "--scheduler"),
        ("styles --model ''", "--model"),
        ("dataset . -o pairs --setting ink --subdivide 1", "--subdivide"),
        ("train fast --photos a --cartoons b --set data.photos=['c']", "--photos"),
        ("train lines-paper --pairs a --cartoons b", "--cartoons"),
        ("protocol lines-paper . -o out --set train.images=8", "train.images"),
    ],
)
def test_flag_without_effect_is_a_usage_error(cli, command, flag):
    result = run_command(cli, command)
    assert (result.status, len(result.err)) == (2, 1)
    assert flag in result.err[0]
    assert sorted(os.listdir()) == ["box.stl", "clip.gif", "still.png"]


def test_threads_with_a_scheduler_is_a_usage_error(cli, closed_port):
    result = run_command(cli, f"lines still.png --threads 2 --scheduler 127.0.0.1:{closed_port}")
    assert result.status == 2 and result.err[0].count("--threads has no effect") == 1


@pytest.mark.parametrize(
    ("command", "outputs"),
    [
        ("lines still.png -o out.SVG --format svg --scale native", ["out.SVG"]),
        ("lines still.png clip.gif --format svg --scale native", ["still.png.lines.svg", "clip.lines.gif"]),
        ("draw box.stl --size 32 --ortho --fov 20 --eye 1,2,3", ["box.stl.lines.png"]),
    ],
)
def test_flag_that_affects_some_output_is_accepted(cli, command, outputs):
    result = run_command(cli, command)
    assert (result.status, result.err, result.out) == (0, [], outputs)


def test_feature_size_warns_on_a_machined_mesh(cli):
    result = run_command(cli, "draw box.stl --size 32 --feature-size 1")
    assert result.status == 0 and "feature_size has no effect" in result.err[0]
