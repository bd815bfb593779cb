"""Colors, textures and opacity. They are stored per face corner, so that welding vertices loses none."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from celwright.array_types import BoolArray, FloatArray, IndexArray, UInt8Array
from celwright.jit import jit_inline
from celwright.mesh.geometry.subdivision import to_base_face
from celwright.mesh.geometry.vectors import Vector, get_row, lerp_vec, mix_vec

Corners = tuple[int, int, int]
REPEAT, CLAMP, MIRROR = 10497, 33071, 33648  # glTF's texture wrap modes
FRONT, BACK, HAS_ALPHA = 1, 2, 4  # face flags: the sides that are drawn, and whether the face may be transparent
OPAQUE, BLEND = 0.0, -1.0  # the special alpha cutoffs, which mask nothing
# `offset` is the index of the texture's first texel. `is_nearest` disables bilinear filtering.
TEXTURE_RECORD = np.dtype([(name, "i8") for name in ("offset", "width", "height", "wrap_u", "wrap_v", "is_nearest")])


class MaterialData(NamedTuple):
    """The materials of all F faces before subdivision, as N attribute rows that the face corners index."""

    corners: IndexArray  # Fx3, for the front side
    back_corners: IndexArray  # Fx3
    flags: UInt8Array  # F
    colors: FloatArray  # Nx3 sRGB in [0, 1]
    uv_opacities: FloatArray  # Nx3: u, v (from the top of the texture) and opacity
    alpha_cutoffs: FloatArray  # N
    texture_indices: IndexArray  # N; -1 for no texture
    textures: NDArray[np.void]  # of TEXTURE_RECORD
    texels: UInt8Array  # the RGBA pixels of all textures
    levels: int = 0  # the subdivision level of the faces that are looked up

    def is_uniform(self) -> bool:
        return not len(self.textures) and bool((self.colors == self.colors[0]).all())

    def has_alpha(self) -> bool:
        return bool((self.flags & HAS_ALPHA).any())

    def may_discard(self) -> bool:
        """Return whether any face is single-sided or transparent."""
        return bool((self.flags != FRONT | BACK).any())

    def select_faces(self, keep: BoolArray | IndexArray) -> Self:
        return self._replace(corners=self.corners[keep], back_corners=self.back_corners[keep], flags=self.flags[keep])

    def flip_faces(self, mask: BoolArray) -> Self:
        """Reverse the winding of the faces in `mask`. Each side keeps its colors and its visibility."""
        corners, back_corners, flags = self.corners.copy(), self.back_corners.copy(), self.flags.copy()
        corners[mask], back_corners[mask] = self.back_corners[mask, ::-1], self.corners[mask, ::-1]
        flags[mask & ((flags & FRONT > 0) != (flags & BACK > 0))] ^= FRONT | BACK
        return self._replace(corners=corners, back_corners=back_corners, flags=flags)

    def merge_duplicates(self, faces: IndexArray, originals: IndexArray) -> Self:
        """Give each single-sided face the back side of its duplicate. `originals` maps duplicates to faces."""
        duplicates = np.flatnonzero(originals != np.arange(len(originals)))
        targets = originals[duplicates]
        order = (faces[targets, :, None] == faces[duplicates, None, :]).argmax(2)
        is_reversed = (order[:, 1] - order[:, 0]) % 3 == 2
        is_back = (self.flags[targets] & BACK == 0) & (is_reversed | (self.flags[duplicates] & BACK > 0))
        duplicates, targets = duplicates[is_back], targets[is_back]
        back_corners, flags = self.back_corners.copy(), self.flags.copy()
        back_corners[targets] = np.take_along_axis(self.corners[duplicates], order[is_back], 1)
        flags[targets] |= BACK | flags[duplicates] & HAS_ALPHA
        return self._replace(back_corners=back_corners, flags=flags)

    def split_faces(self, edges: IndexArray, fractions: FloatArray) -> Self:
        """Match `split_edges`, adding rows that are interpolated at `fractions` of the half-edges."""
        sides, t = (self.corners, self.back_corners), np.tile(fractions, 2)[:, None]
        start, end = (np.concatenate([side[edges // 3, (edges + step) % 3] for side in sides]) for step in (0, 1))
        colors, uv_opacities = (
            np.concatenate([rows, rows[start] + (rows[end] - rows[start]) * t], dtype=np.float32)
            for rows in (self.colors, self.uv_opacities)
        )
        cutoffs, indices = (np.append(rows, rows[start]) for rows in (self.alpha_cutoffs, self.texture_indices))
        new_rows = np.arange(len(self.colors), len(colors)).reshape(2, -1)
        front, back = (split_edges(side, edges, rows) for side, rows in zip(sides, new_rows, strict=True))
        flags = np.append(self.flags, self.flags[edges // 3])
        return type(self)(front, back, flags, colors, uv_opacities, cutoffs, indices, self.textures, self.texels)


def split_edges(faces: IndexArray, edges: IndexArray, vertices: IndexArray) -> IndexArray:
    """Split the face of each half-edge in two at the corresponding vertex. The new faces are appended."""
    faces, new_faces = faces.copy(), faces[edges // 3]
    faces[edges // 3, (edges + 1) % 3] = new_faces[np.arange(len(edges)), edges % 3] = vertices
    return np.concatenate([faces, new_faces])


@jit_inline
def interpolate_rows(rows: FloatArray, corners: Corners, weights: Vector) -> Vector:
    partial = mix_vec(get_row(rows, corners[0]), weights[0], get_row(rows, corners[1]), weights[1])
    return mix_vec(partial, 1.0, get_row(rows, corners[2]), weights[2])


@jit_inline
def wrap_index(index: int, size: int, mode: int) -> int:
    if 0 <= index < size:
        return index
    if mode == CLAMP:
        return 0 if index < 0 else size - 1
    index %= 2 * size
    return index if index < size else 2 * size - 1 - index if mode == MIRROR else index - size


@jit_inline
def locate_rows(material: MaterialData, face: int, weights: Vector, is_back: bool) -> tuple[Corners, Vector]:
    """Map barycentric coordinates on a subdivided face to three attribute rows and their weights."""
    face, weights = to_base_face(face, weights, material.levels)
    corners = material.back_corners if is_back else material.corners
    return (corners[face, 0], corners[face, 1], corners[face, 2]), weights


@jit_inline
def get_color(material: MaterialData, face: int, weights: Vector, is_back: bool) -> Vector:
    """Return the sRGB color in [0, 1] at the barycentric coordinates `weights` of a subdivided face."""
    rows, weights = locate_rows(material, face, weights, is_back)
    red, green, blue = interpolate_rows(material.colors, rows, weights)
    texel = sample_texture(material, material.texels, rows, weights)
    return red * texel[0] / 255, green * texel[1] / 255, blue * texel[2] / 255


@jit_inline
def get_opacity(material: MaterialData, face: int, weights: Vector, is_back: bool) -> float:
    """Like `get_color`, for the opacity, which is 0 or 1 unless the material blends."""
    rows, weights = locate_rows(material, face, weights, is_back)
    _, _, opacity = interpolate_rows(material.uv_opacities, rows, weights)
    _, _, alpha = sample_texture(material, material.texels[:, 1:], rows, weights)
    opacity, cutoff = opacity * alpha / 255, material.alpha_cutoffs[rows[0]]
    return opacity if cutoff == BLEND else 1.0 if opacity >= cutoff - 1e-6 else 0.0


@jit_inline
def sample_texture(material: MaterialData, texels: UInt8Array, rows: Corners, weights: Vector) -> Vector:
    """Sample the first three channels of `texels`. They are 255 on a face with no texture."""
    index = material.texture_indices[rows[0]]
    if index < 0:
        return 255.0, 255.0, 255.0
    texture, (u, v, _) = material.textures[index], interpolate_rows(material.uv_opacities, rows, weights)
    width, height, wrap_u, wrap_v = texture["width"], texture["height"], texture["wrap_u"], texture["wrap_v"]
    x, y = u * width - 0.5, v * height - 0.5
    if texture["is_nearest"]:
        x, y = np.floor(x + 0.5), np.floor(y + 0.5)
    column, row = math.floor(x), math.floor(y)
    left, right = wrap_index(column, width, wrap_u), wrap_index(column + 1, width, wrap_u)
    top = texture["offset"] + width * wrap_index(row, height, wrap_v)
    bottom = texture["offset"] + width * wrap_index(row + 1, height, wrap_v)
    upper = lerp_vec(get_row(texels, top + left), get_row(texels, top + right), x - column)
    lower = lerp_vec(get_row(texels, bottom + left), get_row(texels, bottom + right), x - column)
    return lerp_vec(upper, lower, y - row)
