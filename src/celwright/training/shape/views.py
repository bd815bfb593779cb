"""Labeled views of meshes, procedural characters and clip art, from which augmentation composes the inputs."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

from celwright.array_types import BoolArray, FloatArray, UInt8Array
from celwright.dataset.scenes import sample_scene
from celwright.imgproc.lighting import Lighting
from celwright.imgproc.ops import rescale_image
from celwright.media.geometry_maps import GeometryMaps
from celwright.media.image_reader import read_image
from celwright.mesh.api import get_line_width
from celwright.mesh.data import MeshData
from celwright.mesh.features.analysis import MeshAnalysis
from celwright.mesh.features.extract import FeatureExtractor, select_line_kinds
from celwright.mesh.features.postprocess import postprocess_lines
from celwright.mesh.geometry.preprocess import preprocess_mesh
from celwright.mesh.geometry.repair import repair_mesh
from celwright.mesh.io.reader import read_mesh
from celwright.mesh.options import CameraOptions
from celwright.mesh.render.camera import FRAME_FRACTION, Camera, make_camera
from celwright.mesh.render.geometry import sample_geometry
from celwright.mesh.render.raster import VisibilityBuffer, project_surface
from celwright.mesh.render.shading import make_shader, shade_buffer
from celwright.strokes.drawing import StrokeLayer
from celwright.strokes.raster import rasterize_strokes
from celwright.training.shape.characters import generate_character
from celwright.training.shape.figure import pack_capsules
from celwright.training.shape.solids import label_points, polygonize_solids

VIEWS_VERSION = 1  # part of the cache key; increase it when the views change
# The uint8 channels of a view. `tone` is toon shading, from 0 in shadow to 255. `distances` are to the nearest
# outline, to the nearest other geometric line, and to the nearest border between colors.
CHANNELS = {"albedo": 3, "tone": 1, "normals": 3, "depth": 1, "mask": 1, "distances": 3}
SIGNED_ZERO, SIGNED_SCALE = 128, 127  # of normals and depth; a zero normal marks a view with no geometry
DISTANCE_SCALE = 16  # levels per pixel
OUTLINE_KINDS = ("contours", "boundaries")
CHARACTER_KINDS = (*OUTLINE_KINDS, "suggestive-contours")  # valleys would mark the joints of capsule chains
DETAIL_SIZE = 512  # lines are selected as `draw` does at this size
SMOOTHED_SHARE, DEFORMED_SHARE = 0.35, 0.5
MAX_SMOOTHED_FACES = 150_000

Painter = Callable[[FloatArray], tuple[UInt8Array, UInt8Array]]  # Nx3 points to their N regions, and the regions' RGB


class ViewRenderer:
    def __init__(self, data: MeshData, side: int, smoothing: int | None, painter: Painter | None = None) -> None:
        """`smoothing` is a number of subdivisions that keep no creases, or None to treat the mesh as `draw` does."""
        self.mesh, self.side, self.painter = repair_mesh(data), side, painter
        self.line_width = get_line_width(DETAIL_SIZE) * side / DETAIL_SIZE
        relative_width = 2 * self.line_width / side
        mesh = preprocess_mesh(self.mesh, smoothing, smoothing is not None, relative_width, 1)
        mesh = mesh if smoothing is None else mesh._replace(category="coarse")
        material = self.mesh.material._replace(levels=mesh.levels)
        self.analysis = MeshAnalysis(mesh, material, False, relative_width, None, 1)

    def render_view(self, options: CameraOptions, lighting: Lighting) -> UInt8Array:
        analysis, camera = self.analysis, make_camera(options, self.mesh, (self.side, self.side))
        projection = project_surface(analysis.mesh.surface, camera, 1)
        extractor = FeatureExtractor(analysis, projection)
        kinds = select_line_kinds(analysis, CHARACTER_KINDS if self.painter else None)
        strokes, buffer = extractor.extract_strokes(kinds), extractor.buffer
        layers = postprocess_lines(strokes, (self.side, self.side), self.line_width, analysis.mesh.is_faceted, 1)
        maps = sample_geometry(analysis.smoothed_normals, projection, buffer)
        outlines = rasterize_centerlines([layers.pop(kind) for kind in OUTLINE_KINDS], buffer)
        if self.painter:
            regions = np.zeros(buffer.faces.shape, np.uint8)
            points = unproject_samples(buffer, camera) * self.mesh.radius + self.mesh.center
            regions[buffer.faces >= 0], colors = self.painter(points)
            albedo = colors.take(regions, 0)
            markings = (cv2.dilate(regions, None) != regions) & (regions > 0)
        else:
            markings = rasterize_centerlines([layers.pop("markings")], buffer)
            unlit = make_shader(analysis.normals, analysis.material, Lighting(tones=1), camera)
            albedo = shade_buffer(unlit, projection, buffer, 1)[..., :3]
        thresholds = make_shader(analysis.normals, analysis.material, lighting, camera).thresholds[1:]
        shading = cv2.transform(maps.normals, np.array([lighting.light]) / np.linalg.norm(lighting.light))
        tone = sum(((shading >= level) * np.uint8(255 // len(thresholds)) for level in thresholds), 0 * maps.mask)
        lines = outlines, rasterize_centerlines(layers.values(), buffer), markings
        distances = [compute_line_distances(mask, self.side) for mask in lines]
        return np.dstack([downsample_surface(albedo, tone & maps.mask, maps, self.side), *distances])


def unproject_samples(buffer: VisibilityBuffer, camera: Camera) -> FloatArray:
    """Return the Nx3 points of the covered samples, in row-major order. `camera` must be orthographic."""
    is_covered = buffer.faces >= 0
    pixels = np.dstack([*np.indices(is_covered.shape, np.float32)[::-1], buffer.depths])[is_covered]
    scale = 1 / (camera.focal_length * buffer.density)
    axes = np.array([camera.right, camera.up, camera.back]).T * (scale, -scale, -1)
    origin = camera.eye - axes[:, :2].sum(1) * (len(is_covered) - 1) / 2
    return cv2.transform(pixels[None], np.column_stack([axes, origin]))[0]


def rasterize_centerlines(layers: Iterable[StrokeLayer], buffer: VisibilityBuffer) -> BoolArray:
    coverage = np.zeros(buffer.faces.shape, np.uint8)
    for strokes, _ in layers:
        rasterize_strokes(coverage, strokes._replace(points=strokes.points * buffer.density), 1.2, 0.7)
    return coverage > 127


def compute_line_distances(is_line: BoolArray, side: int) -> UInt8Array:
    distances = cv2.distanceTransform((~is_line).view(np.uint8), cv2.DIST_L2, 5)
    resized = cv2.resize(distances, (side, side), interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(resized, None, DISTANCE_SCALE * side / len(is_line))


def downsample_surface(albedo: UInt8Array, tone: UInt8Array, maps: GeometryMaps, side: int) -> UInt8Array:
    """Return a view's channels up to the mask, from samples that are 0 on the background.

    The background repeats the nearest covered pixel, so that the outer half of an outline has labels too.
    """
    *layers, mask = (cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA) for layer in (albedo, tone, *maps))
    surface = np.dstack(layers)[mask > 0] * (np.float32(255) / mask[mask > 0, None])
    surface[:, 4:] = SIGNED_ZERO + SIGNED_SCALE * surface[:, 4:]
    _, nearest = cv2.distanceTransformWithLabels(np.uint8(mask == 0), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    return np.dstack([np.rint(surface).clip(0, 255).astype(np.uint8).take(nearest - 1, 0), mask])


def deform_points(points: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Change a figure's proportions and bend it, with a few long sine waves."""
    points = (points - (points.min(0) + points.max(0)) / 2) / np.ptp(points, axis=0).max() * 2
    points = points * np.exp(rng.normal(0, 0.13, 3))
    for _ in range(3):
        points = points + np.sin(points @ rng.normal(0, 1.6, 3) + rng.uniform(0, 7))[:, None] * rng.normal(0, 0.06, 3)
    return points


