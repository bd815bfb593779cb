"""Tiled inference matches untiled inference."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import celwright
from celwright.inference.tiling import run_tiled, split_axis
from support.images import abs_difference, load_example


@given(st.integers(1, 5000), st.integers(1, 600), st.integers(0, 200), st.sampled_from([1, 8, 16]))
def test_tile_ranges_partition_axis_and_are_aligned(length, max_size, margin, multiple):
    ranges = split_axis(length, max_size, margin, multiple)
    assert [index for tile in ranges for index in range(length)[tile.inner]] == list(range(length))
    assert all(tile.outer.start % multiple == 0 for tile in ranges)


@given(st.integers(1, 200), st.integers(1, 200), st.integers(32, 90), st.integers(0, 20), st.sampled_from([1, 16]))
def test_tiled_box_filter_matches_untiled(height, width, tile, radius, multiple):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)

    def network(pixels):
        assert pixels.shape[0] % multiple == pixels.shape[1] % multiple == 0
        return cv2.blur(pixels, (2 * radius + 1,) * 2, borderType=cv2.BORDER_CONSTANT).transpose(2, 0, 1)

    untiled = run_tiled(network, image, 0, radius, multiple)
    assert untiled.shape == (3, height, width)
    assert np.array_equal(run_tiled(network, image, tile, radius, multiple), untiled)


@pytest.mark.parametrize(
    ("model", "scale", "tile"), [("fast", "native", 100), ("best", "native", 333), ("fast", "auto", 200)]
)
def test_tiled_cartoon_matches_untiled(model, scale, tile):
    photo = load_example("coffee.jpg", (771, 523))
    tiled, untiled = (celwright.cartoonize(photo, model=model, scale=scale, tile=side) for side in (tile, 0))
    assert abs_difference(tiled, untiled).max() <= 1
