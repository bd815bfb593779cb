"""OBJ, PLY and STL files as exporters write them, and the files that a mesh references."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from celwright import CelwrightError, Lighting, MeshDrawer
from celwright.mesh.io.reader import read_mesh
from celwright.mesh.io.references import list_referenced_files

RED, BLUE, WHITE = [255, 0, 0], [0, 0, 255], [255, 255, 255]
POINTS = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (2, 0, 0), (2, 1, 0)]
POLYGONS = [(1, 4, 5), (0, 1, 2, 3), (1, 5, 2)]  # the right square, around the left one


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_square_colors(path):
    """Return the colors drawn on the left and on the right square."""
    image = MeshDrawer(path, size=40, subdivide=0).draw(Lighting(tones=1), shade="toon", lines="none").to_image()
    return [list(image.convert("RGB").getpixel((x, 22))) for x in (10, 30)]


def write_texture(path, color):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGBA", (2, 2), tuple(color)).save(path, "PNG")


def write_obj(library=b"a.mtl", left=b"left", right=b"right", path="a.obj"):
    vertices = b"".join(b"v %d %d %d\r\n" % point for point in POINTS)
    faces = b"usemtl %s\r\nf 1/1 2/1 \\\r\n3/1 4/1 # left\r\nusemtl %s\r\nf 2/1 5/1 6/1 3/1\r\n" % (left, right)
    Path(path).write_bytes(b"# C:\\work\\\r\nmtllib %s\r\n%svt 0 0\r\nvt -1.#IND 0\r\n%s" % (library, vertices, faces))


@pytest.mark.parametrize(
    ("defined", "used"),
    [
        ((b"Material #25", b"Material #26"), None),
        ((b"#25", b"#26"), None),
        ((b"Skin", b"skin"), None),
        ((b"caf\xe9", b"caf\xe8"), None),
        ((b"caf\xe9", b"Two  Words"), ("café".encode(), b"two words")),
        ((b"left # red", b"right"), (b"left", b"right # blue")),
    ],
)
def test_obj_material_names_are_matched(defined, used):
    write_obj(b"a.mtl # comment", *used or defined)
    Path("a.mtl").write_bytes(b"newmtl %s\r\nKd 1 0 0\r\nnewmtl %s\r\nKd 0 0 1 # blue\r\n" % defined)
    assert get_square_colors("a.obj") == [RED, BLUE]


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        ("map #1", b"map #1.%s"),
        ("two  spaces", b"two  spaces.%s"),
        ("my map", b'"my map.%s"'),
        ("my map", b"my%%20map.%s"),
        ("Maps/Skin", b".\\MAPS\\skin.%s"),
        ("maps/café", b"C:\\Users\\Ren\xe9\\Maps\\CAF\xc9.%s"),
        ("cafe\u0301", "café.%s".encode()),
        ("表情", "表情.%s".encode("cp932")),
    ],
)
def test_windows_paths_are_resolved(stored, written):
    write_obj(written % b"MTL")
    write_texture(f"{stored}.png", BLUE)
    library = b"newmtl left\nKd 1 0 0\nnewmtl right\nmap_Kd -bm 1 %s\n" % (written % b"PNG")
    Path(f"{stored}.mtl").write_bytes(library)
    assert get_square_colors("a.obj") == [RED, BLUE]
    assert [path.suffix for path in list_referenced_files(Path("a.obj"))] == [".mtl", ".png"]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("d 0", WHITE),
        ("Tr 0.667", [170, 170, 255]),
        ("Tr 1", BLUE),
        ("d 1\nTr 0.5", BLUE),
        ("map_d black.png", WHITE),
        ("map_d opaque.png", BLUE),
        ("map_Kd clear.png\nmap_d clear.png", WHITE),
    ],
)
def test_obj_opacity_is_honored(statement, expected):
    write_obj()
    with Path("a.obj").open("a") as stream:  # keeps the framing when the right square is dropped
        stream.write("v 2 0.01 0\nv 1.99 0 0\nusemtl left\nf 5 7 8\n")
    Image.new("L", (2, 2)).save("black.png")
    write_texture("opaque.png", [0, 0, 0, 255])
    write_texture("clear.png", [0, 255, 0, 0])
    Path("a.mtl").write_text(f"newmtl left\nKd 1 0 0\nnewmtl right\nKd 0 0 1\n{statement}\n")
    assert np.array(get_square_colors("a.obj")) == pytest.approx(np.array([RED, expected]), abs=1)


def encode_ply(encoding, face_properties="", get_face_fields=lambda polygon: ("", []), polygons=POLYGONS, comments=""):
    """Return a PLY file whose vertices have an unused NaN normal and an unused list."""
    header = (
        f"ply\nformat {encoding} 1.0\n{comments}element vertex 6\nproperty float x\nproperty float32 y\n"
        "property double z\nproperty float nx\nproperty list uint8 short unused\nelement edge 0\nproperty int a\n"
        f"element face {len(polygons)}\nproperty list uchar uint vertex_index\n{face_properties}end_header\n"
    )
    rows = [(f"ffdfB{index}h", [*point, np.nan, index, *range(index)]) for index, point in enumerate(POINTS)]
    for polygon in polygons:
        codes, values = get_face_fields(polygon)
        rows.append((f"B{len(polygon)}I{codes}", [len(polygon), *polygon, *values]))
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)).replace("nan", "-1.#IND") + "\n" for _, row in rows)).encode()
    order = ">" if "big" in encoding else "<"
    return header.encode() + b"".join(struct.pack(order + codes, *row) for codes, row in rows)


PLY_ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]


@pytest.mark.parametrize("encoding", PLY_ENCODINGS)
@pytest.mark.parametrize("trailer", [b"", b"\r\n", b"\0" * 300, b"written by a scanner\n"], ids=len)
def test_ply_with_mixed_polygons_and_trailing_bytes_keeps_its_face_colors(encoding, trailer):
    properties = "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    contents = encode_ply(encoding, properties, lambda polygon: ("3B", RED if 0 in polygon else BLUE))
    Path("a.ply").write_bytes(contents + trailer)
    assert len(read_mesh("a.ply").faces) == 4
    assert get_square_colors("a.ply") == [RED, BLUE]
    Path("a.ply").write_bytes(contents[:-6])
    with pytest.raises(CelwrightError, match="truncated"):
        read_mesh("a.ply")


@pytest.mark.parametrize("encoding", PLY_ENCODINGS)
def test_ply_texnumber_selects_the_texture(encoding):
    def get_face_fields(polygon):
        return f"B{2 * len(polygon)}fi", [2 * len(polygon), *[0.5] * 2 * len(polygon), int(0 not in polygon)]

    write_texture("red map.png", RED)
    write_texture("blue.png", BLUE)
    properties = "property list uchar float texcoord\nproperty int texnumber\n"
    comments = "comment TextureFile Red Map.png\ncomment TextureFile blue.png\n"
    Path("a.ply").write_bytes(encode_ply(encoding, properties, get_face_fields, comments=comments))
    assert get_square_colors("a.ply") == [RED, BLUE]
    assert [path.name for path in list_referenced_files(Path("a.ply"))] == ["red map.png", "blue.png"]


def test_ply_triangle_strips_restart_at_minus_one():
    contents = encode_ply("ascii", polygons=[(3, 0, 2, 1, -1, 2, 1, 5, 4)])
    Path("a.ply").write_bytes(contents.replace(b"element face", b"element tristrips"))
    assert read_mesh("a.ply").faces.tolist() == [[3, 0, 2], [0, 2, 1], [2, 1, 5], [1, 5, 4]]


TEXT_STL = (
    b"solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1.5 0 0\nvertex 0 1e+000 0\nendloop\nendfacet\n"
    b"endsolid a\n"
)
STL_RECORD = struct.pack("<12fH", *[np.nan] * 3, 0, 0, 0, 1.5, 0, 0, 0, 1, 0, 0xFFFF)
STL_VARIANTS = {
    "indefinite normal": TEXT_STL.replace(b"0 0 1\n", b"-1.#IND00 1.#QNAN0 -nan(ind)\n"),
    "no normal": TEXT_STL.replace(b" normal 0 0 1", b""),
    "keyword in name": TEXT_STL.replace(b"solid a", b"solid vertex normal"),
    "upper case": TEXT_STL.upper(),
    "decimal comma": TEXT_STL.replace(b".", b","),
    "text with padding": TEXT_STL + bytes(2000),
    "binary with padding": b"solid a".ljust(80) + struct.pack("<I", 1) + STL_RECORD + b"\xff" * 500,
    "count of zero": bytes(84) + STL_RECORD,
}


@pytest.mark.parametrize("name", STL_VARIANTS)
def test_stl_unused_fields_are_ignored(name):
    Path("a.stl").write_bytes(STL_VARIANTS[name])
    mesh = read_mesh("a.stl")
    assert mesh.points[mesh.faces].tolist() == [[[0, 0, 0], [1.5, 0, 0], [0, 1, 0]]]


def test_gltf_references_are_its_external_buffers_and_images():
    uris = {"buffers": ["my%20data.bin", "data:;base64,"], "images": ["maps/a.png", "missing.png"]}
    Path("a.gltf").write_text(json.dumps({key: [{"uri": uri} for uri in values] for key, values in uris.items()}))
    Path("my data.bin").touch()
    write_texture("maps/a.png", RED)
    assert [path.name for path in list_referenced_files(Path("a.gltf"))] == ["my data.bin", "a.png"]


def write_textured_model():
    write_texture("in/a.png", RED)
    write_obj(path="in/a.obj")
    Path("in/a.mtl").write_text("newmtl left\nmap_Kd a.png\nnewmtl right\nKd 1 0 0\n")


def test_directory_run_detects_a_changed_library_or_texture(cli):
    write_textured_model()
    command = ("draw", "in", "-o", "out/", "--shade", "toon", "--size", 40, "--lines", "none")
    [output] = cli(*command).out
    assert cli(*command, "--overwrite").out == []
    write_texture("in/a.png", BLUE)
    assert "already exists" in "".join(cli(*command).err)
    assert cli(*command, "--overwrite").out == [output]
    assert list(Image.open(output).getpixel((10, 20))) == BLUE
    Path("in/a.mtl").write_text("newmtl left\nmap_Kd a.png\nnewmtl right\nKd 0 0 1\n")
    assert cli(*command, "--overwrite").out == [output]
    assert list(Image.open(output).getpixel((30, 20))) == BLUE


def test_dataset_redraws_pairs_after_a_texture_changes(cli):
    def read_cartoons():
        assert cli("dataset", "in", "-o", "pairs", "--size", 64, "--subdivide", 0).status == 0
        return [path.read_bytes() for path in sorted(Path("pairs/cartoons").iterdir())]

    write_textured_model()
    before = read_cartoons()
    assert read_cartoons() == before
    write_texture("in/a.png", BLUE)
    assert read_cartoons() != before
