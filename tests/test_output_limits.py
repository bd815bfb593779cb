"""An output that cannot hold its input is refused before the network runs."""

from pathlib import Path

import pytest
from PIL import Image

import celwright
from celwright.cartoon.pipeline import CartoonPipeline
from celwright.lines.pipeline import LinePipeline


@pytest.fixture(autouse=True)
def write_inputs(cli, monkeypatch):
    for pipeline in (CartoonPipeline, LinePipeline):
        monkeypatch.setattr(pipeline, "preprocess", lambda *_: pytest.fail("the conversion started"))
    first, second = Image.new("L", (16, 16)), Image.new("L", (16, 16), 255)
    for name in ("clip.gif", "pages.tif"):
        first.save(name, append_images=[second])
    first.save("still.png")
    Image.new("L", (16_384, 1)).save("wide.png")


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("cartoonize wide.png -o out.webp", "a side of 16384 pixels exceeds the WEBP limit of 16383; write a .png"),
        ("lines wide.png -o out.webp", "a side of 16384 pixels exceeds the WEBP limit of 16383; write a .png"),
        ("lines still.png -o out.webp --margin 100in", "19216 pixels exceeds the WEBP limit of 16383; write a .png"),
        ("cartoonize clip.gif -o out.pdf", "must end in one of .mp4, .mov, .mkv, .webm, .gif, .webp"),
        ("cartoonize pages.tif --format psd", "--format psd cannot hold the 2 pages of pages.tif"),
    ],
)
def test_command_refuses_output(cli, command, expected_message):
    result = cli(*command.split())
    assert result.status != 0 and result.err[0].endswith(expected_message)
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize(("output", "expected_message"), [("out.psd", "must end in"), ("wide.png", "already exists")])
def test_extract_lines_refuses_output(output, expected_message):
    with pytest.raises(celwright.CelwrightError, match=expected_message):
        celwright.extract_lines("still.png", output=output)
