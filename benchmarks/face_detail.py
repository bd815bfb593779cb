"""How much of each face's detail a cartoon keeps: python -m benchmarks.face_detail PHOTOS MASKS RESULTS...

MASKS is what benchmarks/label_faces.py wrote, and files are paired by name. The score is the correlation between the
band-pass detail of the photo and of the result, on gray crops of 64x64.
"""

import sys

import cv2
import numpy as np

from benchmarks.blind import index_by_stem
from celwright.imgproc.ops import gaussian_blur, resize_image

CROP_SIZE = 64
SMALL_FACE_FRACTION = 0.15  # of the photo's short side


def compute_band_pass(gray, box):
    left, top, width, height = box
    crop = resize_image(gray[top : top + height, left : left + width], CROP_SIZE, CROP_SIZE).astype(np.float32)
    return (gaussian_blur(crop, 1) - gaussian_blur(crop, 4)).ravel()


def measure_faces(photo_path, mask_path, result_path):
    """Yield each face's relative height and its score."""
    photo, result = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in (photo_path, result_path))
    is_face = cv2.imread(str(mask_path), cv2.IMREAD_COLOR_RGB)[..., 0] > 127
    for box in cv2.connectedComponentsWithStats(is_face.astype(np.uint8))[2][1:, :4]:
        yield box[3] / min(photo.shape), np.corrcoef([compute_band_pass(gray, box) for gray in (photo, result)])[0, 1]


def main(photo_directory, mask_directory, *result_directories):
    photos, masks = index_by_stem(photo_directory), index_by_stem(mask_directory)
    for directory in result_directories:
        results = index_by_stem(directory)
        names = photos.keys() & masks.keys() & results.keys()
        heights, scores = np.array([row for n in names for row in measure_faces(photos[n], masks[n], results[n])]).T
        for label, chosen in (("small", heights < SMALL_FACE_FRACTION), ("large", heights >= SMALL_FACE_FRACTION)):
            mean, passed = scores[chosen].mean(), (scores[chosen] >= 0.85).sum()
            print(f"{directory}: {chosen.sum()} {label} faces, mean {mean:.3f}, {passed} at 0.85 or more")


if __name__ == "__main__":
    main(*sys.argv[1:])
