"""The bitstreams of EXT_meshopt_compression and KHR_meshopt_compression.

No binding of meshoptimizer has wheels for every platform. Kernels do not check bounds, so each one pads its input
by the most that one step can consume, and compares its position with the real size between steps.
"""

import numpy as np

from celwright.array_types import IndexArray, UInt8Array
from celwright.jit import jit_inline, jit_kernel, to_int64

HEADERS = {"ATTRIBUTES": (0xA0, 0xA1), "TRIANGLES": (0xE1,), "INDICES": (0xD0, 0xD1)}
PADDING = 1024
GROUP_SIZE = 16
# Bits per delta, by a group's 2-bit mode: for version 0, then for version 1 with control 0 and with control 1.
DELTA_BITS = np.array([[0, 2, 4, 8], [0, 1, 2, 4], [1, 2, 4, 8]])
ALL_ZERO, VERBATIM = 2, 3  # the other controls of version 1
BYTE_DELTAS, SHORT_DELTAS = 0, 1  # channel modes; the third is a rotated 32-bit XOR


def decode_buffer_view(source: memoryview, mode: str, count: int, stride: int, filter_name: str) -> memoryview:
    is_valid_stride = stride in range(4, 257, 4) if mode == "ATTRIBUTES" else stride in (2, 4)
    if not (len(source) and source[0] in HEADERS.get(mode, ()) and is_valid_stride and count >= 0):
        raise ValueError(f"invalid meshopt header for mode {mode}, count {count} and byteStride {stride}")
    data, size = np.frombuffer(bytes(source) + bytes(PADDING), np.uint8), len(source)
    if mode == "ATTRIBUTES":
        decoded = apply_filter(decode_attributes(data, size, count, stride), filter_name)
    else:
        indices, end = (decode_triangles if mode == "TRIANGLES" else decode_sequence)(data, size, count)
        check_end(end, size - (16 if mode == "TRIANGLES" else 4))
        decoded = indices.astype(f"<u{stride}")
    return memoryview(decoded.tobytes())


def check_end(end: int, expected: int) -> None:
    if end != expected:
        raise ValueError(f"meshopt data ends at byte {end}, expected {expected}")


