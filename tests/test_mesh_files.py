"""Valid and invalid files of each mesh format, through the CLI."""

import base64
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from celwright import MeshDrawer, draw_mesh
from celwright.imgproc.metrics import compute_f_score
from celwright.mesh.io import triangle_count
from celwright.mesh.io.reader import read_mesh
from tests.shapes import FRONT_ORTHO_VIEW, get_ink_mask, make_torus, measure_length

TORUS = trimesh.Trimesh(*make_torus(steps=24))
VIEW = ("--size", 200, "--turn", 30)


def export_torus(kind, **options):
    contents = TORUS.export(file_type=kind, **options)
    return contents.encode() if isinstance(contents, str) else contents


def encode_gltf(arrays, primitive, **tree):
    """Return a glTF file with one mesh, whose accessors are `arrays` in order."""
    component_types, shapes = (
        {"f": 5126, "H": 5123, "B": 5121},
        {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"},
    )
    parts = {
        "buffers": [{"uri": "data:;base64," + base64.b64encode(array.tobytes()).decode()} for array in arrays],
        "bufferViews": [{"buffer": index, "byteLength": array.nbytes} for index, array in enumerate(arrays)],
        "accessors": [
            {
                "bufferView": index,
                "count": len(array),
                "componentType": component_types[array.dtype.char],
                "type": shapes[array.shape[1]],
            }
            for index, array in enumerate(arrays)
        ],
        "meshes": [{"primitives": [primitive], "weights": [0.5]}],
        "nodes": [{"mesh": 0}],
    }
    return json.dumps(parts | tree).encode()


def encode_relative_obj():
    return "".join(
        "v {} {} {}\nv {} {} {}\nv {} {} {}\nf -3 -2 -1\n".format(*face.ravel()) for face in TORUS.triangles
    ).encode()


VALID_FILES = {
    "ring.glb": lambda: export_torus("glb"),
    "ring.gltf": lambda: encode_gltf([np.float32(TORUS.triangles.reshape(-1, 3))], {"attributes": {"POSITION": 0}}),
    "ring.obj": lambda: export_torus("obj"),
    "ring.off": lambda: export_torus("off"),
    "ring.ply": lambda: export_torus("ply"),
    "ring.stl": lambda: export_torus("stl"),
    "text.ply": lambda: export_torus("ply", encoding="ascii"),
    "text.stl": lambda: export_torus("stl_ascii"),
    "ÜPPER 環.OBJ": lambda: export_torus("obj"),
    "really a glb.obj": lambda: export_torus("glb"),
    "solid header.stl": lambda: b"solid \xe9".ljust(80) + export_torus("stl")[80:] + b"\0\0",
    "windows.obj": lambda: b"\xef\xbb\xbf" + export_torus("obj").split(b"\n", 1)[1].replace(b"\n", b"\r\n"),
    "windows.ply": lambda: export_torus("ply", encoding="ascii").replace(b"\n", b"\r\n"),
    "windows.stl": lambda: b"\xef\xbb\xbf" + export_torus("stl_ascii").replace(b"\n", b"\r\n"),
    "windows.off": lambda: b"\xef\xbb\xbf" + export_torus("off").replace(b"\n", b"\r\n"),
    "latin.obj": lambda: b"# caf\xe9\nusemtl \xe9\n" + export_torus("obj").replace(b" ", b"\t"),
    "latin.ply": lambda: export_torus("ply").replace(b"comment", b"comment caf\xe9"),
    "latin.stl": lambda: export_torus("stl_ascii").replace(b"solid", b"solid caf\xe9"),
    "relative.obj": encode_relative_obj,
}
INVALID_FILES = {
    "empty.obj": (lambda: b"", "empty"),
    "words.obj": (lambda: b"nothing to see\n", "contains no mesh"),
    "image.png": (lambda: b"\x89PNG\r\n", "not a mesh file"),
    "model.fbx": (lambda: b"Kaydara FBX Binary  \0", "FBX"),
    "renamed fbx.obj": (lambda: b"Kaydara FBX Binary  \0", "FBX"),
    "cloud.ply": (lambda: trimesh.PointCloud(TORUS.vertices).export(file_type="ply"), "point cloud"),
    "cloud.glb": (lambda: trimesh.PointCloud(TORUS.vertices).export(file_type="glb"), "point cloud"),
    "cloud.obj": (lambda: b"v 0 0 0\nv 1 0 0\n", "point cloud"),
    "cloud.off": (lambda: b"OFF\n2 0 0\n0 0 0\n1 0 0\n", "point cloud"),
    "nan.obj": (lambda: b"v 0 0 0\nv 1 0 0\nv nan 1 0\nf 1 2 3\n", "NaN"),
    "nan.stl": (lambda: export_torus("stl")[:96] + struct.pack("<f", np.nan) + export_torus("stl")[100:], "NaN"),
    "line.obj": (lambda: b"v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "any area"),
    "index.obj": (lambda: b"v 0 0 0\nv 1 0 0\nf 1 2 3\n", "vertex index 2 is out of range [0, 2)"),
    "wide.obj": (lambda: export_torus("obj").decode().encode("utf-16"), "UTF-16"),
    "old.gltf": (lambda: b'{"meshes": {}}', "glTF 1"),
    "huge.stl": (lambda: bytes(80) + struct.pack("<I", 21_000_000), "20 million"),
    "huge.ply": (lambda: b"ply\nelement face 21000000\n", "20 million"),
    "huge.off": (lambda: b"OFF\n3 21000000 0\n", "20 million"),
    "huge.gltf": (
        lambda: encode_gltf([], {"attributes": {"POSITION": 0}}, accessors=[{"count": 63_000_000}]),
        "20 million",
    ),
} | {
    f"partial {name}": (lambda name=name: VALID_FILES[name]()[: len(VALID_FILES[name]()) * 3 // 4], "truncated")
    for name in ("ring.glb", "ring.gltf", "ring.off", "ring.ply", "ring.stl", "text.ply", "text.stl")
}


@pytest.fixture(scope="module")
def expected_ink():
    return get_ink_mask(draw_mesh(TORUS, size=200, turn=30))


@pytest.mark.parametrize("name", VALID_FILES)
def test_every_format_gives_the_same_drawing(cli, expected_ink, name):
    Path(name).write_bytes(VALID_FILES[name]())
    result = cli("draw", name, *VIEW)
    assert (result.status, result.out, result.err) == (0, [f"{name}.lines.png"], [])
    assert compute_f_score(get_ink_mask(Image.open(result.out[0])), expected_ink) > 0.99


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_gives_one_error_line_and_no_output(cli, name):
    contents, cause = INVALID_FILES[name]
    Path(name).write_bytes(contents())
    result = cli("draw", name, "-o", "out.svg")
    assert (result.status, result.out, len(result.err)) == (1, [], 1)
    assert cause in result.err[0].removeprefix(f"celwright: {name}: ")
    assert [path.name for path in Path().iterdir()] == [name]


def test_triangles_of_a_large_text_file_are_counted_without_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr(triangle_count, "MAX_TRIANGLES", 100)
    for name in ("ring.obj", "text.stl"):
        (tmp_path / name).write_bytes(VALID_FILES[name]())
        assert triangle_count.count_min_triangles(tmp_path / name, Path(name).suffix, VALID_FILES[name]()) == len(
            TORUS.faces
        )


CONCAVE = "2 0 0\n2 2 0\n1 0.5 0\n0 2 0\n0 0 0\n"
PLY_HEADER = "ply\nformat ascii 1.0\nelement vertex 5\n" + "".join(f"property float {axis}\n" for axis in "xyz")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.obj", "".join(f"v {line}\n" for line in CONCAVE.splitlines()) + "f 2 3 4 5 1\n"),
        ("a.off", f"OFF\n5 1 0\n{CONCAVE}5 1 2 3 4 0\n"),
        (
            "a.ply",
            f"{PLY_HEADER}element face 1\nproperty list uchar int vertex_indices\nend_header\n{CONCAVE}5 1 2 3 4 0\n",
        ),
    ],
)
def test_concave_face_is_triangulated(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    drawing = draw_mesh(tmp_path / name, shade="toon", **FRONT_ORTHO_VIEW)
    assert drawing.fill.alpha.sum() / 255 == pytest.approx(2.5e4, rel=0.01)
    assert measure_length(drawing.strokes) == pytest.approx(600 + 200 * np.hypot(1, 1.5), rel=0.01)


def write_textured_obj(directory, texture):
    (directory / "maps").mkdir(parents=True)
    Image.new("RGB", (4, 4), (10, 200, 30)).save(directory / "maps" / "my skin.png")
    (directory / "a b.mtl").write_text(f"newmtl skin\nKd 1 0 0\nmap_Kd {texture}\n")
    vertices = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\n"
    (directory / "a.obj").write_text(f"mtllib a b.mtl\n{vertices}usemtl skin\nf 1/1 2/1 3/1\n")


@pytest.mark.parametrize(
    "texture", ["maps/my skin.png", "-s 1 1 1 -clamp on maps\\my skin.png", "C:\\work\\maps\\my skin.png"]
)
def test_obj_texture_path_is_resolved(cli, texture):
    write_textured_obj(Path(), texture)
    assert cli("draw", "a.obj", "--shade", "toon", "--size", 100).err == []
    assert Image.open("a.obj.toon.png").getpixel((30, 70)) == (10, 200, 30)


def test_texture_outside_the_model_directory_is_skipped_with_a_warning(cli):
    write_textured_obj(Path("model"), "../private.png")
    Image.new("RGB", (4, 4), "blue").save("private.png")
    with pytest.warns(UserWarning, match="private.png"):
        draw_mesh("model/a.obj", shade="toon", size=100).save("a.png")
    assert Image.open("a.png").getpixel((30, 70)) == (255, 0, 0)


CORNERS = np.eye(3, dtype=np.float32)


def test_gltf_morphs_and_skins_move_the_vertices(tmp_path):
    inverse_bind = np.float32([[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, -1, 1]])
    arrays = [CORNERS, 2 * CORNERS, np.zeros((3, 4), np.uint8), np.tile(np.float32([1, 0, 0, 0]), (3, 1)), inverse_bind]
    primitive = {"attributes": {"POSITION": 0, "JOINTS_0": 2, "WEIGHTS_0": 3}, "targets": [{"POSITION": 1}]}
    quarter_turn = {"rotation": [0, 0, 0.5**0.5, 0.5**0.5], "translation": [5, 0, 0]}
    nodes = [{"mesh": 0, "skin": 0, "scale": [9, 9, 9]}, quarter_turn]
    (tmp_path / "a.gltf").write_bytes(
        encode_gltf(arrays, primitive, nodes=nodes, skins=[{"joints": [1], "inverseBindMatrices": 4}])
    )
    assert MeshDrawer(tmp_path / "a.gltf", raw=True).vertices == pytest.approx(
        np.array([[5, 2, -1], [3, 0, -1], [5, 0, 1]])
    )


def test_gltf_colors_are_linear_and_texture_coordinates_are_transformed(tmp_path):
    Image.new("RGB", (2, 2)).save(tmp_path / "my map.png")
    transform = {"KHR_texture_transform": {"offset": [0, 1], "scale": [2, 2], "rotation": np.pi / 2}}
    surface = {"baseColorFactor": [0.2159, 1, 0, 1], "baseColorTexture": {"index": 0, "extensions": transform}}
    tree = {
        "materials": [{"pbrMetallicRoughness": surface}],
        "textures": [{"source": 0}],
        "images": [{"uri": "my%20map.png"}],
    }
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "material": 0}
    (tmp_path / "a.gltf").write_bytes(encode_gltf([CORNERS, CORNERS[:, :2]], primitive, **tree))
    material = read_mesh(tmp_path / "a.gltf").material
    assert (material.colors[0] * 255).round().tolist() == [128, 255, 0]
    assert material.uv_opacities == pytest.approx(np.array([[0, -1, 1], [2, 1, 1], [0, 1, 1]]), abs=1e-6)
    assert material.texture_indices.tolist() == [0, 0, 0]


def test_directory_run_continues_after_an_invalid_mesh_and_overwrites_nothing(cli):
    Path("in/deep").mkdir(parents=True)
    for name, contents in (("a.glb", export_torus("glb")), ("a.stl", export_torus("stl")), ("deep/b.obj", b"")):
        Path("in", name).write_bytes(contents)
    command = ("draw", "in", "-o", "out/", "--format", "svg", "--eye", "-9,2,9", "--size", 100)
    result = cli(*command)
    assert (result.status, result.out, len(result.err)) == (1, ["out/a.glb.lines.svg", "out/a.stl.lines.svg"], 1)
    assert [("already exists" in line) for line in cli(*command, "--width", 3).err] == [True, True, False]
    assert cli("draw", "in", "--lines", "outlines").status == cli("draw", "in/a.glb", "-o", "a.psd").status == 2


def test_obj_reads_several_libraries_and_warns_of_invalid_ones(cli):
    write_textured_obj(Path(), "-s 4 2 1 -o 0.5 0 0 my skin.png")
    Path("a b.mtl").rename("maps/a.mtl")
    Path("b.mtl").write_text("newmtl blue\nKd 0 0 1\n")
    Path("c.mtl").write_text("newmtl comma\nKd 0,8 0 1\n")
    faces = "usemtl skin\nf 1/1 2/1 3/1\nf 1 2 4\nusemtl blue\nf 1 3 4\nusemtl comma\nf 2 3 4\n"
    Path("a.obj").write_text(f"mtllib maps/a.mtl b.mtl c.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 1 1\n{faces}")
    with pytest.warns(UserWarning) as caught:
        material = read_mesh("a.obj").material
    assert material.colors[material.corners[:3, 0]].tolist() == [[1, 1, 1], [1, 0, 0], [0, 0, 1]]
    assert (material.uv_opacities[0].tolist(), material.texture_indices[0]) == ([4.5, -1, 1], 0)
    assert "c.mtl is damaged" in str(caught[0].message) and "material comma" in str(caught[1].message)


@pytest.mark.parametrize("prefix", ["", "diffuse_"])
def test_ply_with_texture_coordinates_keeps_its_colors(tmp_path, prefix):
    header = PLY_HEADER + "property float s\nproperty float t\n"
    header += "".join(f"property uchar {prefix}{name}\n" for name in ("red", "green", "blue"))
    header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    (tmp_path / "a.ply").write_text(header + CONCAVE.replace("\n", " 0 1 255 0 51\n") + "3 0 1 2\n")
    assert read_mesh(tmp_path / "a.ply").material.colors[0] == pytest.approx([1, 0, 0.2])
