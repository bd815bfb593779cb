"""Draw the meshes in docs/images.

python -m benchmarks.mesh_gallery
"""

from benchmarks.sheets import ROOT, make_cell, save_sheet
from celwright import draw_mesh
from celwright.mesh.options import RAW_KINDS

VIEWS = {"cow": {"turn": 35, "tilt": 5}, "mask": {"turn": 22}, "coupling": {"turn": 35, "tilt": 25}}
FOUR_KINDS = ("contours", "ridges", "valleys", "boundaries")


def draw_cell(name, side, label="", **options):
    image = draw_mesh(ROOT / "examples" / "meshes" / f"{name}.off", **VIEWS[name], **options).to_image()
    return make_cell(image, (side, side * 3 // 4 if name == "cow" and label else side), label, center=0.5)


def draw_defaults():
    shown = (("cow", "none"), ("mask", "toon"), ("coupling", "none"), ("cow", "toon"))
    save_sheet("meshes", [[draw_cell(name, 420, size=700, shade=shade) for name, shade in shown]])


def draw_line_kinds():
    rows = []
    for name in ("cow", "mask"):
        for label, kinds, shade in (("four", FOUR_KINDS, "none"), ("six", RAW_KINDS, "toon")):
            raw = {"size": 512, "raw": True, "lines": kinds}
            labels = {level: f"{label} kinds, subdivision {level}" for level in range(3)}
            row = [draw_cell(name, 400, text, subdivide=level, **raw) for level, text in labels.items()]
            rows.append([*row, draw_cell(name, 400, f"default, --shade {shade}", size=512, shade=shade)])
    save_sheet("line-kinds", rows)


if __name__ == "__main__":
    draw_defaults()
    draw_line_kinds()
