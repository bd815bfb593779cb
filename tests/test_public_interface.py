"""The public names of release 0.1.0 keep working. Names may be added, but not renamed or removed.

Python names are written as strings, so that a refactoring tool does not rename them along with the source.
"""

import inspect
import re
import tomllib
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import celwright
from celwright.training.networks.line_generators import make_line_generator
from celwright.training.recipe_files import load_recipe
from celwright.web.app import create_app
from tests import interface
from tests.interface import FIXTURES, read_released_names

PHOTO, MESH = FIXTURES / "images" / "photo.png", FIXTURES / "meshes" / "box.off"
INFERENCE_OPTIONS = {"scale": "native", "tile": 0, "model": "fast", "device": "cpu", "threads": 1}
CARTOON_OPTIONS = {"style": "comic", "strength": 1.2, "ink": 0.5, "color": 0.8} | INFERENCE_OPTIONS
DRAWING_OPTIONS = {"width": 2, "background": "black", "page": "a4", "margin": "1cm"}
LINES_OPTIONS = {"kind": "ink"} | INFERENCE_OPTIONS | DRAWING_OPTIONS
MESH_OPTIONS = {"size": 64, "subdivide": 0, "feature_size": 0.1, "raw": False, "threads": 1}
ORBIT_OPTIONS = {"view": "side", "turn": 20, "tilt": 10, "ortho": True, "up": "z"}
EYE_OPTIONS = {"eye": (3, 4, 8), "target": (0, 0, 0), "fov": 40}
MESH_LAYERS = "contours boundaries creases intersections markings apparent-ridges valleys suggestive-contours ridges"


def list_svg_layers(svg):
    return re.findall(r'<g id="([\w-]+)"', svg)


def test_package_exports():
    functions = {"cartoonize", "extract_lines", "draw_mesh", "styles"}
    classes = {"Cartoonizer", "LineExtractor", "MeshDrawer", "Lighting", "Drawing", "CelwrightError", "UsageError"}
    assert functions | classes <= set(celwright.__all__)
    assert all(callable(getattr(celwright, name)) for name in functions | classes)
    assert {celwright.CelwrightError, ValueError} <= set(celwright.UsageError.__mro__)


def test_public_signatures_list_their_keywords():
    """`**kwargs` would hide a misspelled keyword from editors and type checkers."""
    exports = [getattr(celwright, name) for name in celwright.__all__]
    methods = [method for export in exports for _, method in inspect.getmembers(export, inspect.isfunction)]
    functions = [f for f in exports + methods if inspect.isfunction(f) and f.__module__.startswith("celwright.")]
    assert {"cartoonize", "extract_lines", "draw_mesh", "__init__", "draw", "save"} <= {f.__name__ for f in functions}
    assert [f.__qualname__ for f in functions if inspect.getfullargspec(f).varkw] == []


@pytest.mark.parametrize("model", [None, "fast", "best"])
def test_style_names(model):
    expected = ["cel", "anime", "comic", "flat", "poster", "storybook", "woodblock", "gouache", "dusk"]
    assert list(celwright.styles(**{"model": model}))[: len(expected)] == expected


@pytest.mark.parametrize(
    ("function_name", "class_name", "input_name", "options"),
    [
        ("cartoonize", "Cartoonizer", "photo", CARTOON_OPTIONS),
        ("extract_lines", "LineExtractor", "cartoon", LINES_OPTIONS),
    ],
)
def test_image_keywords(tmp_path, function_name, class_name, input_name, options):
    function, converter = getattr(celwright, function_name), getattr(celwright, class_name)(**options)
    paths = [tmp_path / f"{index}.png" for index in range(4)]
    function(**{input_name: PHOTO}, **options).save(paths[0])
    converter(**{input_name: PHOTO}).save(paths[1])
    assert function(**{input_name: PHOTO, "output": paths[2], "overwrite": True}, **options) == paths[2]
    assert converter.convert(**{"source": PHOTO, "target": paths[3], "overwrite": True, "progress": None}) == paths[3]
    first, *others = (np.asarray(Image.open(path)) for path in paths)
    assert np.ptp(first) > 100 and all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("camera_options", [ORBIT_OPTIONS, EYE_OPTIONS])
def test_mesh_keywords(camera_options):
    options = {"lines": "contours,creases", "shade": "toon"} | camera_options | DRAWING_OPTIONS
    drawer = celwright.MeshDrawer(**{"mesh": MESH}, **MESH_OPTIONS)
    expected = celwright.draw_mesh(**{"mesh": MESH}, **MESH_OPTIONS, **options)
    assert drawer.draw(**options).to_svg() == expected.to_svg()
    lighting = celwright.Lighting(**{"light": (0, 0, 1), "tones": 2, "shadow": (0.2, 0.2, 0.2)})
    assert drawer.draw(**{"lighting": lighting}, **options).to_svg() != expected.to_svg()


