"""python -m benchmarks.shape_quality DATASET [MODEL]: the errors of a shape model and of two baselines.

DATASET is from `celwright dataset`, of meshes that the model was not trained on. Pixels are pooled over the images.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from celwright.dataset.manifest import read_manifest
from celwright.imgproc.ops import resize_image
from celwright.inference.model import MAIN_GRAPH, load_model
from celwright.media.geometry_maps import decode_normals
from celwright.media.image_reader import read_image

THICKNESSES = (0.7, 1.0, 1.4, 2.0)  # 2 inflates a disk to a sphere
INPUT_NAMES = {"lines": "line drawings", "cartoon": "toon images"}


def inflate_silhouette(mask):
    """Return the gradient (HxWx2, x right and y up) of the square root of the solution of Poisson's equation."""
    second_differences = [sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (length, length)) for length in mask.shape]
    inside, height = np.flatnonzero(mask), np.zeros(mask.shape)
    laplacian = sparse.kronsum(*second_differences[::-1], "csr")[inside][:, inside]
    height[mask] = np.sqrt(spsolve(laplacian, np.ones(len(inside))))
    down, right = np.gradient(height)
    return np.dstack([right, -down])


def predict_layers(model, rgb):
    side = model.metadata.working_side
    [layers] = model.run(MAIN_GRAPH, tile=resize_image(rgb, side, side))
    return np.dstack([resize_image(layer, *rgb.shape[:2]) for layer in layers])


def measure_angles(actual, expected):
    cosines = (actual * expected).sum(-1) / np.linalg.norm(actual, axis=-1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def main(directory, model_name=None):
    model = model_name and load_model(model_name, "shape")
    entries, totals = read_manifest(directory).pairs, defaultdict(lambda: np.zeros(4))
    for entry in entries:
        images = {key: read_image(directory / entry[key]).rgb for key in ("normals", "mask", *INPUT_NAMES)}
        mask = images["mask"][..., 0] > 127
        expected, gradient = decode_normals(images["normals"])[mask], inflate_silhouette(mask)[mask]
        estimates = {"A flat image": (np.array([0, 0, 1]), mask)}
        for thickness in THICKNESSES:
            normals = np.column_stack([-thickness * gradient, np.ones(len(gradient))])
            estimates[f"The true silhouette, inflated by {thickness}"] = normals, mask
        for key in INPUT_NAMES if model else ():
            layers = predict_layers(model, images[key])
            estimates[f"The model, from {INPUT_NAMES[key]}"] = layers[mask, :3], layers[..., 4] > 0.5
        for name, (normals, found) in estimates.items():
            angle_sum = measure_angles(normals, expected).sum()
            totals[name] += angle_sum, mask.sum(), (found & mask).sum(), (found | mask).sum()
    print(f"| {len(entries)} views | Mean angular error, degrees | IoU of the mask |\n|---|---:|---:|")
    for name, (angle_sum, area, intersection, union) in totals.items():
        iou = f"{intersection / union:.3f}" if name.startswith("The model") else ""
        print(f"| {name} | {angle_sum / area:.1f} | {iou} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
