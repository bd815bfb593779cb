"""The output of the bundled models, and the effect of source option."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import celwright
from celwright.cartoon.color_transfer import ColorHistogram, measure_color_histogram, transfer_colors
from celwright.cartoon.palette import grade_colors, measure_palette
from celwright.cartoon.style_metrics import measure_ink
from celwright.imgproc.lut import ColorLut, make_rgb_grid
from celwright.imgproc.ops import compute_chroma, resize_image, rgb_to_lab
from support.images import EXAMPLES, abs_difference, load_example
from support.sharpness import measure_edge_widths

# The Monk Skin Tone scale, from the lightest to the darkest.
SKIN_TONES = "f6ede4 f3e7db f7ead0 eadaba d7bd96 a07e56 825c43 604134 3a312a 292420"
CHEAP_OPTIONS = {"model": "fast", "scale": 1}  # for tests of code that is the same for every model
SKIN = np.frombuffer(bytes.fromhex(SKIN_TONES), np.uint8).reshape(1, -1, 3)


def make_reference(outline_width, colors=((230, 120, 90), (90, 170, 230), (120, 200, 110))):
    """A reference cartoon of flat disks."""
    image = np.full((400, 400, 3), 235, np.uint8)
    for index, (x, y) in enumerate(np.random.default_rng(1).integers(40, 360, (12, 2)).tolist()):
        cv2.circle(image, (x, y), 55, colors[index % len(colors)], -1, cv2.LINE_AA)
        if outline_width:
            cv2.circle(image, (x, y), 55, (10, 10, 10), outline_width, cv2.LINE_AA)
    return image


def measure_total_variation(image):
    return abs_difference(image[1:], image[:-1]).mean() + abs_difference(image[:, 1:], image[:, :-1]).mean()


def compute_hue(lab):
    return np.degrees(np.arctan2(lab[..., 2], lab[..., 1]))


def test_output_type_matches_input_type(photo):
    array = celwright.cartoonize(photo, **CHEAP_OPTIONS)
    assert (array.shape, array.dtype) == (photo.shape, np.uint8)
    assert np.array_equal(celwright.cartoonize(Image.fromarray(photo), **CHEAP_OPTIONS), array)
    assert isinstance(celwright.cartoonize(EXAMPLES / "cat.jpg", **CHEAP_OPTIONS), Image.Image)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [((8, 8, 3), np.int64, "uint8"), ((3, 8, 8), np.uint8, "channels last"), (8, np.uint8, "HxW")],
)
def test_invalid_array_is_rejected(shape, dtype, message):
    with pytest.raises(celwright.UsageError, match=message):
        celwright.cartoonize(np.zeros(shape, dtype))


def test_bytes_error_omits_contents():
    with pytest.raises(celwright.UsageError, match=r"^an image must be .* not bytes$"):
        celwright.cartoonize((EXAMPLES / "cat.jpg").read_bytes())


@pytest.mark.parametrize("style", celwright.styles())
def test_gray_photo_has_no_color_cast(photo, style):
    color = 0 if style in ("anime", "storybook", "woodblock", "dusk") else 2  # these are toned by design
    lab = rgb_to_lab(celwright.cartoonize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), style, color=color, ink=0))
    assert np.hypot(lab[..., 1], lab[..., 2]).mean() < 1.5


def test_strength_reduces_total_variation():
    photo = load_example("astronaut.jpg")
    cartoons = [celwright.cartoonize(photo, strength=strength, ink=0, color=0) for strength in (0, 1, 2)]
    assert (
        0.9 * measure_total_variation(cartoons[0])
        > measure_total_variation(cartoons[1])
        > 1.05 * measure_total_variation(cartoons[2])
    )
    assert abs_difference(cartoons[0], photo).mean() < 4


@pytest.mark.parametrize("scale", ["auto", "native"])
def test_ink_only_darkens(photo, scale):
    none, default, heavy = (celwright.cartoonize(photo, ink=ink, scale=scale).astype(int) for ink in (0, 1, 2))
    assert (default <= none + 1).all()
    assert heavy.mean() + 1 < default.mean() < none.mean() - 1


def test_ink_above_one_adds_lines_to_style_without_lines(photo):
    none, default, heavy = (celwright.cartoonize(photo, "flat", ink=ink, **CHEAP_OPTIONS) for ink in (0, 1, 2))
    assert np.array_equal(none, default)
    assert heavy.mean() < default.mean() - 1


def test_color_rotates_hue_toward_reference():
    sky, teal = np.full((64, 64, 3), (80, 150, 220), np.uint8), (20, 170, 190)
    hues = [
        compute_hue(rgb_to_lab(celwright.cartoonize(sky, make_reference(0, [teal]), color=color))).mean()
        for color in (0, 1, 2)
    ]
    assert hues[0] == pytest.approx(compute_hue(rgb_to_lab(sky)).mean(), abs=3)
    assert hues[0] - 5 > hues[1] > hues[2] + 5


def test_outlined_reference_enables_outlines(photo):
    unoutlined = celwright.cartoonize(photo, make_reference(0))
    assert np.array_equal(unoutlined, celwright.cartoonize(photo, make_reference(0), ink=0))
    for outline_width in (2, 5, 12):
        assert measure_ink(celwright.cartoonize(photo, make_reference(outline_width))) > 1.5 * measure_ink(
            unoutlined
        ), outline_width


def test_dark_texture_in_reference_does_not_enable_outlines(photo):
    marked = make_reference(0)
    for x in range(10, 400, 12):
        cv2.line(marked, (x, 2), (x, 14), (70, 70, 70), 2)
    assert measure_ink(marked) > 0.7
    assert np.array_equal(*(celwright.cartoonize(photo, marked, ink=ink, **CHEAP_OPTIONS) for ink in (0, 1)))


def test_textured_reference_preserves_more_detail(photo):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 22, (400, 400)), (0, 0), 1.2)[..., None]
    painted = (make_reference(0) + grain).clip(0, 255).astype(np.uint8)
    even, grainy = (celwright.cartoonize(photo, style, ink=0, color=0) for style in (make_reference(0), painted))
    assert 1.02 * measure_total_variation(even) < measure_total_variation(grainy)


@pytest.mark.parametrize("scale", ["auto", "native"])
def test_grainy_reference_enables_grain(scale):
    grainy = (make_reference(0) + np.random.default_rng(0).normal(0, 7, (400, 400, 1))).clip(0, 255).astype(np.uint8)
    blank, inner = np.full((400, 400, 3), 150, np.uint8), np.s_[100:300, 100:300, 1]
    clean, marked = (
        celwright.cartoonize(blank, style, scale=scale)[inner].std() for style in (make_reference(0), grainy)
    )
    assert clean < 1 and 3 < marked < 9


def test_lightness_depends_on_reference():
    pale, photo = make_reference(0) // 4 + 175, load_example("mountains.jpg")
    assert celwright.cartoonize(photo, pale, ink=0).mean() > celwright.cartoonize(photo, pale // 3, ink=0).mean() + 15


def test_vivid_reference_raises_chroma_except_of_gray():
    photo = np.full((200, 400, 3), (105, 120, 135), np.uint8)
    photo[:, 300:] = 120
    lab = rgb_to_lab(celwright.cartoonize(photo, np.full((400, 400, 3), (40, 160, 230), np.uint8), ink=0))
    assert compute_chroma(lab[100, 100]) > 2 * compute_chroma(rgb_to_lab(photo)[100, 100])
    assert compute_chroma(lab[100, 360]) < 2.5


def test_chroma_gain_of_faint_green_is_below_two():
    teeth, meadow = np.full((64, 64, 3), (178, 188, 170), np.uint8), np.full((400, 400, 3), (90, 220, 60), np.uint8)
    assert (
        compute_chroma(rgb_to_lab(celwright.cartoonize(teeth, meadow, ink=0))).mean()
        < 2 * compute_chroma(rgb_to_lab(teeth)).mean()
    )


def test_lut_interpolation_preserves_grays():
    colors = make_rgb_grid(6)
    colors[colors[:, 2] > colors[:, 0]] = (20, 60, 240)
    grays = np.tile(np.arange(30, 220, dtype=np.uint8), (3, 1, 1))
    assert abs_difference(ColorLut(0.6 * colors + 50)(grays), 0.6 * grays.transpose(1, 2, 0) + 50).max() <= 1


def test_shading_is_quantized_without_banding_in_low_gradients():
    y, x = np.mgrid[:600, :600]
    ball, sky = 235 - np.hypot(x - 300, y - 300).clip(0, 170), 120 + y / 6
    cel, smooth = (
        celwright.cartoonize(source.astype(np.uint8), ink=0)[:, 300, 1].astype(int) for source in (ball, sky)
    )
    steps = np.abs(np.diff(cel[140:290]))
    assert np.sort(steps)[-30:].sum() > 0.65 * steps.sum()
    assert np.abs(np.diff(smooth[20:-20])).max() <= 2


def test_style_blend_is_intermediate_and_commutative(photo):
    flat, both, comic = (celwright.cartoonize(photo, style, color=0) for style in ("flat", ["flat", "comic"], "comic"))
    assert measure_ink(flat) < measure_ink(both) < measure_ink(comic)
    assert np.array_equal(both, celwright.cartoonize(photo, ["comic", "flat"], color=0))


def test_builtin_styles_differ():
    cartoons = {
        name: celwright.cartoonize(load_example("mountains.jpg"), name, scale=0.4) for name in celwright.styles()
    }
    assert min(abs_difference(*pair).mean() for pair in combinations(cartoons.values(), 2)) > 2


@pytest.mark.parametrize("style", [name for name in celwright.styles() if name not in ("manga", "pencil")])
def test_builtin_styles_preserve_skin_color(photo, style):
    face, images = np.s_[55:82, 97:128], (photo, celwright.cartoonize(photo, style))
    before, after = (np.median(rgb_to_lab(image[face]), (0, 1)) for image in images)  # lines are not skin
    assert abs(compute_hue(after) - compute_hue(before)) < 10
    assert abs(after[0] - before[0]) < (12 if style == "watercolor" else 8)  # a wash dilutes every color


@given(st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=1, max_size=4), st.floats(0, 4))
def test_color_grading_preserves_skin_and_gray(colors, amount):
    palette = measure_palette(make_reference(0, colors))
    skin, grays = rgb_to_lab(SKIN)[0], np.array([[level, 0, 0] for level in range(0, 101, 10)], np.float32)
    graded = grade_colors(skin, palette, amount)
    assert abs_difference(compute_hue(graded), compute_hue(skin)).max() < 8
    assert abs_difference(graded[:, 0], skin[:, 0]).max() < 8
    assert not grade_colors(grays, palette, amount)[:, 1:].any()


@given(st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=1, max_size=4))
def test_color_transfer_preserves_skin_and_gray(colors):
    skin, grays = rgb_to_lab(SKIN)[0], np.array([[level, 0, 0] for level in range(0, 101, 10)], np.float32)
    both = np.concatenate([skin, grays])
    fitted = transfer_colors(
        both, both, ColorHistogram.from_colors(both, 8), measure_color_histogram(make_reference(0, colors)), 1
    )
    assert abs_difference(compute_hue(fitted[: len(skin)]), compute_hue(skin)).max() < 8
    assert abs_difference(fitted[: len(skin), 0], skin[:, 0]).max() < 8
    assert not fitted[len(skin) :, 1:].any()


def test_auto_scale_is_resolution_independent_with_sharp_edges():
    thumbnail = load_example("coffee.jpg")
    large = celwright.cartoonize(load_example("coffee.jpg", (4200, 2800)))
    small = celwright.cartoonize(thumbnail)
    assert abs_difference(resize_image(large, 400, 600), small).mean() < 0.4 * abs_difference(small, thumbnail).mean()
    assert np.median(measure_edge_widths(large)) <= 3


@pytest.mark.parametrize("size", [(40_000, 8), (8, 40_000)])
@pytest.mark.parametrize("scale", ["auto", 0.001])
def test_sides_longer_than_opencv_warp_limit(size, scale):
    cartoon = celwright.cartoonize(np.full((*size, 3), 128, np.uint8), model="fast", scale=scale, color=0)
    assert abs_difference(cartoon, 128).max() <= 6


def test_subject_outside_sampled_patches_has_no_artifacts(photo):
    large = np.full((1500, 1500, 3), 255, np.uint8)
    between_patches, inner = np.s_[160:416, 160:416], np.s_[224:352, 224:352]
    large[between_patches] = photo
    missed, default = (celwright.cartoonize(source, scale="native", ink=0) for source in (large, large[:576, :576]))
    assert abs_difference(missed[inner], default[inner]).mean() < 3


def test_modified_reference_file_invalidates_cache(photo, tmp_path):
    path = tmp_path / "reference.png"
    for outline_width in (0, 3):
        Image.fromarray(make_reference(outline_width)).save(path)
        actual, expected = (
            celwright.cartoonize(photo, style, **CHEAP_OPTIONS) for style in (path, make_reference(outline_width))
        )
        assert np.array_equal(actual, expected)


def test_concurrent_calls_match_serial_calls_and_print_nothing(photo, capfd):
    names = list(celwright.styles())
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda name: celwright.cartoonize(photo, name, **CHEAP_OPTIONS), names))
    assert np.array_equal(results, [celwright.cartoonize(photo, name, **CHEAP_OPTIONS) for name in names])
    assert capfd.readouterr() == ("", "")
