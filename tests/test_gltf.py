"""glTF features that change what is visible: sidedness, transparency, extensions and compression."""

import base64
import io
import json

import DracoPy
import numpy as np
import pytest
import trimesh
from PIL import Image, ImageCms

from celwright import CelwrightError, Lighting, MeshDrawer
from celwright.mesh.io.meshopt import apply_filter, decode_buffer_view
from celwright.mesh.io.reader import read_mesh
from tests.shapes import measure_length

RED, BLUE, BLACK, WHITE = [255, 0, 0], [0, 0, 255], [0, 0, 0], [255, 255, 255]
CUBE = trimesh.creation.box((2, 2, 2)).triangles
QUAD = np.array([[[-1, -1, 0], [1, -1, 0], [1, 1, 0]], [[-1, -1, 0], [1, 1, 0], [-1, 1, 0]]], float)
QUAD_UV = QUAD[..., :2].reshape(-1, 2) * (0.5, -0.5) + 0.5
# 120 pixels show -3 to 3, so one unit is 20 pixels.
CAMERA = {"ortho": True, "eye": (0, 0, 3), "target": (0, 0, 0), "fov": 90}


def encode_uri(contents):
    return "data:application/octet-stream;base64," + base64.b64encode(contents).decode()


def encode_png(pixels, **options):
    stream = io.BytesIO()
    Image.fromarray(np.uint8(pixels)).save(stream, "PNG", **options)
    return stream.getvalue()


class GltfBuilder:
    def __init__(self, path):
        self.path, self.tree = path, {"asset": {"version": "2.0"}}

    def add_item(self, collection, **item):
        self.tree.setdefault(collection, []).append(item)
        return len(self.tree[collection]) - 1

    def add_view(self, contents):
        buffer = self.add_item("buffers", uri=encode_uri(contents), byteLength=len(contents))
        return self.add_item("bufferViews", buffer=buffer, byteLength=len(contents))

    def add_accessor(self, values):
        values = np.float32(values)
        view, shape = self.add_view(values.tobytes()), f"VEC{values.shape[1]}"
        return self.add_item("accessors", bufferView=view, count=len(values), componentType=5126, type=shape)

    def add_mesh(self, triangles, rgba=(1, 0, 0, 1), *, png=None, colors=None, node=None, **material):
        attributes, pbr = {"POSITION": self.add_accessor(triangles.reshape(-1, 3))}, {"baseColorFactor": rgba}
        if png:
            texture = {"source": self.add_item("images", uri=encode_uri(png))}
            sampler = self.add_item("samplers", magFilter=9728, wrapS=33071, wrapT=33071)
            pbr["baseColorTexture"] = {"index": self.add_item("textures", sampler=sampler, **texture)}
            attributes["TEXCOORD_0"] = self.add_accessor(QUAD_UV)
        if colors is not None:
            attributes["COLOR_0"] = self.add_accessor(colors)
        index = self.add_item("materials", pbrMetallicRoughness=pbr, **material)
        mesh = self.add_item("meshes", primitives=[{"attributes": attributes, "material": index}])
        return self.add_item("nodes", mesh=mesh, **node or {})

    def write_file(self):
        self.path.write_text(json.dumps(self.tree))
        return self.path

    def draw_view(self, **options):
        drawer = MeshDrawer(self.write_file(), size=120, subdivide=0)
        return drawer.draw(Lighting(tones=1), **{"shade": "toon", **CAMERA, **options})

    def get_color(self, x=0.3, y=0.1, **options):
        image = self.draw_view(lines="none", **options).to_image().convert("RGB")
        return list(image.getpixel((int(60 + 20 * x), int(60 - 20 * y))))


@pytest.fixture
def model(tmp_path):
    return GltfBuilder(tmp_path / "model.gltf")


def test_inverted_hull_shows_only_around_the_model(model):
    model.add_mesh(CUBE)
    model.add_mesh(1.5 * CUBE[:, ::-1], (0, 0, 0, 1))
    assert (model.get_color(), model.get_color(x=1.25)) == (RED, BLACK)


