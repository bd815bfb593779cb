"""The color, transparency and sidedness of glTF primitives."""

import math
from functools import cache

import numpy as np

from celwright.array_types import FloatArray
from celwright.errors import CelwrightError
from celwright.media.image import ImageData
from celwright.mesh.data import MeshPart, Texture, get_alpha_cutoff, linear_to_srgb
from celwright.mesh.io.gltf_data import GltfData, Json, get_extension
from celwright.mesh.io.sidecars import decode_texture, warn_skipped
from celwright.mesh.materials import BLEND, OPAQUE, REPEAT

NEAREST = 9728
GLASS_OPACITY = 0.25  # of a fully transmissive material, which a viewer shows by its reflections
# In order of preference. KTX2 is last, as it cannot be decoded.
IMAGE_EXTENSIONS = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds", "KHR_texture_basisu")


class GltfMaterials:
    def __init__(self, data: GltfData) -> None:
        self.data, self.tree = data, data.tree
        self.load_texture, self.load_image = cache(self._load_texture), cache(self._load_image)

    def apply_material(self, part: MeshPart, primitive: Json) -> MeshPart:
        attributes = primitive["attributes"]
        material = self.tree["materials"][primitive["material"]] if "material" in primitive else {}
        part = part._replace(is_double_sided=bool(material.get("doubleSided")))
        if "material" not in primitive and "COLOR_0" not in attributes:
            return part
        rgba, texture_info = get_base_color(material)
        if "COLOR_0" in attributes:
            colors = self.data.read_attribute(primitive, "COLOR_0")
            rgba = rgba * np.pad(colors, ((0, 0), (0, 4 - colors.shape[1])), constant_values=1)
        cutoff = get_alpha_cutoff(material.get("alphaMode"), material.get("alphaCutoff"))
        has_alpha = cutoff != OPAQUE
        opacity: FloatArray | float = rgba[..., 3] if has_alpha else 1
        if transmission := get_transmission(material):
            opacity, cutoff = opacity * (1 - transmission * (1 - GLASS_OPACITY)), BLEND
        part = part._replace(colors=linear_to_srgb(rgba[..., :3]), opacity=opacity, cutoff=cutoff)
        transform = get_extension(texture_info, "KHR_texture_transform")
        channel = f"TEXCOORD_{transform.get('texCoord', texture_info.get('texCoord', 0))}"
        if not texture_info or channel not in attributes:
            return part
        cosine, sine = math.cos(transform.get("rotation", 0)), math.sin(transform.get("rotation", 0))
        uv = self.data.read_attribute(primitive, channel).astype(np.float64) * transform.get("scale", 1)
        uv = uv @ [[cosine, -sine], [sine, cosine]] + transform.get("offset", 0)
        return part._replace(uv=uv, texture=self.load_texture(texture_info["index"], has_alpha))

    def _load_image(self, index: int) -> ImageData:
        image = self.tree["images"][index]
        contents = self.data.read_uri(image["uri"]) if "uri" in image else self.data.read_view(image["bufferView"])
        return decode_texture(self.data.path, bytes(contents), ignore_metadata=True)

    def _load_texture(self, index: int, has_alpha: bool) -> Texture | None:
        texture = self.tree["textures"][index]
        sampler = self.tree["samplers"][texture["sampler"]] if "sampler" in texture else {}
        wrap_modes = sampler.get("wrapS", REPEAT), sampler.get("wrapT", REPEAT)
        error = CelwrightError(f"{self.data.path}: texture {index} has no image in a supported format")
        for item in (texture, *(get_extension(texture, name) for name in IMAGE_EXTENSIONS)):
            if "source" in item:
                try:
                    image = self.load_image(item["source"])
                except CelwrightError as decode_error:
                    error = decode_error
                    continue
                # An opaque material shows the colors under an alpha of 0 too.
                rgb, alpha = (image.inpaint_transparent(), image.alpha) if has_alpha else (image.rgb, None)
                return Texture(rgb, wrap_modes, sampler.get("magFilter") == NEAREST, alpha)
        warn_skipped(error)
        return None


def get_base_color(material: Json) -> tuple[FloatArray, Json]:
    """Return the linear RGBA factor, and the textureInfo that it multiplies."""
    legacy = get_extension(material, "KHR_materials_pbrSpecularGlossiness")
    pbr, is_unlit = material.get("pbrMetallicRoughness", {}), "KHR_materials_unlit" in material.get("extensions", {})
    rgba = np.array([*legacy.get("diffuseFactor", pbr.get("baseColorFactor", (1, 1, 1))), 1][:4], np.float64)
    texture_info = legacy.get("diffuseTexture", pbr.get("baseColorTexture", {}))
    is_emissive = any(material.get("emissiveFactor", ())) and not is_unlit
    if is_emissive and not rgba[:3].any() and not (texture_info and material.get("alphaMode", "OPAQUE") != "OPAQUE"):
        return np.array([*material["emissiveFactor"], rgba[3]]), material.get("emissiveTexture", {})
    return rgba, texture_info


def get_transmission(material: Json) -> float:
    """Return 0 where a texture selects the transmissive areas, since the rest of the surface is opaque."""
    extension = get_extension(material, "KHR_materials_transmission")
    return 0 if "transmissionTexture" in extension else extension.get("transmissionFactor", 0)
