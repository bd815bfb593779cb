"""Conversion of trimesh meshes and scenes."""

from typing import Any

import numpy as np
import trimesh

from celwright.media.image_reader import read_image
from celwright.mesh.data import MeshPart, Texture, flip_v_axis, get_alpha_cutoff, linear_to_srgb, transform_part
from celwright.mesh.materials import OPAQUE


def convert_scene(source: Any) -> list[MeshPart]:
    if not isinstance(source, trimesh.Scene):
        return [convert_geometry(source)]
    instances = (source.graph[node] for node in source.graph.nodes_geometry)
    return [transform_part(convert_geometry(source.geometry[name]), matrix) for matrix, name in instances]


def convert_geometry(geometry: Any) -> MeshPart:
    points = np.asarray(geometry.vertices)
    if not isinstance(geometry, trimesh.Trimesh) or not len(geometry.faces):
        return MeshPart(points, np.empty((0, 3), int))
    faces, visual = np.asarray(geometry.faces), geometry.visual
    if isinstance(visual, trimesh.visual.ColorVisuals):
        if visual.kind == "face":
            colors = np.repeat(visual.face_colors[:, :3] / 255, 3, axis=0)
            return MeshPart(points[faces.ravel()], np.arange(faces.size).reshape(-1, 3), colors)
        return MeshPart(points, faces, visual.vertex_colors[:, :3] / 255 if visual.kind else None)
    material, uv = getattr(visual, "material", None), getattr(visual, "uv", None)
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        image, factor = material.baseColorTexture, material.baseColorFactor
        cutoff = get_alpha_cutoff(material.alphaMode, material.alphaCutoff)
        part = MeshPart(points, faces, cutoff=cutoff, is_double_sided=bool(material.doubleSided))
        if factor is not None:
            part = part._replace(colors=linear_to_srgb(factor[:3] / 255), opacity=factor[3] / 255)
    else:
        image, diffuse = getattr(material, "image", None), getattr(material, "diffuse", None)
        part = MeshPart(points, faces, None if image or diffuse is None else diffuse[:3] / 255)
    if image is None or uv is None:
        return part
    decoded = read_image(image)
    texture = Texture(decoded.inpaint_transparent(), alpha=None if part.cutoff == OPAQUE else decoded.alpha)
    return part._replace(uv=flip_v_axis(uv), texture=texture)