@pytest.mark.parametrize(("is_double_sided", "expected", "line_length"), [(False, RED, 320), (True, BLUE, 480)])
def test_back_face_and_its_lines_are_culled_unless_double_sided(model, is_double_sided, expected, line_length):
    model.add_mesh(2 * QUAD)
    model.add_mesh(QUAD[:, ::-1] + (0, 0, 1), (0, 0, 1, 1), doubleSided=is_double_sided)
    assert model.get_color() == expected
    assert measure_length(model.draw_view(lines="boundaries").strokes) == pytest.approx(line_length, rel=0.03)


def test_camera_inside_a_single_sided_room_sees_its_walls(model):
    model.add_mesh(CUBE[:, ::-1] * (1, 1, 9))
    assert model.get_color(x=2.5, ortho=False) == RED


@pytest.mark.parametrize("scale", [(-1, 1, 1), (-1, -1, 1)])
def test_mirrored_node_keeps_its_front_face(model, scale):
    child = model.add_mesh(QUAD)
    model.add_item("nodes", children=[child], scale=scale)
    assert (model.get_color(), model.get_color(eye=(0, 0, -3))) == (RED, WHITE)


def test_coincident_opposite_faces_keep_both_colors(model):
    model.add_mesh(QUAD)
    model.add_mesh(QUAD[:, ::-1], (0, 0, 1, 1))
    assert (model.get_color(), model.get_color(eye=(0, 0, -3))) == (RED, BLUE)


@pytest.mark.parametrize("reversed_count", [1, 5, 7])
def test_mixed_winding_opens_no_holes(model, reversed_count):
    triangles = CUBE[np.argsort(-CUBE[..., 2].sum(1))]
    triangles[:reversed_count] = triangles[:reversed_count, ::-1].copy()
    model.add_mesh(triangles)
    model.add_mesh(CUBE * 0.9, (0, 0, 1, 1))
    assert [model.get_color(x, y) for x, y in ((0.7, 0), (-0.7, 0))] == [RED, RED]


@pytest.mark.parametrize(
    ("alpha", "material", "expected"),
    [
        (0, {}, BLUE),
        (0, {"alphaMode": "BLEND"}, RED),
        (1 / 3, {"alphaMode": "BLEND"}, [170, 0, 85]),
        (0.4, {"alphaMode": "MASK"}, RED),
        (0.4, {"alphaMode": "MASK", "alphaCutoff": 0.3}, BLUE),
        (1, {"extensions": {"KHR_materials_transmission": {"transmissionFactor": 1}}}, [198, 0, 57]),
    ],
)
@pytest.mark.parametrize("source", ["factor", "vertices", "texture"])
def test_alpha_mode_sets_the_composited_color(model, source, alpha, material, expected):
    rgba = [0, 0, 1, alpha]
    options = {
        "factor": {"rgba": rgba},
        "vertices": {"colors": [rgba] * 6},
        "texture": {"png": encode_png(np.rint([[rgba]] * np.array(255)))},
    }[source]
    model.add_mesh(CUBE / 2)
    model.add_mesh(np.add(QUAD, (0, 0, 1)), **{"rgba": (1, 1, 1, 1)} | options, **material)
    assert model.get_color() == pytest.approx(expected, abs=1)


def test_cutout_is_outlined_instead_of_its_card(model):
    pixels = np.zeros((4, 4, 4))
    pixels[1:3, 1:3] = [*RED, 255]
    model.add_mesh(2 * QUAD, (1, 1, 1, 1), png=encode_png(pixels), alphaMode="MASK")
    assert (model.get_color(), model.get_color(x=1.5)) == (RED, WHITE)
    strokes = model.draw_view().strokes
    assert measure_length(strokes) == pytest.approx(160, rel=0.03)
    assert np.abs(np.concatenate(strokes) - 60).max(1) == pytest.approx(20, abs=1.5)


def test_decal_on_the_same_vertices_opens_no_hole(model):
    model.add_mesh(QUAD, (1, 1, 1, 1), png=encode_png([[[*BLUE, 255], [0, 0, 0, 0]]]), alphaMode="MASK")
    model.add_mesh(QUAD)
    assert model.get_color() == RED


def test_glass_has_an_unbroken_contour(model):
    model.add_mesh(2 * trimesh.creation.icosphere(3).triangles, (0, 0, 1, 0.3), alphaMode="BLEND")
    [stroke] = model.draw_view(lines="contours", ortho=False, eye=(1, 2, 5)).strokes
    assert stroke[0] == pytest.approx(stroke[-1])


