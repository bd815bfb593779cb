"""The page, driven in headless Chromium against a server in this process."""

import io
import re
import threading
import zipfile
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
import trimesh
from axe_playwright_python.sync_playwright import Axe
from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright

import celwright
from celwright.cartoon.outputs import segmentation
from celwright.cartoon.outputs.subject import Masks
from celwright.temporal.converter import MediaConverter
from support.images import abs_difference, load_example
from support.server import CHROMIUM, run_in_process_server
from support.video import make_pan_frames, read_video, write_video
from tests.web_files import TEXTURED_OBJ_FILES, encode_png, make_damaged_clip, make_zip

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on the PATH")
expect.set_options(timeout=60_000)
PHOTO, REFERENCE = (Image.fromarray(load_example(name, (64, 48))) for name in ("astronaut.jpg", "coffee.jpg"))
PHONE = {"width": 390, "height": 844}


@pytest.fixture(scope="module")
def shared_page():
    """One page for all tests, since a new renderer process costs more than most of them."""
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(60_000)
        yield page


@pytest.fixture
def server():
    """Each test has its own port, and therefore its own origin and IndexedDB."""
    with ExitStack() as stack:
        address = stack.enter_context(run_in_process_server())
        port = urlsplit(address).port
        yield SimpleNamespace(
            address=address, stop=stack.close, start=lambda: stack.enter_context(run_in_process_server(port))
        )


@pytest.fixture
def page(shared_page, server):
    page, errors = shared_page, []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "request": lambda request: server.address in request.url or errors.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.set_viewport_size({"width": 900, "height": 600})
    page.goto(server.address)
    yield page
    page.goto("about:blank")
    page.unroute_all(behavior="ignoreErrors")
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not errors


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", make_pan_frames(6, (47, 33)), pixels="yuv444p", sounds=["aac"])


@pytest.fixture
def conversions(monkeypatch):
    """Holds each video conversion at frame 2 until `release` is set, and counts them."""
    control, convert = SimpleNamespace(release=threading.Event(), count=0), MediaConverter.convert

    def convert_when_released(self, source, target, overwrite=False, progress=None):
        control.count += 1
        while not control.release.wait(0.05):
            progress(2, 6)
        return convert(self, source, target, overwrite, progress)

    monkeypatch.setattr(MediaConverter, "convert", convert_when_released)
    return control


def make_payload(name, contents):
    buffer = encode_png(contents) if isinstance(contents, Image.Image) else contents
    return {"name": name, "mimeType": "application/octet-stream", "buffer": buffer}


def choose_files(page, files):
    """`files` maps names to images or bytes."""
    picker = page.locator(":is(.file, .welcome) [type=file]").first
    picker.set_input_files([make_payload(*item) for item in files.items()])


def select_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tabpanel", name=name)).to_be_visible()


def wait_until_idle(page):
    expect(page.locator("[data-saved=true] [data-busy=false] .badge[data-exact=true]").first).to_be_visible()


def open_files(page, tab, files):
    select_tab(page, tab)
    choose_files(page, files)
    wait_until_idle(page)


def drop_paths(page, target, *paths):
    """A drop from the operating system, which unlike a synthetic event can hold a directory."""
    box, session = target.bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 9, "y": box["y"] + 9, "data": data})


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def download_file(page, button="Download"):
    with page.expect_download() as download_info:
        get_button(page, button).press("Enter")
    return download_info.value.suggested_filename, Path(download_info.value.path())


def download_image(page):
    return Image.open(download_file(page)[1])


def hold_requests(page, pattern):
    """Return a list that collects the routes of matching requests, which wait until they are continued."""
    routes = []
    page.route(re.compile(pattern), lambda route: routes.append(route))
    return routes


def hold_background_requests(page):
    """Hold the first prefetch, and so the style thumbnails that follow it. Each of them runs the network."""
    hold_requests(page, "strength=0.5&")


def pop_held_request(page, routes):
    for _ in range(1200):
        if routes:
            return routes.pop()
        page.wait_for_timeout(50)
    raise TimeoutError("no request was held")


def fail_once(page, pattern):
    page.route(re.compile(pattern), lambda route: route.abort(), times=1)


