# /// script
# requires-python = "==3.12.*"
# dependencies = ["mediapipe==0.10.21"]  # the last release whose wheel contains its models
# ///
"""Write the face masks of the `artists` recipe: uv run --script benchmarks/label_faces.py PHOTOS MASKS

A mask has its photo's stem. Red is the face, green its eyes and lips (at half level, its brows and nostrils), and
blue the skin and teeth that take no ink.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from mediapipe import solutions

CROP_SIZE = 256
FEATURES, BROWS = ("LEFT_EYE", "RIGHT_EYE", "LIPS"), ("LEFT_EYEBROW", "RIGHT_EYEBROW")
NOSTRIL_LANDMARKS = (1, 2, 48, 64, 98, 278, 294, 327)
TEETH_LANDMARKS = (13, 14, 80, 88, 310, 318)


def find_landmarks(rgb, detector, face_mesh):
    """Yield each face's landmarks in pixels. The mesh model misses small faces, so it runs on enlarged crops."""
    image_size = np.array(rgb.shape[1::-1])
    for detection in detector.process(rgb).detections or []:
        box = detection.location_data.relative_bounding_box
        center = np.array([box.xmin + box.width / 2, box.ymin + box.height / 2]) * image_size
        side = int(2 * box.width * image_size[0])
        crop = cv2.resize(cv2.getRectSubPix(rgb, (side, side), tuple(center)), (CROP_SIZE, CROP_SIZE))
        for face in face_mesh.process(crop).multi_face_landmarks or []:
            yield (np.array([(point.x, point.y) for point in face.landmark]) - 0.5) * side + center


def draw_face_mask(landmarks, shape):
    def draw_hull(indices, margin=0.0):
        mask, hull = np.zeros(shape, np.uint8), cv2.convexHull(landmarks[list(indices)].round().astype(np.int32))
        cv2.fillConvexPoly(mask, hull, 255)
        thickness = max(round(2 * abs(margin) * np.ptp(landmarks[:, 1])), 1)
        return cv2.polylines(mask, [hull], True, 255 if margin > 0 else 0, thickness)

    def get_indices(part):
        return np.unique(list(getattr(solutions.face_mesh, f"FACEMESH_{part}")))

    dark_features = np.max([draw_hull(indices, 0.035) for indices in (*map(get_indices, BROWS), NOSTRIL_LANDMARKS)], 0)
    features = np.max([draw_hull(get_indices(part), 0.03) for part in FEATURES], 0)
    oval = get_indices("FACE_OVAL")
    no_ink = draw_hull(oval, -0.07) & ~features & ~dark_features | draw_hull(TEETH_LANDMARKS)
    return np.dstack([draw_hull(oval), features | dark_features // 2, no_ink])


def write_masks(photo_directory, mask_directory):
    detector = solutions.face_detection.FaceDetection(min_detection_confidence=0.5, model_selection=1)
    face_mesh = solutions.face_mesh.FaceMesh(static_image_mode=True)
    mask_directory.mkdir(parents=True, exist_ok=True)
    for path in filter(cv2.haveImageReader, map(str, sorted(photo_directory.rglob("*.*")))):
        rgb = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        if masks := [draw_face_mask(points, rgb.shape[:2]) for points in find_landmarks(rgb, detector, face_mesh)]:
            cv2.imwrite(str(mask_directory / f"{Path(path).stem}.png"), np.max(masks, 0)[..., ::-1])


if __name__ == "__main__":
    write_masks(*map(Path, sys.argv[1:]))