def decode_attributes(data: UInt8Array, size: int, count: int, stride: int) -> UInt8Array:
    version = int(data[0]) & 15
    deltas, end = unpack_deltas(data, size, count, stride, version)
    tail_size = stride + version * stride // 4
    check_end(end, size - max(tail_size, 24 if version else 32))
    tail = data[size - tail_size : size].copy()  # the baseline element, then the mode of each 4-byte channel
    for start in range(0, stride, 4):
        channel_mode = int(tail[stride + start // 4]) if version else BYTE_DELTAS
        dtype = {BYTE_DELTAS: "u1", SHORT_DELTAS: "<u2"}.get(channel_mode & 3, "<u4")
        values, baseline = deltas[:, start : start + 4].view(dtype), tail[start : start + 4].view(dtype)
        if dtype == "<u4":
            rotation = channel_mode >> 4
            values[:] = np.bitwise_xor.accumulate(values >> rotation | values << (-rotation & 31)) ^ baseline
        else:
            values[:] = np.cumsum(values >> 1 ^ -(values & 1), axis=0, dtype=dtype) + baseline
    return deltas


@jit_kernel
def unpack_deltas(data: UInt8Array, size: int, count: int, stride: int, version: int) -> tuple[UInt8Array, int]:
    """Return the count x stride delta bytes, and the position after them."""
    deltas, position = np.zeros((count + GROUP_SIZE, stride), np.uint8), 1
    block_size = min(8192 // stride // GROUP_SIZE * GROUP_SIZE, 256)
    for first in range(0, count, block_size):
        length, controls = min(block_size, count - first), position
        group_count = (length + GROUP_SIZE - 1) // GROUP_SIZE
        position += version * stride // 4
        for column in range(stride):
            if position > size:
                return deltas[:count], position
            control = to_int64(data[controls + column // 4]) >> 2 * (column % 4) & 3 if version else -1
            if control == VERBATIM:
                for index in range(length):
                    deltas[first + index, column] = data[position + index]
                position += length
            elif control != ALL_ZERO:
                modes, position = position, position + (group_count + 3) // 4
                for group in range(group_count):
                    bits = DELTA_BITS[control + 1, to_int64(data[modes + group // 4]) >> 2 * (group % 4) & 3]
                    packed, position, escape = position, position + 2 * bits, (1 << bits) - 1
                    for index in range(GROUP_SIZE if bits else 0):
                        shift = index % 8 if bits == 1 else 8 - bits - index * bits % 8
                        value = to_int64(data[packed + index * bits // 8]) >> shift & escape
                        if value == escape and bits < 8:
                            value, position = to_int64(data[position]), position + 1
                        deltas[first + GROUP_SIZE * group + index, column] = value
    return deltas[:count], position


@jit_inline
def read_varint(data: UInt8Array, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 35, 7):
        byte, position = to_int64(data[position]), position + 1
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value, position


@jit_inline
def decode_zigzag(value: int) -> int:
    return value >> 1 ^ -(value & 1)


@jit_kernel
def decode_sequence(data: UInt8Array, size: int, count: int) -> tuple[IndexArray, int]:
    indices, baselines, position = np.zeros(count, np.int64), np.zeros(2, np.int64), 1
    for index in range(count):
        if position > size:
            break
        value, position = read_varint(data, position)
        baselines[value & 1] += decode_zigzag(value >> 1)
        indices[index] = baselines[value & 1]
    return indices, position


@jit_kernel
def decode_triangles(data: UInt8Array, size: int, count: int) -> tuple[IndexArray, int]:
    """Each triangle is coded against ring buffers of the 16 latest edges and vertices."""
    triangles, position = np.zeros((count // 3, 3), np.int64), 1 + count // 3
    edges, vertices = np.zeros((16, 2), np.int64), np.zeros(16, np.int64)
    edge_count = vertex_count = next_new = last_explicit = 0
    for face in range(len(triangles)):
        if position > size or size < 17:
            break
        triangle, high, low = triangles[face], to_int64(data[1 + face]) >> 4, to_int64(data[1 + face]) & 15
        shares_edge, newest_vertex = high < 15, vertex_count - 1
        if shares_edge:
            edge = (edge_count - 1 - high) & 15
            triangle[0], triangle[1], codes = edges[edge, 0], edges[edge, 1], low
        elif low < 14:
            codes = to_int64(data[size - 16 + low])
        else:
            codes, position = to_int64(data[position]), position + 1
            next_new = next_new if codes else 0
            codes |= 0xF00 if low == 15 else 0
        for corner in range(2 if shares_edge else 0, 3):
            code = codes >> 4 * (2 - corner) & 15
            if code == 0:
                triangle[corner], next_new = next_new, next_new + 1
            elif code == 15:
                value, position = read_varint(data, position)
                triangle[corner] = last_explicit = last_explicit + decode_zigzag(value)
            elif shares_edge and code >= 13:
                triangle[corner] = last_explicit = last_explicit + (1 if code == 14 else -1)
            else:
                triangle[corner] = vertices[(newest_vertex - code + (0 if shares_edge else 1)) & 15]
                continue
            vertices[vertex_count & 15], vertex_count = triangle[corner], vertex_count + 1
        for corner in range(1 if shares_edge else 0, 3):
            edges[edge_count & 15, 0], edges[edge_count & 15, 1] = triangle[(corner + 1) % 3], triangle[corner]
            edge_count += 1
    return triangles, position


def apply_filter(elements: UInt8Array, name: str) -> UInt8Array:
    """Invert a filter. OCTAHEDRAL is absent: it holds normals and tangents, which are never read."""
    if name == "NONE":
        return elements
    if name == "EXPONENTIAL":
        words = elements.view("<i4")
        return np.ldexp((words << 8 >> 8).astype("<f4"), words >> 24)
    if name == "QUATERNION":
        stored = elements.view("<i2")
        xyz = stored[:, :3] / (stored[:, 3:] | 3) / np.sqrt(2)
        largest_first = np.column_stack([np.sqrt(np.maximum(1 - (xyz**2).sum(1), 0)), xyz])
        order = (np.arange(4) - (stored[:, 3:] & 3)) % 4
        return np.rint(np.take_along_axis(largest_first, order, 1) * 32767).astype("<i2")
    if name == "COLOR":
        width = elements.shape[1] // 4
        luma, _, _, alpha = elements.view(f"<u{width}").T.astype(np.int64)
        _, orange, green, _ = elements.view(f"<i{width}").T.astype(np.int64)
        maximum = 2 ** np.frexp(alpha)[1] - 1  # the highest set bit of alpha marks the precision
        alpha = (alpha << 1 | alpha & 1) & maximum
        rgba = np.column_stack([luma + orange - green, luma + green, luma - orange - green, alpha]) / maximum[:, None]
        return np.rint(rgba.clip(0, 1) * (256**width - 1)).astype(f"<u{width}")
    raise ValueError(f"unsupported meshopt filter {name}")
