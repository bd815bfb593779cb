"""The manual's examples run, and its links resolve."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import trimesh
from PIL import Image

from celwright.cli.commands import parse_arguments
from support.images import EXAMPLES, draw_snowman, load_example
from support.video import make_pan_frames, write_video

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Commands that need training, a cluster, a download or a browser are only parsed; other test files run them.
ONLY_PARSED = re.compile(
    r"^(train|export|protocol|evaluate|serve)|--scheduler|\.onnx|dataset (meshes|clipart)[ /].*--"
    r"|^cartoonize.*transparent"
)


def find_code_blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def write_inputs():
    """Create the input files that the examples name."""
    shutil.copytree(EXAMPLES, "examples")
    for directory in ("photos", "frames", "models", "meshes", "drawings"):
        Path(directory).mkdir()
    for name in ("photo.jpg", "photos/one.jpg"):
        Image.fromarray(load_example("coffee.jpg", (120, 80))).save(name)
    for name in ("ref.png", "cartoon.png", "frames/one.png"):
        Image.fromarray(load_example("references/house.png", (128, 128))).save(name)
    for name in ("model.glb", "models/one.glb", "meshes/one.glb"):
        trimesh.creation.torus(2, 1, 16, 8).export(name)
    for name in ("drawing.png", "drawings/one.png"):
        draw_snowman().save(name)
    write_video("clip.mp4", make_pan_frames(3))


@pytest.mark.parametrize("page", [page for page in PAGES if find_code_blocks(page)], ids=lambda page: page.name)
def test_examples_run_and_write_their_outputs(cli, page):
    write_inputs()
    for language, code in find_code_blocks(page):
        if language == "python":
            exec(code, {})
        for line in re.findall(r"(?:^|&& |-m )celwright (.*)", re.sub(r"\\\n|\n +", " ", code), re.MULTILINE):
            arguments = shlex.split(line.replace("$data", ""), comments=True)
            if ONLY_PARSED.search(line):
                assert parse_arguments(arguments)[0].__name__ == arguments[0]
            else:
                result = cli(*(argument for argument in arguments if argument != "--quiet"))
                assert (result.status, result.err) == (0, []), line
                assert result.out, line
                assert arguments == ["styles"] or all(Path(path).stat().st_size > 0 for path in result.out), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], name
