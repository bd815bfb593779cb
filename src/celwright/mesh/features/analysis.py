"""The view-independent data of a mesh, each computed on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.mesh.features.crests import APPARENT_THRESHOLD, find_ridges
from celwright.mesh.features.edges import compute_edge_cosines, find_fillet_edges, select_unique_edges
from celwright.mesh.geometry.curvature import Curvature, estimate_curvature
from celwright.mesh.geometry.halfedge import BOUNDARY, CREASE, VertexRings, build_vertex_rings
from celwright.mesh.geometry.normals import compute_vertex_normals, smooth_normals
from celwright.mesh.geometry.preprocess import FACET_ANGLE, PreprocessedMesh, mask_sharp_edges
from celwright.mesh.geometry.vectors import EPSILON
from celwright.mesh.materials import MaterialData

NORMAL_SIGMA, FEATURE_SIZE, APPARENT_FEATURE_SIZE = 2.0, 3.5, 8.0  # in line widths
MIN_APPARENT_RATIO = 1.1  # of the apparent ridge threshold to the median curvature
CURVATURE_SAMPLE_COUNT = 50_000


@dataclass
class MeshAnalysis:
    """Lengths are in mesh radii."""

    mesh: PreprocessedMesh
    material: MaterialData
    raw: bool
    line_width: float
    explicit_feature_size: float | None
    threads: int

    @cached_property
    def rings(self) -> VertexRings:
        return build_vertex_rings(self.mesh.surface, self.threads)

    @cached_property
    def normals(self) -> FloatArray:
        return compute_vertex_normals(self.mesh.surface.points, self.rings, self.mesh.is_faceted, self.threads)

    @cached_property
    def smoothed_normals(self) -> FloatArray:
        if self.raw or self.mesh.is_faceted:
            return self.normals
        points, sigma = self.mesh.surface.points, NORMAL_SIGMA * self.line_width
        return smooth_normals(points, self.rings, self.normals, sigma, self.mesh.edge_length, self.threads)

    @cached_property
    def curvature(self) -> Curvature:
        return estimate_curvature(self.mesh.surface, self.rings, self.smoothed_normals, self.threads)

    def sample_curvatures(self) -> FloatArray:
        """Return |k1| and |k2| at evenly spaced vertices."""
        return np.abs(self.curvature.principal[:: 1 + len(self.curvature.principal) // CURVATURE_SAMPLE_COUNT])

    @cached_property
    def feature_size(self) -> float:
        if self.explicit_feature_size or not self.raw:
            return self.explicit_feature_size or FEATURE_SIZE * self.line_width
        return min(0.01 / max(float(np.percentile(self.sample_curvatures(), 10)), EPSILON), 0.05)

    @cached_property
    def apparent_feature_size(self) -> float:
        """By default it keeps the threshold above the median curvature, or fur would be covered in lines."""
        if self.raw or self.explicit_feature_size:
            return self.feature_size
        floor = MIN_APPARENT_RATIO * float(np.median(self.sample_curvatures()[:, 0])) / APPARENT_THRESHOLD**0.5
        return 1 / max(1 / (APPARENT_FEATURE_SIZE * self.line_width), floor)

    @cached_property
    def cuts(self) -> IndexArray:
        return select_unique_edges(self.mesh.surface, np.flatnonzero(self.mesh.surface.tags))

    @cached_property
    def boundaries(self) -> IndexArray:
        return self.cuts[self.mesh.surface.tags[self.cuts] == BOUNDARY]

    @cached_property
    def creases(self) -> IndexArray:
        if self.raw:  # a raw mesh has no crease tags
            is_sharp = mask_sharp_edges(compute_edge_cosines(self.mesh.surface), FACET_ANGLE)
            return select_unique_edges(self.mesh.surface, np.flatnonzero(is_sharp))
        return self.cuts[self.mesh.surface.tags[self.cuts] == CREASE]

    @cached_property
    def fillets(self) -> IndexArray:
        return find_fillet_edges(self.mesh.surface)

    @cached_property
    def ridges(self) -> FloatArray:
        return find_ridges(self.mesh.surface, self.curvature, self.feature_size, 1, self.threads)

    @cached_property
    def valleys(self) -> FloatArray:
        return find_ridges(self.mesh.surface, self.curvature, self.feature_size, -1, self.threads)
