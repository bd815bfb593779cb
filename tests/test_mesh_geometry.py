"""Curvature, subdivision and lines, compared with analytic results."""

from pathlib import Path

import numpy as np
import pytest

from celwright import MeshDrawer, draw_mesh
from celwright.imgproc.metrics import compute_f_score
from tests.shapes import (
    FRONT_ORTHO_VIEW,
    get_ink_mask,
    make_box,
    make_grid,
    make_sphere,
    make_torus,
    make_tube,
    measure_length,
    merge_meshes,
    to_mesh_units,
)

REFERENCE = Path(__file__).parents[2] / "shared" / "data" / "reference"


def test_curvature_of_a_sphere():
    assert MeshDrawer(make_sphere(5), raw=True).curvatures == pytest.approx(0.2, rel=0.002)


def test_curvature_of_a_cylinder():
    drawer = MeshDrawer(make_tube(0.5, 0.5), raw=True)
    inner = drawer.curvatures[np.abs(drawer.vertices[:, 1]) < 1.35]
    assert np.abs(inner - (2, 0)).max() < 0.005


def test_curvature_of_a_torus():
    drawer = MeshDrawer(make_torus(), raw=True)
    ring = np.hypot(*drawer.vertices[:, :2].T)
    assert np.abs(drawer.curvatures[:, 0] - 1 / 0.8).max() < 0.005
    assert np.abs(drawer.curvatures[:, 1] - (ring - 2) / 0.8 / ring).max() < 0.005


@pytest.mark.parametrize("raw", [True, False])
def test_sphere_in_perspective_has_one_closed_contour_of_the_expected_radius(raw):
    drawing = draw_mesh(
        make_sphere(levels=5), eye=(0, 0, 3), fov=60, size=400, raw=raw, lines="contours" if raw else None
    )
    [circle] = drawing.strokes
    assert (circle[0] == circle[-1]).all()
    assert np.hypot(*(circle - 200).T) == pytest.approx(200 / np.tan(np.radians(30)) / np.sqrt(8), abs=0.3)


def test_cylinder_has_two_straight_contours_and_two_boundaries():
    layers = draw_mesh(make_tube(), raw=True, **FRONT_ORTHO_VIEW).layers
    assert np.abs(to_mesh_units(layers["contours"])[:, 0]) == pytest.approx(1, abs=0.002)
    assert measure_length(layers["contours"]) == pytest.approx(600, rel=0.01)
    assert np.abs(to_mesh_units(layers["boundaries"])[:, 1]) == pytest.approx(1.5, abs=0.002)
    assert not layers["suggestive-contours"] and not layers["valleys"]


@pytest.mark.parametrize("kind", ["ridges", "apparent-ridges"])
def test_elliptical_cylinder_has_a_ridge_at_maximum_curvature(kind):
    strokes = draw_mesh(make_tube(0.5, 1.5), raw=True, lines=kind, feature_size=0.08, **FRONT_ORTHO_VIEW).strokes
    central = [stroke for stroke in strokes if np.abs(to_mesh_units([stroke])[:, 0]).max() < 0.02]
    assert measure_length(central) == pytest.approx(300, rel=0.05)
    assert kind == "apparent-ridges" or len(central) == len(strokes)


def test_torus_has_two_circular_contours():
    circles = draw_mesh(make_torus(), raw=True, lines="contours", **FRONT_ORTHO_VIEW).strokes
    radii = sorted((np.hypot(*to_mesh_units([circle]).T) for circle in circles), key=np.mean)
    assert len(radii) == 2
    assert radii[0] == pytest.approx(1.2, abs=0.003)
    assert radii[1] == pytest.approx(2.8, abs=0.003)


def test_suggestive_contours_of_a_torus_lie_where_its_radial_curvature_is_zero():
    tilt = np.radians(55)
    eye, up = np.array([0, -np.sin(tilt), np.cos(tilt)]), np.array([0, np.cos(tilt), np.sin(tilt)])
    options = FRONT_ORTHO_VIEW | {"eye": 3 * eye, "up": "z"}
    actual = to_mesh_units(draw_mesh(make_torus(), raw=True, lines="suggestive-contours", **options).strokes)
    u, v = np.meshgrid(*[np.linspace(0, 2 * np.pi, 1200)] * 2)
    ring = 2 + 0.8 * np.cos(v)
    toroidal = -eye[0] * np.sin(u) + eye[1] * np.cos(u)
    poloidal = -np.sin(v) * (eye[0] * np.cos(u) + eye[1] * np.sin(u)) + eye[2] * np.cos(v)
    radial = toroidal**2 * np.cos(v) / ring + poloidal**2 / 0.8
    zero = np.diff(radial > 0, axis=0, append=radial[:1] > 0)
    points = np.stack([ring * np.cos(u), ring * np.sin(u), 0.8 * np.sin(v)], -1)[zero]
    expected = np.column_stack([points[:, 0], points @ up])
    assert len(actual) > 20
    assert np.linalg.norm(actual[:, None] - expected, axis=2).min(1).max() < 0.02


