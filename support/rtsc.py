"""Comparison of raw drawings and curvatures with those of rtsc."""

import json

import numpy as np
from PIL import Image

from celwright import MeshDrawer
from celwright.imgproc.metrics import compute_f_score
from celwright.mesh.options import RAW_KINDS


def compare_with_rtsc(directory):
    """Return the correlations of the principal curvatures k1 and k2, and each line kind's F-score."""
    view = json.loads((directory / "view.json").read_text(encoding="utf-8"))
    camera, curvature, scores = view["camera"], np.load(directory / "curvature.npz"), {}
    pose = {"eye": camera["eye"], "target": camera["target"], "fov": camera["vertical_fov_degrees"]}
    drawer = MeshDrawer(directory / "mesh.ply", size=camera["width"], raw=True, feature_size=view["feature_size"])
    for kind in RAW_KINDS:
        name = kind.replace("-", "_")
        drawing = drawer.draw(lines=kind, **pose)
        expected = np.asarray(Image.open(directory / f"{name}.png").convert("L")) < 128
        scores[kind] = compute_f_score(drawing.coverage(view["line_width_pixels"][name]) > 127, expected)
    pairs = zip(drawer.curvatures.T, (curvature["k1"], curvature["k2"]), strict=True)
    return [np.corrcoef(*pair)[0, 1] for pair in pairs], scores
