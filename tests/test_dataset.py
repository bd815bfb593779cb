import json
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from celwright import MeshDrawer, draw_mesh
from celwright.dataset.splits import assign_folds, get_family
from support.images import abs_difference
from tests.shapes import get_ink_mask, make_box, make_sphere, make_torus

MESHES = {
    "ring.glb": make_torus(steps=20),
    "ring_pose2.obj": make_torus(2, 0.5, 20),
    "toys/ball.stl": make_sphere(1, 1),
    "box.ply": make_box(),
}
SMALL_FLAGS = ("--size", 96, "--folds", 3)


@pytest.fixture
def build_dataset(cli):
    Path("meshes/toys").mkdir(parents=True)
    for name, mesh in MESHES.items():
        trimesh.Trimesh(*mesh).export(f"meshes/{name}")
    return lambda output, *options: cli("dataset", "meshes", "-o", output, *SMALL_FLAGS, *options)


def read_entries(directory):
    return json.loads(Path(directory, "manifest.json").read_text())["pairs"]


def read_tree(directory):
    return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("*.*")}


def test_paper_setting_matches_raw_drawings_of_three_views(build_dataset):
    result = build_dataset("out")
    assert (result.status, result.out, result.err) == (0, ["out/manifest.json"], [])
    assert len(read_entries("out")) == 12
    for pair in read_entries("out"):
        options = {"size": 96, "raw": True, "subdivide": 2, "view": pair["scene"]["name"]}
        lines, cartoon = (
            draw_mesh(f"meshes/{pair['source']}", **options, **extra_options)
            for extra_options in ({}, {"lines": "none", "shade": "toon"})
        )
        assert abs_difference(Image.open(f"out/{pair['lines']}"), lines.to_image()).max() <= 1
        assert abs_difference(Image.open(f"out/{pair['cartoon']}"), cartoon.to_image()).max() <= 1
    assert {pair["source"]: pair["fold"] for pair in read_entries("out") if "ring" in pair["source"]} == {
        "ring.glb": 0,
        "ring_pose2.obj": 0,
    }


def test_maps_match_those_of_draw(build_dataset):
    build_dataset("out", "--setting", "plain", "--views", 1)
    assert json.loads(Path("out/manifest.json").read_text())["version"] == 2
    for pair in read_entries("out"):
        drawer, camera = MeshDrawer(f"meshes/{pair['source']}", size=96), pair["scene"]["camera"]
        for name in ("normals", "depth"):
            assert np.array_equal(Image.open(f"out/{pair[name]}"), drawer.draw(shade=name, **camera).to_image())
        alpha = drawer.draw(shade="toon", **camera).fill.alpha
        assert abs_difference(Image.open(f"out/{pair['mask']}").convert("L"), alpha).max() <= 1


def test_varied_setting_is_seeded_varied_and_aligned(build_dataset):
    for output, options in (("a", ("--threads", 1)), ("b", ("--threads", 3)), ("c", ("--seed", 1))):
        assert build_dataset(output, "--setting", "varied", *options).status == 0
    assert read_tree("a") == read_tree("b") != read_tree("c")
    scenes = [pair["scene"] for pair in read_entries("a")]
    assert all(len({str(scene[key]) for scene in scenes}) > 2 for key in scenes[0].keys() - {"blacks"})
    for pair in read_entries("a"):
        rows, _ = np.nonzero(get_ink_mask(Image.open(f"a/{pair['lines']}")))
        cartoon = np.asarray(Image.open(f"a/{pair['cartoon']}"))
        filled = np.flatnonzero((cartoon != cartoon[:, :1]).any((1, 2)))
        assert (filled[0], filled[-1]) == pytest.approx((rows.min(), rows.max()), abs=1)


def test_rerun_renders_only_missing_pairs_and_reports_invalid_mesh(build_dataset):
    build_dataset("out")
    expected, mtime = read_tree("out/lines"), Path("out/lines/box.ply.side.png").stat().st_mtime_ns
    Path("out/lines/box.ply.front.png").unlink()
    Path("meshes/bad.obj").write_text("v 0 0 0")
    result = build_dataset("out")
    assert (result.status, len(result.err), len(read_entries("out"))) == (1, 1, 12)
    assert read_tree("out/lines") == expected
    assert Path("out/lines/box.ply.side.png").stat().st_mtime_ns == mtime


def test_changed_settings_need_overwrite(build_dataset):
    build_dataset("out")
    before = read_tree("out")
    assert "--subdivide 2" in build_dataset("out", "--subdivide", 0).err[0]
    Path("out/manifest.json").rename("manifest.json")
    assert "no manifest" in build_dataset("out").err[0]
    Path("manifest.json").rename("out/manifest.json")
    assert read_tree("out") == before
    assert build_dataset("out", "--subdivide", 0, "--overwrite").status == 0
    assert read_tree("out")[Path("lines/box.ply.front.png")] != before[Path("lines/box.ply.front.png")]


def test_families_are_read_from_csv(build_dataset):
    Path("meshes/SOURCES.csv").write_bytes(
        '\ufeffFile,Family\r\ntoys\\ball.stl,"=a, é"\r\nbox.ply, "=a, é"\r\n'.encode()
    )
    build_dataset("out", "--views", 1)
    assert Counter(pair["family"] for pair in read_entries("out")) == {"=a, é": 2, "ring": 2}
    Path("other.csv").write_text("file,family\nelsewhere.glb,x\n")
    assert "lists none" in build_dataset("out", "--families", "other.csv").err[0]


@given(st.lists(st.sampled_from("abcdefghijkl"), min_size=1), st.integers(1, 5), st.integers(0, 99))
def test_fold_sizes_differ_by_at_most_the_largest_family(families, folds, seed):
    assignment = assign_folds(families, folds, seed)
    sizes = np.bincount([assignment[family] for family in families], minlength=folds)
    assert np.ptp(sizes) <= max(Counter(families).values())


def test_stamps_depend_on_contents_not_mtime(build_dataset):
    build_dataset("out")
    before = read_tree("out/lines")
    trimesh.Trimesh(*make_box(1, 3, 1)).export("meshes/box.ply")
    os.utime("meshes/box.ply", (0, 0))
    build_dataset("out")
    assert {path.name[:3] for path, contents in read_tree("out/lines").items() if contents != before[path]} == {"box"}


def test_source_absent_during_overwrite_is_rendered_again(build_dataset):
    build_dataset("out")
    Path("meshes/box.ply").rename("box.ply")
    build_dataset("out", "--subdivide", 0, "--overwrite")
    Path("box.ply").rename("meshes/box.ply")
    build_dataset("out", "--subdivide", 0)
    build_dataset("fresh", "--subdivide", 0)
    assert read_tree("out") == read_tree("fresh")


def test_names_with_the_same_first_word_share_a_family():
    assert {get_family(name, {}) for name in ("a/fox.glb", "a/FoxSitting.STL", "a/fox2.obj", "a/FOX-b.ply")} == {
        "a/fox"
    }
