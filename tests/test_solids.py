"""Integration, solids and lighting, on exact geometry."""

import cv2
import numpy as np
import pytest
import trimesh

from celwright import Lighting
from celwright.media.geometry_maps import GeometryMaps
from celwright.media.image import ImageData
from celwright.shape import solid
from celwright.shape.integration import integrate_normals
from celwright.shape.masks import refine_mask
from celwright.shape.poisson import PoissonSystem
from celwright.shape.relighting import relight_image


def render_spheres(side, *spheres):
    """Normals, depth in pixels and mask of spheres given as x, y, z and radius, in units of `side`."""
    y, x = np.mgrid[:side, :side] + 0.5
    normals, depth = np.full((side, side, 3), (0, 0, 1), np.float32), np.full((side, side), -np.inf, np.float32)
    for center_x, center_y, center_z, radius in np.multiply(spheres, side):
        height = np.sqrt(np.maximum(radius**2 - (x - center_x) ** 2 - (y - center_y) ** 2, 0))
        is_visible = (height > 0) & (height + center_z > depth)
        depth[is_visible] = (height + center_z)[is_visible]
        normals[is_visible] = np.dstack([x - center_x, center_y - y, height])[is_visible] / radius
    return normals, np.nan_to_num(depth, neginf=0), np.isfinite(depth)


def build_mesh(mask, depth, relief=False):
    """Vertices are rounded and merged, as in an STL file."""
    vertices, faces, _ = solid.build_solid(mask, depth, relief)
    return trimesh.Trimesh(vertices.astype(np.float32), faces)


def draw_disk(side, radius):
    y, x = np.mgrid[:side, :side] + 0.5 - side / 2
    return (np.clip(radius + 0.5 - np.hypot(x, y), 0, 1) * 255).astype(np.uint8)


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (13, 10)])
def test_poisson_solver_matches_dense_solver(size):
    rng, (height, width) = np.random.default_rng(0), size
    shapes = size, (height, width - 1), (height - 1, width), size
    screening, horizontal, vertical, right_side = (rng.random(shape, np.float32) for shape in shapes)
    matrix, indices = np.diag(screening.ravel() * 0.01).astype(float), np.arange(height * width).reshape(size)
    for starts, ends, weights in ((indices[:, :-1], indices[:, 1:], horizontal), (indices[:-1], indices[1:], vertical)):
        for start, end, weight in zip(starts.flat, ends.flat, weights.flat, strict=True):
            matrix[np.ix_([start, end], [start, end])] += weight * np.array([[1, -1], [-1, 1]])
    actual = PoissonSystem(screening * 0.01, horizontal, vertical).solve(right_side, tolerance=1e-6)
    assert actual.ravel() == pytest.approx(np.linalg.solve(matrix, right_side.ravel()), rel=1e-3)


def test_integration_removes_noise_and_keeps_a_depth_jump():
    normals, depth, mask = render_spheres(160, (0.5, 0.5, 0, 0.45), (0.4, 0.5, 0.6, 0.15))
    noise = np.random.default_rng(0).normal(0, 2, depth.shape).astype(np.float32)
    prior = cv2.GaussianBlur(depth, (0, 0), 1.5) + noise
    actual = integrate_normals(normals, prior, mask)
    assert abs(actual - depth)[mask].mean() < 0.4 * abs(prior - depth)[mask].mean()
    assert actual[80, 44] - actual[80, 36] == pytest.approx(depth[80, 44] - depth[80, 36], rel=0.1)


def test_hemisphere_becomes_a_smooth_sphere():
    mesh = build_mesh(draw_disk(600, 270), render_spheres(200, (0.5, 0.5, 0, 0.45))[1])
    assert mesh.is_volume and mesh.euler_number == 2
    assert mesh.extents == pytest.approx(1, abs=0.08)
    directions = trimesh.util.unitize(mesh.triangles_center - mesh.bounds.mean(0))
    errors = np.degrees(trimesh.geometry.vector_angle(np.stack([directions, mesh.face_normals], 1)))
    assert errors.mean() < 5 and np.quantile(errors, 0.999) < 15


