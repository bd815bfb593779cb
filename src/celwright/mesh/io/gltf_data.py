"""The JSON, buffers and accessors of a glTF or GLB file, with Draco and meshopt data decompressed."""

import base64
import json
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np

from celwright.array_types import AnyArray, FloatArray
from celwright.errors import CelwrightError
from celwright.mesh.data import MAX_TRIANGLES
from celwright.mesh.io.meshopt import decode_buffer_view
from celwright.mesh.io.sidecars import find_sidecar_file, read_sidecar_file

Json = dict[str, Any]

COMPONENT_DTYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
DRACO = "KHR_draco_mesh_compression"


def get_extension(item: Json, name: str) -> Json:
    return item.get("extensions", {}).get(name, {})


class GltfData:
    def __init__(self, path: Path) -> None:
        self.path, self.binary_start, version = path, 0, 2
        with path.open("rb") as stream:
            header = stream.read(20)
            if header.startswith(b"glTF"):
                version, _, length = struct.unpack("<3I", header[4:16])
                text, self.binary_start = stream.read(length).rstrip(b"\0"), 28 + length
            else:
                text = header + stream.read()
        try:
            self.tree: Json = json.loads(text)
        except UnicodeDecodeError:  # names in a Windows code page
            self.tree = json.loads(text.decode(errors="surrogateescape"))
        if version != 2 or isinstance(self.tree.get("meshes"), dict):
            raise CelwrightError(f"{path}: is glTF 1, and only glTF 2 is supported")
        self.read_buffer, self.read_view = cache(self._read_buffer), cache(self._read_view)
        self._decode_draco = cache(self._decode_draco_view)

    def find_external_files(self) -> Iterator[Path | None]:
        for item in self.tree.get("buffers", []) + self.tree.get("images", []):
            if not item.get("uri", "data:").startswith("data:"):
                yield find_sidecar_file(self.path, item["uri"].encode(errors="surrogateescape"))

    def read_uri(self, uri: str) -> bytes:
        if not uri.startswith("data:"):
            return read_sidecar_file(self.path, uri.encode(errors="surrogateescape"))
        media_type, _, payload = uri.partition(",")
        return base64.b64decode(payload + "==") if media_type.endswith("base64") else unquote_to_bytes(payload)

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.tree["buffers"][index].get("uri")
        return memoryview(self.read_uri(uri)) if uri else memoryview(self.path.read_bytes())[self.binary_start :]

    def _read_view(self, index: int) -> memoryview:
        view = self.tree["bufferViews"][index]
        packed = get_extension(view, "EXT_meshopt_compression") or get_extension(view, "KHR_meshopt_compression")
        source = packed or view
        data = self.read_buffer(source["buffer"])[source.get("byteOffset", 0) :][: source["byteLength"]]
        if not packed:
            return data
        self._check_count(packed["count"])
        mode, filter_name = packed["mode"], packed.get("filter", "NONE")
        return decode_buffer_view(data, mode, packed["count"], packed["byteStride"], filter_name)

    def _check_count(self, count: int) -> None:
        if not 0 <= count <= 3 * MAX_TRIANGLES:
            raise CelwrightError(f"{self.path}: has {count:,} vertices, over the limit of {3 * MAX_TRIANGLES:,}")

    def _read_array(self, source: Json, component: int, count: int, width: int) -> AnyArray:
        dtype = np.dtype(COMPONENT_DTYPES[component])
        self._check_count(count)
        if "bufferView" not in source:
            return np.zeros((count, width), dtype)
        stride = self.tree["bufferViews"][source["bufferView"]].get("byteStride") or width * dtype.itemsize
        data = self.read_view(source["bufferView"])[source.get("byteOffset", 0) :]
        return np.ndarray((count, width), dtype, data, strides=(stride, dtype.itemsize)).copy()

    def read_accessor(self, index: int) -> FloatArray:
        accessor = self.tree["accessors"][index]
        component, width = accessor["componentType"], COMPONENT_COUNTS[accessor["type"]]
        values = self._read_array(accessor, component, accessor["count"], width)
        if sparse := accessor.get("sparse"):
            rows = self._read_array(sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1)[:, 0]
            values[rows] = self._read_array(sparse["values"], component, sparse["count"], width)
        return dequantize_values(values, accessor)

    def _decode_draco_view(self, index: int) -> Any:
        import DracoPy

        return DracoPy.decode(bytes(self.read_view(index)))

    def read_attribute(self, primitive: Json, name: str) -> FloatArray:
        index, draco = primitive["attributes"][name], get_extension(primitive, DRACO)
        if name not in draco.get("attributes", {}):
            return self.read_accessor(index)
        attribute = self._decode_draco(draco["bufferView"]).get_attribute_by_unique_id(draco["attributes"][name])
        return dequantize_values(np.asarray(attribute["data"]), self.tree["accessors"][index])

    def read_draco_faces(self, primitive: Json) -> AnyArray:
        return np.asarray(self._decode_draco(get_extension(primitive, DRACO)["bufferView"]).faces).reshape(-1, 3)


def dequantize_values(values: FloatArray, accessor: Json) -> FloatArray:
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.maximum(values / np.iinfo(COMPONENT_DTYPES[accessor["componentType"]]).max, -1)
    return values
