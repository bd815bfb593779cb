"""Defaults, cameras, shading, and meshes with defects."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from celwright import CelwrightError, Lighting, MeshDrawer, UsageError, draw_mesh
from celwright.imgproc.metrics import compute_f_score
from celwright.mesh.options import LINE_KINDS, MeshDrawOptions
from support.images import abs_difference
from tests.shapes import (
    FRONT_ORTHO_VIEW,
    get_ink_mask,
    make_box,
    make_grid,
    make_sphere,
    make_torus,
    measure_length,
    merge_meshes,
    to_arrays,
    to_mesh_units,
)

OBLIQUE_VIEW = {"size": 300, "turn": 30, "tilt": 25}
RNG = np.random.default_rng(0)


def split_vertices(points, faces):
    return points[faces.ravel()] + RNG.normal(0, 1e-7, (faces.size, 3)), np.arange(faces.size).reshape(-1, 3)


def add_sliver(points, faces):
    """Split a face in two, and close the T-junction with a degenerate face."""
    (a, b, c), new = faces[0], len(points)
    return np.vstack([points, (points[a] + points[b]) / 2]), np.vstack(
        [faces[1:], [a, new, c], [new, b, c], [a, b, new]]
    )


def add_fin(points, faces):
    a, b, _ = faces[0]
    inwards = points[[a, b]].mean(0) - 0.2 * trimesh.Trimesh(points, faces).vertex_normals[[a, b]].mean(0)
    return np.vstack([points, inwards]), np.vstack([faces, [a, b, len(points)]])


DEFECTS = {
    "split vertices": split_vertices,
    "duplicate faces": lambda points, faces: (points, np.vstack([faces, faces[::3], faces[::5, ::-1]])),
    "degenerate faces": lambda points, faces: (points, np.vstack([faces, faces[::4][:, [0, 0, 1]]])),
    "a sliver": add_sliver,
    "a T-junction": lambda points, faces: (add_sliver(points, faces)[0], add_sliver(points, faces)[1][:-1]),
    "a non-manifold edge": add_fin,
    "mixed winding": lambda points, faces: (points, np.where(RNG.random((len(faces), 1)) < 0.5, faces, faces[:, ::-1])),
    "inside out": lambda points, faces: (points, faces[:, ::-1]),
    "tiny": lambda points, faces: (points * 1e-200, faces),
    "huge": lambda points, faces: (points * 1e200, faces),
    "far away": lambda points, faces: (points + 5e6, faces),
    "an unused NaN vertex": lambda points, faces: (np.vstack([points, [np.nan, 1e9, 0]]), faces),
}
# Ordered so that no defect alters an earlier one.
COMBINED = [
    "a T-junction",
    "duplicate faces",
    "degenerate faces",
    "mixed winding",
    "inside out",
    "split vertices",
    "huge",
]


@pytest.mark.parametrize("defect", DEFECTS)
@pytest.mark.parametrize("clean", [make_torus(steps=40), make_box(1, 2, 3)], ids=["torus", "box"])
def test_defect_is_repaired(clean, defect):
    expected, drawing = (draw_mesh(mesh, shade="toon", **OBLIQUE_VIEW) for mesh in (clean, DEFECTS[defect](*clean)))
    assert not drawing.layers["boundaries"]
    assert compute_f_score(drawing.coverage() > 100, expected.coverage() > 100) > 0.99
    assert abs_difference(drawing.fill.composite_on_white(), expected.fill.composite_on_white()).mean() < 0.3


@pytest.fixture(scope="module")
def clean_ink():
    return draw_mesh(make_torus(steps=24), **OBLIQUE_VIEW).coverage() > 100


@given(st.sets(st.sampled_from(COMBINED), min_size=2), st.integers(0, 10**6))
def test_combined_defects_are_repaired_in_any_face_order(clean_ink, defects, seed):
    points, faces = make_torus(steps=24)
    for defect in sorted(defects, key=COMBINED.index):
        points, faces = DEFECTS[defect](points, faces)
    drawing = draw_mesh((points, np.random.default_rng(seed).permutation(faces)), **OBLIQUE_VIEW)
    assert not drawing.layers["boundaries"]
    assert compute_f_score(drawing.coverage() > 100, clean_ink) > 0.99


@given(st.integers(0, 10**6), st.integers(3, 12), st.integers(1, 40), st.booleans(), st.sampled_from(["auto", 0, 2]))
def test_random_triangle_soup_draws_without_nan(seed, vertices, triangles, raw, subdivide):
    rng = np.random.default_rng(seed)
    points = np.vstack([np.eye(3), rng.integers(-2, 3, (vertices, 3))])
    faces = np.vstack([[0, 1, 2], rng.integers(0, len(points), (triangles, 3))])
    drawer = MeshDrawer((points, faces), size=64, raw=raw, subdivide=subdivide)
    drawing = drawer.draw(lines=LINE_KINDS, shade="toon", turn=17, tilt=11)
    assert np.isfinite(drawer.curvatures).all()
    assert np.abs(np.vstack(drawing.strokes) - 32).max() <= 32
    assert "nan" not in drawing.to_svg().split("<g", 1)[1]


def test_moebius_strip_seam_is_not_drawn():
    def get_position(u, v):
        ring = 2 + (v - 0.5) * np.cos(np.pi * u)
        return ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), (v - 0.5) * np.sin(np.pi * u)

    points = to_mesh_units(
        draw_mesh(make_grid(get_position, 80, 8), lines="boundaries,creases", **FRONT_ORTHO_VIEW).strokes
    )
    assert np.linalg.norm(points - (2, 0), axis=1).min() > 0.45


def test_each_component_has_a_contour():
    centers = [(x, y, 0) for x in range(-2, 3) for y in range(-2, 3)]
    assert (
        len(draw_mesh(merge_meshes(*(make_sphere(0.3, 2, center) for center in centers)), **FRONT_ORTHO_VIEW).strokes)
        == 25
    )


def test_machined_part_has_creases_and_no_facet_lines():
    cube = draw_mesh(make_box(2, 2, 2), **FRONT_ORTHO_VIEW | {"eye": np.full(3, np.sqrt(3))})
    assert measure_length(cube.strokes) == pytest.approx(9 * 200 * np.sqrt(2 / 3), rel=0.01)
    cylinder = MeshDrawer(trimesh.creation.cylinder(1, 3, sections=32), size=600)
    assert cylinder.subdivisions == 0
    assert measure_length(cylinder.draw(ortho=True, eye=(3, 0, 0), fov=90).strokes) == pytest.approx(1000, rel=0.02)


def test_subdivision_level_depends_on_edge_length_and_image_size():
    def count_levels(steps, size):
        return MeshDrawer(make_torus(steps=steps), size=size).subdivisions

    assert count_levels(30, 2048) > count_levels(30, 256) > count_levels(120, 256) > count_levels(400, 256) == 0
    assert MeshDrawer(make_torus(steps=20), raw=True).subdivisions == 0


def test_scan_noise_gives_no_spurious_lines():
    points, faces = make_sphere(levels=6)
    noisy = points * RNG.normal(1, 0.0004, (len(points), 1)), faces
    default, raw = (measure_length(draw_mesh(noisy, size=400, raw=raw).strokes) for raw in (False, True))
    assert default < 1.1 * np.pi * 400 < raw / 3


@pytest.mark.parametrize(("view", "column"), [("front", 0.75), ("side", 0.25), ("back", 0.25)])
def test_named_views_and_up_axis_orient_the_camera(view, column):
    """The mesh has a sphere on top, toward its left (+x) and front (+z)."""
    points, faces = merge_meshes(make_box(2, 2, 2), make_sphere(0.3, 2, (0.6, 1.3, 0.6)))
    y_up = draw_mesh((points, faces), view=view, size=200, ortho=True, shade="toon")
    assert np.flatnonzero(y_up.fill.alpha[25]).mean() / 200 == pytest.approx(column, abs=0.06)
    z_up = draw_mesh((points[:, [0, 2, 1]] * (1, -1, 1), faces), view=view, size=200, ortho=True, up="z")
    assert compute_f_score(get_ink_mask(z_up), y_up.coverage() > 127) > 0.99


def test_view_direction_may_be_parallel_to_the_up_axis():
    assert measure_length(
        draw_mesh(make_box(2, 1, 2), **FRONT_ORTHO_VIEW | {"eye": (0, 3, 0)}).strokes
    ) == pytest.approx(800, rel=0.01)


@pytest.mark.parametrize("tones", [1, 2, 3, 5])
def test_toon_shading_quantizes_the_base_color_and_is_antialiased(tones):
    mesh = trimesh.Trimesh(*make_sphere(), vertex_colors=np.tile([200, 80, 40], (len(make_sphere()[0]), 1)))
    drawing = MeshDrawer(mesh, size=300).draw(
        Lighting(tones=tones), shade="toon", lines="none", background="transparent"
    )
    rgba = np.asarray(drawing.to_image())
    colors, counts = np.unique(rgba[rgba[..., 3] == 255][:, :3], axis=0, return_counts=True)
    assert (counts > 300).sum() == tones
    assert counts[counts > 300].sum() > 0.97 * counts.sum()
    assert colors[-1].tolist() == [200, 80, 40]
    assert 500 < ((rgba[..., 3] > 0) & (rgba[..., 3] < 255)).sum() < 1500


@pytest.mark.parametrize("subdivide", [0, 1, 3])
def test_subdivision_preserves_uv_and_color_edges_are_markings(subdivide):
    quadrants = (
        np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8).repeat(64, 0).repeat(64, 1)
    )
    points, faces = make_grid(lambda u, v: (4 * u - 2, 4 * v - 2, 0 * u), 3, 3)
    visual = trimesh.visual.TextureVisuals(uv=points[:, :2] / 4.2 + 0.5, image=Image.fromarray(quadrants))
    drawing = draw_mesh(
        trimesh.Trimesh(points, faces, visual=visual), shade="toon", subdivide=subdivide, **FRONT_ORTHO_VIEW
    )
    assert (drawing.fill.rgb[285:316:30, 285:316:30] == quadrants[::127, ::127]).all()
    assert np.abs(to_mesh_units(drawing.layers["markings"])).min(1).max() < 0.04
    assert measure_length(drawing.layers["markings"]) == pytest.approx(800, rel=0.05)


def test_drawer_is_thread_safe_and_independent_of_thread_count():
    mesh, turns = make_torus(steps=30), range(0, 80, 10)
    reference = MeshDrawer(mesh, size=512, threads=1)
    shared = MeshDrawer(mesh, size=512, threads=3)
    with ThreadPoolExecutor(4) as pool:
        svgs = list(pool.map(lambda turn: shared.draw(turn=turn).to_svg(), turns))
    assert svgs == [reference.draw(turn=turn).to_svg() for turn in turns]


def test_trimesh_scene_is_transformed_but_not_mutated():
    scene, part = trimesh.Scene(), trimesh.creation.box()
    before = to_arrays(part)
    for x in (-1, 1):
        scene.add_geometry(part, transform=trimesh.transformations.translation_matrix((x, 0, 0)))
    assert set(np.abs(to_mesh_units(draw_mesh(scene, **FRONT_ORTHO_VIEW).strokes)).max(0).round(2)) == {1.5, 0.5}
    assert all(map(np.array_equal, to_arrays(part), before))


@pytest.mark.parametrize(
    "options",
    [
        {"size": 9000},
        {"subdivide": -1},
        {"feature_size": 0},
        {"lines": "contour"},
        {"lines": "none"},
        {"shade": "flat"},
        {"view": "top"},
        {"eye": (1, 2)},
        {"eye": (0, 0, 0)},
        {"eye": (1, 1, 1), "view": "side"},
        {"fov": 180},
        {"tilt": float("nan")},
        {"width": 0},
        {"page": "a11"},
        {"page": "a6", "margin": "6cm"},
    ],
    ids=str,
)
def test_invalid_option_raises_usage_error(options):
    with pytest.raises(UsageError):
        draw_mesh(make_box(), **options)


def test_from_options_matches_the_keywords():
    options = {"size": 64, "lines": "contours", "turn": 30, "background": "black"}
    drawing = MeshDrawer.from_options(make_box(), bundled := MeshDrawOptions(**options)).draw_view(bundled)
    assert drawing.to_svg() == draw_mesh(make_box(), **options).to_svg() != draw_mesh(make_box(), size=64).to_svg()


def test_vertex_index_out_of_range_is_named():
    with pytest.raises(CelwrightError, match=r"vertex index 3 is out of range \[0, 3\)"):
        draw_mesh((np.eye(3), [[0, 1, 3]]))


def test_triangle_limit_includes_subdivision():
    with pytest.raises(CelwrightError, match="50,331,648 triangles after 11 subdivisions"):
        draw_mesh(make_box(), subdivide=11)


def revolve_profile(profile):
    return trimesh.creation.revolve(np.array(profile, float), sections=48)


@pytest.mark.parametrize("radius", [0.05, 0.1, 0.2])
def test_fillet_border_is_an_apparent_ridge(radius):
    arc = [(2 - radius + radius * np.cos(t), 1 - radius + radius * np.sin(t)) for t in np.linspace(0, np.pi / 2, 7)]
    [circle] = draw_mesh(revolve_profile([(0, 0), (2, 0), *arc, (0, 1)]), **FRONT_ORTHO_VIEW).layers["apparent-ridges"]
    assert np.hypot(*to_mesh_units([circle]).T) == pytest.approx(2 - radius, abs=0.01)


def test_revolved_lens_has_only_a_contour():
    lens = revolve_profile([(0, -1.5), (5, -1), (10, 0), (5, 1), (0, 1.5)])
    assert len(draw_mesh(lens, up="z", **OBLIQUE_VIEW).strokes) == 1


@pytest.mark.parametrize("thickness", [0.05, 0.5])
def test_thin_plate_occludes_lines(thickness):
    plate = make_box(100, thickness, 100)
    reference, occluding = (
        draw_mesh(mesh, **OBLIQUE_VIEW)
        for mesh in (plate, merge_meshes(plate, make_box(30, 2, 30, center=(0, -1 - thickness / 2, 0))))
    )
    assert measure_length(occluding.strokes) == pytest.approx(measure_length(reference.strokes), rel=0.03)


def test_raw_mode_draws_requested_creases():
    cube = draw_mesh(make_box(2, 2, 2), raw=True, lines="creases", **FRONT_ORTHO_VIEW | {"eye": np.full(3, np.sqrt(3))})
    assert measure_length(cube.strokes) == pytest.approx(9 * 200 * np.sqrt(2 / 3), rel=0.02)
