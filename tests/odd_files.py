"""Unusual image files. Each writer saves a file and returns the image that it should decode to."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps

from support.images import load_example

PHOTO = Image.fromarray(load_example("coffee.jpg", (150, 100)))
GRAY = PHOTO.convert("L")
ALPHA = np.zeros((100, 150), np.uint8)
ALPHA[10:90, 20:130] = 128
ALPHA[15:85, 25:125] = 255
# The inverse of each EXIF orientation, so that the stored image displays upright.
INVERSE_TRANSPOSES = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
INVERSE_TRANSPOSES |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


def make_icc_profile(space, tags, device_class=b"mntr", connection_space=b"XYZ "):
    table, body, start = b"", b"", 132 + 12 * len(tags)
    for name, value in tags.items():
        table += struct.pack(">4sII", name, start + len(body), len(value))
        body += value + bytes(-len(value) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(body), 0x02100000, device_class, space, connection_space, b"acsp"
    )
    return (header + encode_xyz(0.9642, 1, 0.8249)[8:]).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def encode_xyz(*values):
    return b"XYZ " + bytes(4) + struct.pack(">3i", *(round(value * 65536) for value in values))


LINEAR = b"curv" + bytes(8)
SRGB_CURVE = b"para" + struct.pack(">4xH2x5i", 3, *(round(v * 65536) for v in (2.4, 0.9479, 0.0521, 0.0774, 0.0405)))
RED, GREEN, BLUE = (
    encode_xyz(0.4361, 0.2225, 0.0139),
    encode_xyz(0.3851, 0.7169, 0.0971),
    encode_xyz(0.1431, 0.0606, 0.7141),
)
# sRGB with red and blue exchanged: ignoring it gives a large error.
SWAPPED_PROFILE = make_icc_profile(
    b"RGB ", {b"rXYZ": BLUE, b"gXYZ": GREEN, b"bXYZ": RED} | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), SRGB_CURVE)
)
LINEAR_GRAY_PROFILE = make_icc_profile(b"GRAY", {b"kTRC": LINEAR})


def make_writer(image, expected=None, **options):
    def write(path):
        image.save(path, **options)
        return (image if expected is None else expected).convert(
            "RGBA" if (expected or image).has_transparency_data else "RGB"
        )

    return write


def make_oriented_writer(orientation, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return make_writer(
        PHOTO.transpose(Image.Transpose[INVERSE_TRANSPOSES[orientation]]), PHOTO, exif=exif.tobytes(), **options
    )


def with_heif_plugin(write):
    def write_heif(path):
        pillow_heif.register_heif_opener()
        return write(path)

    return write_heif


def add_alpha(image, hidden_color):
    colors = np.atleast_3d(np.array(image))
    colors[ALPHA == 0] = hidden_color
    return Image.fromarray(np.dstack([colors, ALPHA]))


def make_png_chunk(chunk_type, body):
    return struct.pack(">I", len(body)) + chunk_type + body + struct.pack(">I", zlib.crc32(chunk_type + body))


def make_png(width, height, depth=8, rows=b""):
    header = make_png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + make_png_chunk(b"IDAT", zlib.compress(rows)) + make_png_chunk(b"IEND", b"")


def write_16_bit_rgb(path):
    rows = b"".join(b"\0" + row.tobytes() for row in (np.asarray(PHOTO, np.uint16) * 257).astype(">u2"))
    path.write_bytes(make_png(*PHOTO.size, 16, rows))
    return PHOTO


def write_bmp_with_profile(path):
    """Extend the 40-byte header to BITMAPV5HEADER, and append the profile."""
    contents = encode_with_pillow(SWAPPED, "BMP")
    extension = struct.pack("<16x4s52xII4x", b"DEBM", len(contents) + 70, len(SWAPPED_PROFILE))
    header = contents[:10] + struct.pack("<II", 138, 124) + contents[18:54] + extension
    path.write_bytes(header + contents[54:] + SWAPPED_PROFILE)
    return PHOTO


def make_linear_gray_writer():
    bright = GRAY.point(lambda level: 100 + level * 155 // 255)  # 8 linear bits are too coarse for shadows
    linear = bright.point(lambda level: round(255 * ((level / 255 + 0.055) / 1.055) ** 2.4))
    return make_writer(linear, bright, icc_profile=LINEAR_GRAY_PROFILE)


def encode_with_pillow(image, image_format, **options):
    stream = io.BytesIO()
    image.save(stream, image_format, **options)
    return stream.getvalue()


def make_color_keyed_image():
    image = PHOTO.quantize(255)
    image.putpalette([*image.getpalette(), 0, 255, 0])
    image.paste(255, mask=ImageOps.invert(Image.fromarray(ALPHA).point(lambda level: 255 * (level > 0))))
    image.info["transparency"] = 255
    return image


GRAY_16_BIT = np.asarray(GRAY, np.uint16) * 257
SWAPPED = Image.merge("RGB", PHOTO.split()[::-1])
BEST_JPEG = {"quality": 100, "subsampling": 0}

# name: (writer, whether the encoding is lossless)
READABLE = {
    **{f"oriented-{number}.png": (make_oriented_writer(number), True) for number in INVERSE_TRANSPOSES},
    "oriented.jpg": (make_oriented_writer(6, **BEST_JPEG), False),
    "oriented.tif": (make_oriented_writer(6), True),
    "oriented-lzw.tif": (make_oriented_writer(8, compression="tiff_lzw"), True),
    "oriented.webp": (make_oriented_writer(8, lossless=True), True),
    "oriented.avif": (make_oriented_writer(6, quality=100, subsampling="4:4:4"), False),
    "oriented.heic": (with_heif_plugin(make_oriented_writer(6, quality=-1, chroma=444)), False),
    "rgba.png": (make_writer(add_alpha(PHOTO, (0, 255, 0)), add_alpha(PHOTO, 0)), True),
    "la.png": (make_writer(add_alpha(GRAY, 255), add_alpha(GRAY, 0)), True),
    "palette-alpha.png": (make_writer(make_color_keyed_image()), True),
    "palette-alpha.gif": (make_writer(make_color_keyed_image()), True),
    "gray.png": (make_writer(GRAY), True),
    "one-bit.png": (make_writer(PHOTO.convert("1")), True),
    "one-bit-fax.tif": (make_writer(PHOTO.convert("1"), compression="group4"), True),
    "palette.png": (make_writer(PHOTO.quantize()), True),
    "gray-16.png": (make_writer(Image.fromarray(GRAY_16_BIT), GRAY), True),
    "gray-16-big-endian.tif": (make_writer(Image.fromarray(GRAY_16_BIT.astype(">u2")), GRAY), True),
    "color-16.png": (write_16_bit_rgb, True),
    "cmyk.tif": (make_writer(PHOTO.convert("CMYK"), PHOTO), True),
    "cmyk.jpg": (make_writer(PHOTO.convert("CMYK"), PHOTO, **BEST_JPEG), False),
    "profile.png": (make_writer(SWAPPED, PHOTO, icc_profile=SWAPPED_PROFILE), False),
    "profile.jpg": (make_writer(SWAPPED, PHOTO, icc_profile=SWAPPED_PROFILE, **BEST_JPEG), False),
    "profile.heic": (
        with_heif_plugin(make_writer(SWAPPED, PHOTO, icc_profile=SWAPPED_PROFILE, quality=-1, chroma=444)),
        False,
    ),
    "profile.bmp": (write_bmp_with_profile, False),
    "profile-alpha.png": (make_writer(add_alpha(SWAPPED, 9), add_alpha(PHOTO, 0), icc_profile=SWAPPED_PROFILE), False),
    "profile-gray.png": (make_linear_gray_writer(), False),
    "stale-profile.png": (make_writer(GRAY, icc_profile=SWAPPED_PROFILE), True),
    "bad-profile.png": (make_writer(PHOTO, icc_profile=b"nonsense"), True),
    "progressive.jpg": (make_writer(PHOTO, progressive=True, **BEST_JPEG), False),
    "with-preview.jpg": (make_writer(PHOTO, format="MPO", save_all=True, append_images=[GRAY], **BEST_JPEG), False),
    "plain.bmp": (make_writer(PHOTO), True),
    "plain.gif": (make_writer(PHOTO.quantize()), True),
    "UPPER.JPEG": (make_writer(PHOTO, **BEST_JPEG), False),
    "really-png.jpg": (make_writer(PHOTO, format="PNG"), True),
    "no-extension": (make_writer(PHOTO, format="PNG"), True),
    "café 写真 [bold].png": (make_writer(PHOTO), True),
    "odd.png": (make_writer(PHOTO.resize((37, 53))), True),
    "one-pixel.png": (make_writer(PHOTO.resize((1, 1))), True),
    "strip.png": (make_writer(PHOTO.resize((8000, 100))), True),
    "column.png": (make_writer(PHOTO.resize((1, 3000))), True),
    "flat.png": (make_writer(Image.new("RGB", (64, 48), (40, 120, 200))), True),
    "black.png": (make_writer(Image.new("RGB", (64, 48))), True),
    "invisible.png": (make_writer(Image.new("RGBA", (64, 48))), True),
}


def truncate(contents):
    return contents[: len(contents) * 2 // 3]


def corrupt(contents):
    return contents[:200] + b"\xff" * 4000 + contents[4200:]


# name: (contents, expected substring of the message)
UNREADABLE = {
    "empty.jpg": (b"", "empty"),
    "text.png": (b"<html>Not found</html>", "not an image"),
    "program.eps": (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    **{
        f"truncated.{image_format}": (truncate(encode_with_pillow(PHOTO, image_format)), "truncated")
        for image_format in ("jpeg", "png", "webp", "avif", "bmp", "gif")
    },
    "truncated.tiff": (truncate(encode_with_pillow(PHOTO, "tiff")), "truncated"),
    "truncated-lzw.tiff": (truncate(encode_with_pillow(PHOTO, "tiff", compression="tiff_lzw")), "truncated"),
    "corrupt.tiff": (corrupt(encode_with_pillow(PHOTO, "tiff", compression="tiff_lzw")), "damaged"),
    "float.tiff": (encode_with_pillow(GRAY.convert("F"), "tiff"), "32-bit"),
    "animated.gif": (encode_with_pillow(PHOTO, "gif", save_all=True, append_images=[GRAY]), "animated"),
    "huge.png": (make_png(20_000, 15_000), "250 megapixels"),
    "bomb.png": (make_png(100_000, 100_000), "250 megapixels"),
}


def insert_png_chunks(contents, *chunks, offset=33):
    """The default `offset` is the end of IHDR."""
    return contents[:offset] + b"".join(chunks) + contents[offset:]
