"""Color spaces that a still image states without an ordinary ICC profile."""

import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from celwright.media.image_reader import read_image
from support.images import abs_difference
from tests.odd_files import SWAPPED_PROFILE, encode_with_pillow, insert_png_chunks, make_icc_profile, make_png_chunk

EXPECTED = (200, 110, 40)  # below the knee of the tone curve
LINEAR = ((np.array(EXPECTED) / 255 + 0.055) / 1.055) ** 2.4
# From linear BT.709, by ITU-R BT.2087 and SMPTE EG 432-1.
BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]) @ LINEAR
P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]) @ LINEAR


def encode_srgb(linear):
    return 1.055 * linear ** (1 / 2.4) - 0.055


def encode_pq(linear):
    power = (linear * 203 / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def encode_hlg(linear):
    display = linear * 203 / 1000
    scene = display * (display @ (0.2627, 0.678, 0.0593)) ** (-0.2 / 1.2)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


# name: (primaries, transfer, signal)
SPACES = {
    "pq": (9, 16, encode_pq(BT2020)),
    "pq-p3": (12, 16, encode_pq(P3)),
    "hlg": (9, 18, encode_hlg(BT2020)),
    "p3": (12, 13, encode_srgb(P3)),
    "bt2020": (9, 14, encode_srgb(BT2020)),
    "linear": (1, 8, LINEAR),
    "gamma-2.8": (1, 5, LINEAR ** (1 / 2.8)),
    "unspecified": (2, 2, encode_srgb(LINEAR)),
}


def make_image(signal):
    return Image.new("RGB", (32, 32), tuple(round(255 * value) for value in signal))


def write_png(path, image, *chunks, **options):
    path.write_bytes(insert_png_chunks(encode_with_pillow(image, "PNG", **options), *chunks))
    return path


def write_tagged(path, primaries, transfer, signal):
    image = make_image(signal)
    if path.suffix == ".png":
        write_png(path, image, make_png_chunk(b"cICP", bytes([primaries, transfer, 0, 1])))
    elif path.suffix == ".avif":
        contents = encode_with_pillow(image, "AVIF", quality=100, subsampling="4:4:4")
        path.write_bytes(contents.replace(b"nclx\0\1\0\x0d", b"nclx" + struct.pack(">HH", primaries, transfer)))
    else:
        deep_pixels = np.full((32, 32, 3), np.rint(65535 * signal), np.uint16)
        code_points = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 9}
        pillow_heif.from_bytes("RGB;16", (32, 32), deep_pixels.tobytes()).save(path, chroma=444, **code_points)
    return path


@pytest.mark.parametrize("suffix", [".png", ".avif", ".hif"])
@pytest.mark.parametrize("space", SPACES)
def test_code_points_are_converted_to_srgb(tmp_path, space, suffix):
    path = write_tagged(tmp_path / f"in{suffix}", *SPACES[space])
    assert abs_difference(read_image(path).rgb, EXPECTED).max() <= 6
    with Image.open(path) as image:
        assert abs_difference(read_image(image).rgb, EXPECTED).max() <= 6