def test_mesh_drawer_members():
    drawer = celwright.MeshDrawer(MESH, **MESH_OPTIONS | {"raw": True})
    vertices, curvatures, subdivisions = attrgetter("vertices", "curvatures", "subdivisions")(drawer)
    assert (vertices.shape, curvatures.shape, subdivisions) == ((8, 3), (8, 2), 0)


def test_drawing_members_and_mesh_layer_names(tmp_path):
    drawing = celwright.draw_mesh(MESH, **{"lines": MESH_LAYERS.split()}, **MESH_OPTIONS, **EYE_OPTIONS)
    strokes, layers, size = attrgetter("strokes", "layers", "size")(drawing)
    coverage, to_image, to_svg, save = attrgetter("coverage", "to_image", "to_svg", "save")(drawing)
    assert isinstance(drawing, celwright.Drawing)
    assert list(layers) == list_svg_layers(to_svg()) == MESH_LAYERS.split()
    assert len(strokes) == sum(map(len, layers.values())) > 0
    assert size == coverage().shape == to_image().size == (64, 64)
    assert to_image(**DRAWING_OPTIONS).getpixel((0, 0)) == (0, 0, 0)
    assert coverage(**{"width": 4}).sum() > coverage(**{"width": 1}).sum()
    save(**{"path": tmp_path / "drawing.svg", "overwrite": False}, **DRAWING_OPTIONS)
    assert (tmp_path / "drawing.svg").read_text() == to_svg(**DRAWING_OPTIONS) != to_svg()


def test_traced_layer_names():
    image = np.full((160, 160), 255, np.uint8)
    for top, line_width in ((20, 1), (50, 4), (80, 6), (120, 8)):
        image[top : top + line_width, 10:150] = 0
    drawing = celwright.extract_lines(image, **INFERENCE_OPTIONS)
    assert list_svg_layers(drawing.to_svg()) == ["bold", "medium", "fine"]


@pytest.mark.parametrize("command", interface.COMMANDS)
def test_cli_flags_choices_and_defaults(command):
    # These default to None, to detect conflicting flags. The stored batch records pin their effective values.
    expected = read_released_names(f"cli {command}") - {"--format default: png", "--view default: front"}
    assert expected - set(interface.list_cli_options(command)) == set()


@pytest.mark.parametrize(
    ("arguments", "expected_path"),
    [
        (["cartoonize", "photo.png", "--model=fast"], "photo.cartoon.png"),
        (["lines", "photo.png", "--format=svg"], "photo.png.lines.svg"),
        (["draw", "box.off", "--size=64"], "box.off.lines.png"),
        (["draw", "box.off", "--size=64", "--shade=toon"], "box.off.toon.png"),
    ],
)
def test_default_output_paths_and_exit_codes(cli, arguments, expected_path):
    for source in (PHOTO, MESH):
        Path(source.name).write_bytes(source.read_bytes())
    result = cli(*arguments)
    assert (result.status, result.out) == (0, [expected_path])
    assert cli(*arguments).status == 1  # the output exists
    assert cli(*arguments, "--unknown-flag").status == 2


def test_http_routes_and_fields():
    assert read_released_names("http") - set(interface.list_http_fields(create_app().openapi())) == set()


@pytest.mark.parametrize("name", interface.TASK_RECIPES)
def test_recipe_keys(name):
    assert read_released_names(f"recipe {name}") - set(interface.list_recipe_keys(name)) == set()


def test_recipe_names_and_tasks():
    expected = {
        "cartoon": ["fast", "fast-mentored", "best"],
        "own-style": ["own-style"],
        "cartoon-paper": ["cartoon-paper", "cartoon-paper-small"],
        "lines": ["lines-fast", "lines-paper", "lines-paper-small"],
    }
    assert all(load_recipe(name).task == task for task, names in expected.items() for name in names)


def test_unet_tensor_keys():
    """The stored files pin the keys of the other generators."""
    recipe = load_recipe("lines-paper", ["network.widths=[2,2,2,2]"])
    layers = {key.rpartition(".")[0] for key in make_line_generator(recipe.network).state_dict()}
    assert layers == {
        *("down.0.0", "down.1.1", "down.1.2", "down.2.1", "down.2.2", "down.3.1"),
        *("up.0.0", "up.1.0", "up.1.1", "up.2.0", "up.2.1", "up.3.0", "up.3.1"),
    }


def test_extras():
    project = tomllib.loads((FIXTURES.parent.parent / "pyproject.toml").read_text())["project"]
    assert {"heic", "video", "web", "cluster", "train"} <= project["optional-dependencies"].keys()
