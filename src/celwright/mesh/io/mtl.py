"""The materials of an OBJ file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath

import numpy as np

from celwright.array_types import FloatArray
from celwright.errors import translate_errors
from celwright.imgproc.ops import resize_image
from celwright.media.image import ImageData
from celwright.mesh.data import Texture
from celwright.mesh.io import sidecars
from celwright.mesh.io.sidecars import decode_name, find_sidecar_file, normalize_name, read_sidecar_file, warn_on_error
from celwright.mesh.io.tokenizer import parse_float, strip_comment, tokenize_lines

MAP_KEYWORDS = (b"map_kd", b"map_d")
MAP_OPTIONS = re.compile(rb"(-\w+(\s+([-+]?[\d.]+|on|off|[rgbmlz])(?=\s))+\s+)*")


@dataclass
class Material:
    color: FloatArray | None = None
    texture: Texture | None = None
    scale: tuple[float, ...] = (1, 1)  # of the texture coordinates
    offset: tuple[float, ...] = (0, 0)
    opacity: float = 1
    is_tinted: bool = True  # False where a color map replaces `color`


def get_material_keys(name: bytes) -> list[tuple[int, str]]:
    """Return (rank, key) pairs that identify a material name, from the exact key to the loosest."""
    exact, uncommented = (next(decode_name(b" ".join(text.split()))) for text in (name, strip_comment(name)))
    return list(enumerate([exact, normalize_name(exact), normalize_name(uncommented)]))


def find_material(materials: dict[bytes, Material], name: bytes) -> Material | None:
    if name in materials:
        return materials[name]
    by_key = {key: material for other, material in materials.items() for key in get_material_keys(other)}
    # "Material #27" must not match "Material #26": only "# " starts a comment after a name.
    keys = get_material_keys(name)[: 2 if re.search(rb"\s#\d", name) else 3]
    return next((by_key[key] for key in keys if key in by_key), None)


def split_library_names(model: Path, text: bytes) -> list[bytes]:
    """Split the argument of `mtllib`. Spaces separate the names, and exporters write them inside names too."""
    names = re.split(rb'(?i)(?:(?<=\.mtl)|(?<=\.mtl"))\s+', text)
    return [name for name in names if not name.startswith(b"#") or find_sidecar_file(model, name)]


def get_library_directory(library: bytes) -> PureWindowsPath:
    return PureWindowsPath(next(decode_name(library.strip(b'"')))).parent


def get_map_name(model: Path, library: bytes, text: bytes) -> bytes:
    """Return `text` without its options and its comment, unless the "#" is part of an existing file's name."""
    name = MAP_OPTIONS.sub(b"", text, count=1)
    is_file = b"#" in name and find_sidecar_file(model, name, get_library_directory(library))
    return name if is_file else strip_comment(name) or name


def find_library_files(model: Path, text: bytes) -> Iterator[Path | None]:
    """Yield the libraries in the argument of `mtllib`, and their textures; None for a missing file."""
    for library in split_library_names(model, text):
        yield (path := find_sidecar_file(model, library))
        for keyword, *values in tokenize_lines(path.read_bytes() if path else b""):
            if keyword.lower() in MAP_KEYWORDS and values:
                yield find_sidecar_file(model, get_map_name(model, library, values[0]), get_library_directory(library))


def read_libraries(model: Path, text: bytes) -> dict[bytes, Material]:
    materials: dict[bytes, Material] = {}
    for name in split_library_names(model, text):
        with warn_on_error(), translate_errors(model, f"its library {next(decode_name(name))} is damaged", ValueError):
            materials |= read_library(model, name)
    return materials


def read_library(model: Path, library: bytes) -> dict[bytes, Material]:
    @cache
    def load_map(text: bytes | None) -> ImageData | None:
        if text:
            with warn_on_error():
                name = get_map_name(model, library, text)
                return sidecars.decode_texture(model, read_sidecar_file(model, name, get_library_directory(library)))
        return None

    @cache
    def load_texture(color_map: bytes | None, alpha_map: bytes | None) -> Texture | None:
        return combine_maps(load_map(color_map), load_map(alpha_map))

    definitions: dict[bytes, dict[bytes, bytes]] = {b"": {}}
    current = definitions[b""]
    for keyword, *values in tokenize_lines(read_sidecar_file(model, library)):
        if keyword.lower() == b"newmtl":
            current = definitions[b"".join(values)] = {}
        elif values:
            current[keyword.lower()] = b" ".join(values)
    materials = {}
    for name, fields in definitions.items():
        color_map, alpha_map = fields.get(b"map_kd"), fields.get(b"map_d")
        color = np.resize(np.array(fields[b"kd"].split(), float), 3) if b"kd" in fields else None
        options = color_map or alpha_map or b""
        scale, offset = parse_map_option(options, b"s") or (1, 1), parse_map_option(options, b"o") or (0, 0)
        texture, is_tinted = load_texture(color_map, alpha_map), load_map(color_map) is None
        materials[name] = Material(color, texture, scale, offset, parse_opacity(fields), is_tinted)
    return materials


def parse_map_option(text: bytes, flag: bytes) -> tuple[float, ...]:
    match = re.search(rb"(?<!\S)-%s\s+(\S+)\s+([-+]?[\d.]+)\s" % flag, text)
    return tuple(map(float, match.groups())) if match else ()


def parse_opacity(fields: dict[bytes, bytes]) -> float:
    """`Tr` is 1 - `d`, but some exporters write `Tr 1` for an opaque material."""
    transparency = parse_float(fields.get(b"tr", b"0"))
    opacity = parse_float(fields[b"d"].split()[-1]) if b"d" in fields else 1 - transparency % 1
    return opacity if 0 <= opacity < 1 else 1


def combine_maps(color: ImageData | None, mask: ImageData | None) -> Texture | None:
    """Build one texture from `map_Kd` and `map_d`. The latter stores its opacity as alpha, or else as gray."""
    if mask is None:
        return Texture(color.inpaint_transparent()) if color else None
    alpha = np.ascontiguousarray(mask.rgb[..., 1] if mask.alpha is None else mask.alpha)
    if color is None:
        return Texture(np.full_like(mask.rgb, 255), alpha=alpha)
    height, width = np.maximum(color.rgb.shape[:2], alpha.shape).tolist()
    return Texture(resize_image(color.inpaint_transparent(), height, width), alpha=resize_image(alpha, height, width))
