"""`draw --shade hatch`."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import trimesh

import celwright
from celwright.strokes.polylines import unpack_strokes
from celwright.strokes.streamlines import trace_streamlines

FROM_LEFT = celwright.Lighting(light=(-1, 0, 0.4))


def get_segments(drawing):
    """The midpoints and the vectors of the hatching's segments, as complex numbers."""
    strokes = [stroke @ (1, 1j) for stroke in drawing.layers["hatching"]]
    return np.concatenate([(s[1:] + s[:-1]) / 2 for s in strokes]), np.concatenate([np.diff(s) for s in strokes])


@pytest.fixture(scope="module")
def sphere():
    drawer = celwright.MeshDrawer(trimesh.creation.icosphere(3), size=256)
    return drawer.draw(FROM_LEFT, shade="hatch", ortho=True)


def test_streamlines_are_evenly_spaced_and_levels_nest():
    levels = np.repeat([[0, 1, 2]], 40, axis=1).repeat(76, axis=0).astype(np.uint8)
    strokes = unpack_strokes(trace_streamlines(np.ones((76, 120), np.complex64), levels, np.array([10.0, 5.0])))
    starts = [round(stroke[:, 0].min(), -1) for stroke in sorted(strokes, key=lambda stroke: stroke[0, 1])]
    assert starts == [40, 80] * 8
    assert np.diff(sorted(stroke[0, 1] for stroke in strokes)) == pytest.approx(5)


def test_streamlines_follow_circles_without_breaking():
    offsets = np.arange(200) - 99.5 + 1j * (np.arange(200)[:, None] - 99.5)
    field, levels = np.complex64(-(offsets**2)), np.uint8((np.abs(offsets) < 95) & (offsets.imag > 0))
    for stroke in unpack_strokes(trace_streamlines(field, levels, np.array([10.0])))[:5]:
        radii = np.hypot(*(stroke - 100).T)
        assert np.ptp(radii) < 2.5 and len(stroke) == pytest.approx(np.pi * radii.mean(), abs=3)


def test_stroke_density_follows_tone(sphere):
    midpoints, vectors = get_segments(sphere)
    lengths = [np.abs(vectors)[np.abs(midpoints - (x + 128j)) < 14].sum() for x in (50, 115, 144, 205)]
    assert lengths[0] == 0
    assert np.divide(lengths[1:], lengths[2]) == pytest.approx([0.5, 1, 2], rel=0.3)
    assert np.abs(midpoints - (128 + 128j)).max() < 0.92 * 128


def test_strokes_wrap_around_cylinder_and_cross_in_shadow():
    cylinder = trimesh.creation.cylinder(1, 4, 48).apply_transform(
        trimesh.transformations.euler_matrix(np.pi / 2, 0, 0)
    )
    # This light's isophotes are vertical, so horizontal strokes can only come from the curvature.
    midpoints, vectors = get_segments(
        celwright.MeshDrawer(cylinder, size=256).draw(FROM_LEFT, shade="hatch", ortho=True)
    )
    is_across, is_along = np.abs(vectors.imag) < 0.1 * np.abs(vectors), np.abs(vectors.real) < 0.1 * np.abs(vectors)
    assert is_across[midpoints.real < 140].mean() > 0.98
    assert [mask[midpoints.real > 152].mean() for mask in (is_across, is_along)] == pytest.approx([0.5, 0.5], abs=0.1)


def test_hidden_hatching_is_removed():
    """A lit plate hides the left half of a sphere."""
    plate = trimesh.creation.box(bounds=[(-1, -1, 1.1), (0, 1, 1.2)])
    drawer = celwright.MeshDrawer(trimesh.creation.icosphere(3) + plate, size=128)
    midpoints, _ = get_segments(drawer.draw(celwright.Lighting(light=(0, 0, 1)), shade="hatch", ortho=True))
    assert 64 <= midpoints.real.min() < 66


def test_pen_travel_is_small(sphere):
    strokes = sphere.layers["hatching"]
    travel = sum(np.hypot(*(b[0] - a[-1])) for a, b in itertools.pairwise(strokes))
    assert travel < 0.2 * np.abs(get_segments(sphere)[1]).sum()


def test_command_writes_hatching_layer(cli):
    trimesh.creation.box().export("box.stl")
    result = cli(
        *[
            "draw",
            "box.stl",
            "--shade",
            "hatch",
            "--lines",
            "none",
            "--width",
            "2",
            "--turn",
            "60",
            "--size",
            "64",
            "--format",
            "svg",
        ]
    )
    assert result.out == ["box.stl.hatch.svg"]
    svg = Path(result.out[0]).read_text()
    assert re.findall(r'<g id="(\w+)"', svg) == ["hatching"] and svg.count("<path") > 10 and "<image" not in svg


def test_empty_view_has_no_hatching():
    drawing = celwright.draw_mesh(trimesh.creation.box(), size=16, shade="hatch", eye=(0, 0, 5), target=(0, 0, 9))
    assert drawing.strokes == []