def test_waves_have_ridges_on_their_crests_and_valleys_in_their_troughs():
    waves = make_grid(lambda u, v: (5 * u - 2.5, 2 * v - 1, 0.2 * np.cos(np.pi * (5 * u - 2.5))), 201, 40)
    layers = draw_mesh(waves, raw=True, feature_size=0.1, **FRONT_ORTHO_VIEW).layers
    assert set(to_mesh_units(layers["ridges"])[:, 0].round(1)) == {-2, 0, 2}
    assert set(to_mesh_units(layers["valleys"])[:, 0].round(1)) == {-1, 1}
    assert not draw_mesh(waves, raw=True, feature_size=0.04, lines="ridges", **FRONT_ORTHO_VIEW).strokes


def test_loop_subdivision_matches_its_stencils():
    corners = np.vstack([np.eye(3), -np.eye(3)])
    faces = np.array([(x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5)])
    points = np.sort(np.abs(MeshDrawer((corners, faces), raw=True, subdivide=1).vertices))
    assert points[:6] == pytest.approx(np.tile([0, 0, 1 - 4 * 31 / 256], (6, 1)))
    assert points[6:] == pytest.approx(np.tile([0, 3 / 8, 3 / 8], (12, 1)))
    triangle = MeshDrawer((8 * np.eye(3), np.array([[0, 1, 2]])), raw=True, subdivide=1).vertices
    assert np.sort(triangle) == pytest.approx(np.array([[1, 1, 6]] * 3 + [[0, 4, 4]] * 3))


def test_thin_wall_occludes_lines():
    wall, behind = (
        make_box(4, 4, 0.02),
        merge_meshes(make_sphere(center=(0, 0, -1.02)), make_box(1, 1, 1, center=(1, 1, -0.52))),
    )
    assert (
        compute_f_score(
            get_ink_mask(draw_mesh(merge_meshes(wall, behind), **FRONT_ORTHO_VIEW)),
            get_ink_mask(draw_mesh(wall, **FRONT_ORTHO_VIEW)),
        )
        == 1
    )


def test_occluded_arc_of_a_sphere_is_removed():
    pair = merge_meshes(make_sphere(), make_sphere(center=(1, 0, -3)))
    assert measure_length(draw_mesh(pair, raw=True, lines="contours", **FRONT_ORTHO_VIEW).strokes) == pytest.approx(
        200 * np.pi * (1 + 2 / 3), rel=0.01
    )


def test_intersection_of_a_sphere_and_a_box_is_drawn():
    layers = draw_mesh(
        merge_meshes(make_box(4, 4, 1, center=(0, 0, -0.5)), make_sphere(center=(0, 0, -0.6))), **FRONT_ORTHO_VIEW
    ).layers
    assert np.hypot(*to_mesh_units(layers["intersections"]).T) == pytest.approx(0.8, abs=0.02)
    assert measure_length(layers["intersections"]) == pytest.approx(160 * np.pi, rel=0.03)


def test_edges_are_clipped_for_a_camera_inside_the_mesh():
    drawing = draw_mesh(make_box(2, 2, 4), eye=(0, 0, 0), target=(0, 0, -1), fov=90, size=400)
    assert measure_length(drawing.strokes) == pytest.approx(4 * 200 + 4 * 100 * np.sqrt(2), rel=0.02)


@pytest.mark.skipif(not REFERENCE.exists(), reason="needs rtsc's drawings")
@pytest.mark.parametrize("name", ["spot", "koala", "demosthenes"])
def test_lines_and_curvatures_match_rtsc(name):
    from support.rtsc import compare_with_rtsc

    correlations, scores = compare_with_rtsc(REFERENCE / name)
    assert min(correlations) >= 0.99
    assert all(score >= (0.95 if kind in ("contours", "boundaries") else 0.85) for kind, score in scores.items())
