"""Extraction of the visible strokes of each line kind, for one camera."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from celwright.array_types import FloatArray
from celwright.imgproc.lighting import Lighting
from celwright.mesh.features import contours, crests, edges, image_space
from celwright.mesh.features.analysis import MeshAnalysis
from celwright.mesh.features.segments import ViewState
from celwright.mesh.options import DEFAULT_KINDS, RAW_KINDS, THRESHOLDED_KINDS, parse_line_kinds
from celwright.mesh.render.raster import Projection, find_visible_set, render_visibility
from celwright.mesh.render.shading import make_shader, shade_buffer
from celwright.mesh.render.visibility import remove_hidden_lines
from celwright.parallel import map_parallel
from celwright.strokes.chaining import chain_segments
from celwright.strokes.polylines import Strokes, pack_strokes, unpack_strokes

BUFFER_SIZE_RANGE = (768, 4096)  # within it, the visibility buffer has twice the image's resolution
IMAGE_SPACE_KINDS = ("intersections", "markings")


def select_line_kinds(analysis: MeshAnalysis, lines: str | Sequence[str] | None) -> list[str]:
    """Parse `lines`, or return the default kinds for the mesh. Warn if `feature_size` affects none of them."""
    default_kinds = RAW_KINDS if analysis.raw else DEFAULT_KINDS[analysis.mesh.category]
    kinds = parse_line_kinds(default_kinds if lines is None else lines)
    # On a faceted mesh, apparent ridges are the borders of fillets, which have no threshold.
    thresholded = set(THRESHOLDED_KINDS) - ({"apparent-ridges"} if analysis.mesh.is_faceted else set())
    if analysis.explicit_feature_size and "apparent-ridges" in kinds and thresholded.isdisjoint(kinds):
        condition = f"it is subdivided or lines has one of {', '.join(sorted(thresholded))}"
        warnings.warn(f"feature_size has no effect on a machined mesh, unless {condition}", stacklevel=1)
    return kinds


class FeatureExtractor:
    def __init__(self, analysis: MeshAnalysis, projection: Projection) -> None:
        self.analysis, self.projection, self.threads = analysis, projection, analysis.threads
        side = math.sqrt(projection.camera.width * projection.camera.height)
        density = float(np.clip(2 * side, *BUFFER_SIZE_RANGE)) / side
        self.buffer = render_visibility(projection, analysis.material, density, self.threads)
        visible = find_visible_set(projection, self.buffer, self.threads)
        self.view = ViewState(analysis.mesh.surface, projection.camera, visible, not analysis.raw)

    def extract_strokes(self, kinds: list[str]) -> dict[str, Strokes]:
        """Return the visible strokes of each of `kinds`, in pixel coordinates."""
        segments = {kind: self._find_segments(kind) for kind in kinds if kind not in IMAGE_SPACE_KINDS}
        strokes = map_parallel(lambda kind: self._trace_strokes(kind, segments), kinds, self.threads)
        return dict(zip(kinds, strokes, strict=True))

    def _find_segments(self, kind: str) -> FloatArray:
        analysis, view, threads, is_faceted = self.analysis, self.view, self.threads, self.analysis.mesh.is_faceted
        match kind:
            case "contours" if is_faceted:
                all_edges = edges.select_unique_edges(view.surface, np.arange(len(view.surface.tails)))
                return edges.find_silhouette_edges(view, all_edges, threads)
            case "contours":
                # The published method keeps only convex contours. Relying on the depth test leaves fewer gaps.
                convexity = self._radial_curvature.values if analysis.raw else None
                smooth = contours.find_contours(view, analysis.normals, convexity, threads)
                return np.concatenate([smooth, edges.find_silhouette_edges(view, analysis.cuts, threads)])
            case "boundaries" | "creases":
                bias = 0.0 if is_faceted else edges.CREASE_DEPTH_BIAS
                selected = analysis.boundaries if kind == "boundaries" else analysis.creases
                return edges.extract_edge_segments(view, selected, bias, threads)
            case "suggestive-contours":
                return contours.find_zero_crossings(view, self._radial_curvature, threads)
            case "apparent-ridges" if is_faceted:
                return edges.extract_edge_segments(view, analysis.fillets, 0.0, threads)
            case "apparent-ridges":
                feature_size = analysis.apparent_feature_size
                return crests.find_apparent_ridges(view, analysis.rings, analysis.curvature, feature_size, threads)
        return analysis.ridges if kind == "ridges" else analysis.valleys

    def _trace_strokes(self, kind: str, segments: dict[str, FloatArray]) -> Strokes:
        material, is_faceted = self.analysis.material, self.analysis.mesh.is_faceted
        projection, buffer, threads = self.projection, self.buffer, self.threads
        if kind == "intersections":
            return image_space.find_intersections(projection, buffer, is_faceted, threads)
        if kind == "markings":
            if material.is_uniform():
                return pack_strokes([])
            unlit = make_shader(self.analysis.normals, material, Lighting(tones=1), projection.camera)
            return image_space.find_markings(shade_buffer(unlit, projection, buffer, threads), buffer.density)
        strokes = chain_segments(remove_hidden_lines(segments[kind], projection, buffer, is_faceted, threads))
        if kind == "boundaries" and material.has_alpha():
            cutouts = image_space.trace_cutouts(material, projection, buffer, threads)
            return pack_strokes(unpack_strokes(strokes) + unpack_strokes(cutouts))
        return strokes

    @cached_property
    def _radial_curvature(self) -> contours.ContourField:
        curvature, feature_size = self.analysis.curvature, self.analysis.feature_size
        return contours.compute_radial_curvature(self.view, curvature, feature_size, self.threads)
