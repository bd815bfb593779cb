"""Multi-page files, file extensions and extreme aspect ratios."""

import os
import struct
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageSequence

import celwright
from celwright.inference.scaling import compute_scale_factor
from celwright.media.image import ImageData
from celwright.media.image_reader import count_pages, read_pages
from celwright.media.image_writer import TiffPageWriter
from support.images import abs_difference
from tests.odd_files import PHOTO, encode_with_pillow

pillow_heif.register_heif_opener()
PAGES = [PHOTO.resize((48, 32)), PHOTO.resize((30, 40)).convert("L"), PHOTO.resize((36, 36)).convert("1")]
COMMANDS = ["cartoonize", "lines"]


def write_tiff(path, pages, options=({}, {}, {})):
    with open(path, "w+b") as stream:
        writer = TiffPageWriter(stream)
        for page, page_options in zip(pages, options, strict=True):
            page.save(writer, "TIFF", **page_options)
            writer.newFrame()
    return Path(path)


def convert_page(command, page):
    return celwright.extract_lines(page).to_image() if command == "lines" else celwright.cartoonize(page, model="fast")


@pytest.mark.parametrize("arguments", [[], ["-o", "in.tif", "--overwrite"]], ids=["default", "in-place"])
@pytest.mark.parametrize("command", COMMANDS)
def test_every_tiff_page_is_converted(cli, command, arguments):
    write_tiff("in.tif", PAGES, [{"dpi": (300, 300)}, {}, {"dpi": (200, 100), "compression": "group4"}])
    result = cli(command, "in.tif", "--model", "fast", *arguments)
    assert (result.status, result.err) == (0, [])
    [output] = result.out
    with Image.open(output) as written:
        for actual, page in zip(ImageSequence.Iterator(written), PAGES, strict=True):
            assert np.array_equal(actual, convert_page(command, page))
    assert [page.dpi for page in read_pages(Path(output))] == [(300, 300), None, (200, 100)]


@pytest.mark.parametrize(("command", "output"), [("cartoonize", "out.png"), ("lines", "out.svg"), ("lines", "in.jpg")])
def test_single_page_output_format_is_an_error(cli, command, output):
    contents = write_tiff("in.jpg", PAGES).read_bytes()
    result = cli(command, "in.jpg", "--model", "fast", "-o", output, "--overwrite")
    assert result.status == 1
    assert result.err == ["celwright: in.jpg: has 3 pages, so the output must end in .tif or .tiff"]
    assert (os.listdir(), Path("in.jpg").read_bytes()) == (["in.jpg"], contents)


@pytest.mark.parametrize("kept_fraction", [0.5, 0.97])
def test_truncated_page_leaves_input_unchanged(cli, kept_fraction):
    contents = write_tiff("in.tif", PAGES[:1] * 3).read_bytes()
    contents = contents[: round(kept_fraction * len(contents))]
    Path("in.tif").write_bytes(contents)
    result = cli("cartoonize", "in.tif", "--model", "fast", "-o", "in.tif", "--overwrite")
    assert result.status == 1
    assert "truncated" in result.err[0]
    assert (os.listdir(), Path("in.tif").read_bytes()) == (["in.tif"], contents)


def test_single_image_api_rejects_pages_except_as_style(tmp_path):
    path = write_tiff(tmp_path / "in.tif", PAGES)
    with pytest.raises(celwright.CelwrightError, match="has 3 pages"):
        celwright.extract_lines(path)
    actual, expected = (celwright.cartoonize(PAGES[0], style, model="fast") for style in (path, PAGES[0]))
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("big_tiff", [False, True])
def test_tiff_thumbnails_and_masks_are_not_pages(tmp_path, big_tiff):
    options = [{"tiffinfo": {254: subfile_type}, "big_tiff": big_tiff} for subfile_type in (1, 0, 4)]
    [page] = read_pages(write_tiff(tmp_path / "in.tif", PAGES, options))
    assert np.array_equal(page.rgb, PAGES[1].convert("RGB"))


def test_each_tiff_page_has_its_own_orientation(tmp_path):
    options = [{"tiffinfo": {274: orientation}} for orientation in (6, 1, 3)]
    pages = read_pages(write_tiff(tmp_path / "in.tif", PAGES[:1] * 3, options))
    for page, turn_count in zip(pages, (-1, 0, 2), strict=True):
        assert np.array_equal(page.rgb, np.rot90(PAGES[0], turn_count))


def test_heif_collection_is_converted_to_tiff(cli):
    pages = [Image.new("RGB", (32, 24), color) for color in ("red", "blue")]
    pages[0].save("in.heic", save_all=True, append_images=pages[1:], primary_index=1)
    assert cli("cartoonize", "in.heic", "--model", "fast", "--color", "0").out == ["in.heic.cartoon.tif"]
    for actual, expected in zip(read_pages(Path("in.heic.cartoon.tif")), pages, strict=True):
        assert abs_difference(actual.rgb, expected).max() <= 12


def test_heif_sequence_is_an_error(tmp_path):
    contents = encode_with_pillow(PAGES[0], "HEIF")
    (tmp_path / "in.heics").write_bytes(contents[:8] + b"hevc" + contents[12:] + b"\0\0\0\x08moov")
    with pytest.raises(celwright.CelwrightError, match="HEIF image sequence"):
        next(read_pages(tmp_path / "in.heics"))


@pytest.mark.parametrize(("image_type", "page_count"), [(0x020002, 2), (0x010001, 1)], ids=["stereo", "thumbnail"])
def test_mpo_views_are_pages(tmp_path, image_type, page_count):
    contents = bytearray(encode_with_pillow(PAGES[0], "MPO", save_all=True, append_images=PAGES[:1]))
    struct.pack_into("<I", contents, contents.index(struct.pack("<I", 0x030000), 60) + 16, image_type)
    (tmp_path / "in.mpo").write_bytes(contents)
    assert count_pages(tmp_path / "in.mpo") == len(list(read_pages(tmp_path / "in.mpo"))) == page_count


def test_directory_run_finds_every_extension(cli):
    formats = dict.fromkeys(["jpe", "jfif", "jif", "jfi", "pjpeg", "pjp", "mpo"], "JPEG")
    formats |= {"HIF": "HEIF", "heif": "HEIF", "dib": "DIB", "apng": "PNG", "btf": "TIFF"}
    os.mkdir("in")
    for suffix, image_format in formats.items():
        PAGES[0].save(f"in/a.{suffix}", image_format)
    result = cli("lines", "in", "-o", "out/", "--threads", "1")
    assert (result.status, len(result.out)) == (0, len(formats))


@pytest.mark.parametrize("make_converter", [celwright.LineExtractor, lambda: celwright.Cartoonizer(model="fast")])
@pytest.mark.parametrize("shape", [(260, 12_000), (12_000, 260)])
def test_strip_cost_is_bounded_by_pixel_count(make_converter, shape):
    preprocess = make_converter()._pipeline.preprocess
    strip, square = (preprocess(ImageData(np.zeros((*size, 3), np.uint8))) for size in (shape, (1766, 1766)))
    assert strip.size <= 3.02 * square.size


@pytest.mark.parametrize("width", [1000, 1500, 1778, 2390, 3000])
def test_ordinary_aspect_ratio_is_scaled_by_short_side(width):
    assert compute_scale_factor(1000, width, "auto", 790) == 0.79
