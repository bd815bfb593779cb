"""Procedural heads. Most facial features are only painted, as they are in drawings."""

import numpy as np
from numpy.typing import ArrayLike

from celwright.array_types import FloatArray
from celwright.training.shape.figure import Figure, make_rotation, normalize_vector, sample_bezier

SIDES = (-1, 1)
SNOUT_WEIGHTS: dict[str, dict[str, float]] = {
    "human": {"nose": 2, "none": 1},
    "animal": {"muzzle": 4, "nose": 1, "none": 1},
    "bird": {"beak": 1},
}
PAINT_DEPTH = 2.5  # paint extends this much farther along the head's axis, so that it reaches a curved surface


class Head:
    """Directions and lengths are in the head's own frame and radii."""

    def __init__(self, figure: Figure, center: FloatArray, radius: float, frame: FloatArray, region: int) -> None:
        self.figure, self.center, self.radius, self.frame, self.region = figure, center, radius, frame, region
        self.uniform, self.sample_flag = figure.rng.uniform, figure.sample_flag

    def find_surface(self, direction: ArrayLike) -> FloatArray:
        point = self.figure.find_surface(self.center, self.frame @ np.asarray(direction))
        return (point - self.center) @ self.frame / self.radius

    def add_stroke(
        self,
        points: ArrayLike,
        radii: ArrayLike,
        region: int,
        blend: float = 0.015,
        scales: ArrayLike = (1, 1, 1),
        is_paint: bool = False,
    ) -> None:
        path = self.center + self.radius * np.asarray(points) @ self.frame.T
        self.figure.add_stroke(path, np.multiply(radii, self.radius), region, blend, scales, self.frame, is_paint)

    def add_paint(self, points: ArrayLike, radii: ArrayLike, region: int, aspect: float = 1) -> None:
        self.add_stroke(points, radii, region, scales=(1, aspect, PAINT_DEPTH), is_paint=True)

    def add_skull(self, blend: float) -> None:
        uniform = self.uniform
        self.add_stroke((0, 0, 0), 1, self.region, blend, uniform((0.82, 0.85, 0.85), (1.2, 1.15, 1.05)))
        if self.sample_flag(0.3):  # a chin
            self.add_stroke((0, uniform(-0.7, -0.4), 0.3), uniform(0.4, 0.65), self.region, 0.4 * self.radius)
        elif self.sample_flag(0.3):  # cheeks
            cheeks = [(side * 0.5, -0.35, 0.25) for side in SIDES]
            self.add_stroke(cheeks, uniform(0.5, 0.68), self.region, 0.25 * self.radius)

    def add_face(self, snout: str) -> None:
        """`snout` is none, nose, muzzle or beak."""
        self.add_eyes(is_lateral=snout in ("muzzle", "beak") and self.sample_flag(0.5))
        uniform, figure = self.uniform, self.figure
        if snout == "beak":
            length, radius, region = uniform(1.25, 2.3), uniform(0.22, 0.45), figure.add_region()
            for drop in (0.0, uniform(0.15, 0.7))[: 1 + self.sample_flag(0.5)]:
                path = np.array([(0, -0.15 - drop / 3, 0.75), (0, -0.25 - drop, length - drop / 2)])
                self.add_stroke(path, (radius, uniform(0.03, 0.2)), region, scales=(1, uniform(0.55, 1), 1))
            return
        if snout == "muzzle":
            tip = np.array((0, uniform(-0.55, -0.2), uniform(0.65, 1.6)))
            radii, joint = (uniform(0.42, 0.7), uniform(0.25, 0.6)), figure.sample_joint(self.region)
            self.add_stroke(np.array([(0, -0.25, 0.45), tip]), radii, **joint, scales=(uniform(0.9, 1.25), 0.9, 1))
            if self.sample_flag(0.2):  # an open jaw
                self.add_stroke(np.array([(0, -0.55, 0.3), tip - (0, uniform(0.5, 0.8), 0.2)]), (0.35, 0.17), **joint)
            elif self.sample_flag(0.1):  # a trunk
                path = sample_bezier(tip, tip + (0, -0.5, 0.8), tip + (0, uniform(-1.8, 1), uniform(0.5, 1.5)), 7)
                self.add_stroke(path, (radii[1], 0.16), **joint)
        if self.sample_flag(0.85):
            self.add_mouth()
        if snout != "none":
            region = figure.black if snout == "muzzle" else figure.sample_joint(self.region)["region"]
            tip = self.find_surface((0, uniform(-0.2, -0.05), 1))
            self.add_stroke(tip, uniform(0.08, 0.25), region, 0.02, uniform(0.8, 1.3, 3), self.sample_flag(0.35))

    def add_eyes(self, is_lateral: bool) -> None:
        uniform, figure = self.uniform, self.figure
        size, aspect, height = uniform(0.12, 0.33), uniform(0.65, 1.55), uniform(0.05, 0.5)
        spacing = uniform(0.7, 1.5) if is_lateral else size + uniform(0.03, 0.28)
        style = figure.sample_choice({"dot": 5, "painted": 10, "bulging": 4, "closed": 1})
        gaze, pupil = np.append(uniform(-0.35, 0.35, 2), 0) * size, uniform(0.3, 0.7) * size
        iris = figure.add_region() if self.sample_flag(0.3) else None
        has_glint, has_brows, brow_slope = self.sample_flag(0.5), self.sample_flag(0.45), uniform(-0.1, 0.1)
        patch = figure.add_region() if self.sample_flag(0.12) else None
        for side in SIDES:
            center = self.find_surface((side * spacing, height, 1))
            if patch:
                self.add_paint(center, size * 1.5, patch, aspect)
            if has_brows:
                offsets = [(-side * size, -brow_slope, 0), (0, 0.05, 0), (side * size, brow_slope, 0)]
                path = [self.find_surface(center + (0, size * aspect + 0.12, 0) + offset) for offset in offsets]
                self.add_paint(path, (0.02, uniform(0.025, 0.05), 0.015), figure.black)
            if style == "closed":
                offsets = [(-size, 0, 0), (0, brow_slope, 0), (size, 0, 0)]
                self.add_paint([self.find_surface(center + offset) for offset in offsets], 0.03, figure.black)
                continue
            if style == "bulging":
                self.add_stroke(center * 0.92, size, figure.add_region((1, 1, 1)), scales=(1, aspect, 0.85))
                center = center * 0.92 + 0.8 * size * normalize_vector(center + (0, 0, 1))
            elif style == "painted":
                self.add_paint(center, size, figure.white, aspect)
            if iris:
                self.add_paint(center + gaze, pupil * 1.25, iris)
            self.add_paint(center + gaze, pupil * (0.7 if iris else 1), figure.black, max(aspect, 1))
            if has_glint:
                self.add_paint(center + gaze + (0.3 * pupil, 0.35 * pupil, 0), 0.3 * pupil, figure.white)

    def add_mouth(self) -> None:
        uniform, figure = self.uniform, self.figure
        width, height, smile = uniform(0.18, 0.8), uniform(-0.75, -0.42), uniform(-0.1, 0.35)
        path = np.array([self.find_surface((x * width, height + smile * x * x, 1)) for x in np.linspace(-1, 1, 7)])
        if self.sample_flag(0.55):
            self.add_paint(path, uniform(0.015, 0.035), figure.black)
            return
        opening = uniform(0.07, 0.22)
        region = (figure.black, figure.white, figure.add_region())[figure.rng.integers(3)]
        self.add_paint(path, (0.02, 0.85 * opening, opening, 0.85 * opening, 0.02), region)
        if self.sample_flag(0.6):  # a tongue or teeth
            self.add_paint(path[3] + (0, uniform(-0.5, 0.5) * opening, 0), 0.9 * opening, figure.add_region(), 0.55)

    def add_ears(self) -> None:
        uniform, figure = self.uniform, self.figure
        style = figure.sample_choice({"round": 30, "pointed": 25, "long": 15, "floppy": 18, "horns": 12})
        angle, size, joint = uniform(0.35, 1.0), uniform(0.2, 0.5), figure.sample_joint(self.region, 0.06)
        angle += uniform(0, 0.8) * (style == "round")
        length = uniform(0.9, 1.8) if style in ("long", "floppy") else uniform(0.45, 1)
        lining = figure.add_region() if style != "horns" and self.sample_flag(0.5) else None
        profiles = {"round": (1.2,), "pointed": (1, 0.08), "long": (0.4, 0.75, 0.7, 0.3), "horns": (0.5, 0.05)}
        radii = size * np.array(profiles.get(style, (0.45, 0.8, 1, 0.7)))
        for side in SIDES:
            outward = np.array((side * np.sin(angle), np.cos(angle), -0.1))
            root = self.find_surface(outward) * 0.95
            tip = root + length * normalize_vector(outward + uniform(-0.25, 0.25, 3) + (0, 0.6, 0))
            if style == "floppy":
                tip = root + (side * uniform(0.45, 0.9), -length * uniform(0.4, 1), 0.1)
            path = sample_bezier(root, root + outward * length / 2, tip, 5)
            path = root[None] + 0.6 * size * outward if style == "round" else path
            self.add_stroke(path, radii, **joint, scales=(1, 1, 1 if style == "horns" else 0.5))
            if lining and style != "floppy":
                self.add_paint(path[len(path) > 1 :] + (0, 0, 0.4 * size), 0.55 * radii, lining)

    def add_hair(self) -> None:
        uniform, region = self.uniform, self.figure.add_region()
        self.add_stroke((0, uniform(0.15, 0.35), uniform(-0.3, -0.15)), uniform(0.98, 1.15), region)
        is_long, is_curly = self.sample_flag(0.35), self.sample_flag(0.3)
        if is_long:
            path = [(0, 0, -0.35), (uniform(-0.3, 0.3), uniform(-1.4, -0.5), -0.5)]
            self.add_stroke(path, (1.1, uniform(0.7, 1.2)), region, 0.05, (1, 1, 0.6))
        for _ in range(self.figure.rng.integers(12)):
            root = normalize_vector(uniform((-1, 0.35, -0.5), (1, 1, 0.7))) * 1.05
            tip = root * uniform(1.1, 1.6) + uniform(-0.4, 0.4, 3) - (0, 0.5 * is_long, 0)
            self.add_stroke([root] if is_curly else [root * 0.9, tip], (0.3, 0.3 if is_curly else 0.03), region, 0.03)

    def add_hat(self) -> None:
        uniform, region = self.uniform, self.figure.add_region()
        base, tip = np.array((0, 0.65, 0)), np.array((uniform(-0.5, 0.5), uniform(0.8, 1.9), uniform(-0.3, 0)))
        self.add_stroke([base, tip], (uniform(0.7, 0.95), uniform(0.05, 0.8)), region, scales=(1, 0.6, 1))
        if self.sample_flag(0.6):
            self.add_stroke(
                base + (0, 0, uniform(0, 0.4)), uniform(1, 1.5), self.figure.add_region(), scales=(1, 0.2, 1)
            )


def add_head(figure: Figure, center: FloatArray, radius: float, kind: str) -> None:
    """`kind` is human, animal or bird. Artists turn a head toward the viewer, whichever way the body faces."""
    rng, joint = figure.rng, figure.sample_joint(figure.skin, 0.25)
    yaw = figure.azimuth * rng.uniform(0, 1) * figure.sample_flag(0.6) + rng.normal(0, 0.25)
    head = Head(figure, center, radius, make_rotation(yaw, *rng.normal(0, 0.15, 2)), joint["region"])
    head.add_skull(joint["blend"])
    head.add_face(figure.sample_choice(SNOUT_WEIGHTS[kind]))
    if kind == "animal" and figure.sample_flag(0.85):
        head.add_ears()
    if kind == "human":
        for side in SIDES * figure.sample_flag(0.6):
            head.add_stroke(head.find_surface((side, -0.1, 0)), 0.2, head.region, scales=(0.9, 1.2, 0.6))
    if figure.sample_flag(0.75 if kind == "human" else 0.08):
        head.add_hair()
    if figure.sample_flag(0.22 if kind == "human" else 0.08):
        head.add_hat()
