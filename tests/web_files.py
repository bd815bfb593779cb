"""Files that the web tests upload."""

import io
import zipfile

from PIL import Image

from support.video import make_pan_frames, write_video


def encode_png(image):
    image.save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def make_zip(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return stream.getvalue()


def make_damaged_clip(directory):
    """A transport stream without four of its packets, whose loss the decoder conceals."""
    contents = write_video(directory / "intact.ts", make_pan_frames(3)).read_bytes()
    return contents[: 188 * 10] + contents[188 * 14 :]


QUAD = b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl red\nf 1/1 2/2 3/3 4/4\n"
TEXTURED_OBJ_FILES = {
    "quad.obj": b"mtllib quad.mtl\n" + QUAD,
    "quad.mtl": b"newmtl red\nmap_Kd maps/red (1).png\n",
    "red (1).png": encode_png(Image.new("RGB", (4, 4), "red")),
}
