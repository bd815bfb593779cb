"""Training photos with face masks and painted faces, and their crops."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import UInt8Array
from celwright.imgproc.ops import lab_to_rgb, resize_image, rgb_to_lab
from celwright.media.image_reader import read_image
from celwright.training.cartoon.teacher.lighting import correct_lighting
from celwright.training.data.images import find_image_groups, read_resized
from celwright.training.data.pool import ExamplePool, LoaderContext
from celwright.training.faces.painting import paint_faces
from celwright.training.recipe import FaceData

SHORT_SIDES = (288, 720)
PORTRAIT_SHORT_SIDES = (560, 720)  # painted faces are crisp only if they are not enlarged afterwards
SCENE_ZOOMS = (0.85, 1.7)
FACE_HEIGHTS = (24, 380)  # in pixels


class Photo(NamedTuple):
    rgb: UInt8Array
    brightened: UInt8Array
    face_mask: UInt8Array  # channels: face, facial features, no ink
    face_box: tuple[int, ...]  # left, top, width and height of the largest face


def get_mask_path(photo_path: Path, mask_directory: str) -> Path | None:
    path = Path(mask_directory, f"{photo_path.stem}.png")
    return path if mask_directory and path.is_file() else None


def load_photo(path: Path, mask_directory: str) -> Photo:
    mask_path = get_mask_path(path, mask_directory)
    rgb = read_resized(path, PORTRAIT_SHORT_SIDES if mask_path else SHORT_SIDES)
    mask = resize_image(read_image(mask_path).rgb, *rgb.shape[:2]) if mask_path else np.zeros_like(rgb)
    boxes = cv2.connectedComponentsWithStats((mask[..., 0] > 127).astype(np.uint8))[2][1:]
    face_box = tuple(boxes[boxes[:, 4].argmax(), :4].tolist()) if len(boxes) else ()
    lab = correct_lighting(rgb_to_lab(rgb))
    if face_box:
        lab, mask = paint_faces(lab, mask, face_box[3])
    return Photo(rgb, lab_to_rgb(lab), mask, face_box)


def load_photos(data: FaceData, loader: LoaderContext) -> tuple[ExamplePool[Photo], ExamplePool[Photo]]:
    """All photos, and those with a face mask (all of them, if none has one)."""
    groups, load = find_image_groups(data.photos), partial(load_photo, mask_directory=data.face_masks)
    photos = ExamplePool("photos", groups, load, loader)
    face_groups = list(
        filter(None, ([path for path in paths if get_mask_path(path, data.face_masks)] for paths in groups))
    )
    return photos, ExamplePool("faces", face_groups, load, loader) if face_groups else photos


def crop_photo(photo: Photo, size: int, is_face_crop: bool, rng: np.random.Generator) -> list[UInt8Array]:
    """Small faces come from reducing large ones, with the photo repeated to fill the crop."""
    image_size = np.array(photo.rgb.shape[1::-1])
    if is_face_crop and photo.face_box:
        corner, extent = np.reshape(photo.face_box, (2, 2))
        zoom = min(FACE_HEIGHTS[1] * (FACE_HEIGHTS[0] / FACE_HEIGHTS[1]) ** rng.beta(1, 1.4) / extent[1], 1.4)
        center = corner + extent / 2 + rng.uniform(-1, 1, 2) * np.maximum(0.3 * size / zoom, 0.5 * extent)
    else:
        zoom = np.exp(rng.uniform(*np.log(SCENE_ZOOMS))) * (0.7 if photo.face_box else 1)
        center = image_size * rng.random(2)
    reduction, enlargement = min(zoom, 1), max(zoom, 1)
    reduced_size, half_crop = np.ceil(image_size * reduction).astype(int), size / enlargement / 2
    repeats = np.ceil(2 * half_crop / reduced_size).astype(int)
    center = np.clip(center * reduction, half_crop, reduced_size * repeats - half_crop)
    matrix = cv2.getRotationMatrix2D(tuple(center), rng.normal(0, 4), enlargement)
    matrix[:, 2] += size / 2 - center
    if rng.random() < 0.5:
        matrix[0] = (0, 0, size - 1) - matrix[0]
    layers = (photo.rgb, photo.brightened, photo.face_mask)
    tiled = (np.tile(resize_image(layer, *reduced_size[::-1].tolist()), (*repeats[::-1], 1)) for layer in layers)
    return [cv2.warpAffine(layer, matrix, (size, size), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT) for layer in tiled]


def sample_photo_crop(
    photos: ExamplePool[Photo], faces: ExamplePool[Photo], data: FaceData, rng: np.random.Generator
) -> list[UInt8Array]:
    """A crop of the photo, of its brightened version and of its face mask."""
    is_face_crop = rng.random() < data.face_share
    return crop_photo((faces if is_face_crop else photos).sample_example(rng), data.crop, is_face_crop, rng)
