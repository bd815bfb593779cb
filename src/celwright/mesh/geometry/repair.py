"""Mesh repair: from a triangle soup to consistently oriented faces that share their edges."""

import math
from typing import NamedTuple

import numpy as np

from celwright.array_types import BoolArray, FloatArray, IndexArray
from celwright.errors import CelwrightError
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.data import MeshData
from celwright.mesh.geometry.adjacency import find_flipped_faces, find_original_faces, pair_halfedges, sort_halfedges
from celwright.mesh.geometry.halfedge import BOUNDARY, SEAM, get_apex, get_area_vector, get_corners, get_head
from celwright.mesh.geometry.vectors import dot_vec, get_norm, get_row, lerp_vec, sub_rows, sub_vec
from celwright.mesh.materials import BACK, HAS_ALPHA, MaterialData, split_edges

WELD_TOLERANCE, T_JUNCTION_TOLERANCE = 2e-6, 2e-5  # in mesh radii
MAX_T_JUNCTION_PASSES = 12
HASH_CELL_SIZE = 32  # in tolerances; large, so that few points need a lookup in a neighboring cell


class RepairedMesh(NamedTuple):
    """`tails`, `twins` and `tags` are as in `HalfEdgeMesh`."""

    points: FloatArray  # normalized to the unit sphere: (input - center) / radius
    tails: IndexArray
    twins: IndexArray
    tags: IndexArray
    cosines: FloatArray  # the dihedral cosine of each half-edge
    material: MaterialData
    center: FloatArray
    radius: float


def repair_mesh(mesh: MeshData) -> RepairedMesh:
    """Weld vertices, drop duplicate and degenerate faces, close T-junctions, and orient the faces."""
    points, center, radius = normalize_points(mesh)
    faces, material = find_duplicate_vertices(points, WELD_TOLERANCE)[mesh.faces], mesh.material
    keep: IndexArray | BoolArray = np.flatnonzero(has_area(points, faces.ravel()))
    if not len(keep):
        raise CelwrightError(f"{mesh.name}: none of its {len(faces):,} triangles has any area")
    # Opaque faces sort first, so that a decal on the same vertices is the duplicate that is dropped.
    keys = compute_morton_codes(points, faces[keep].ravel()) << 1 | (material.flags[keep] & HAS_ALPHA > 0)
    keep = keep[np.argsort(keys, kind="stable")]
    for pass_index in range(MAX_T_JUNCTION_PASSES + 1):
        faces, material = faces[keep], material.select_faces(keep)
        edges = sort_halfedges(faces.ravel(), len(points))
        originals = find_original_faces(faces.ravel(), *edges)
        if not (is_unique := originals == np.arange(len(faces))).all():
            faces, material = faces[is_unique], material.merge_duplicates(faces, originals).select_faces(is_unique)
            edges = sort_halfedges(faces.ravel(), len(points))
        twins, tags, cosines = pair_halfedges(points, faces.ravel(), *edges)
        junctions, vertices, fractions = find_t_junctions(points, faces.ravel(), np.flatnonzero(tags == BOUNDARY))
        if not len(junctions) or pass_index == MAX_T_JUNCTION_PASSES:
            break
        faces, material = split_edges(faces, junctions, vertices), material.split_faces(junctions, fractions)
        keep = has_area(points, faces.ravel())
    flipped, is_miswound = find_flipped_faces(points, faces.ravel(), twins, tags)
    material.flags[is_miswound] |= BACK  # culling them would open holes
    if flipped.any():
        faces[flipped], material = faces[flipped, ::-1], material.flip_faces(flipped)
        face_edges = np.arange(faces.size, dtype=np.int32).reshape(-1, 3)
        remap = np.where(flipped[:, None], face_edges[:, [1, 0, 2]], face_edges).ravel()
        twins, tags, cosines = np.where(twins < 0, twins, remap[twins])[remap], tags[remap], cosines[remap]
    cut_nonorientable_edges(faces.ravel(), twins, tags)
    return RepairedMesh(points, faces.ravel(), twins, tags, cosines, material, center, radius)


def normalize_points(mesh: MeshData) -> tuple[FloatArray, FloatArray, float]:
    """Return the points scaled to the unit sphere, and its center and radius. Unreferenced vertices are ignored."""
    is_used = np.zeros(len(mesh.points), bool)
    is_used[mesh.faces] = True
    points = np.where(is_used[:, None], mesh.points, mesh.points[mesh.faces[0, 0]])
    if not np.isfinite(points).all():
        raise CelwrightError(f"{mesh.name}: has vertices that are NaN or infinite")
    low, high = (np.array([reduce(axis) for axis in points.T]) for reduce in (np.min, np.max))
    center, half_extent = low / 2 + high / 2, float(np.max(high / 2 - low / 2)) or 1.0
    points = (points - center) / half_extent  # first, so that the squares cannot overflow
    radius = float(np.sqrt(np.einsum("ij,ij->i", points, points).max())) or 1.0
    return points / radius, center, radius * half_extent


