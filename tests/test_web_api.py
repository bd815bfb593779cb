"""The page's HTTP API, on a real server."""

import io
import json
import os
import signal
import socket
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from urllib.parse import unquote

import httpx
import numpy as np
import pytest
from PIL import Image

import celwright
from celwright.inference.model import Model
from celwright.media.image_reader import VIDEO_SUFFIXES
from celwright.media.video.detection import ANIMATION_SUFFIXES
from celwright.web.app import MAX_CONCURRENCY, MAX_UPLOAD_BYTES
from celwright.web.archives import MAX_EXTRACTED_BYTES, MAX_EXTRACTED_FILES
from celwright.web.responses import make_file_response
from celwright.web.uploads import MAX_STORE_ITEMS, Upload, UploadStore
from support.command import CELWRIGHT_COMMAND
from support.images import EXAMPLES, abs_difference
from support.video import make_pan_frames, read_video, write_video
from tests.odd_files import PHOTO
from tests.web_files import TEXTURED_OBJ_FILES, make_damaged_clip, make_zip


@pytest.fixture
def client(server):
    with httpx.Client(base_url=f"{server.address}api/", timeout=120, trust_env=False) as client:
        yield client
    assert not list(server.temporary.glob("celwright-*"))


def upload_file(client, source, name="photo.png"):
    if isinstance(source, Image.Image):
        source.save(stream := io.BytesIO(), "PNG")
        source = stream.getvalue()
    return client.post("uploads", params={"name": name}, content=source).json()["id"]


def decode_image(response):
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content))


def wait_for_video(client, job):
    while (status := client.get(f"videos/{job}").json())["state"] == "running":
        time.sleep(0.05)
    return status


def test_responses_match_the_library(client):
    photo, reference = (
        upload_file(client, PHOTO),
        upload_file(client, (house := EXAMPLES / "references/house.png").read_bytes()),
    )
    cartoon = decode_image(client.get("cartoon", params={"photo": photo, "reference": reference, "ink": 1.5}))
    assert abs_difference(cartoon, celwright.cartoonize(PHOTO, house, ink=1.5)).max() <= 1
    for ink in (0, 2):  # the second reuses the cached layers of the first
        preview = decode_image(client.get("cartoon", params={"photo": photo, "size": "preview", "ink": ink}))
        assert abs_difference(preview, celwright.cartoonize(PHOTO, ink=ink)).max() <= 1
    lines = client.get("lines", params={"cartoon": photo, "format": "svg", "page": "a4"})
    assert lines.text == celwright.extract_lines(PHOTO, page="a4").to_svg()
    coloring_page = client.get("lines", params={"cartoon": photo, "format": "pdf", "closed": True})
    assert coloring_page.content == celwright.extract_lines(PHOTO, closed=True).to_pdf()
    mesh = upload_file(client, (cow := EXAMPLES / "meshes/cow.off").read_bytes(), "cow.off")
    actual = decode_image(client.get("mesh", params={"mesh": mesh, "turn": 40, "size": 128}))
    assert np.array_equal(actual, celwright.draw_mesh(cow, turn=40, size=128).to_image())


def test_scale_matches_the_library(client):
    photo = upload_file(client, PHOTO)
    cartoon = decode_image(client.get("cartoon", params={"photo": photo, "scale": 0.5}))
    assert abs_difference(cartoon, celwright.cartoonize(PHOTO, scale=0.5)).max() <= 1
    lines = decode_image(client.get("lines", params={"cartoon": photo, "scale": "native"}))
    assert np.array_equal(lines, celwright.extract_lines(PHOTO, scale="native").to_image())


