"""Faulty or large metadata is skipped, and missing pixel data is an error."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, TiffImagePlugin, TiffTags

from celwright import CelwrightError
from celwright.media.image_reader import read_image
from support.images import abs_difference
from tests.odd_files import PHOTO, SWAPPED, SWAPPED_PROFILE, encode_with_pillow, insert_png_chunks, make_png_chunk

pytestmark = pytest.mark.filterwarnings(r"ignore:::PIL\.")
pillow_heif.register_heif_opener()
PNG, JPEG = encode_with_pillow(PHOTO, "PNG"), encode_with_pillow(PHOTO, "JPEG")
LARGE_TEXT = zlib.compress(b"x" * 3_000_000)


@pytest.fixture
def read_bytes(tmp_path):
    def read(contents):
        (tmp_path / "input").write_bytes(contents)
        return read_image(tmp_path / "input").rgb

    return read


def decode_bytes(contents):
    return np.asarray(Image.open(io.BytesIO(contents)).convert("RGB"))


def make_exif(*entries):
    """Each entry is a tag, a type, a count and four bytes of value."""
    directory = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + directory + bytes(4)


PNG_CHUNKS = {
    "large-ztxt": make_png_chunk(b"zTXt", b"history\0\0" + LARGE_TEXT),
    "large-xmp": make_png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + LARGE_TEXT),
    "bad-checksum": make_png_chunk(b"tEXt", b"a\0b")[:-4] + bytes(4),
    "bad-gamma-checksum": make_png_chunk(b"gAMA", struct.pack(">I", 100_000))[:-4] + bytes(4),
    "bad-compression": make_png_chunk(b"zTXt", b"a\0\7b"),
    "bad-profile": make_png_chunk(b"iCCP", b"a\0\7b"),
    "bad-exif": make_png_chunk(b"eXIf", b"not TIFF"),
    "bad-raw-exif": make_png_chunk(b"tEXt", b"Raw profile type exif\0\n\n\nzz"),
    "reserved-keyword": make_png_chunk(b"tEXt", b"transparency\0none"),
    **{f"short-{name}": make_png_chunk(name.encode(), b"\1") for name in ("pHYs", "gAMA", "cHRM", "tRNS", "cICP")},
}


@pytest.mark.parametrize("offset", [33, -12], ids=["before-pixels", "after-pixels"])
@pytest.mark.parametrize("case", PNG_CHUNKS)
def test_faulty_png_chunk_is_skipped(read_bytes, case, offset):
    assert np.array_equal(read_bytes(insert_png_chunks(PNG, PNG_CHUNKS[case], offset=offset)), PHOTO)


@pytest.mark.parametrize("tail", [b"", make_png_chunk(b"tEXt", b"comment\0text")[:-8], PNG[-12:] + b"trailing bytes"])
def test_png_needs_nothing_after_pixel_data(read_bytes, tail):
    assert np.array_equal(read_bytes(PNG[:-12] + tail), PHOTO)


def test_large_png_profile_and_xmp_are_applied(read_bytes):
    xmp = zlib.compress(b'tiff:Orientation="3"' + b" " * 2_000_000)
    contents = encode_with_pillow(SWAPPED.rotate(180), "PNG", icc_profile=SWAPPED_PROFILE + bytes(2_000_000))
    contents = insert_png_chunks(contents, make_png_chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + xmp))
    assert abs_difference(read_bytes(contents), PHOTO).mean() < 1


EXIF_BLOCKS = {
    "not-tiff": b"Exif\0\0this block is not TIFF",
    "truncated": make_exif((274, 3, 1, b"\1"))[:-9],
    "text-resolution": make_exif((282, 2, 4, b"abc"), (283, 2, 4, b"abc"), (296, 2, 2, b"x")),
    "bad-offset": make_exif((282, 5, 1, b"\xff\xff"), (34665, 4, 1, b"\xff\xff")),
    "bad-orientation": make_exif((274, 3, 1, b"\x63")),
}


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("case", EXIF_BLOCKS)
def test_faulty_exif_is_skipped(read_bytes, case, image_format):
    # Encoders validate EXIF, so a valid block is overwritten in the file.
    valid = make_exif(*[(tag, 3, 1, b"\1") for tag in range(40_000, 40_005)])
    contents = encode_with_pillow(PHOTO.resize((32, 24)), image_format, exif=valid)
    block = EXIF_BLOCKS[case][6:]
    start = max(contents.find(b"II*\0"), contents.find(b"MM\0*"))
    assert start > 0
    faulty = contents[:start] + block + contents[start + len(block) :]
    if image_format == "PNG":
        faulty = insert_png_chunks(encode_with_pillow(PHOTO.resize((32, 24)), "PNG"), make_png_chunk(b"eXIf", block))
    assert np.array_equal(read_bytes(faulty), decode_bytes(contents))


def test_orientation_is_applied_despite_other_faulty_tags(read_bytes):
    exif = make_exif((274, 3, 1, b"\3"), (282, 2, 4, b"abc"), (34665, 4, 1, b"\xff\xff"))
    assert np.array_equal(read_bytes(encode_with_pillow(PHOTO, "JPEG", exif=exif)), decode_bytes(JPEG)[::-1, ::-1])


JPEG_SEGMENTS = {
    "short-jfif": (0xE0, b"JFIF\0"),
    "short-profile": (0xE2, b"ICC_PROFILE\0"),
    "bad-profile": (0xE2, b"ICC_PROFILE\0\1\1nonsense"),
    "bad-mpf": (0xE2, b"MPF\0nonsense"),
    "short-photoshop": (0xED, b"Photoshop 3.0\08BIM\4\4"),
    "short-adobe": (0xEE, b"Adobe"),
}


@pytest.mark.parametrize("case", JPEG_SEGMENTS)
def test_faulty_jpeg_segment_is_skipped(read_bytes, case):
    marker, body = JPEG_SEGMENTS[case]
    contents = JPEG[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + JPEG[2:]
    assert np.array_equal(read_bytes(contents), decode_bytes(JPEG))


@pytest.mark.parametrize("tag", ["XResolution", "XMLPacket", "InterColorProfile", "Orientation", "ExifOffset"])
def test_tiff_tag_of_wrong_type_is_skipped(read_bytes, tag):
    directory = TiffImagePlugin.ImageFileDirectory_v2()
    directory.tagtype[40_000], directory[40_000] = TiffTags.ASCII, "nonsense"
    contents = encode_with_pillow(PHOTO, "TIFF", tiffinfo=directory)
    contents = contents.replace(struct.pack("<HH", 40_000, 2), struct.pack("<HH", ExifTags.Base[tag], 2), 1)
    assert np.array_equal(read_bytes(contents), PHOTO)


def test_webp_truncated_in_metadata_is_read(read_bytes):
    assert np.array_equal(read_bytes(encode_with_pillow(PHOTO, "WEBP", lossless=True, xmp=b"x" * 100)[:-50]), PHOTO)


JPEG_VARIANTS = {
    "baseline": JPEG,
    "progressive": encode_with_pillow(PHOTO, "JPEG", progressive=True),
    "restart-markers": encode_with_pillow(PHOTO, "JPEG", restart_marker_rows=1),
    "flat": encode_with_pillow(Image.new("RGB", (320, 240), (230, 110, 40)), "JPEG", optimize=True),
}


JPEG_TAILS = {"none": b"", "half": b"\xff", "zeroed": bytes(2), "padded": bytes(500), "trailer": b"data\xff\x02" * 50}


@pytest.mark.parametrize("tail", JPEG_TAILS)
@pytest.mark.parametrize("variant", ["baseline", "progressive", "restart-markers"])
def test_jpeg_without_end_marker_is_read(read_bytes, variant, tail):
    contents = JPEG_VARIANTS[variant]
    assert np.array_equal(read_bytes(contents[:-2] + JPEG_TAILS[tail]), decode_bytes(contents))


def test_jpeg_whose_data_ends_in_zeros_is_read(read_bytes):
    contents = JPEG_VARIANTS["flat"]
    for variant in (contents[:-2], contents + bytes(500)):
        assert np.array_equal(read_bytes(variant), decode_bytes(contents))


@pytest.mark.parametrize("variant", JPEG_VARIANTS)
def test_jpeg_with_missing_pixel_data_is_an_error(read_bytes, variant):
    contents = JPEG_VARIANTS[variant]
    boundaries = [contents.rfind(marker) for marker in (b"\xff\xda", b"\xff\xc4", b"\xff\xd5")]
    for length in [len(contents) - 12, len(contents) * 3 // 4, *(offset for offset in boundaries if offset > 0)]:
        with pytest.raises(CelwrightError, match="truncated"):
            read_bytes(contents[:length])


def test_zero_filled_jpeg_download_is_an_error(read_bytes):
    with pytest.raises(CelwrightError, match="truncated"):
        read_bytes(JPEG[: len(JPEG) // 2].ljust(50_000, b"\0"))