@jit_kernel
def has_area(points: FloatArray, tails: IndexArray) -> BoolArray:
    mask = np.empty(len(tails) // 3, np.bool_)
    for face in range(len(mask)):
        a, b, c = get_corners(tails, face)
        length = max(get_norm(sub_rows(points, a, b)), get_norm(sub_rows(points, a, c)))
        mask[face] = get_norm(get_area_vector(points, tails, face)) > 0.1 * WELD_TOLERANCE * length
    return mask


@jit_kernel
def compute_morton_codes(points: FloatArray, tails: IndexArray) -> IndexArray:
    """Return the 30-bit Z-order code of each face's centroid. Sorting by it improves cache locality."""
    codes = np.zeros(len(tails) // 3, np.uint32)
    for face in range(len(codes)):
        a, b, c = get_corners(tails, face)
        for axis in range(3):
            cell = int((points[a, axis] + points[b, axis] + points[c, axis] + 3) * 170)
            for bit in range(10):
                codes[face] |= (cell >> bit & 1) << (3 * bit + axis)
    return codes


@jit_inline
def get_edge_fraction(points: FloatArray, tail: int, head: int, vertex: int) -> float:
    """Return the position of `vertex` along an edge, in (0, 1), or -1 if it is not in the edge's interior."""
    a, b, point = get_row(points, tail), get_row(points, head), get_row(points, vertex)
    t = dot_vec(sub_vec(point, a), sub_vec(b, a)) / dot_vec(sub_vec(b, a), sub_vec(b, a))
    tolerance = min(T_JUNCTION_TOLERANCE, 0.01 * get_norm(sub_vec(b, a)))
    return t if 1e-4 < t < 1 - 1e-4 and get_norm(sub_vec(point, lerp_vec(a, b, t))) < tolerance else -1.0


@jit_kernel
def find_t_junctions(
    points: FloatArray, tails: IndexArray, boundaries: IndexArray
) -> tuple[IndexArray, IndexArray, FloatArray]:
    """Find boundary half-edges with a vertex inside, one per face. Return (half-edges, vertices, fractions)."""
    size, count = len(boundaries), 0
    ends, links = np.empty(2 * size, np.int32), np.empty(2 * size, np.int32)
    buckets = np.full(len(points), -1, np.int32)  # for each vertex, a linked list of indices into `ends`
    for end in range(len(ends)):
        ends[end] = get_head(tails, boundaries[end // 2]) if end % 2 else tails[boundaries[end // 2]]
        links[end], buckets[ends[end]] = buckets[ends[end]], end
    edges, vertices, fractions = np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size)
    for end in range(len(ends)):
        edge, other = boundaries[end // 2], buckets[ends[end]]
        while other >= 0 and (count == 0 or edges[count - 1] // 3 != edge // 3):
            vertex, other = ends[other ^ 1], links[other]
            fraction = get_edge_fraction(points, tails[edge], get_head(tails, edge), vertex)
            if fraction > 0 and vertex != get_apex(tails, edge):
                edges[count], vertices[count], fractions[count], count = edge, vertex, fraction, count + 1
    return edges[:count], vertices[:count], fractions[:count]


@jit_kernel
def cut_nonorientable_edges(tails: IndexArray, twins: IndexArray, tags: IndexArray) -> None:
    """Unpair the twins that have the same direction after orientation, as on a Moebius strip."""
    for edge in range(len(tails)):
        if twins[edge] >= 0 and tails[twins[edge]] != get_head(tails, edge):
            twins[edge], tags[edge] = -1, SEAM


@jit_kernel
def find_duplicate_vertices(points: FloatArray, tolerance: float) -> IndexArray:
    """Map each point to the first point within `tolerance` of it, using a spatial hash with chaining."""
    bucket_count = 16 << int(math.log2(len(points) // 4 + 1))  # a power of two, at least twice the point count
    buckets = np.full(bucket_count, -1, np.int32)
    links, originals = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    scale, radius = 1 / (HASH_CELL_SIZE * tolerance), 1 / HASH_CELL_SIZE
    for index in range(len(points)):
        point, original, home_bucket = get_row(points, index), index, 0
        x, y, z = point[0] * scale + 0.5, point[1] * scale + 0.5, point[2] * scale + 0.5
        for i in range(math.floor(x - radius), math.floor(x + radius) + 1):
            for j in range(math.floor(y - radius), math.floor(y + radius) + 1):
                for k in range(math.floor(z - radius), math.floor(z + radius) + 1):
                    bucket = (i * 73856093 ^ j * 19349663 ^ k * 83492791) & (bucket_count - 1)
                    if i == math.floor(x) and j == math.floor(y) and k == math.floor(z):
                        home_bucket = bucket
                    other = buckets[bucket]
                    while other >= 0:
                        if other < original and get_norm(sub_vec(point, get_row(points, other))) <= tolerance:
                            original = other
                        other = links[other]
        originals[index] = original
        if original == index:
            links[index], buckets[home_bucket] = buckets[home_bucket], index
    return originals
