"""The teacher's targets on synthetic scenes with known answers."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from celwright.cartoon.brightening import apply_brightening, invert_brightening
from celwright.cartoon.skin import compute_skin_score
from celwright.imgproc.ops import gaussian_blur, rgb_to_lab
from celwright.training.cartoon.teacher.pipeline import generate_targets
from celwright.training.cartoon.teacher.wls_smoothing import solve_columns


def test_solve_columns_matches_dense_solver():
    rng = np.random.default_rng(0)
    values, weights = rng.random((9, 1, 1), np.float32), 20 * rng.random((9, 1), np.float32)
    differences = np.diff(np.eye(9), axis=0)
    expected = np.linalg.solve(np.eye(9) + differences.T @ np.diag(weights[:-1, 0]) @ differences, values.ravel())
    assert np.allclose(solve_columns(values, weights).ravel(), expected, atol=1e-5)


def test_edges_and_creases_are_detected_and_texture_is_removed():
    scene = np.full((200, 300, 3), (110, 150, 200), np.float32)
    scene[:, 200:] += 55 * gaussian_blur(np.random.default_rng(0).standard_normal((200, 100), np.float32), 1)[..., None]
    cv2.circle(scene, (90, 100), 60, (60, 170, 70), -1)
    cv2.line(scene, (90, 65), (90, 135), (40, 130, 50), 1)
    layers = generate_targets(cv2.convertScaleAbs(scene))
    cel, (distance, weight, creases), gravel = layers[..., 7], layers[..., -3:].transpose(2, 0, 1), np.s_[:, 220:]
    assert distance[100, 30] < 32 and weight[100, 30] > 200
    assert creases[100, 90] > 128 > weight[100, 90]
    assert max(weight[gravel].mean(), creases[gravel].mean()) < 3
    assert cel[gravel].std() < 0.3 * scene[gravel][..., 1].std()


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_invert_brightening_round_trips(color):
    lab = rgb_to_lab(np.array([[color]], np.uint8))[0]
    brightened = apply_brightening(lab, lab[:, 0], compute_skin_score(lab))
    assert np.abs(invert_brightening(brightened, 1, 0) - lab).max() < 1.5
