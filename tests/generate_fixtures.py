"""Writes tests/fixtures with release 0.1.0. Files written by any other version would not test compatibility.

git worktree add ../release 647faf8 && PYTHONPATH=../release/src python -m tests.generate_fixtures

It calls that release's names, and downloads VGG-16. Run it on an x86 CPU without VNNI: the model files then have no
int8 graph, and the expected images hold on every CPU.
"""

import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import trimesh
from PIL import Image

import celwright
from celwright.cli.app import run_cli
from celwright.web.app import create_app
from support.images import EXAMPLES, load_example
from tests import interface

# One 32x32 convolution, the smallest that Muon optimizes, so that the checkpoint has both optimizers' state.
CARTOON_RECIPE = """task = "cartoon"
working_side = 64
network = { encoder = "compact", encoder_widths = [8, 4, 4, 32], renderer_widths = [8, 4, 4, 4], renderer_depths = [1, 1, 1, 1], summary_width = 2, padding = "zeros" }
data = { photos = ["images"], cartoons = ["images"], cache = "", crop = 32, photos_per_batch = 2, crops_per_photo = 2, photos_per_reference = 2 }
mentor = { weights = "", share = 0.5 }
loss = { fill = 1.0, gradient = 2.0, hardness = 0.7, line_distance = 0.06, line_weight = 0.25, creases = 0.5 }
train = { images = 1600, learning_rate = 0.01, warmup_images = 8, decay_share = 0.5, weight_decay = 0.02, checkpoint_images = 1600, seed = 0, optimizer = "muon" }
styles.own = { reference = "photo.png", summary = "A test style", strength = 1.1, ink = 1.2, color = 0.9, fit = true }
"""  # noqa: E501
LINES_RECIPE = """base = "lines-fast"
network = { widths = [8, 4, 4, 4], discriminator_width = 1 }
data = { pairs = ["dataset"], held_out_folds = [], crop = 32, batch = 4 }
train = { images = 1600, learning_rate = 0.01, warmup_images = 8 }
"""
DATASET_COMMAND = "dataset meshes -o dataset --setting varied --views 2 --size 64 --subdivide 0"
BATCH_COMMANDS = [
    "cartoonize images -o batch --model fast --style comic",
    "cartoonize images -o batch-custom --model cartoon.onnx --style images/photo.png --ink 0.5",
    "lines images -o batch",
    "draw meshes -o batch --size 64 --subdivide 0",
]


def run_command(command):
    assert run_cli(command.split()) == 0, command


def write_stored_files():
    for name in ("images", "meshes", "expected"):
        Path(name).mkdir()
    Image.fromarray(load_example("astronaut.jpg", (64, 64))).save("images/photo.png")
    trimesh.creation.box((1, 2, 3)).export("meshes/box.off")
    run_command(DATASET_COMMAND)
    for task, recipe in {"cartoon": CARTOON_RECIPE, "lines": LINES_RECIPE}.items():
        Path(f"{task}.toml").write_text(recipe)
        run_command(f"train {task}.toml --device cpu")
        shutil.copy(f"runs/{task}/checkpoint.safetensors", f"{task}-checkpoint.safetensors")
        run_command(f"export {task}-checkpoint.safetensors -o {task}.onnx")
    run_command("export lines-checkpoint.safetensors -o lines-weights.safetensors")
    celwright.cartoonize("images/photo.png", model="cartoon.onnx").save("expected/cartoon.png")
    coverage = celwright.extract_lines("images/photo.png", model="lines.onnx", scale="native").coverage()
    Image.fromarray(coverage).save("expected/lines.png")
    for command in BATCH_COMMANDS:
        run_command(command)


def write_interface():
    names = {f"cli {command}": interface.list_cli_options(command) for command in interface.COMMANDS}
    names |= {f"recipe {name}": interface.list_recipe_keys(name) for name in interface.TASK_RECIPES}
    names["http"] = interface.list_http_fields(create_app().openapi())
    for path in Path(celwright.__file__).with_name("weights").glob("*.onnx"):
        names[f"model {path.stem}"] = interface.list_model_keys(path)
    run_cli(["export", str(EXAMPLES.parent / "models/cartoon-paper.safetensors"), "-o", "runs/paper.onnx"])
    names["model cartoon-paper"] = interface.list_model_keys("runs/paper.onnx")
    contents = {section: sorted(set(names[section])) for section in sorted(names)}
    Path("interface.json").write_text(json.dumps(contents, indent=0) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        write_stored_files()
        write_interface()
        shutil.copytree(".", interface.FIXTURES, ignore=shutil.ignore_patterns("runs"), dirs_exist_ok=True)
