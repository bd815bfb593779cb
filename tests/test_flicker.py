"""Temporal filtering of video. Each test fails if `apply_temporal_filter` does not blend."""

import numpy as np
import pytest

import celwright
from support.flicker import PAN_STEP, make_noisy_frames, measure_flicker, process_as_video
from support.images import abs_difference, load_example

WIDTH, HEIGHT = SIZE = (384, 256)


@pytest.fixture(params=["native", 1])
def cartoonizer(request):
    return celwright.Cartoonizer(model="fast", scale=request.param)


def assert_flicker_is_halved(cartoonizer, frames, results, region=np.s_[:]):
    """Compare the last 3 `results` with the same `frames` converted as still images."""
    unfiltered = measure_flicker([cartoonizer(frame)[region] for frame in frames[-3:]])
    assert measure_flicker([result[region] for result in results[-3:]]) < unfiltered / 2


def test_static_noise_is_suppressed(cartoonizer):
    frames = make_noisy_frames(load_example("coffee.jpg", SIZE), 8)
    results = process_as_video(cartoonizer, frames)
    assert measure_flicker(results) <= measure_flicker(frames)
    assert_flicker_is_halved(cartoonizer, frames, results)


def test_pan_is_motion_compensated(cartoonizer):
    frames = make_noisy_frames(load_example("coffee.jpg", SIZE), 8, PAN_STEP)
    unfiltered = measure_flicker([cartoonizer(frame) for frame in frames], PAN_STEP)
    actual = measure_flicker(process_as_video(cartoonizer, frames), PAN_STEP)
    assert actual <= max(unfiltered / 2, measure_flicker(frames, PAN_STEP))
    assert actual < 0.8 * unfiltered


def test_scene_cut_resets_temporal_filter(cartoonizer):
    scene = make_noisy_frames(load_example("mountains.jpg", SIZE), 3)
    results = process_as_video(cartoonizer, [load_example("coffee.jpg", SIZE)] * 3 + scene)
    assert abs_difference(results[3], cartoonizer(scene[0])).max() <= 1
    assert_flicker_is_halved(cartoonizer, scene, results)


def test_moving_object_causes_no_ghosting(cartoonizer):
    frames = [np.full((HEIGHT, WIDTH, 3), (150, 190, 230), np.uint8) for _ in range(7)]
    textures, textured_rows = make_noisy_frames(load_example("coffee.jpg", SIZE), 7), np.s_[180:]
    for index, frame in enumerate(frames):
        frame[70:120, 20 + 45 * index : 60 + 45 * index] = (160, 30, 30)
        frame[textured_rows] = textures[index][textured_rows]
    results = process_as_video(cartoonizer, frames)
    assert abs_difference(results[-1], cartoonizer(frames[-1]))[:160, :280].max() <= 12
    assert_flicker_is_halved(cartoonizer, frames, results, region=textured_rows)


def test_slow_fade_has_bounded_lag(cartoonizer):
    frames = [(load_example("coffee.jpg", SIZE) * (1 - 0.02 * index)).astype(np.uint8) for index in range(14)]
    assert 2 < process_as_video(cartoonizer, frames)[-1].mean() - cartoonizer(frames[-1]).mean() <= 5


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (400, 3), (33, 2000)])
def test_extreme_frame_sizes_are_filtered(shape):
    cartoonizer = celwright.Cartoonizer(model="fast", scale="native")
    frames = [np.full((*shape, 3), level, np.uint8) for level in (100, 100, 104)]
    results = process_as_video(cartoonizer, frames)
    assert np.shape(results) == np.shape(frames)
    assert (
        abs_difference(results[-1], results[0]).mean() < abs_difference(cartoonizer(frames[-1]), results[0]).mean() / 2
    )
