"""Training pairs from SVG clip art. Ink is the difference between renderings with black and with white strokes."""

import io
import re
import zlib
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor

from celwright.array_types import FloatArray, UInt8Array
from celwright.dataset.scenes import Scene, composite_on_background
from celwright.errors import CelwrightError, translate_errors
from celwright.imgproc.metrics import dilate_mask
from celwright.imgproc.ops import blend_images
from celwright.media.image import ImageData

PAINT_PATTERN = re.compile(r"""\b(fill|stroke)(\s*(?::|=\s*["'])\s*)(#\w+|rgb\([^)]*\)|[a-z]+\b(?!\())""")
DARK_THRESHOLD = 90
MAX_FILE_BYTES = 2_000_000
MAX_UNEXPLAINED_FRACTION = 0.1  # dark lines that are not strokes, as a fraction of the ink


def is_dark(color: str) -> bool:
    try:
        return max(ImageColor.getrgb(color)[:3]) < DARK_THRESHOLD
    except ValueError:  # none, inherit and the like
        return False


class Clipart:
    def __init__(self, path: Path, size: int) -> None:
        self.path, self.size = path, size
        with translate_errors(path, "cannot be read"):
            if path.stat().st_size > MAX_FILE_BYTES:
                raise CelwrightError(f"{path}: is over the limit of {MAX_FILE_BYTES // 10**6} MB")
            self.text = path.read_text(encoding="utf-8-sig", errors="replace")
        if re.search(r"[<:](image|feImage)\b", self.text):
            raise CelwrightError(f"{path}: embeds raster images, whose ink is unknown")
        if not any(name == "stroke" and is_dark(color) for name, _, color in PAINT_PATTERN.findall(self.text)):
            raise CelwrightError(f"{path}: has no dark strokes")
        self.plain = image, ink = self._render_layers(0, "")
        gray = cv2.cvtColor(image.composite_on_white(), cv2.COLOR_RGB2GRAY)
        dark_lines = cv2.morphologyEx(gray, cv2.MORPH_BLACKHAT, np.ones((7, 7))) > 50
        is_ink = ink > 0.4
        broad = cv2.erode(is_ink.view(np.uint8), np.ones((9, 9)))
        unexplained_area = (dark_lines & ~dilate_mask(ink > 0.1, 4)).sum() + 5 * broad.sum()
        if is_ink.sum() < 3 * size or unexplained_area > MAX_UNEXPLAINED_FRACTION * is_ink.sum():
            raise CelwrightError(f"{path}: its lines are not all thin strokes")

    def draw_pair(self, scene: Scene) -> tuple[UInt8Array, UInt8Array]:
        image, ink = self._render_layers(scene.blacks, scene.name) if scene.blacks else self.plain
        cartoon = blend_images(composite_on_background(image, scene), np.array(scene.ink, np.float32), ink * ink)
        return cv2.convertScaleAbs(cartoon), cv2.convertScaleAbs(1 - ink, alpha=255)

    def _render_layers(self, blacks: float, salt: str) -> tuple[ImageData, FloatArray]:
        """Render the image and its ink coverage (0 to 1), with the fraction `blacks` of fill colors set to black."""
        import resvg_py

        def render(stroke: str) -> Image.Image:
            def replace_paint(match: re.Match[str]) -> str:
                attribute, separator, color = match.groups()
                if attribute == "stroke":
                    return f"{attribute}{separator}{stroke if is_dark(color) else color}"
                is_black = color.startswith("#") and zlib.crc32(f"{salt}{color}".encode()) < blacks * 2**32
                return f"{attribute}{separator}{'#080808' if is_black else color}"

            with translate_errors(self.path, "not a valid SVG", Exception):
                svg = PAINT_PATTERN.sub(replace_paint, self.text)
                png = resvg_py.svg_to_bytes(svg, width=self.size, height=self.size, dpi=96, skip_system_fonts=True)
                return Image.open(io.BytesIO(png)).convert("RGBA")

        black, white = render("#000"), render("#fff")
        red = [np.asarray(image.convert("RGBa"))[..., 0].astype(np.float32) for image in (black, white)]
        return ImageData.from_array(np.asarray(black)), ((red[1] - red[0]) / 255).clip(0, 1)
