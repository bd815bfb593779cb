"""Random scene parameters for training pairs, and their rendering."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.dataset.settings import Settings
from celwright.imgproc.lighting import Lighting
from celwright.imgproc.ops import blend_images
from celwright.media.image import ImageData
from celwright.mesh.api import MeshDrawer
from celwright.strokes.drawing import Drawing

WHITE = (255, 255, 255)
Color = tuple[int, ...]


@dataclass(frozen=True)
class Scene:
    name: str
    camera: dict[str, Any]
    lighting: Lighting = field(default_factory=Lighting)
    palette: tuple[float, ...] = (0, 1, 1)  # hue shift in degrees, saturation gain, gamma
    background: tuple[Color, Color] = (WHITE, WHITE)  # at the top and at the bottom
    outlines: tuple[str, ...] = ()  # the kinds of line that the cartoon shows
    outline_width: float = 1  # relative to the drawing's line width
    ink: Color = (0, 0, 0)
    blacks: float = 0  # the fraction of clip art fill colors that become black


def generate_scenes(source: str, settings: Settings) -> list[Scene]:
    """Seeded by `source` and `settings.seed` only, so that adding a file changes no other file's scenes."""
    if settings.setting == "paper":
        return [Scene(view, {"view": view}) for view in ("front", "side", "back")[: settings.views]]
    rng = np.random.default_rng([settings.seed, zlib.crc32(source.encode(errors="surrogateescape"))])
    scenes = [sample_scene(f"{number:03}", rng) for number in range(settings.views)]
    if settings.setting == "plain":
        return [Scene(scene.name, scene.camera) for scene in scenes]
    return [adapt_scene_to_clipart(scene, rng) for scene in scenes] if settings.setting == "ink" else scenes


def adapt_scene_to_clipart(scene: Scene, rng: np.random.Generator) -> Scene:
    dark = tuple(rng.integers(25, 75, 3).tolist())
    background = (dark, dark) if rng.random() < 0.2 else scene.background
    blacks = 0.25 if rng.random() < 0.35 else 0
    return Scene(scene.name, {}, palette=scene.palette, background=background, ink=scene.ink, blacks=blacks)


def sample_scene(name: str, rng: np.random.Generator) -> Scene:
    def sample_uniform(low: float, high: float) -> float:
        return round(rng.uniform(low, high), 2)

    def sample_color(low: int, high: int, spread: int) -> Color:
        return tuple(np.clip(rng.integers(low, high) + rng.integers(-spread, spread, 3), 0, 255).tolist())

    camera = {
        "turn": sample_uniform(-50, 50) if rng.random() < 0.6 else sample_uniform(-180, 180),
        "tilt": sample_uniform(-12, 30) if rng.random() < 0.7 else 0,
        "fov": sample_uniform(15, 50),
        "ortho": rng.random() < 0.2,
    }
    darkest = sample_uniform(0.42, 0.8)
    red, green, blue = (round(darkest + sample_uniform(-0.07, 0.07), 2) for _ in range(3))
    light = sample_uniform(-0.9, 0.9), sample_uniform(0, 0.9), sample_uniform(0.3, 0.9)
    scene = Scene(name, camera, Lighting(light, int(rng.choice([1, 2, 2, 2, 3, 3, 3, 4, 5])), (red, green, blue)))
    if rng.random() < 0.7:
        scene = replace(scene, palette=(sample_uniform(-180, 180), sample_uniform(0.5, 1.6), sample_uniform(0.5, 1.1)))
    if rng.random() < 0.65:
        top = sample_color(0, 256, 50)
        scene = replace(scene, background=(top, top if rng.random() < 0.5 else sample_color(0, 256, 50)))
    if rng.random() < 0.4:
        kinds = ("contours", "boundaries", "intersections", "creases", "markings")[: rng.integers(2, 6)]
        width = sample_uniform(0.6, 2.2)
        scene = replace(scene, outlines=kinds, outline_width=width, ink=sample_color(0, 40, 20))
    return scene


def draw_pair(drawer: MeshDrawer, scene: Scene) -> tuple[UInt8Array, UInt8Array]:
    """Render the cartoon (HxWx3) and its line drawing (HxW, black on white)."""
    drawing = drawer.draw(scene.lighting, shade="toon", **scene.camera)
    assert drawing.fill is not None
    cartoon = composite_on_background(drawing.fill, scene)
    if scene.outlines:
        outlines = {kind: drawing.lines[kind] for kind in scene.outlines}
        coverage = Drawing(drawing.size, outlines, scene.outline_width * drawing.default_width).coverage()
        cartoon = blend_images(cartoon, np.array(scene.ink, np.float32), coverage / np.float32(255))
    return cv2.convertScaleAbs(cartoon), 255 - drawing.coverage()


def composite_on_background(image: ImageData, scene: Scene) -> FloatArray:
    assert image.alpha is not None
    backdrop = np.linspace(*scene.background, len(image.rgb), dtype=np.float32)[:, None]
    return blend_images(backdrop, adjust_hsv(image.rgb, *scene.palette), image.alpha / np.float32(255))


def adjust_hsv(rgb: UInt8Array, hue_shift: float, saturation: float, gamma: float) -> UInt8Array:
    if (hue_shift, saturation, gamma) == (0, 1, 1):
        return rgb
    levels = np.arange(256)
    hues = (levels + round(hue_shift / 360 * 256)) % 256
    lut = [hues, np.minimum(levels * saturation, 255), 255 * (levels / 255) ** gamma]
    hsv = cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL), np.dstack(lut).round().astype(np.uint8))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)
