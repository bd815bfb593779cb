"""The pinhole and orthographic camera, in the normalized coordinates of `RepairedMesh`."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray
from celwright.errors import UsageError
from celwright.jit import jit_inline, jit_kernel
from celwright.mesh.geometry.repair import RepairedMesh
from celwright.mesh.geometry.vectors import Vector, dot_vec, get_row, normalize_vec, set_row, sub_vec
from celwright.mesh.options import DEFAULT_FOV, CameraOptions

VIEW_AZIMUTHS = {"front": 0, "side": 90, "back": 180}
# For each up axis, the model's left, up and front directions as rows.
AXES = {"y": np.eye(3), "z": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])}
FRAME_FRACTION = 0.92  # of the image that an automatically framed mesh spans
NEAR_PLANE = 1e-4
SWEEP_STEP_COUNT = 64


class Camera(NamedTuple):
    eye: Vector
    right: Vector
    up: Vector
    back: Vector
    focal_length: float  # pixels per unit of length; in perspective, at a depth of 1
    width: float  # of the image, in pixels
    height: float
    is_perspective: bool

    def get_shape(self, density: float = 1.0) -> tuple[int, int]:
        """The rows and columns of a grid that covers the image with `density` samples per pixel."""
        return math.ceil(self.height * density - 1e-6), math.ceil(self.width * density - 1e-6)


def make_camera(options: CameraOptions, mesh: RepairedMesh, size: tuple[int, int]) -> Camera:
    """Build the camera for an image of (width, height). Without `options.eye`, it is positioned to frame the mesh."""
    (width, height), target = size, normalize_target(options, mesh)
    offset = None if options.eye is None else (np.asarray(options.eye) - mesh.center) / mesh.radius - target
    distance = 0.0 if offset is None else float(np.linalg.norm(offset))
    if offset is not None and not 1e-9 < distance < 1e9:
        raise UsageError(f"eye must be from 1e-9 to 1e9 mesh radii away from target, not {distance:g}")
    axes = compute_camera_axes(options, offset)
    slope = math.tan(math.radians(options.fov or DEFAULT_FOV) / 2)
    half_height = distance * slope
    if offset is None or (options.ortho and options.fov is None):
        x, y, z = axes @ (mesh.points - target).T
        if options.target is None and offset is None:
            shift = np.array([(values.min() + values.max()) / 2 for values in (x, y)])
            target, x, y = target + shift @ axes[:2], x - shift[0], y - shift[1]
        extent = np.maximum(np.abs(x) * (height / width), np.abs(y)) / FRAME_FRACTION
        half_height = float(extent.max())
        distance = max(float((z + extent / slope).max()), float(z.max()) + 0.1)
    if options.ortho:
        distance = float(np.linalg.norm(target)) + 2  # outside the mesh, whatever `options.eye` is
    right, up, back, eye = (tuple(row.tolist()) for row in (*axes, target + distance * axes[2]))
    focal_length = height / 2 / (half_height if options.ortho else slope)
    return Camera(eye, right, up, back, focal_length, float(width), float(height), not options.ortho)


def normalize_target(options: CameraOptions, mesh: RepairedMesh) -> FloatArray:
    return np.zeros(3) if options.target is None else (np.asarray(options.target) - mesh.center) / mesh.radius


def make_orbit(options: CameraOptions, mesh: RepairedMesh, size: tuple[int, int], frame_count: int) -> list[Camera]:
    """Cameras for one revolution around the up axis through the target, framed for the volume that the mesh sweeps."""
    model, pivot = AXES[options.up], normalize_target(options, mesh)
    x, y, z = model @ (mesh.points - pivot).T
    radii, heights = cv2.convexHull(np.stack([np.hypot(x, z), y], axis=1, dtype=np.float32)).reshape(-1, 2).T
    profile = np.column_stack([radii, heights, np.zeros_like(radii)]) @ model
    swept = np.concatenate([profile @ rotation for rotation in make_rotations(model[1], SWEEP_STEP_COUNT)])
    first, cameras = make_camera(options, mesh._replace(points=pivot + swept), size), []
    for rotation in make_rotations(model[1], frame_count):
        vectors = np.array([first.eye - pivot, first.right, first.up, first.back]) @ rotation.T
        eye, right, up, back = (tuple(row.tolist()) for row in (vectors[0] + pivot, *vectors[1:]))
        cameras.append(first._replace(eye=eye, right=right, up=up, back=back))
    return cameras


def make_rotations(axis: FloatArray, count: int) -> list[FloatArray]:
    """The matrices of `count` evenly spaced rotations around the unit vector `axis`."""
    return [cv2.Rodrigues(axis * (math.tau * index / count))[0] for index in range(count)]


def compute_camera_axes(options: CameraOptions, eye_offset: FloatArray | None) -> FloatArray:
    """Return the right, up and back vectors as rows. `eye_offset` (eye - target) overrides the orbit angles."""
    model = AXES[options.up]
    turn, tilt = math.radians(VIEW_AZIMUTHS[options.view] + options.turn), math.radians(options.tilt)
    if eye_offset is not None:
        x, y, z = model @ eye_offset
        turn, tilt = math.atan2(x, z), math.atan2(y, math.hypot(x, z))
    right = np.array([math.cos(turn), 0, -math.sin(turn)]) @ model
    back = np.array([math.sin(turn) * math.cos(tilt), math.sin(tilt), math.cos(turn) * math.cos(tilt)]) @ model
    return np.array([right, np.cross(back, right), back])


@jit_inline
def get_view_direction(camera: Camera, point: Vector) -> Vector:
    """Return the unit vector from `point` toward the eye."""
    return normalize_vec(sub_vec(camera.eye, point)) if camera.is_perspective else camera.back


@jit_inline
def get_depth(camera: Camera, point: Vector) -> float:
    return dot_vec(sub_vec(camera.eye, point), camera.back)


@jit_inline
def get_clip_w(camera: Camera, depth: float) -> float:
    return depth if camera.is_perspective else 1.0


@jit_inline
def get_sample_size(camera: Camera, depth: float, density: float) -> float:
    """Return the length that one sample spans at `depth`, with `density` samples per pixel."""
    return get_clip_w(camera, depth) / (camera.focal_length * density)


@jit_inline
def project_point(camera: Camera, point: Vector) -> Vector:
    """Return x and y in pixels, and depth. Pixel centers are at half-integers."""
    offset, depth = sub_vec(point, camera.eye), get_depth(camera, point)
    depth = depth if abs(depth) > 1e-9 else 1e-9
    scale = camera.focal_length / get_clip_w(camera, depth)
    x, y = scale * dot_vec(offset, camera.right), scale * dot_vec(offset, camera.up)
    return camera.width / 2 + x, camera.height / 2 - y, depth


@jit_kernel
def project_points(start: int, stop: int, camera: Camera, points: FloatArray, screen: FloatArray) -> None:
    for vertex in range(start, stop):
        set_row(screen, vertex, project_point(camera, get_row(points, vertex)))
