"""The line model's print screens, and its pseudo-labels from an earlier model."""

import numpy as np
import pytest
import torch

from celwright.errors import CelwrightError
from celwright.training.lines.batches import SOURCES, augment_example
from celwright.training.lines.examples import Example
from celwright.training.lines.labeler import ModelLabeler, clean_line_map
from celwright.training.lines.screens import print_in_black, render_screen

SIDE = 128


def make_inked_image():
    """Return an orange image with one horizontal black line, and the line's coverage."""
    rgb, ink = np.full((SIDE, SIDE, 3), (240, 170, 90), np.uint8), np.zeros((SIDE, SIDE), np.uint8)
    rgb[63:66], ink[63:66] = 0, 255
    return rgb, ink


@pytest.mark.parametrize("shape", ["dots", "cosine", "lines", "grid", "hatching"])
@pytest.mark.parametrize("tone", [0, 0.5, 1])
def test_screen_coverage_matches_tone(shape, tone):
    coverage = render_screen(np.full((SIDE, SIDE), tone, np.float32), shape, 9.3, np.random.default_rng(0))
    assert coverage.mean() == pytest.approx(tone, abs=0.15 if shape == "hatching" and tone else 0.05)


@pytest.mark.parametrize("pitch", [4, 12])
def test_screen_frequency_matches_pitch(pitch):
    coverage = render_screen(np.full((SIDE, SIDE), 0.4, np.float32), "lines", pitch, np.random.default_rng(0))
    peak = np.unravel_index(np.abs(np.fft.fft2(coverage - coverage.mean())).argmax(), coverage.shape)
    assert 1 / np.hypot(*np.fft.fftfreq(SIDE)[list(peak)]) == pytest.approx(pitch, rel=0.07)


def test_black_print_keeps_ink_solid():
    rgb, ink = make_inked_image()
    for seed in range(10):
        printed, _ = print_in_black(rgb.astype(np.float32), ink / np.float32(255), np.random.default_rng(seed))
        assert printed[63:66].max() <= 40 and printed[:60].max() > 200


def test_screens_are_never_labeled_as_lines(monkeypatch):
    params = SOURCES["cartoons"]._replace(zoom_range=(1, 1), screen_probability=1)
    monkeypatch.setitem(SOURCES, "cartoons", params)
    rgb, ink = make_inked_image()
    example = Example(rgb, np.dstack([ink, ink, *np.full((2, SIDE, SIDE), 255, np.uint8)]))
    crops = [augment_example(example, "cartoons", SIDE, np.random.default_rng(seed)) for seed in range(20)]
    assert np.median([image[:60, :, 0].std() for image, _ in crops]) > 30
    for _, labels in crops:
        for coverage in (labels.form, labels.ink):
            assert np.flatnonzero(coverage.max(1) > 0.5).tolist() == [63, 64, 65]


def test_cleaning_strengthens_lines_and_drops_crowded_marks():
    coverage = np.zeros((SIDE, 2 * SIDE), np.uint8)
    coverage[10, 10:90], coverage[10, 40:50] = 255, 125  # a line with a faint stretch
    coverage[80:83, 30:33] = 255  # an isolated mark
    coverage[:, SIDE:] = np.tile(np.pad(np.full((3, 3), 255), (0, 5)), (SIDE // 8, SIDE // 8))
    lines, is_confident = clean_line_map(coverage)
    assert lines[10, 10:90].max() == 255 and lines[10, 42:48].min() > 200 and lines[81, 31] == 255
    assert not lines[:, SIDE + 20 :].any() and is_confident.all()


def test_labeler_finds_ink():
    labels = ModelLabeler("lines-fast", torch.device("cpu")).label_image(make_inked_image()[0][:100, :90])
    assert labels.shape == (100, 90, 4)
    assert np.flatnonzero(labels[:, 45, 1] > 127).tolist() == [63, 64, 65]


def test_labeler_rejects_cartoon_weights():
    with pytest.raises(CelwrightError, match="needs the weights of a line model"):
        ModelLabeler("fast", torch.device("cpu"))