def test_blend_with_reference_survives_reload_and_restart(page, server):
    name = "<b>é & co.png"
    open_files(page, "Cartoon", {name: PHOTO})
    expect(page.locator(".styles img")).to_have_count(len(celwright.styles()))
    page.get_by_role("radio", name="comic").check()
    page.get_by_label("Blend several").check()
    page.get_by_label("your own").set_input_files(make_payload("mine.png", REFERENCE))
    expect(page.get_by_role("checkbox", name="mine.png")).to_be_checked()
    wait_until_idle(page)
    page.reload()
    expect(page.locator(".file .name")).to_have_text(name)
    page.get_by_label("Color", exact=True).fill("0.5")  # so that the page holds ids that the restart invalidates
    wait_until_idle(page)

    server.stop()
    page.get_by_label("Ink").press("Home")
    expect(page.get_by_text("is not answering")).to_be_visible()
    server.start()
    wait_until_idle(page)
    expect(page.locator(".caption")).to_have_text("comic + mine.png · Ink: 0 · Color: 0.5")
    expect(page.locator(".offline, .error")).to_have_count(0)
    file_name, path = download_file(page)
    expected = celwright.cartoonize(PHOTO, ["comic", REFERENCE], ink=0, color=0.5)
    assert file_name.endswith("é & co.cartoon.png")
    assert abs_difference(Image.open(path), expected).max() <= 1


def test_draft_is_marked_and_an_outdated_result_is_dropped(page):
    with page.expect_response(re.compile("strength=1.5.*size=draft")):  # the prefetch
        open_files(page, "Cartoon", {"a.png": PHOTO})
    exact_requests = hold_requests(page, r"api/cartoon\?(?!.*size=)")
    page.get_by_label("Ink").press("Home")
    outdated = pop_held_request(page, exact_requests)
    page.get_by_label("Ink").press("End")
    expect(page.locator(".toolbar")).to_contain_text("Draftcel · Ink: 2")
    outdated.continue_()
    current = pop_held_request(page, exact_requests)
    expect(page.locator(".toolbar")).to_contain_text("Draftcel · Ink: 2")
    current.continue_()
    expect(page.locator(".toolbar")).to_contain_text("PNGcel · Ink: 2")
    page.unroute_all()
    for suffix, badge, signature in (("ora", "ORA preview", b"image/openraster"), ("webp", "WebP", b"WEBP")):
        page.get_by_label("Format").select_option(suffix)
        expect(page.locator(".badge")).to_have_text(badge)
        file_name, path = download_file(page)
        assert (file_name, signature in path.read_bytes()[:60]) == (f"a.cartoon.{suffix}", True)


def test_sticker_model_is_downloaded_only_on_request(page, monkeypatch):
    def predict_masks(points, box):
        """A square around the first point."""
        rows, columns = np.indices((64, 64)) / 64
        x, y = points[0] if len(points) else (0.5, 0.5)
        return Masks(np.float32([np.where(np.maximum(abs(columns - x), abs(rows - y)) < 0.2, 8, -8)]), np.ones(1))

    hold_background_requests(page)
    downloads = []
    monkeypatch.setattr("celwright.web.app.load_segmenter", downloads.append)
    monkeypatch.setattr("celwright.web.segmenter.is_segmenter_cached", lambda: bool(downloads))
    monkeypatch.setattr(segmentation, "open_predictor", lambda *_: downloads[0] and nullcontext(predict_masks))
    open_files(page, "Cartoon", {"a.png": PHOTO})
    page.get_by_label("Sticker").check()
    page.get_by_role("button", name="Click what to keep").press("ArrowLeft")
    expect(page.get_by_role("alert")).to_contain_text("150 MB from Hugging Face")
    assert downloads == []
    get_button(page, "Download model").click()
    wait_until_idle(page)
    expected = celwright.cartoonize(PHOTO, background="transparent", border=12, subject=(28, 24))
    assert (len(downloads), abs_difference(download_image(page), expected).max()) == (1, 0)