def test_drafts_of_all_sliders_reuse_three_runs_of_the_network(in_process_client, monkeypatch):
    def request_draft(**options):
        return decode_image(client.get("cartoon", params=query | options))

    client, predict, strengths = in_process_client, Model.predict, []
    client.base_url = client.base_url.join("/api/")
    photo = PHOTO.resize((64, 48)).convert("RGBA")
    photo.paste(0, (0, 0, 16, 48))
    query = {"photo": upload_file(client, photo), "size": "draft", "background": "transparent"}
    options = {"model": "fast", "scale": 3, "background": "transparent"}
    expected = [celwright.cartoonize(photo, strength=value, border=6, **options) for value in (0, 0.7, 1.5)]
    monkeypatch.setattr(Model, "predict", lambda *a, **k: strengths.append(k["strength"].item()) or predict(*a, **k))
    request_draft(ink=2, color=0)
    for index, strength in enumerate((0, 0.7, 1.5)):
        draft = request_draft(strength=strength, border=6)
        errors = [abs_difference(draft, image)[np.asarray(image)[..., 3] > 0].mean() for image in expected]
        assert (np.argmin(errors), min(errors) < 4) == (index, True), errors
    assert len(strengths) == len(set(strengths)) == 3


def test_mesh_draft_is_the_drawing_at_a_reduced_size(client):
    mesh = upload_file(client, (EXAMPLES / "meshes/coupling.off").read_bytes(), "coupling.off")
    query = {"mesh": mesh, "size": "1600x784", "eye": (1, 2, 3), "target": (0, 0, 0), "width": 6}
    exact, draft = (decode_image(client.get("mesh", params=query | {"draft": flag})) for flag in (False, True))
    assert draft.size == (800, 392)
    assert abs_difference(draft, exact.reduce(2)).mean() < 0.1 * (255 - np.mean(exact))


