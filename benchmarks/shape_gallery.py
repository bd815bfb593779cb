"""Show twenty real drawings lit from two sides and as solids, check the solids, and time the command.

python -m benchmarks.shape_gallery CLIPART OUTPUT_DIRECTORY

CLIPART is the directory of Debian's openclipart-png. The drawings are composited on white, so the model finds the mask.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from subprocess import run

import trimesh
from PIL import Image, ImageOps

import celwright
from benchmarks.sheets import make_sheet, open_rgb, save_sheet
from benchmarks.timing import time_interleaved

DRAWINGS = [
    "animals/mammals/horses/cavallo_architetto_franc_02.png",
    "people/fata_fatina_architetto_f_01.png",
    "people/blue_girl_dirk_struve_.png",
    "animals/dinosaurs/dino_architetto_francesc_08.png",
    "animals/birds/flamand_jean-victor_bali_01.png",
    "animals/birds/duck_yellow_kurt_cagle_.png",
    "animals/mammals/elephant_outline_matthe_r.png",
    "animals/mammals/pig_marcelo_caiafa1.png",
    "animals/pinguino_col_piccolo_arc_01.png",
    "people/woman_police_01_gerald_g_01.png",
    "animals/mammals/bears/orso_architetto_francesc_04.png",
    "animals/mammals/cartoon_cat_gerald_g._01.png",
    "animals/mammals/housecats/sleeping_cat_ron_golan_01.png",
    "animals/mammals/big_cats/leone_01_architetto_fran_01.png",
    "animals/rana02_architetto_france_01.png",
    "people/beethoveo_ganson.png",
    "people/woman_chemist_gerald_g._01.png",
    "animals/mammals/cartoon_squirrel_mike_sm1.png",
    "people/man_02.png",
    "animals/mammals/coniglio_architetto_fran_01.png",
]
MANUAL_ROWS = (3, 12, 17)
ROWS_PER_SHEET, CELL_SIDE = 5, 190
CLAY = celwright.Lighting(tones=256, shadow=(0.25, 0.25, 0.3))


def fit_cell(image):
    return ImageOps.pad(image.convert("RGB"), (CELL_SIDE, CELL_SIDE), Image.Resampling.LANCZOS, "white")


def make_row(drawing, shape):
    """The drawing, its normals, two lights, and the solid from 40 degrees, with and without its texture."""
    mesh, options = shape.to_mesh(), {"size": 2 * CELL_SIDE, "subdivide": 0}
    textured = celwright.draw_mesh(mesh, turn=40, shade="toon", lines="none", **options)
    clay = celwright.MeshDrawer((mesh.vertices, mesh.faces), **options).draw(CLAY, turn=-40, shade="toon", lines="none")
    lit = [shape.to_image(light=(x, 0.4, 0.6)) for x in (-1, 1)]
    return [*map(fit_cell, [drawing, shape.to_image(), *lit, textured.to_image(), clay.to_image()])]


def count_valid_files(shape, directory):
    meshes = []
    for name in ("solid.glb", "solid.obj", "solid.stl", "relief.stl"):
        shape.save(directory / name, relief=name.startswith("relief"))
        meshes.append(trimesh.load_mesh(directory / name))
    return sum(mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0 for mesh in meshes)


def time_commands(drawing, directory):
    ImageOps.pad(drawing, (1024, 1024), color="white").save(source := directory / "drawing.png")
    command = [sys.executable, "-m", "celwright"]
    arguments = {job: [*command, job, source, "--overwrite", "--quiet"] for job in ("lines", "shape")}
    return time_interleaved({job: partial(run, line, check=True) for job, line in arguments.items()})


def main(clipart, output_directory):
    drawings, rows, valid_count = [open_rgb(Path(clipart, name)) for name in DRAWINGS], [], 0
    with tempfile.TemporaryDirectory() as directory:
        for drawing in drawings:
            shape = celwright.estimate_shape(drawing)
            rows.append(make_row(drawing, shape))
            valid_count += count_valid_files(shape, Path(directory))
        for start in range(0, len(rows), ROWS_PER_SHEET):
            make_sheet(rows[start : start + ROWS_PER_SHEET]).save(Path(output_directory, f"shapes-{start:02}.png"))
        save_sheet("shapes", [rows[index] for index in MANUAL_ROWS])
        print(f"{valid_count} of {4 * len(rows)} files are watertight, with consistent winding", flush=True)
        print("seconds:", time_commands(drawings[17], Path(directory)))


if __name__ == "__main__":
    main(*sys.argv[1:])