def make_difficult_masks():
    ring, neck, dots = (
        draw_disk(90, 40) - draw_disk(90, 20),
        np.zeros((300, 900), np.uint8),
        np.zeros((999, 999), np.uint8),
    )
    neck[50:250, 20:300] = neck[50:250, 600:880] = dots[0, 0] = dots[-1, -1] = 255
    cv2.line(neck, (290, 60), (610, 240), 255)
    yield pytest.param(ring, 1, 0, id="ring")
    yield pytest.param(np.hstack([ring, draw_disk(90, 30)]), 2, 2, id="two parts")
    yield pytest.param(neck, 1, 2, id="one-pixel neck")
    yield pytest.param(np.full((1, 1), 255, np.uint8), 1, 2, id="one pixel")
    yield pytest.param(np.full((1, 3000), 255, np.uint8), 1, 2, id="one row")
    yield pytest.param(dots, None, None, id="distant dots")
    yield pytest.param(np.random.default_rng(0).integers(0, 2, (40, 40), np.uint8) * 255, None, None, id="noise")


@pytest.mark.parametrize("relief", [False, True])
@pytest.mark.parametrize(("mask", "body_count", "euler_number"), list(make_difficult_masks()))
def test_solid_is_watertight(monkeypatch, mask, body_count, euler_number, relief):
    monkeypatch.setattr(solid, "GRID_SIDE", 64)
    mesh = build_mesh(mask, np.random.default_rng(0).normal(0, 2, (32, 32)).astype(np.float32), relief)
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.volume > 0
    assert mesh.extents[:2].max() == pytest.approx(1)
    if body_count:
        bodies = trimesh.graph.connected_components(mesh.edges_unique, engine="networkx")  # body_count needs SciPy
        assert (len(bodies), mesh.euler_number) == (body_count, euler_number)


def test_relief_has_a_flat_back_and_no_overhang(monkeypatch):
    monkeypatch.setattr(solid, "GRID_SIDE", 64)
    mesh = build_mesh(draw_disk(200, 80), render_spheres(100, (0.5, 0.5, 0, 0.4))[1], relief=True)
    is_back = mesh.face_normals[:, 2] < -1e-6
    assert not mesh.triangles[is_back, :, 2].any()
    assert mesh.area_faces[is_back].sum() == pytest.approx(np.pi / 4, rel=0.02)
    assert mesh.bounds[:, 2] == pytest.approx([0, 0.17], abs=0.001)


@pytest.mark.parametrize(("fill", "background"), [(255, 255), (40, 200)])
def test_mask_snaps_to_the_outline(fill, background):
    expected = draw_disk(400, 150)
    image = background * (1 - expected / 255) + fill * (draw_disk(400, 147) / 255)
    displaced = np.roll(draw_disk(100, 37.5), 1, 1).astype(np.float32) / 255
    mask = refine_mask(displaced, np.dstack([image.astype(np.uint8)] * 3))
    assert mask[draw_disk(400, 149) > 0].min() == 255 and mask[draw_disk(400, 151) == 0].max() == 0


@pytest.mark.parametrize("has_gap", [False, True])
def test_mask_follows_an_outline_on_a_plain_background(has_gap):
    expected, probability = draw_disk(400, 150), draw_disk(100, 37.5 if has_gap else 30) / np.float32(255)
    image = ~(expected - draw_disk(400, 147))
    if has_gap:
        image[190:210, :100] = 255
    mask = refine_mask(probability, np.dstack([image] * 3), np.full(3, 255.0))
    assert mask[draw_disk(400, 138 if has_gap else 149) > 0].min() == 255 and mask[draw_disk(400, 152) == 0].max() == 0


@pytest.mark.parametrize(
    ("light", "lit", "shaded"), [((1, 0, 0.2), (50, 90), (50, 10)), ((0, 1, 0.2), (10, 50), (90, 50))]
)
def test_light_shades_the_far_side(light, lit, shaded):
    normals, depth, mask = render_spheres(100, (0.5, 0.5, 0, 0.45))
    image, maps = ImageData(np.full((100, 100, 3), 200, np.uint8)), GeometryMaps(normals, depth, mask * np.uint8(255))
    rgb = relight_image(image, maps, Lighting(light, tones=3, shadow=(0.5, 0.5, 0.6))).rgb
    assert [rgb[index].tolist() for index in (lit, (0, 0), shaded)] == [[200] * 3, [200] * 3, [100, 100, 120]]
    assert rgb[50, 50].tolist() == pytest.approx([150, 150, 160], abs=1)