def test_hdr_highlights_are_compressed_not_clipped(tmp_path):
    paths = [write_tagged(tmp_path / f"{gain}.png", 9, 16, encode_pq(np.full(3, gain))) for gain in (1, 2, 10)]
    assert [read_image(path).rgb[0, 0, 1] for path in paths] == pytest.approx([237, 249, 254], abs=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_hdr_is_read_from_icc_cicp_tag(tmp_path, suffix):
    profile = make_icc_profile(b"RGB ", {b"cicp": b"cicp" + bytes([0, 0, 0, 0, 9, 16, 0, 1])})
    options = {".webp": {"lossless": True}, ".jpg": {"keep_rgb": True, "quality": 100}}.get(suffix, {})
    make_image(encode_pq(BT2020)).save(tmp_path / f"in{suffix}", icc_profile=profile, **options)
    assert abs_difference(read_image(tmp_path / f"in{suffix}").rgb, EXPECTED).max() <= 6


def make_gamma_chunk(gamma):
    return make_png_chunk(b"gAMA", struct.pack(">I", round(100_000 * gamma)))


def make_chromaticity_chunk(*values):
    return make_png_chunk(b"cHRM", struct.pack(">8I", *(round(100_000 * value) for value in values)))


P3_CHUNK = make_chromaticity_chunk(0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
SRGB_SIGNAL = encode_srgb(LINEAR)
# name: (signal, chunks, tolerance)
PNG_CASES = {
    "linear": (LINEAR, [make_gamma_chunk(1)], 2),
    "gamma-1.8": (LINEAR ** (1 / 1.8), [make_gamma_chunk(1 / 1.8)], 1),
    "gamma-2.2-is-srgb": (SRGB_SIGNAL, [make_gamma_chunk(1 / 2.2)], 0),
    "zero-gamma": (SRGB_SIGNAL, [make_gamma_chunk(0)], 0),
    "chromaticities": (encode_srgb(P3), [make_gamma_chunk(1 / 2.2), P3_CHUNK], 2),
    "chromaticities-alone": (encode_srgb(P3), [P3_CHUNK], 2),
    "zero-chromaticities": (SRGB_SIGNAL, [make_gamma_chunk(1 / 2.2), make_chromaticity_chunk(*[0] * 8)], 0),
    "srgb-overrides-gamma": (SRGB_SIGNAL, [make_gamma_chunk(1), make_png_chunk(b"sRGB", b"\0")], 0),
    "narrow-range": ((16 + 219 * SRGB_SIGNAL) / 255, [make_png_chunk(b"cICP", bytes([1, 13, 0, 0]))], 1),
}


@pytest.mark.parametrize("case", PNG_CASES)
def test_png_color_chunks_are_applied(tmp_path, case):
    signal, chunks, tolerance = PNG_CASES[case]
    path = write_png(tmp_path / "in.png", make_image(signal), *chunks)
    assert abs_difference(read_image(path).rgb, EXPECTED).max() <= tolerance


def test_png_ranks_cicp_above_icc_above_gamma(tmp_path):
    image, cicp = make_image(SRGB_SIGNAL), make_png_chunk(b"cICP", bytes([1, 13, 0, 1]))
    write_png(tmp_path / "cicp.png", image, cicp, icc_profile=SWAPPED_PROFILE)
    write_png(tmp_path / "icc.png", image, make_gamma_chunk(1), icc_profile=SWAPPED_PROFILE)
    assert abs_difference(read_image(tmp_path / "cicp.png").rgb, EXPECTED).max() == 0
    assert abs_difference(read_image(tmp_path / "icc.png").rgb, EXPECTED[::-1]).max() <= 2


@pytest.mark.parametrize("channel_count", [1, 3, 4])
def test_linear_16_bit_png_keeps_shadow_levels(tmp_path, channel_count):
    levels = np.arange(11, 256)
    linear = np.rint(65535 * ((levels / 255 + 0.055) / 1.055) ** 2.4).astype(np.uint16)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 2
    contents = cv2.imencode(".png", np.dstack([linear[None]] * channel_count))[1].tobytes()
    chunks = make_gamma_chunk(1), make_png_chunk(b"eXIf", exif.tobytes()[6:])
    (tmp_path / "in.png").write_bytes(insert_png_chunks(contents, *chunks))
    assert abs_difference(read_image(tmp_path / "in.png").rgb, levels[::-1, None]).max() == 0


def test_avif_ranks_hdr_code_points_above_icc_above_sdr_code_points(tmp_path):
    for transfer, signal in ((16, encode_pq(BT2020)), (13, SRGB_SIGNAL[::-1])):
        contents = bytearray(encode_with_pillow(make_image(signal), "AVIF", icc_profile=SWAPPED_PROFILE, quality=100))
        struct.pack_into(">HH", contents, contents.index(b"nclx") + 4, 9, transfer)
        (tmp_path / "in.avif").write_bytes(contents)
        assert abs_difference(read_image(tmp_path / "in.avif").rgb, EXPECTED).max() <= 6