def render_mesh_views(path: Path, side: int, count: int, rng: np.random.Generator) -> UInt8Array:
    """Return `count` views (NxHxWxC) of one random variant of a mesh."""
    data, smoothing = read_mesh(path), None
    if rng.random() < SMOOTHED_SHARE:
        smoothing = max(min(math.floor(math.log(MAX_SMOOTHED_FACES / len(data.faces), 4)), 4), 0)
        data = data._replace(points=deform_points(data.points, rng)) if rng.random() < DEFORMED_SHARE else data
    else:  # a linear map keeps the faces of a machined mesh planar
        data = data._replace(points=data.points * np.exp(rng.normal(0, 0.1, 3)))
    renderer, scenes = ViewRenderer(data, side, smoothing), [sample_scene("", rng) for _ in range(count)]
    return np.stack([renderer.render_view(CameraOptions(**scene.camera), scene.lighting) for scene in scenes])


def render_character_views(side: int, count: int, rng: np.random.Generator) -> UInt8Array:
    """Return `count` views (NxHxWxC) of one procedural character."""
    figure = generate_character(rng)
    solids, paints = pack_capsules(figure.solids), pack_capsules(figure.paints)
    colors = np.rint(np.array(figure.colors) * 255).astype(np.uint8)
    data = read_mesh(polygonize_solids(solids))
    renderer = ViewRenderer(data, side, 0, lambda points: (label_points(solids, paints, points), colors))
    turns, tilts = math.degrees(figure.azimuth) + rng.normal(0, 20, count), rng.normal(5, 9, count)
    cameras = [CameraOptions(turn=turn, tilt=tilt, ortho=True) for turn, tilt in zip(turns, tilts, strict=True)]
    return np.stack([renderer.render_view(camera, sample_scene("", rng).lighting) for camera in cameras])


def read_clipart_view(path: Path, side: int) -> UInt8Array:
    """Return a view (1xHxWxC) whose only label is the mask: the image's alpha, with its holes filled."""
    image = read_image(path)
    alpha = np.full(image.rgb.shape[:2], 255, np.uint8) if image.alpha is None else image.alpha.copy()
    contours, _ = cv2.findContours((alpha > 250).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(alpha, contours, -1, 255, cv2.FILLED)
    rgba = rescale_image(np.dstack([image.composite_on_white(), alpha]), FRAME_FRACTION * side / max(alpha.shape))
    padding = [((side - length) // 2, (side - length + 1) // 2) for length in rgba.shape[:2]]
    rgba, blank = np.pad(rgba, [*padding, (0, 0)]), np.full((side, side, 4), 255, np.uint8)
    albedo = np.where(rgba[..., 3:] > 0, rgba[..., :3], 255)
    return np.dstack([albedo, blank[..., 0], np.full_like(blank, SIGNED_ZERO), rgba[..., 3], blank[..., :3]])[None]
