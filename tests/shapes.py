"""Analytic test meshes, and measurements of drawings."""

import io

import numpy as np
import resvg_py
import trimesh
from PIL import Image


def make_grid(get_position, column_count, row_count):
    """Triangulate the parametric surface `get_position(u, v)` on [0, 1]^2. Seams are not welded."""
    u, v = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, column_count + 1), np.linspace(0, 1, row_count + 1)))
    corner = (np.arange(row_count)[:, None] * (column_count + 1) + np.arange(column_count)).reshape(-1, 1)
    faces = np.vstack(
        [corner + np.array([0, 1, column_count + 2]), corner + np.array([0, column_count + 2, column_count + 1])]
    )
    return np.column_stack(get_position(u, v)), faces


def make_torus(major=2.0, minor=0.8, steps=160):
    """A torus around the z axis."""

    def get_position(u, v):
        ring = major + minor * np.cos(2 * np.pi * v)
        return ring * np.cos(2 * np.pi * u), ring * np.sin(2 * np.pi * u), minor * np.sin(2 * np.pi * v)

    return make_grid(get_position, steps, steps // 2)


def make_tube(radius_x=1.0, radius_z=1.0, steps=160):
    """An open elliptical cylinder along y, from -1.5 to 1.5."""
    return make_grid(
        lambda u, v: (radius_x * np.sin(2 * np.pi * u), 3 * v - 1.5, radius_z * np.cos(2 * np.pi * u)), steps, 60
    )


def to_arrays(mesh):
    return np.array(mesh.vertices), np.array(mesh.faces)


def make_sphere(radius=1.0, levels=4, center=(0, 0, 0)):
    points, faces = to_arrays(trimesh.creation.icosphere(levels, radius))
    return points + center, faces


def make_box(*extents, center=(0, 0, 0)):
    points, faces = to_arrays(trimesh.creation.box(extents or (1, 1, 1)))
    return points + center, faces


def merge_meshes(*meshes):
    return trimesh.util.append_faces(*zip(*meshes, strict=True))


def get_ink_mask(source):
    image = source.to_image() if hasattr(source, "to_image") else source
    return np.asarray(image.convert("L")) < 128


def rasterize_svg(svg, size):
    return Image.open(io.BytesIO(resvg_py.svg_to_bytes(svg, width=size, dpi=96))).convert("RGBA")


def measure_length(strokes):
    return sum(np.hypot(*np.diff(stroke, axis=0).T).sum() for stroke in strokes)


# An orthographic view along -z, at 100 pixels per unit.
FRONT_ORTHO_VIEW = {"size": 600, "ortho": True, "eye": (0, 0, 3), "target": (0, 0, 0), "fov": 90}


def to_mesh_units(strokes):
    return (np.vstack(strokes) - 300) / (100, -100)
