"""Each unusual file, through the CLI, as the photo, as the style reference and as the input of `lines`."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import celwright
from celwright.imgproc.metrics import compute_f_score
from celwright.media.image_reader import open_image, read_image
from support.images import abs_difference
from tests.odd_files import ALPHA, PHOTO, READABLE, UNREADABLE, add_alpha, encode_with_pillow, make_png
from tests.shapes import get_ink_mask

UNUSUAL_SIZES = {"odd.png", "one-pixel.png", "strip.png", "column.png"}


@pytest.mark.parametrize("role", ["photo", "reference", "lines"])
@pytest.mark.parametrize("name", [*READABLE, *UNREADABLE])
def test_unusual_file_matches_plain_file_or_is_rejected(cli, name, role):
    PHOTO.save("plain.png")
    inputs = ["plain.png", "--style", name] if role == "reference" else [name]
    # Upscaling takes most of the time, and matters only to unusual sizes and to the tolerance for lossy files.
    is_lossy = name in READABLE and not READABLE[name][1]
    scale = "auto" if role != "reference" and (is_lossy or name in UNUSUAL_SIZES) else "native"
    arguments = ["lines" if role == "lines" else "cartoonize", "-o", "out.png", "--model", "fast", "--scale", scale]

    if name in UNREADABLE:
        contents, cause = UNREADABLE[name]
        Path(name).write_bytes(contents)
        result = cli(*arguments, *inputs)
        assert (result.status, result.out) == (1, [])
        [line] = result.err
        assert line.startswith(f"celwright: {name}: ")
        assert cause in line.removeprefix(f"celwright: {name}")
        assert set(os.listdir()) == {"plain.png", name}
        return

    write, is_lossless = READABLE[name]
    plain = write(Path(name))
    result = cli(*arguments, *inputs)
    assert (result.status, result.out, result.err) == (0, ["out.png"], [])
    if role == "lines":
        expected = celwright.extract_lines(plain, scale=scale).to_image()
    else:
        expected = celwright.cartoonize(*([plain] if role == "photo" else [PHOTO, plain]), model="fast", scale=scale)
    with Image.open("out.png") as written:
        assert written.size == (PHOTO if role == "reference" else plain).size
        assert written.mode == expected.mode
        assert not written.getexif()
        if role == "lines" and not is_lossless:  # binary pixels make the mean error too sensitive
            assert compute_f_score(get_ink_mask(written), get_ink_mask(expected)) > 0.9
        else:
            assert abs_difference(written, expected).mean() <= (0 if is_lossless else 1.5)


@pytest.mark.parametrize("color", [(0, 0, 0), (255, 255, 255), (40, 120, 200), (128, 128, 128)])
@pytest.mark.parametrize("size", [(1, 1), (200, 300)])
def test_uniform_color_stays_uniform(color, size):
    cartoon = celwright.cartoonize(np.full((*size, 3), color, np.uint8), color=0)
    assert abs_difference(cartoon, color).max() <= 6
    assert cartoon.std((0, 1)).max() <= 1


def test_bmp_profile_is_applied_to_path_and_pillow_image(tmp_path):
    expected = READABLE["profile.bmp"][0](tmp_path / "in.bmp")
    with Image.open(tmp_path / "in.bmp") as image:
        for source in (tmp_path / "in.bmp", image):
            assert abs_difference(read_image(source).rgb, expected).mean() < 1


def test_alpha_is_kept_with_no_dark_fringe():
    cartoon = np.asarray(celwright.cartoonize(add_alpha(Image.new("RGB", PHOTO.size, (250, 220, 90)), 0), color=0))
    assert np.array_equal(cartoon[..., 3], ALPHA)
    assert abs_difference(cartoon[ALPHA > 0, :3], (250, 220, 90)).max() <= 8


def test_jpeg_output_is_composited_on_white(cli):
    add_alpha(PHOTO, 0).save("in.png")
    cli("cartoonize", "in.png", "-o", "out.jpg")
    assert np.asarray(Image.open("out.jpg"))[:8].min() >= 253


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "avif"])
@pytest.mark.parametrize("command", ["cartoonize", "lines"])
def test_dpi_is_kept_and_private_metadata_is_not(cli, suffix, command):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "PRIVATE"
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (51.0, 30.0, 0.0)
    PHOTO.save("in.jpg", dpi=(300, 150), exif=exif, comment="PRIVATE", xmp=b"PRIVATE")
    assert cli(command, "in.jpg", "-o", f"out.{suffix}").status == 0
    assert read_image(f"out.{suffix}").dpi == pytest.approx((150, 300), abs=0.1)
    assert b"PRIVATE" not in Path(f"out.{suffix}").read_bytes()
    with Image.open(f"out.{suffix}") as written:
        assert not {ExifTags.IFD.GPSInfo, ExifTags.Base.Orientation} & set(written.getexif())


def test_200_megapixel_header_is_accepted_without_warning(tmp_path, recwarn):
    (tmp_path / "phone.png").write_bytes(make_png(16_320, 12_240))
    with open_image(tmp_path / "phone.png") as image:
        assert image.size == (16_320, 12_240)
    assert not recwarn


def test_missing_heic_extra_error_has_install_command(cli, monkeypatch):
    READABLE["oriented.heic"][0](Path("photo.heic"))
    monkeypatch.setattr("celwright.media.image_reader.register_heif_formats", tuple)
    assert 'uv tool install --python 3.14 ".[heic]"' in cli("cartoonize", "photo.heic").err[0]


def test_truncated_heic_error_names_file(cli):
    READABLE["oriented.heic"][0](Path("photo.heic"))
    Path("photo.heic").write_bytes(encode_with_pillow(PHOTO, "HEIF")[:-500])
    result = cli("cartoonize", "photo.heic")
    assert result.status == 1
    [line] = result.err
    assert "photo.heic: truncated" in line