def test_texture_profile_and_orientation_are_ignored(model):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    exif = Image.Exif()
    exif[274] = 2
    model.add_mesh(QUAD, (1, 1, 1, 1), png=encode_png([[BLACK, RED]], icc_profile=swapped, exif=exif))
    assert model.get_color() == RED


def test_emissive_color_replaces_a_black_base(model):
    model.add_mesh(QUAD, (0, 0, 0, 1), emissiveFactor=[0, 0, 1])
    assert model.get_color() == BLUE


def test_instances_are_transformed_before_their_node(model):
    columns = {
        "TRANSLATION": [[-2, 0, 0], [2, 0, 0]],
        "ROTATION": [[0, 0, 0, 1], [0, 0, 0.5**0.5, 0.5**0.5]],
        "SCALE": [[1, 1, 1], [-2, 1, 1]],
    }
    instancing = {"attributes": {name: model.add_accessor(values) for name, values in columns.items()}}
    model.add_mesh(QUAD, node={"scale": [0.5, 0.5, 0.5], "extensions": {"EXT_mesh_gpu_instancing": instancing}})
    model.tree["extensionsRequired"] = ["EXT_mesh_gpu_instancing"]
    assert [model.get_color(x, y) for x, y in ((-1, 0), (-1, 0.8), (0, 0), (1, 0.8))] == [RED, WHITE, WHITE, RED]
    model.tree["accessors"][0]["count"] = 11_000_000
    with pytest.raises(CelwrightError, match="22,000,000 triangles"):
        read_mesh(model.write_file())


def test_invisible_node_hides_its_descendants(model):
    model.add_mesh(QUAD)
    child = model.add_mesh(2 * CUBE, (0, 0, 1, 1))
    model.add_item("nodes", children=[child], extensions={"KHR_node_visibility": {"visible": False}})
    assert model.get_color() == RED


def test_unknown_extension_is_rejected_only_if_required(model):
    model.add_mesh(QUAD)
    model.tree["extensionsUsed"] = ["ACME_displacement"]
    assert model.get_color() == RED
    model.tree["extensionsRequired"] = ["KHR_mesh_quantization", "ACME_displacement"]
    with pytest.raises(CelwrightError, match=r"unsupported extension ACME_displacement$"):
        read_mesh(model.write_file())


def test_ktx2_texture_falls_back_to_its_png_or_to_the_base_color(model):
    model.add_mesh(QUAD, (1, 0, 1, 1), png=encode_png([[BLUE]]))
    image = model.add_item("images", uri=encode_uri(b"\xabKTX 20\xbb\r\n\x1a\n"))
    model.tree["textures"][0]["extensions"] = {"KHR_texture_basisu": {"source": image}}
    assert model.get_color() == BLUE
    del model.tree["textures"][0]["source"]
    model.tree["extensionsRequired"] = ["KHR_texture_basisu"]
    with pytest.warns(UserWarning, match="KTX2"):
        assert model.get_color() == [255, 0, 255]


def test_draco_positions_and_colors_are_decoded(model):
    box = trimesh.creation.box((2, 2, 2))
    contents = DracoPy.encode(box.vertices, box.faces, colors=np.tile(np.uint8(BLUE), (8, 1)))
    ids = {item["attribute_type"]: item["unique_id"] for item in DracoPy.decode(contents).attributes}
    draco = {"bufferView": model.add_view(contents), "attributes": {"POSITION": ids[0], "COLOR_0": ids[2]}}
    primitive = {
        "attributes": {
            "POSITION": model.add_item("accessors", count=8, componentType=5126, type="VEC3"),
            "COLOR_0": model.add_item("accessors", count=8, componentType=5121, type="VEC3", normalized=True),
        },
        "indices": model.add_item("accessors", count=36, componentType=5123, type="SCALAR"),
        "extensions": {"KHR_draco_mesh_compression": draco},
    }
    model.add_item("nodes", mesh=model.add_item("meshes", primitives=[primitive]))
    model.tree["extensionsRequired"] = ["KHR_draco_mesh_compression"]
    assert (model.get_color(0.9, 0.9), model.get_color(1.1, 0.9)) == (BLUE, WHITE)


