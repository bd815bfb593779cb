"""The cookbook's pictures of coloring pages, hatching and turntables: `python -m benchmarks.plot_gallery`."""

import trimesh
from PIL import Image, ImageDraw

import celwright
from benchmarks.sheets import ROOT, make_sheet, open_rgb

COW = ROOT / "examples" / "meshes" / "cow.off"


def save_row(name, images, height, color_count):
    row = [image.resize((image.width * height // image.height, height), Image.Resampling.LANCZOS) for image in images]
    make_sheet([row]).quantize(color_count).save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)


def fill_page(photo, closed):
    page = celwright.extract_lines(photo, closed=closed).to_image()
    ImageDraw.floodfill(page, (page.width * 5 // 8, page.height // 16), (255, 214, 120), thresh=170)
    return page


def main():
    photo = open_rgb(ROOT / "examples" / "astronaut.jpg")
    save_row("coloring-page", [photo, fill_page(photo, False), fill_page(photo, True)], 260, 64)
    meshes = trimesh.creation.icosphere(4), trimesh.creation.torus(2, 0.8, 64, 32), COW
    views = zip(meshes, (0, 50, 10), strict=True)
    hatched = [celwright.draw_mesh(mesh, size=(560, 400), shade="hatch", turn=20, tilt=tilt) for mesh, tilt in views]
    save_row("hatching", [drawing.to_image() for drawing in hatched], 240, 16)
    frames = celwright.draw_mesh(COW, turntable=5, size="400x260", shade="toon", tilt=15)
    save_row("turntable", [frame.to_image() for frame in frames], 130, 32)


if __name__ == "__main__":
    main()