def test_mesh_turntable_and_size_limit(client, tmp_path):
    mesh, options = tmp_path / "a.obj", {"size": "48x32", "shade": "normals", "controlnet": True, "turntable": 3}
    mesh.write_bytes(b"v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
    celwright.draw_mesh(mesh, **options).save(tmp_path / "a.gif")
    query = options | {"mesh": upload_file(client, mesh.read_bytes(), mesh.name), "format": "gif"}
    assert client.get("mesh", params=query).content == (tmp_path / "a.gif").read_bytes()
    for excess in ({"size": "48x2049"}, {"turntable": 121}):
        assert client.get("mesh", params=query | excess).status_code == 422


def test_reference_replaces_style_unless_blended(client):
    photo, reference = upload_file(client, PHOTO), PHOTO.rotate(90).convert("L")
    query = {"photo": photo, "style": ["comic", "dusk"], "reference": upload_file(client, reference), "model": "fast"}
    for blend, styles in ((False, reference), (True, ["comic", "dusk", reference])):
        actual = decode_image(client.get("cartoon", params=query | {"blend": blend}))
        assert abs_difference(actual, celwright.cartoonize(PHOTO, styles, model="fast")).max() <= 1


@pytest.mark.parametrize("suffix", ["svg", "psd"])
def test_cartoon_formats_match_the_library(client, tmp_path, suffix):
    photo, options = PHOTO.reduce(3), {"colors": 5, "model": "fast"}
    response = client.get("cartoon", params={"photo": upload_file(client, photo), "format": suffix, **options})
    assert response.content == celwright.cartoonize(photo, output=tmp_path / f"a.{suffix}", **options).read_bytes()


def request_zipped_mesh(client, archive):
    mesh = upload_file(client, archive, "model.zip")
    return client.get("mesh", params={"mesh": mesh, "size": 32, "shade": "toon"})


@pytest.mark.parametrize(
    "directories", [("", "", ""), ("a/source/", "a/source/", "a/textures/"), ("../../", "/", "C:/x/../../")], ids=str
)
def test_zipped_mesh_finds_its_files_and_writes_only_inside_its_directory(client, server, directories):
    files = {path + name: data for path, (name, data) in zip(directories, TEXTURED_OBJ_FILES.items(), strict=True)}
    response = request_zipped_mesh(client, make_zip(files))
    red, green, _ = decode_image(response).getpixel((16, 16))
    assert (red > 150, green < 40, "celwright-warnings" in response.headers) == (True, True, False)
    assert not [*server.temporary.rglob("quad.*"), *server.temporary.parent.glob("quad.*")]


def test_zipped_mesh_cannot_reference_a_file_outside_its_upload(client, server, tmp_path):
    (outside := tmp_path / "quad.mtl").write_bytes(TEXTURED_OBJ_FILES["quad.mtl"])
    obj = TEXTURED_OBJ_FILES["quad.obj"].replace(b"quad.mtl", bytes(outside))
    response = request_zipped_mesh(client, make_zip({"quad.obj": obj}))
    expected = f"quad.obj: needs {outside}, which is not in its directory; drawn without it"
    assert json.loads(response.headers["celwright-warnings"]) == [expected]


def declare_size(archive, byte_count):
    """Set the uncompressed size of the first member in the central directory."""
    offset = archive.index(b"PK\x01\x02") + 24
    return archive[:offset] + byte_count.to_bytes(4, "little") + archive[offset + 4 :]


@pytest.mark.parametrize(
    ("make_archive", "cause"),
    [
        (lambda: declare_size(make_zip({"a.obj": b"v"}), MAX_EXTRACTED_BYTES + 1), "its contents are over the limit"),
        (lambda: make_zip({f"{i}.obj": b"" for i in range(MAX_EXTRACTED_FILES + 1)}), "its contents are over the"),
        (lambda: make_zip({"a.obj": b"v"}, zipfile.ZIP_BZIP2), "is encrypted, or not compressed with Deflate"),
        (lambda: make_zip(TEXTURED_OBJ_FILES)[:-30], "not a ZIP file, or damaged"),
        (lambda: make_zip({"notes.txt": b"x"}), "holds no mesh file"),
    ],
)
def test_unusable_zip_is_rejected_with_its_cause(client, make_archive, cause):
    response = request_zipped_mesh(client, make_archive())
    assert (response.status_code, response.json()["detail"].startswith(f"model.zip: {cause}")) == (422, True)


def test_video_reports_progress_and_limits_concurrency(client, tmp_path):
    clip = upload_file(client, write_video(tmp_path / "in.mp4", make_pan_frames(30)).read_bytes(), "in.mp4")
    job = client.post("videos", params={"clip": clip}).json()["id"]
    assert client.post("videos", params={"clip": clip}).status_code == 429
    assert client.post("videos", params={"clip": clip, "id": job}).json() == {"id": job}  # a retry
    assert wait_for_video(client, job) | {"frames_a_second": 0} == {
        "state": "done", "frames_done": 30, "frames": 30, "frames_a_second": 0, "error": None,
    }  # fmt: skip
    (tmp_path / "out.mp4").write_bytes(client.get(f"videos/{job}/result").content)
    assert len(read_video(tmp_path / "out.mp4")[0]) == 30
    job = client.post("videos", params={"clip": clip}).json()["id"]
    client.delete(f"videos/{job}")
    assert (wait_for_video(client, job)["error"], client.get(f"videos/{job}/result").status_code) == ("cancelled", 409)


def test_decoder_warning_comes_with_the_frame_and_the_result(client, tmp_path):
    clip = upload_file(client, make_damaged_clip(tmp_path), "in.ts")
    job = client.post("videos", params={"clip": clip, "scale": 0.5, "format": "gif"}).json()["id"]
    wait_for_video(client, job)
    for response in map(client.get, (f"uploads/{clip}/frame", f"videos/{job}/result")):
        expected = ["in.ts: the decoder concealed damage in a video frame"]
        assert json.loads(response.headers["celwright-warnings"]) == expected
    assert decode_image(response).n_frames == 3


@pytest.mark.parametrize(
    "headers",
    [{"Host": host} for host in ("example.test", "127.0.0.1.example.test", "localhost@example.test")]
    + [{"Origin": origin} for origin in ("http://example.test", "null", "http://127.0.0.1:1")],
    ids=str,
)
def test_foreign_host_or_origin_is_rejected(client, server, headers):
    assert client.post("uploads", content=b"x", headers=headers).status_code == 403
    assert client.get(server.address, headers=headers).status_code == 403
    assert server.address.startswith("http://127.0.0.1:")


@pytest.mark.parametrize("option", ["style", "reference", "photo", "model"])
def test_options_reject_paths(client, option):
    query = {"photo": upload_file(client, PHOTO), option: str(EXAMPLES / "cat.jpg")}
    assert client.get("cartoon", params=query).status_code in (404, 422)


def test_oversized_upload_is_rejected_by_header_or_while_streaming(client, server):
    with socket.create_connection(("127.0.0.1", httpx.URL(server.address).port)) as connection:
        connection.sendall(b"POST /api/uploads HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
        assert b" 413 " in connection.recv(100)
    response = client.post("uploads", content=(bytes(10**7) for _ in range(MAX_UPLOAD_BYTES // 10**7 + 1)))
    assert (response.status_code, "limit of 200 MB" in response.text) == (413, True)


def test_file_name_is_escaped_in_headers(client):
    name = 'a"; b\r\nSet-Cookie: é<img>'
    response = client.get("lines", params={"cartoon": upload_file(client, PHOTO, f"../{name}.png")})
    assert "set-cookie" not in response.headers
    assert (
        unquote(response.headers["content-disposition"].removeprefix("inline; filename*=UTF-8''"))
        == f"{name}.lines.png"
    )


@pytest.mark.parametrize(("job", "option"), [("cartoon", "photo"), ("lines", "cartoon"), ("mesh", "mesh")])
def test_error_names_the_uploaded_file(client, job, option):
    response = client.get(job, params={option: upload_file(client, b"nonsense", "mine.dat")})
    assert (response.status_code, response.json()["detail"].startswith("mine.dat: not a")) == (422, True)


def test_requests_over_the_concurrency_limit_get_429_and_the_rest_their_own_image(in_process_client, monkeypatch):
    def respond_when_released(*args):
        assert release.wait(60)
        return make_file_response(*args)

    def request_cartoon(upload_id):
        return client.get("cartoon", params={"photo": upload_id})

    client, release = in_process_client, threading.Event()
    client.base_url = client.base_url.join("/api/")
    monkeypatch.setattr("celwright.web.cartoons.make_file_response", respond_when_released)
    photos = [Image.new("RGB", (90 + index, 90), (12 * index, 90, 240 - 12 * index)) for index in range(20)]
    upload_ids = [upload_file(client, photo) for photo in photos]
    with ThreadPoolExecutor(20) as pool:
        futures = [pool.submit(request_cartoon, upload_id) for upload_id in upload_ids]
        try:
            rejected = list(islice(as_completed(futures, timeout=30), 20 - MAX_CONCURRENCY))
        finally:
            release.set()
    assert {future.result().status_code for future in rejected} == {429}
    for photo, future in zip(photos, futures, strict=True):
        if future not in rejected:
            assert abs_difference(decode_image(future.result()), celwright.cartoonize(photo)).max() <= 1
    assert request_cartoon(upload_ids[0]).status_code == 200  # the limiter was released


@pytest.mark.skipif(os.name == "nt", reason="needs SIGINT")
def test_ctrl_c_exits_during_a_stalled_upload():
    command = [*CELWRIGHT_COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = httpx.URL(process.stdout.readline().strip()).port
            with socket.create_connection(("127.0.0.1", port)) as connection:
                headers = "Host: localhost\r\nContent-Length: 1000\r\nExpect: 100-continue"
                connection.sendall(f"POST /api/uploads HTTP/1.1\r\n{headers}\r\n\r\n".encode())
                assert b" 100 " in connection.recv(100)  # the handler is reading the body
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=20) == ("", "")
        finally:
            process.kill()


def test_capabilities_list_every_readable_clip_extension(client):
    assert set(client.get("capabilities").json()["suffixes"]["clip"]) == VIDEO_SUFFIXES | ANIMATION_SUFFIXES
    for suffix in VIDEO_SUFFIXES:
        with Upload(f"clip{suffix}", b"").write_temporary_file() as path:
            assert path.suffix == suffix


def test_openapi_lists_the_routes(client, server):
    paths = client.get(f"{server.address}openapi.json").json()["paths"]
    assert {"/api/uploads", "/api/cartoon", "/api/lines", "/api/mesh", "/api/videos"} <= set(paths)


def test_least_recently_used_upload_is_evicted():
    store = UploadStore()
    used, unused = (store.add(Upload(name, b"")) for name in ("used", "unused"))
    for _ in range(MAX_STORE_ITEMS - 1):
        assert store.get(used, Upload).name == "used"
        store.add(Upload("other", b""))
    with pytest.raises(Exception, match="evicted"):
        store.get(unused, Upload)


def test_port_in_use_prints_one_error_line(cli, server):
    result = cli("serve", "--port", httpx.URL(server.address).port)
    assert (result.status, len(result.err)) == (1, 1)
