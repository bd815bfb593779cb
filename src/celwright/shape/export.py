"""Solids as textured trimesh meshes, and as files."""

from pathlib import Path

import cv2
import numpy as np
import trimesh
from PIL import Image

from celwright.array_types import FloatArray, IndexArray, UInt8Array
from celwright.imgproc.ops import extend_masked, rescale_image
from celwright.media.files import atomic_write
from celwright.shape.solid import Solid

MAX_TEXTURE_SIDE = 2048
OUTLINE_WIDTH = 0.012  # of the longer side
STL_SIZE = 100  # slicers read millimeters


def compute_vertex_normals(vertices: FloatArray, faces: IndexArray) -> FloatArray:
    """Area-weighted. trimesh's own need SciPy."""
    areas = trimesh.triangles.cross(vertices[faces])
    return trimesh.util.unitize(np.column_stack([np.bincount(faces.ravel(), axis.repeat(3)) for axis in areas.T]))


def make_texture(rgb: UInt8Array, mask: UInt8Array) -> Image.Image:
    """The figure's colors, extended outward. They replace its outline, which the rim would stretch into a band."""
    rgb, mask = (rescale_image(item, min(MAX_TEXTURE_SIDE / max(mask.shape), 1)) for item in (rgb, mask))
    is_inside = np.pad(mask >= min(128, int(mask.max())), 1)
    distance = cv2.distanceTransform(is_inside.view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    # A thin part keeps its centerline.
    is_kept = (distance > OUTLINE_WIDTH * max(mask.shape)) | (distance >= cv2.dilate(distance, None).clip(0.5))
    return Image.fromarray(extend_masked(rgb, is_kept))


def to_trimesh(solid: Solid, texture: Image.Image) -> trimesh.Trimesh:
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=texture, metallicFactor=0, roughnessFactor=0.9)
    normals, visual = (
        compute_vertex_normals(solid.vertices, solid.faces),
        trimesh.visual.TextureVisuals(solid.uv, material),
    )
    return trimesh.Trimesh(solid.vertices, solid.faces, vertex_normals=normals, visual=visual, process=False)


def write_mesh(mesh: trimesh.Trimesh, path: Path, overwrite: bool) -> None:
    """Write one file, by the suffix of `path`. Only a GLB holds the texture."""
    suffix = path.suffix.lower()
    if suffix == ".glb":
        data = trimesh.exchange.gltf.export_glb(mesh, include_normals=True)
    elif suffix == ".obj":
        data = trimesh.exchange.obj.export_obj(mesh, include_normals=True, include_texture=False, header=None).encode()
    else:
        data = trimesh.exchange.stl.export_stl(trimesh.Trimesh(mesh.vertices * STL_SIZE, mesh.faces, process=False))
    with atomic_write(path, overwrite) as stream:
        stream.write(data)
