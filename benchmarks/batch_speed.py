"""Time batch conversion of a large directory, and the web page's response to its controls.

python -m benchmarks.batch_speed PHOTO [directory] [page]
"""

import statistics
import subprocess
import sys
from functools import partial
from timeit import repeat

import numpy as np
import psutil
from PIL import Image, ImageOps

import celwright
from benchmarks.sheets import open_rgb
from benchmarks.timing import print_table, select_cases
from support.command import CELWRIGHT_COMMAND
from support.flicker import make_noisy_frames
from support.server import open_browser_page, run_server

COMMAND = [*CELWRIGHT_COMMAND, "cartoonize", "--quiet"]
IMAGE_COUNT = 1000
PAINT_DELAY = 1000  # milliseconds for the browser to decode and paint an exact result
SLIDER_CASES = (  # the tab, its input or None for its first sample, an option to check, and the sliders' ids
    ("Cartoon", "photo.jpg", None, ("strength", "ink", "color")),
    ("Cartoon", "sticker.png", "Sticker", ("strength", "border")),
    ("Lines", "photo.jpg", None, ("width", "margin")),
    ("Mesh", None, None, ("turn", "width", "fov")),
    ("Mesh", None, "Toon", ("turn",)),
    ("Shape", None, None, ("lightX",)),
    ("Shape", None, "Solid", ("turn",)),
    ("Video", None, None, ("strength",)),
)
TIME_DRAG_SCRIPT = """async ([name, values]) => {
    const control = document.getElementById(name), times = [];
    for (const value of values) {
        const start = performance.now();
        control.value = value;
        control.dispatchEvent(new Event("input", { bubbles: true }));
        await new Promise((resolve) => (document.querySelector(".result").onload = resolve));
        times.push(performance.now() - start);
    }
    return times;
}"""


def time_directory(photo, directory):
    (directory / "in").mkdir()
    frames = make_noisy_frames(np.asarray(ImageOps.fit(photo, (320, 240))), IMAGE_COUNT, (0.1, 0.05))
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(directory / "in" / f"{index}.jpg")
    cartoonizer = celwright.Cartoonizer(model="fast", scale="native")
    convert = partial(cartoonizer.convert, directory / "in/0.jpg", directory / "0.jpg", True)
    warm_rate = 1 / statistics.median(repeat(convert, number=1, repeat=60))
    command = [*COMMAND, directory / "in", "-o", directory / "out", "--model", "fast", "--scale", "native"]
    first, repeated = repeat(partial(subprocess.run, command, check=True), number=1, repeat=2)
    yield "1,000 JPEGs of 320x240, cold", f"{IMAGE_COUNT / first:.0f} a second", f"{warm_rate:.0f} one at a time, warm"
    yield "The same again", f"{repeated:.1f} s", ""


def time_slider(page, server_process, name):
    """Drag across a slider and back to its value. Return the milliseconds to each draft, and the mean CPU time."""
    slider = page.locator(f"#{name}")
    low, high = (float(slider.get_attribute(limit)) for limit in ("min", "max"))
    values = [*np.linspace(low, high, 10)[1:-1].tolist(), slider.input_value()]
    page.wait_for_selector("[data-saved=true] [data-busy=false]")
    page.wait_for_timeout(PAINT_DELAY)
    start = sum(server_process.cpu_times()[:2])
    times = page.evaluate(TIME_DRAG_SCRIPT, [name, values])
    return times, 1000 * (sum(server_process.cpu_times()[:2]) - start) / len(values)


def time_page(photo, directory):
    photo.save(directory / "photo.jpg")
    alpha = Image.radial_gradient("L").resize(photo.size).point(lambda distance: 255 * (distance < 150))
    Image.merge("RGBA", (*photo.split(), alpha)).save(directory / "sticker.png", compress_level=1)
    with run_server(directory) as server, open_browser_page() as page:
        page.set_default_timeout(120_000)
        for tab, file_name, checked_label, names in SLIDER_CASES:
            page.goto(f"{server.address}#{tab.lower()}")
            panel = page.get_by_role("tabpanel", name=tab)
            if file_name:
                panel.locator(".welcome [type=file]").first.set_input_files(directory / file_name)
            else:
                panel.locator(".samples button").first.click()
            if checked_label:
                page.get_by_label(checked_label, exact=True).check()
            if "margin" in names:
                page.get_by_label("Page", exact=True).select_option("a4")
            if "strength" in names or "border" in names:  # the thumbnails are the last requests
                page.wait_for_selector(f".styles label:nth-child({len(celwright.styles())}) img")
            for name in names:
                times, cpu_time = time_slider(page, psutil.Process(server.process.pid), name)
                case = ", ".join(filter(None, (tab, checked_label, f"`{name}`")))
                latency = f"{statistics.median(times):.0f} ms to a draft, {times[0]:.0f} ms to the first"
                yield case, latency, f"{cpu_time:.0f} ms of the server's CPU time"
            page.get_by_role("button", name="Clear").click()


if __name__ == "__main__":
    cases = select_cases({"directory": time_directory, "page": time_page}, sys.argv[2:])
    print_table(*(partial(case, open_rgb(sys.argv[1])) for case in cases))
