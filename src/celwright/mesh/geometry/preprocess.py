"""Mesh classification, crease detection and the choice of subdivision level."""

import math
from typing import Literal, NamedTuple

import numpy as np

from celwright.array_types import BoolArray, FloatArray, IndexArray
from celwright.mesh.geometry.halfedge import BOUNDARY, CREASE, HalfEdgeMesh, get_apex, get_head, split_vertex_fans
from celwright.mesh.geometry.repair import RepairedMesh
from celwright.mesh.geometry.subdivision import subdivide_loop

MeshCategory = Literal["machined", "coarse", "sculpted"]

# Angles between adjacent face normals, in degrees.
FLAT_ANGLE, SMOOTH_ANGLE, FACET_ANGLE, BEVEL_ANGLE, SHARP_ANGLE = 0.5, 12, 29, 40, 70
SLIVER_ASPECT, ELONGATED_ASPECT = 10, 4  # a face's length over its width
CORNER_ANGLE = 50  # degrees; a crease that turns by more has a corner
MAX_PRUNED_EDGES = 12  # from the dangling end of a crease
TARGET_EDGE_LENGTH = 2.5  # in line widths; automatic subdivision stops at this mean edge length
MAX_AUTO_TRIANGLES = 600_000
EDGE_SAMPLE_COUNT = 20_000


class PreprocessedMesh(NamedTuple):
    surface: HalfEdgeMesh
    category: MeshCategory
    levels: int  # of subdivision
    is_faceted: bool  # the faces are the exact shape, not an approximation of a smooth one
    edge_length: float  # the area-weighted mean


def preprocess_mesh(mesh: RepairedMesh, levels: int | None, raw: bool, width: float, threads: int) -> PreprocessedMesh:
    """Tag creases and subdivide. If `levels` is None, it is chosen from the line `width`, in mesh radii."""
    lengths, angles, areas = sample_edges(mesh)
    category, edge_length = classify_mesh(lengths, angles, areas), float(np.average(lengths, weights=areas))
    is_machined, tags = category == "machined", mesh.tags.copy()
    if levels is None:
        target_levels = math.ceil(math.log2(edge_length / (TARGET_EDGE_LENGTH * width)))
        max_levels = math.floor(math.log(MAX_AUTO_TRIANGLES / (len(mesh.tails) // 3), 4))
        levels = 0 if raw or is_machined else max(min(target_levels, max_levels), 0)
    if not raw:
        tags[mask_sharp_edges(mesh.cosines, FACET_ANGLE) if is_machined else find_crease_loops(mesh, category)] = CREASE
    surface = split_vertex_fans(mesh.points, mesh.tails, mesh.twins, tags, 180 if raw else CORNER_ANGLE)
    for _ in range(levels):
        surface = subdivide_loop(surface, threads)
    return PreprocessedMesh(surface, category, levels, is_machined and not (raw or levels), edge_length / 2**levels)


def sample_edges(mesh: RepairedMesh) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the length, the dihedral angle in degrees and twice the face area of evenly spaced half-edges."""
    edges = np.arange(0, len(mesh.tails), 3 * (len(mesh.tails) // EDGE_SAMPLE_COUNT) + 1)
    tail, head, apex = mesh.points[[mesh.tails[edges], get_head(mesh.tails, edges), get_apex(mesh.tails, edges)], :]
    angles = np.where(mesh.tags[edges] == BOUNDARY, 180, np.degrees(np.arccos(mesh.cosines[edges].clip(-1, 1))))
    return np.linalg.norm(head - tail, axis=1), angles, np.linalg.norm(np.cross(head - tail, apex - tail), axis=1)


def classify_mesh(lengths: FloatArray, angles: FloatArray, areas: FloatArray) -> MeshCategory:
    """Classify by the area-weighted fractions of flat edges, sharp edges and elongated faces."""
    angle_masks = angles < FLAT_ANGLE, angles < SMOOTH_ANGLE, angles > FACET_ANGLE, angles > BEVEL_ANGLE
    aspect_masks = lengths**2 > SLIVER_ASPECT * areas, lengths**2 > ELONGATED_ASPECT * areas
    flat, smooth, faceted, beveled, slivers, elongated = np.average(angle_masks + aspect_masks, 1, areas)
    # In any mesh of planar quads, a third of the edges are flat. A machined part has more, or sharp edges too.
    has_flat_faces = flat > 0.36 and (faceted > 0.01 or slivers > 0.03)
    is_revolved = flat > 0.2 and elongated > 0.35  # Loop subdivision would ripple its long quads
    if is_revolved or has_flat_faces or ((flat > 0.3 or slivers > 0.3) and beveled > 0.01) or faceted > 0.9:
        return "machined"
    return "sculpted" if smooth > 0.68 else "coarse"


def mask_sharp_edges(dihedral_cosines: FloatArray, min_degrees: float) -> BoolArray:
    return dihedral_cosines < math.cos(math.radians(min_degrees))


def find_crease_loops(mesh: RepairedMesh, category: MeshCategory) -> IndexArray:
    """Return the sharp half-edges that form loops or end on boundaries. Dangling ones are tessellation artifacts."""
    is_sharp = mask_sharp_edges(mesh.cosines, SHARP_ANGLE)
    if category == "sculpted":
        folded = np.flatnonzero(np.repeat(is_sharp.reshape(-1, 3).all(1), 3))  # outlier faces of a scan
        is_sharp[folded] = is_sharp[mesh.twins[folded]] = False
    edges = np.flatnonzero(is_sharp | (mesh.tags == BOUNDARY))
    vertices, ends = np.unique([mesh.tails[edges], get_head(mesh.tails, edges)], return_inverse=True)
    keep, is_boundary = np.ones(len(edges), bool), mesh.tags[edges] == BOUNDARY
    for _ in range(MAX_PRUNED_EDGES):
        degrees = np.bincount(ends[:, keep].ravel(), minlength=len(vertices))  # a crease has two half-edges
        keep &= is_boundary | (degrees[ends] > 2).all(0)
    return edges[keep & ~is_boundary]
