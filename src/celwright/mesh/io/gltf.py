"""glTF and GLB, with skins and morph targets applied. trimesh's reader omits those, and sparse accessors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from celwright.array_types import FloatArray, IndexArray
from celwright.errors import CelwrightError
from celwright.mesh.data import MeshPart, check_triangle_count, transform_part
from celwright.mesh.io.gltf_data import DRACO, GltfData, Json, get_extension
from celwright.mesh.io.gltf_materials import IMAGE_EXTENSIONS, GltfMaterials

TRIANGLES, STRIP, FAN = 4, 5, 6
INSTANCING = "EXT_mesh_gpu_instancing"
SUPPORTED_EXTENSIONS = {
    *(DRACO, "EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_mesh_quantization"),
    *(INSTANCING, "KHR_node_visibility", "KHR_texture_transform", *IMAGE_EXTENSIONS),
    *("KHR_materials_pbrSpecularGlossiness", "KHR_materials_transmission", "KHR_materials_unlit"),
    # These change only lighting, metadata, animation, or alternatives to the default model.
    *("KHR_materials_anisotropy", "KHR_materials_clearcoat", "KHR_materials_diffuse_transmission"),
    *("KHR_materials_dispersion", "KHR_materials_emissive_strength", "KHR_materials_ior", "KHR_materials_sheen"),
    *("KHR_materials_iridescence", "KHR_materials_specular", "KHR_materials_variants", "KHR_materials_volume"),
    *("KHR_lights_punctual", "EXT_lights_ies", "EXT_lights_image_based", "KHR_xmp", "KHR_xmp_json_ld"),
    *("KHR_animation_pointer", "KHR_interactivity", "KHR_node_hoverability", "KHR_node_selectability"),
    *("MSFT_lod", "CESIUM_RTC"),
    *("VRM", "VRMC_vrm", "VRMC_materials_mtoon", "VRMC_springBone", "VRMC_node_constraint"),
}


class GltfReader:
    def __init__(self, path: Path) -> None:
        self.path, self.data = path, GltfData(path)
        self.tree, self.materials = self.data.tree, GltfMaterials(self.data)
        required = self.tree.get("extensionsRequired", [])
        if unsupported := [name for name in required if name not in SUPPORTED_EXTENSIONS]:
            raise CelwrightError(f"{path}: requires the unsupported extension {', '.join(unsupported)}")

    def read_parts(self, levels: int) -> list[MeshPart]:
        """Return a part for each visible primitive and instance, in world space."""
        scene_nodes = list(self._walk_scene())
        matrices = {index: matrix for index, matrix, _ in scene_nodes}
        primitives = [
            (node, matrix, primitive)
            for index, matrix, is_visible in scene_nodes
            if is_visible and "mesh" in (node := self.tree["nodes"][index])
            for primitive in self.tree["meshes"][node["mesh"]]["primitives"]
            if "POSITION" in primitive["attributes"]
        ]
        counts = (self._count_triangles(primitive) * self._count_instances(node) for node, _, primitive in primitives)
        check_triangle_count(self.path, sum(counts), levels)
        parts = []
        for node, matrix, primitive in primitives:
            part = MeshPart(self._read_morphed_points(node, primitive), self._read_faces(primitive))
            part = self.materials.apply_material(part, primitive)
            if "skin" in node and "JOINTS_0" in primitive["attributes"]:
                parts.append(self._apply_skin(part, self.tree["skins"][node["skin"]], primitive, matrices))
            elif not len(part.faces):
                parts.append(part)
            else:
                parts += [transform_part(part, matrix @ instance) for instance in self._read_instances(node)]
        return parts

    def _walk_scene(self) -> Iterator[tuple[int, FloatArray, bool]]:
        """Yield the index, world matrix and visibility of each node of the scene."""
        nodes = self.tree.get("nodes", [])
        roots = set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])}
        scene = (self.tree.get("scenes") or [{"nodes": sorted(roots)}])[self.tree.get("scene", 0)]
        pending, visited = [(index, np.eye(4), True) for index in scene.get("nodes", [])], set()
        for index, parent, is_parent_visible in pending:
            if index not in visited:
                visited.add(index)
                visibility = get_extension(nodes[index], "KHR_node_visibility")
                is_visible = is_parent_visible and visibility.get("visible", True)
                yield index, (matrix := parent @ get_local_matrix(nodes[index])), is_visible
                pending += [(child, matrix, is_visible) for child in nodes[index].get("children", [])]

    def _count_instances(self, node: Json) -> int:
        accessors = get_extension(node, INSTANCING).get("attributes", {}).values()
        return max((self.tree["accessors"][index]["count"] for index in accessors), default=1)

    def _read_instances(self, node: Json) -> Iterator[FloatArray]:
        """Yield the matrix of each instance, which applies before the node's own."""
        attributes = get_extension(node, INSTANCING).get("attributes", {})
        names = [name for name in ("TRANSLATION", "ROTATION", "SCALE") if name in attributes]
        columns = {name.lower(): self.data.read_accessor(attributes[name]).astype(np.float64) for name in names}
        for index in range(self._count_instances(node)):
            yield get_local_matrix({name: values[index] for name, values in columns.items()})

    def _count_triangles(self, primitive: Json) -> int:
        mode = primitive.get("mode", TRIANGLES)
        corners = int(self.tree["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]["count"])
        return corners // 3 if mode == TRIANGLES else max(corners - 2, 0) if mode in (STRIP, FAN) else 0

    def _read_faces(self, primitive: Json) -> IndexArray:
        mode, face = primitive.get("mode", TRIANGLES), np.arange(self._count_triangles(primitive))
        if len(face) and get_extension(primitive, DRACO):
            return self.data.read_draco_faces(primitive)
        if mode == STRIP:
            corners = np.column_stack([face, face + 1 + face % 2, face + 2 - face % 2])
        else:
            corners = np.column_stack([face + 1, face + 2, 0 * face]) if mode == FAN else 3 * face[:, None] + (0, 1, 2)
        return self.data.read_accessor(primitive["indices"])[corners, 0] if "indices" in primitive else corners

    def _read_morphed_points(self, node: Json, primitive: Json) -> FloatArray:
        points = self.data.read_attribute(primitive, "POSITION").astype(np.float64)
        weights = node.get("weights", self.tree["meshes"][node["mesh"]].get("weights", []))
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                points += float(weight) * self.data.read_accessor(target["POSITION"])
        return points

    def _apply_skin(self, part: MeshPart, skin: Json, primitive: Json, matrices: dict[int, FloatArray]) -> MeshPart:
        joints = np.array([matrices[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = joints @ self.data.read_accessor(skin["inverseBindMatrices"])[: len(joints)].reshape(-1, 4, 4).mT
        points = np.column_stack([part.points, np.ones(len(part.points))])
        posed, handedness, signs = np.zeros(points.shape), np.zeros(len(points)), np.sign(np.linalg.det(joints))
        for name in primitive["attributes"]:
            if name.startswith("JOINTS_"):
                indices = self.data.read_attribute(primitive, name).astype(int)
                weights = self.data.read_attribute(primitive, name.replace("JOINTS", "WEIGHTS"))
                for joint, weight in zip(indices.T, weights.T, strict=True):
                    posed += weight[:, None] * np.einsum("nij,nj->ni", joints[joint], points)
                    handedness += weight * signs[joint]
        posed = np.where(posed[:, 3:] > 0, posed, points @ joints[0].T)  # vertices that have no weights
        is_mirrored = handedness.take(part.faces[:, :1], mode="clip") < 0
        faces = np.where(is_mirrored, part.faces[:, ::-1], part.faces)
        return part._replace(points=posed[:, :3] / posed[:, 3:], faces=faces)


def get_local_matrix(node: Json) -> FloatArray:
    if "matrix" in node:
        return np.array(node["matrix"], np.float64).reshape(4, 4).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    skew, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * (w * skew + skew @ skew)) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
