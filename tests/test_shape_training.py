from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image, ImageDraw

from celwright.inference.model import MAIN_GRAPH, load_model
from celwright.training.networks.shape_network import ShapeNetwork, ShapeOutputs
from celwright.training.recipe_files import load_recipe
from celwright.training.shape.augmentation import augment_views
from celwright.training.shape.characters import BODY_PLANS, add_pattern
from celwright.training.shape.figure import Figure, pack_capsules
from celwright.training.shape.losses import compute_shape_losses
from celwright.training.shape.solids import label_points, polygonize_solids
from celwright.training.shape.views import read_clipart_view, render_mesh_views
from celwright.training.weights import load_weights
from tests.shapes import make_sphere

SIDE = 64


def write_ring(path):
    image = Image.new("RGBA", (80, 80))
    ImageDraw.Draw(image).ellipse((0, 0, 79, 79), outline="black", width=4)
    image.save(path)


def augment_copies(views, count):
    batch = torch.from_numpy(views[:1]).permute(0, 3, 1, 2).expand(count, -1, -1, -1)
    white = torch.full((count, 3, SIDE, SIDE), 255, dtype=torch.uint8)
    return augment_views(batch, white, white, seed=0)


@pytest.fixture(scope="module")
def ellipsoid_example(tmp_path_factory):
    trimesh.Trimesh(*make_sphere(1, 2)).export(path := tmp_path_factory.mktemp("meshes") / "ball.ply")
    return augment_copies(render_mesh_views(path, SIDE, 1, np.random.default_rng(0)), 48)


def test_capsule_is_polygonized_and_painted():
    figure = Figure(np.random.default_rng(0))
    figure.add_stroke([(0, -0.7, 0), (0, 0.7, 0)], 0.3, figure.skin, scales=(1, 1, 0.5))
    figure.add_stroke(figure.find_surface(np.zeros(3), (0, 0, 1)), 0.1, figure.black, is_paint=True)
    solids, paints = pack_capsules(figure.solids), pack_capsules(figure.paints)
    mesh = trimesh.Trimesh(*polygonize_solids(solids), process=False)
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(0.5 * np.pi * 0.3**2 * (1.4 + 0.4), rel=0.01)
    labels = label_points(solids, paints, np.array([[0, 0, 0.15], [0, 0, -0.15]]))
    assert labels.tolist() == [figure.black, figure.skin]


@pytest.mark.parametrize("build_figure", BODY_PLANS)
def test_body_plan_fits_the_grid_and_the_labels(build_figure):
    for seed in range(5):
        build_figure(figure := Figure(np.random.default_rng(seed)))
        add_pattern(figure)
        solids = pack_capsules(figure.solids)
        assert np.abs(solids.bounds).max() < 4 and solids.radii.min() > 0.02
        assert solids.regions.max() < len(figure.colors) <= 256


def test_augmented_normals_follow_the_depth_gradient(ellipsoid_example):
    """A flip or a rotation that did not turn the normals would break this."""
    dy, dx = torch.gradient(ellipsoid_example.depth * SIDE / 2, dim=(2, 3))
    expected = torch.nn.functional.normalize(torch.cat([-dx, dy, torch.ones_like(dx)], 1), dim=1)
    angles = (expected * ellipsoid_example.normals).sum(1, True).clamp(-1, 1).acos().rad2deg()
    medians = [
        image[mask > 0.99].median() for image, mask in zip(angles, ellipsoid_example.mask, strict=True) if mask.any()
    ]
    assert len(medians) > 40 and max(medians) < 13


def test_losses_are_lowest_at_the_targets_and_ignore_the_depth_offset(ellipsoid_example):
    example, weights = ellipsoid_example, load_recipe("shape").loss
    exact = ShapeOutputs(example.normals, example.depth + 3, example.mask.logit(1e-4), example.lines.logit(1e-4))
    best = compute_shape_losses(exact, example, weights)
    shifted = compute_shape_losses(ShapeOutputs._make(layer.roll(5, 3) for layer in exact), example, weights)
    assert best["depth"] < 1e-4 and all(shifted[name] > 2 * best[name] for name in best)


def test_clipart_labels_only_its_filled_mask(tmp_path):
    write_ring(tmp_path / "ring.png")
    view = read_clipart_view(tmp_path / "ring.png", SIDE)
    assert view[0, ..., 8].mean() / 255 == pytest.approx(np.pi * 0.92**2 / 4, abs=0.02)
    example = augment_copies(view, 8)
    assert example.mask.any() and not example.geometry_weight.any() and not example.line_weight.any()


def test_recipe_trains_and_exports_the_same_function(cli):
    for directory in ("meshes/held", "art"):
        Path(directory).mkdir(parents=True)
    trimesh.Trimesh(*make_sphere(1, 1)).export("meshes/ball.ply")
    Path("meshes/held/damaged.obj").write_text("v 0 0 0")  # reading it would give a warning
    write_ring("art/ring.png")
    overrides = f"working_side={SIDE}", "network.backbone=''", "network.widths=[8,8,8,8,8,8]", "train.optimizer=adam"
    overrides += "data.characters=1", "data.variants=1", "data.views=1", "data.batch=4", "train.images=8"
    flags = [f"--set={override}" for override in (*overrides, "data.held_out_paths=['held']")]
    result = cli("train", "shape", "--meshes=meshes", "--cartoons=art", "--photos=art", "--device=cpu", *flags)
    assert (result.status, result.err, len(list(Path("runs/shape/targets").iterdir()))) == (0, [], 2)
    assert cli("export", result.out[0], "-o", "mine.onnx").status == 0

    model, weights = load_model("mine.onnx", "shape", "cpu", 1), load_weights(result.out[0])
    assert (model.metadata.working_side, model.metadata.recipe["data"]["meshes"]) == (SIDE, [])
    weights.load_into("generator", network := ShapeNetwork(weights.recipe.network.widths).eval(), "")
    tile = np.random.default_rng(0).integers(256, size=(64, 192, 3), dtype=np.uint8)
    with torch.no_grad():
        normals, depth, mask, lines = network(torch.from_numpy(tile).permute(2, 0, 1)[None] / 255)
    expected = torch.cat([normals, depth, mask.sigmoid(), lines.sigmoid()], 1)[0].numpy()
    assert np.abs(model.run(MAIN_GRAPH, tile=tile)[0] - expected).max() < 0.01