# The meshopt streams below were written by meshoptimizer's encoder from the values that the tests expect.
@pytest.mark.parametrize("extension", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt_buffer_view_is_decoded(model, extension):
    contents = base64.b64decode("ofrqqgAA/wB/fgAAfwAAAAAAAAAAAAAAAAAAAAAAAAAAAAEBAA==")
    model.add_mesh(np.zeros((1, 3, 3)))
    source = model.tree["bufferViews"][model.add_view(contents)]
    model.tree["bufferViews"][0]["extensions"] = {
        extension: source | {"mode": "ATTRIBUTES", "count": 3, "byteStride": 12}
    }
    model.tree["extensionsRequired"] = [extension]
    assert read_mesh(model.write_file()).points.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]


ATTRIBUTES = [[3 * row, 250 * row + row % 3 * 65536, row * row % 7 << 13] for row in range(20)]
INDICES = [0, 1, 2, 2, 1, 3, 4, 5, 6, 2, 3, 7, 300, 9, 1, 9, 300, 10, 10, 300, 9, 0, 1, 2, 2, 1, 5]
VERSION_0 = (
    "oAoGZmZmZmZmZmZmAAAAAAAAAAAACgu7u7u7u7u7u7sAAAAAAAAFCqqqqqoAAAAGAiMiMiMiMiOuAAAAAwAABwBAwH8AgL8/QMB/AIC/P0Dz"
    "AAAAwH+AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=="
)
VERSION_1 = (
    "oamVmgIGZmZmZmZmZg8ABgYGBgILu7u7u7u7uw8ACwsLCwUKqqqqqgAAAAYCIyIyIyIyI64AAAADAgFWBlEVYGURCwAFBgYAAAAAAAAAAAAA"
    "AAAAAAAAAAAAAAAAADI="
)


@pytest.mark.parametrize(
    ("mode", "stream", "expected", "stride"),
    [
        ("ATTRIBUTES", VERSION_0, ATTRIBUTES, 12),
        ("ATTRIBUTES", VERSION_1, ATTRIBUTES, 12),
        ("TRIANGLES", "4fAQ8DD/LgL+H/fYBMUEAAkAdodWZ3iphmWJaJgBaQAA", INDICES, 4),
        ("INDICES", "0QAEBAACCAQEBA4EELEJCB4gAQQAAQIiBAQAAhAAAAAA", INDICES, 4),
    ],
    ids=["version 0", "version 1", "triangles", "indices"],
)
def test_meshopt_stream_is_decoded_and_rejected_if_truncated(mode, stream, expected, stride):
    source = memoryview(base64.b64decode(stream))
    rows = np.frombuffer(decode_buffer_view(source, mode, len(expected), stride, "NONE"), "<u4").reshape(-1, 3)
    for row, expected_row in zip(rows.tolist(), np.reshape(expected, (-1, 3)).tolist(), strict=True):
        rotations = range(3 if mode == "TRIANGLES" else 1)  # the encoder may rotate a triangle
        assert expected_row in [row[start:] + row[:start] for start in rotations]
    with pytest.raises(ValueError, match="meshopt data ends"):
        decode_buffer_view(source[:20], mode, 3000, stride, "NONE")


@pytest.mark.parametrize(
    ("name", "stored", "expected", "tolerance"),
    [
        ("EXPONENTIAL", "001800f400dcfff4", [1.5, -2.25], 0),
        ("QUATERNION", "0000c9060000ff07", [0, 0.6 * 32767, 0, 0.8 * 32767], 16),
        ("COLOR", "597fdaff", [255, 51, 0, 255], 1),
    ],
)
def test_meshopt_filter_is_inverted(name, stored, expected, tolerance):
    elements = np.frombuffer(bytes.fromhex(stored), np.uint8)[None]
    assert apply_filter(elements, name)[0].tolist() == pytest.approx(expected, abs=tolerance)


def test_trimesh_scene_honors_sidedness_and_alpha(model):
    model.add_mesh(CUBE)
    model.add_mesh(1.5 * CUBE[:, ::-1], (0, 0, 0, 1))
    model.add_mesh(2 * CUBE, (0, 0, 1, 0), alphaMode="BLEND")
    model.add_item("scenes", nodes=[0, 1, 2])
    scene = trimesh.load_scene(model.write_file())
    drawing = MeshDrawer(scene, size=120).draw(Lighting(tones=1), shade="toon", **CAMERA)
    assert drawing.fill.rgb[60, 65].tolist() == RED
