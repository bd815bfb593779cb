"""Contact sheets of labeled images for docs/images."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from celwright.media.image_reader import read_image

ROOT = Path(__file__).parent.parent
GAP = 4


def open_rgb(path):
    return Image.fromarray(read_image(path).composite_on_white())


def make_cell(image, size, label="", center=0.1):
    image = ImageOps.fit(image, size, Image.Resampling.LANCZOS, centering=(0.5, center))
    if label:
        draw, font = ImageDraw.Draw(image), ImageFont.load_default(15)
        draw.rectangle((0, 0, draw.textlength(label, font) + 12, 23), "white")
        draw.text((6, 2), label, "black", font)
    return image


def make_sheet(rows):
    width = max(sum(image.width + GAP for image in row) for row in rows) - GAP
    sheet = Image.new("RGB", (width, sum(row[0].height + GAP for row in rows) - GAP), "white")
    top = 0
    for row in rows:
        for index, image in enumerate(row):
            sheet.paste(image, (index * (image.width + GAP), top))
        top += row[0].height + GAP
    return sheet


def save_sheet(name, rows):
    make_sheet(rows).save(ROOT / "docs" / "images" / f"{name}.jpg", quality=86, subsampling=0)
