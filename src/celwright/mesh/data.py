"""The parts that the file readers return, and their concatenation into one mesh."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from celwright.array_types import FloatArray, IndexArray, UInt8Array
from celwright.errors import CelwrightError, translate_errors
from celwright.mesh.materials import BACK, BLEND, FRONT, HAS_ALPHA, OPAQUE, REPEAT, TEXTURE_RECORD, MaterialData

MAX_TRIANGLES = 20_000_000
DEFAULT_COLOR = (0.86, 0.84, 0.8)


@dataclass(frozen=True, eq=False)
class Texture:
    rgb: UInt8Array
    wrap_modes: tuple[int, int] = (REPEAT, REPEAT)
    is_nearest: bool = False  # nearest-neighbor instead of bilinear filtering
    alpha: UInt8Array | None = None


class MeshPart(NamedTuple):
    """Triangles that share one material."""

    points: FloatArray
    faces: IndexArray
    colors: FloatArray | None = None  # sRGB in [0, 1], constant or per point
    uv: FloatArray | None = None
    texture: Texture | None = None
    opacity: FloatArray | float = 1  # constant or per point
    cutoff: float = OPAQUE  # the minimum opacity that is drawn, or BLEND
    is_double_sided: bool = True

    def has_alpha(self) -> bool:
        has_alpha_texture = self.texture is not None and self.texture.alpha is not None
        return self.cutoff != OPAQUE and (has_alpha_texture or bool(np.min(self.opacity) < 1))

    def is_invisible(self) -> bool:
        return bool(np.max(self.opacity) <= 0 if self.cutoff == BLEND else np.max(self.opacity) < self.cutoff)


class MeshData(NamedTuple):
    name: str  # for error messages
    points: FloatArray
    faces: IndexArray
    material: MaterialData


def check_triangle_count(name: object, count: int, levels: int = 0) -> None:
    if (total := count * 4**levels) > MAX_TRIANGLES:
        found = f"at least {total:,} triangles" + (f" after {levels} subdivisions" if levels else "")
        raise CelwrightError(f"{name}: {found}, over the limit of {MAX_TRIANGLES // 10**6} million")


def check_vertex_indices(indices: IndexArray, vertex_count: int) -> None:
    for index in (indices.min(), indices.max()) if indices.size else ():
        if not 0 <= index < vertex_count:
            raise ValueError(f"vertex index {index} is out of range [0, {vertex_count})")


def linear_to_srgb(linear: FloatArray) -> FloatArray:
    linear = np.clip(linear, 0, 1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def flip_v_axis(uv: FloatArray) -> FloatArray:
    """Move the origin of Nx2 texture coordinates from the bottom left to the top left."""
    return uv * (1, -1) + (0, 1)


def get_alpha_cutoff(alpha_mode: str | None, alpha_cutoff: float | None = None) -> float:
    """Convert glTF's `alphaMode` and `alphaCutoff` to `MeshPart.cutoff`."""
    if alpha_mode == "MASK":
        return 0.5 if alpha_cutoff is None else max(alpha_cutoff, OPAQUE)
    return BLEND if alpha_mode == "BLEND" else OPAQUE


def transform_part(part: MeshPart, matrix: FloatArray) -> MeshPart:
    """Apply a 4x4 `matrix`. A reflection also reverses the winding, so that front faces stay front faces."""
    faces = part.faces[:, ::-1] if np.linalg.det(matrix[:3, :3]) < 0 else part.faces
    return part._replace(points=part.points @ matrix[:3, :3].T + matrix[:3, 3], faces=faces)


def merge_parts(name: str, parts: Sequence[MeshPart], levels: int) -> MeshData:
    """Concatenate the visible parts, checking the triangle limit for `levels` subdivisions."""
    if not any(len(part.faces) for part in parts):
        is_cloud = any(len(part.points) for part in parts)
        raise CelwrightError(f"{name}: {'is a point cloud, with no faces to draw' if is_cloud else 'contains no mesh'}")
    parts = [part for part in parts if len(part.faces)]
    visible_parts = [part for part in parts if not part.is_invisible()]
    # A model with nothing visible comes from an exporter that confuses opacity with transparency.
    parts = visible_parts or [part._replace(opacity=1, cutoff=OPAQUE) for part in parts]
    check_triangle_count(name, sum(len(part.faces) for part in parts), levels)
    with translate_errors(name, "invalid faces", ValueError):
        for part in parts:
            check_vertex_indices(part.faces, len(part.points))
    points = np.concatenate([part.points for part in parts], dtype=np.float64)
    faces = concatenate_faces([part.faces for part in parts], [len(part.points) for part in parts])
    return MeshData(name, np.ascontiguousarray(points), faces, merge_materials(parts))


def concatenate_faces(face_arrays: Sequence[IndexArray], vertex_counts: Sequence[int]) -> IndexArray:
    pairs = zip(face_arrays, np.cumsum([0, *vertex_counts[:-1]], dtype=np.int32), strict=True)
    return np.concatenate([faces.astype(np.int32, order="C") + offset for faces, offset in pairs])


def merge_materials(parts: Sequence[MeshPart]) -> MaterialData:
    textures = list(dict.fromkeys(part.texture for part in parts if part.texture))
    tables, corners, flags, texture_indices = [], [], [], []
    for part in parts:
        is_textured = part.texture is not None and part.uv is not None
        color = np.asarray(part.colors if part.colors is not None else (1, 1, 1) if is_textured else DEFAULT_COLOR)
        is_per_point = is_textured or color.ndim == 2 or np.ndim(part.opacity) > 0
        table = np.empty(len(part.points) if is_per_point else 1, [("rgb", "3f4"), ("uv", "2f4"), ("opacity", "f4")])
        table["rgb"], table["uv"], table["opacity"] = color, part.uv if is_textured else 0, part.opacity
        tables.append(np.nan_to_num(table.view("6f4")).clip(-1e6, 1e6))
        corners.append(part.faces if is_per_point else np.zeros(part.faces.shape, np.int32))
        flags.append(FRONT | BACK * part.is_double_sided | HAS_ALPHA * part.has_alpha())
        texture_indices.append(textures.index(part.texture) if part.texture and is_textured else -1)
    row_counts, (colors, uv_opacities) = [len(table) for table in tables], np.hsplit(np.concatenate(tables), 2)
    all_corners = concatenate_faces(corners, row_counts)
    face_flags = np.repeat(np.array(flags, np.uint8), [len(part.faces) for part in parts])
    cutoffs = np.repeat(np.array([part.cutoff for part in parts], np.float32), row_counts)
    rows = colors.clip(0, 1), uv_opacities.copy(), cutoffs, np.repeat(np.array(texture_indices, np.int32), row_counts)
    return MaterialData(all_corners, all_corners, face_flags, *rows, *pack_textures(textures))


def pack_textures(textures: Sequence[Texture]) -> tuple[NDArray[np.void], UInt8Array]:
    """Return a TEXTURE_RECORD for each texture, and their concatenated RGBA texels."""
    offsets = np.cumsum([0, *(texture.rgb.size // 3 for texture in textures)])
    records, texels = np.empty(len(textures), TEXTURE_RECORD), np.empty((offsets[-1], 4), np.uint8)
    for index, texture in enumerate(textures):
        (height, width, _), pixels = texture.rgb.shape, texels[offsets[index] : offsets[index + 1]]
        records[index] = offsets[index], width, height, *texture.wrap_modes, texture.is_nearest
        pixels[:, :3] = texture.rgb.reshape(-1, 3)
        pixels[:, 3] = 255 if texture.alpha is None else texture.alpha.ravel()
    return records, texels
