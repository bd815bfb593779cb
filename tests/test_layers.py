"""PSD and OpenRaster output, and the outputs that `cartoonize` refuses."""

import os
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from psd_tools import PSDImage

import celwright
from celwright.cartoon.ink import CoverageRenderer
from celwright.cartoon.options import CartoonOptions
from celwright.cartoon.outputs import artwork
from celwright.cartoon.pipeline import make_pipeline
from celwright.media.image import ImageData
from celwright.temporal.pipeline import process_image
from support.images import abs_difference, compose_layers


def read_ora_layers(path):
    with zipfile.ZipFile(path) as archive:
        first = archive.infolist()[0]
        assert (first.filename, first.compress_type, archive.read(first)) == ("mimetype", 0, b"image/openraster")
        assert {"mergedimage.png", "Thumbnails/thumbnail.png"} <= set(archive.namelist())
        layers = reversed(ElementTree.fromstring(archive.read("stack.xml")).find("stack"))
        return [
            (layer.get("name"), layer.get("visibility") == "visible", Image.open(archive.open(layer.get("src"))).copy())
            for layer in layers
        ]


def read_psd_layers(path):
    return [(layer.name, layer.visible, layer.topil()) for layer in PSDImage.open(path)]


@pytest.mark.parametrize(("name", "read_layers"), [("out.psd", read_psd_layers), ("out.ORA", read_ora_layers)])
@pytest.mark.parametrize(
    ("options", "has_alpha"), [({}, False), ({"style": "manga", "ink": 2}, True), ({"colors": 6}, False)]
)
def test_layers_compose_the_flat_result(tmp_path, photo, name, read_layers, options, has_alpha):
    photo = photo[:128, 40:200]
    source = (
        np.dstack([photo, np.tile(np.linspace(0, 400, 160).clip(0, 255), (128, 1)).astype(np.uint8)])
        if has_alpha
        else photo
    )
    cartoonizer = celwright.Cartoonizer(model="fast", scale=1, **options)
    names, visibility, images = zip(*read_layers(cartoonizer.convert(source, tmp_path / name)), strict=True)
    assert (names, visibility) == (("photo", "color", "ink"), (False, True, True))
    assert np.array_equal(np.asarray(images[0])[..., :3], photo)
    flat = compose_layers([Image.fromarray(cartoonizer(source))])
    assert abs_difference(compose_layers(images[1:]), flat).max() <= 2
    assert abs_difference(compose_layers(images[1:2]), flat).max() > 60
    assert (np.asarray(images[2])[..., 3] == 0).mean() > 0.3


def test_color_layer_is_the_cartoon_without_ink(photo):
    layers = celwright.Cartoonizer(model="fast", scale=1).to_layers(photo)
    without_ink = celwright.Cartoonizer(model="fast", scale=1, ink=0).to_layers(photo)
    assert list(without_ink) == ["photo", "color"]
    assert layers["color"].tobytes() == without_ink["color"].tobytes()


@pytest.mark.parametrize("kind", ["ink", "paper"])
def test_other_model_kinds_give_layers_and_svg(kind):
    pipeline = make_pipeline(CartoonOptions(model="fast", scale=1))
    layers = np.full((4 if kind == "ink" else 3, 40, 60), 200, np.uint8)
    layers[3:], layers[3:, 18:22] = 0, 255
    pipeline.infer = lambda working, statistics: layers
    pipeline.ink_renderer = CoverageRenderer(2, np.zeros(3)) if kind == "ink" else None
    image = ImageData(np.zeros((40, 60, 3), np.uint8))
    result = artwork.Artwork(pipeline, image)
    _, *visible = result.to_layers()
    expected = replace(process_image(pipeline, image), alpha=np.full((40, 60), 255, np.uint8)).to_array()
    assert abs_difference(compose_layers([layer.image.to_image() for layer in visible]), expected).max() <= 1
    assert (len(visible), 'id="ink"' in result.to_svg()) == ((2, True) if kind == "ink" else (1, False))


def test_psd_has_the_preview_and_dpi(cli, photo):
    Image.fromarray(photo[:48, :64]).save("in.png", dpi=(300, 300))
    for name in ("out.psd", "out.png"):
        assert cli("cartoonize", "in.png", "-o", name, "--model", "fast").status == 0
    with Image.open("out.psd") as preview, Image.open("out.png") as flat:
        assert preview.convert("RGB").tobytes() == flat.tobytes()
        [resolution] = (data for key, _, data in preview.resources if key == 1005)
        assert int.from_bytes(resolution[:4]) / 65536 == pytest.approx(300, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("clip.gif -o out.psd", 1, "clip.gif: is animated, so the output must end in"),
        ("clip.gif -o out.svg", 1, "clip.gif: is animated, so the output must end in"),
        ("clip.gif --format ora", 2, "--format ora applies to still images"),
        ("clip.gif --colors 4", 2, "colors applies to still images, and clip.gif is a clip"),
        ("pages.tif -o out.ora", 1, "pages.tif: has 2 pages"),
        ("wide.png -o out.psd", 1, "30001x1 exceeds the PSD limit"),
        ("wide.png -o out.psd --format svg", 2, "--format svg conflicts with the output out.psd"),
    ],
)
def test_unsupported_output_is_refused_before_inference(cli, monkeypatch, arguments, status, message):
    monkeypatch.delattr(artwork, "SeparatedCartoon")
    for name in ("clip.gif", "pages.tif"):
        Image.new("RGB", (8, 8)).save(name, append_images=[Image.new("RGB", (8, 8), "red")])
    Image.new("RGB", (30_001, 1)).save("wide.png")
    result = cli("cartoonize", *arguments.split(), "--model", "fast")
    assert (result.status, len(result.err)) == (status, 1)
    assert message in result.err[0]
    assert sorted(os.listdir()) == ["clip.gif", "pages.tif", "wide.png"]