def test_last_file_wins_and_errors_stay_until_closed(page):
    open_files(page, "Lines", {"first.png": PHOTO})
    page.get_by_role("slider", name="Compare").press("End")
    expect(page.locator(".before")).to_have_css("clip-path", "inset(0px 0% 0px 0px)")
    uploads = hold_requests(page, "name=large")
    choose_files(page, {"large.png": PHOTO})
    large = pop_held_request(page, uploads)
    previews = hold_requests(page, "api/lines")
    choose_files(page, {"small.png": REFERENCE})
    preview = pop_held_request(page, previews)
    large.continue_()

    choose_files(page, {"<i> (1).png": encode_png(PHOTO)[:-900]})
    message = page.locator(".error p")
    expect(message).to_have_text("<i> (1).png: truncated or damaged image")
    preview.continue_()
    page.unroute_all()
    wait_until_idle(page)
    expect(page.locator(".file .name")).to_have_text("small.png")
    expect(page.get_by_role("slider", name="Compare")).to_have_attribute("aria-valuenow", "0")
    box = message.bounding_box()
    assert box["y"] + box["height"] <= page.locator(".viewport").bounding_box()["y"]
    get_button(page, "Close").click()
    expect(message).to_have_count(0)


def test_svg_preview_is_the_download_and_double_click_saves_once(page):
    page.get_by_role("tab", name="Cartoon").press("ArrowRight")
    expect(page.get_by_role("tabpanel", name="Lines")).to_be_visible()
    paste_script = """(bytes) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "a.png"));
        document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    page.evaluate(paste_script, list(encode_png(PHOTO)))
    page.get_by_role("radio", name="None").check()
    page.get_by_label("Page", exact=True).select_option("a4")
    with page.expect_request(re.compile("format=svg")):
        page.get_by_label("Format").select_option("svg")
    expect(page.locator(".badge")).to_have_text("SVG")
    get_button(page, "100%").click()
    assert page.locator(".result").bounding_box()["width"] == pytest.approx(210 / 25.4 * 96, abs=1)
    expect(page.locator(".result")).to_have_css("background-image", re.compile("repeating-conic-gradient"))

    hold_requests(page, "api/")  # so the download can only be the displayed file
    downloads = []
    page.on("download", listener := lambda download: downloads.append(download))
    get_button(page, "Download").dblclick()
    file_name, path = download_file(page)
    page.wait_for_timeout(300)
    page.remove_listener("download", listener)
    assert (len(downloads), file_name) == (2, "a.lines.svg")
    assert path.read_text() == celwright.extract_lines(PHOTO, background="transparent", page="a4").to_svg()


def test_dropped_directory_gives_a_zip_and_only_one_tile_takes_a_reference(page, tmp_path):
    hold_background_requests(page)
    (tmp_path / "trip/day 2").mkdir(parents=True)
    PHOTO.save(tmp_path / "trip/a.png")
    REFERENCE.save(tmp_path / "trip/day 2/a.png")
    (tmp_path / "trip/notes.txt").write_text("notes")
    expect(page.get_by_role("tabpanel")).to_be_visible()
    drop_paths(page, page.locator("header"), tmp_path / "trip")
    expect(page.get_by_role("alert")).to_contain_text("which are not images: notes.txt")
    with zipfile.ZipFile(download_file(page, "ZIP of 2")[1]) as archive:
        assert archive.namelist() == ["a.cartoon.png", "a-2.cartoon.png"]
        second = Image.open(io.BytesIO(archive.read("a-2.cartoon.png")))
    assert abs_difference(second, celwright.cartoonize(REFERENCE)).max() <= 1

    PHOTO.save(tmp_path / "other.png")
    drop_paths(page, page.get_by_role("radio", name="anime"), tmp_path / "other.png")
    expect(page.locator(".file .name")).to_have_text("other.png")
    Image.new("RGBA", (32, 32)).save(tmp_path / "empty.png")
    page.locator(".add-reference").scroll_into_view_if_needed()
    drop_paths(page, page.locator(".add-reference"), tmp_path / "empty.png")
    expect(page.get_by_role("alert")).to_contain_text("empty.png: is fully transparent")
    expect(page.get_by_role("radio", name="cel")).to_be_checked()


def test_mesh_asks_for_its_missing_files(page, tmp_path):
    def add_file(name, contents):
        page.get_by_label("Add files").set_input_files(make_payload(name, contents))

    alert, (obj, library, texture) = page.get_by_role("alert"), TEXTURED_OBJ_FILES.items()
    choose_files(page, dict([obj]))  # on the Cartoon tab
    expect(alert).to_contain_text("quad.obj: needs quad.mtl; add that file")
    choose_files(page, {"quad.zip": make_zip({f"model/{name}": contents for name, contents in (obj, library)})})
    expect(alert).to_contain_text("quad.obj: needs maps/red (1).png; add that file")
    add_file(texture[0], texture[1][:-30])
    expect(alert).to_have_text("quad.obj: has a damaged texture; drawn without it")
    choose_files(page, TEXTURED_OBJ_FILES)
    expect(alert).to_be_empty()
    page.get_by_role("radio", name="Toon").check()
    red, green, _ = download_image(page).getpixel((512, 512))
    assert (red > 150, green < 40) == (True, True)

    gltf_files = trimesh.creation.box().export(file_type="gltf", merge_buffers=True)
    choose_files(page, {"box.gltf": gltf_files.pop("model.gltf")})
    [(buffer_name, buffer)] = gltf_files.items()
    expect(alert).to_contain_text(f"box.gltf: needs {buffer_name}; add that file")
    add_file(buffer_name, buffer)
    expect(page.locator(".file .name")).to_have_text("box.gltf + 1 more")
    expect(alert).to_be_empty()
    page.get_by_text("Kinds of line").click()
    page.get_by_label("Markings").check()
    expect(alert).to_contain_text("has no markings in this view; markings are borders between colors")


def test_mesh_view_by_drag_keys_presets_and_pinch(page, tmp_path):
    def expect_angles(turn, tilt):
        expect(page.get_by_label("Turn in degrees")).to_have_value(turn)
        expect(page.get_by_label("Tilt in degrees")).to_have_value(tilt)

    trimesh.creation.box((1, 2, 3)).export(mesh := tmp_path / "box.off")
    open_files(page, "Mesh", {mesh.name: mesh.read_bytes()})
    page.get_by_label("Size in pixels").select_option("512")
    for preset, *angles in (("Front", "0", "0"), ("Side", "90", "0"), ("Top", "0", "90"), ("Reset", "30", "10")):
        get_button(page, preset).click()
        expect_angles(*angles)
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(260, 300, steps=4)
    page.mouse.up()
    page.get_by_role("application").press("ArrowDown")
    expect_angles("50", "25")

    width, session = page.locator(".frame").bounding_box()["width"], page.context.new_cdp_session(page)
    for kind, offsets in (("touchStart", (-40, 40)), ("touchMove", (-80, 80)), ("touchEnd", ())):
        points = [{"x": 280 + offset, "y": 300, "id": index} for index, offset in enumerate(offsets)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert page.locator(".frame").bounding_box()["width"] == pytest.approx(2 * width, rel=0.01)
    expect_angles("50", "25")

    page.get_by_label("Turn in degrees").fill("-12.5")
    expect(page.get_by_label("Raw lines")).to_be_hidden()
    page.get_by_text("Advanced").click()
    page.get_by_label("Field of view").fill("60")
    page.get_by_label("Subdivisions").select_option("2")
    page.get_by_label("Feature size").fill("0.5")
    page.get_by_label("Raw lines").check()
    options = {"fov": 60, "subdivide": 2, "feature_size": 0.5, "raw": True}
    expected = celwright.draw_mesh(mesh, turn=-12.5, tilt=25, size=512, **options).to_image()
    assert abs_difference(download_image(page), expected).max() == 0


def test_shape_light_follows_the_pointer_and_the_solid_turns(page):
    drawing = Image.new("RGB", (96, 96), "white")
    ImageDraw.Draw(drawing).ellipse((12, 12, 84, 84), "orange", "black", 2)
    open_files(page, "Shape", {"ball.png": drawing})
    box, shape = page.locator(".frame").bounding_box(), celwright.estimate_shape(drawing)
    page.mouse.click(box["x"] + 0.8 * box["width"], box["y"] + 0.5 * box["height"])
    expect(page.get_by_label("Light from the right")).to_have_value("0.6")
    assert abs_difference(download_image(page), shape.to_image(light=(0.6, 0, 0.8))).max() == 0
    page.get_by_role("radio", name="Solid").check()
    page.get_by_role("application").press("ArrowLeft")
    expect(page.locator(".toolbar")).to_contain_text("GLB previewMake: Solid · Turn: 45")
    file_name, path = download_file(page)
    assert (file_name, trimesh.load_mesh(path.open("rb"), "glb").is_watertight) == ("ball.solid.glb", True)


def test_video_job_survives_double_click_reload_and_restart(page, server, clip, conversions):
    hold_background_requests(page)
    open_files(page, "Video", {clip.name: clip.read_bytes()})
    expect(page.locator(".badge")).to_have_text("One frame")
    progress = page.locator(".progress")
    get_button(page, "Start").dblclick()
    expect(progress).to_contain_text("2 of 6 frames")
    page.reload()
    expect(progress).to_contain_text("2 of 6 frames")
    get_button(page, "Stop").click()
    expect(progress).to_have_count(0)
    assert conversions.count == 1

    page.get_by_label("Format").select_option("webm")
    get_button(page, "Start").click()
    expect(progress).to_contain_text("2 of 6 frames")
    server.stop()
    server.start()
    conversions.release.set()
    expect(page.locator("video")).to_have_js_property("videoWidth", 47)  # H.264 would pad it
    expect(page.get_by_role("alert")).to_be_empty()
    assert conversions.count == 3
    choose_files(page, {"lost.ts": make_damaged_clip(clip.parent)})
    expect(page.get_by_role("alert")).to_have_text("lost.ts: the decoder concealed damage in a video frame")


def test_video_survives_bad_files_new_options_and_failed_requests(page, clip, conversions):
    hold_background_requests(page)
    fail_once(page, "api/styles")
    page.reload()
    open_files(page, "Video", {clip.name: clip.read_bytes()})
    page.get_by_role("radio", name="comic").check()
    get_button(page, "Start").click()
    expect(page.locator(".progress")).to_contain_text("2 of 6 frames")
    fail_once(page, "api/videos/")
    page.get_by_role("radio", name="dusk").check()
    choose_files(page, {"notes.txt": b"notes"})
    expect(page.locator(".error p")).to_have_text(["notes.txt: is not a video or an animation"])
    choose_files(page, {"cut.mp4": clip.read_bytes()[:-500]})
    expect(page.locator(".error p").first).to_have_text(re.compile(r"cut.mp4: truncated or damaged video[^(]*$"))
    conversions.release.set()
    expect(page.locator(".finished .caption")).to_have_text("clip.mp4 · comic")
    page.get_by_label("Ink").press("Home")
    wait_until_idle(page)
    page.reload()
    expect(page.locator(".caption")).to_have_text(["dusk · Ink: 0", "clip.mp4 · comic"])
    page.locator("video").evaluate("video => video.play()")
    file_name, path = download_file(page)
    assert (file_name, len(read_video(path)[0]), conversions.count) == ("clip.cartoon.mp4", 6, 1)


def find_serious_violations(page):
    violations = []
    for scheme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast"]})):
        page.emulate_media(color_scheme=scheme)
        report = page.evaluate("options => axe.run(options)", options | {"resultTypes": ["violations"]})
        violations += [item for item in report["violations"] if item["impact"] in ("serious", "critical")]
    return [(item["id"], [node["html"] for node in item["nodes"]]) for item in violations]


def test_each_tab_has_a_sample_is_accessible_and_is_restored(page):
    hold_background_requests(page)
    page.set_viewport_size(PHONE)
    page.evaluate(Axe().axe_script)
    expect(page.get_by_role("tabpanel")).to_be_visible()
    assert find_serious_violations(page) == []
    file_names = {}
    for tab in page.get_by_role("tab").all_inner_texts():
        select_tab(page, tab)
        page.locator(".samples button").first.click()
        wait_until_idle(page)
        assert find_serious_violations(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        file_names[tab] = page.locator(".file .name").inner_text()

    hold_requests(page, r"api/(?!styles|capabilities)")  # so every result comes from the browser's storage
    page.reload()
    for tab, file_name in reversed(file_names.items()):
        expect(page.get_by_role("tabpanel", name=tab).locator(".file .name")).to_have_text(file_name)
        wait_until_idle(page)
        if tab != "Cartoon":
            page.go_back()

    is_uncovered = "e => (b => document.elementFromPoint(b.x + 9, b.y + b.height / 2) === e)(e.getBoundingClientRect())"
    page.get_by_label("your own").focus()
    for name in ("Strength", "Ink", "Color"):
        page.keyboard.press("Tab")
        expect(slider := page.get_by_role("slider", name=name, exact=True)).to_be_focused()
        assert slider.evaluate(is_uncovered)
    get_button(page, "Clear").click()
    expect(page.locator("[data-saved=true] .welcome")).to_be_visible()
    page.reload()
    expect(page.locator(".welcome")).to_be_visible()
