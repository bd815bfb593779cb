"""Procedural cartoon characters, which are rounder than the low-polygon meshes that are openly licensed."""

from typing import Any

import numpy as np

from celwright.array_types import FloatArray
from celwright.training.shape.figure import Figure, make_rotation, normalize_vector, sample_bezier
from celwright.training.shape.heads import SIDES, Head, add_head

ORIGIN = np.zeros(3)


def sample_side_view(figure: Figure) -> float:
    return float(figure.rng.choice(SIDES) * figure.rng.uniform(0.6, 1.7))


def add_limb(
    figure: Figure, root: FloatArray, direction: FloatArray, length: float, radii: FloatArray, joint: dict[str, Any]
) -> FloatArray:
    """Add a limb with an elbow or a smooth bend, and return its end."""
    elbow = root + normalize_vector(direction) * length / 2
    bend = figure.rng.normal(0, figure.rng.choice((0.15, 0.6)), 3)
    end = elbow + normalize_vector(normalize_vector(direction) + bend) * length / 2
    path = sample_bezier(root, elbow, end, 5) if figure.sample_flag(0.5) else [root, elbow, end]
    figure.add_stroke(path, radii, **joint)
    return end


def add_digits(figure: Figure, palm: FloatArray, direction: FloatArray, radius: float, region: int) -> None:
    for angle in np.linspace(-0.9, 0.9, figure.rng.integers(3, 6)):
        offset = make_rotation(roll=angle) @ normalize_vector(direction) * radius
        figure.add_stroke([palm + 0.5 * offset, palm + figure.rng.uniform(1.4, 2.1) * offset], 0.33 * radius, region)


def add_tail(figure: Figure, root: FloatArray, side: float = 0) -> None:
    uniform = figure.rng.uniform
    control = root + uniform((0, -0.3, -0.7), (0, 0.2, -0.2)) + (side, 0, 0)
    end = control + uniform((-0.1, -0.6, -0.4), (0.1, 0.8, 0.1)) + (side / 3, 0, 0)
    profiles = ((0.05, 0.04), (0.22, 0.1, 0.02), (0.05, 0.14, 0.16, 0.03), (0.03, 0.03, 0.03, 0.08))
    radii = np.multiply(profiles[figure.rng.integers(len(profiles))], uniform(0.7, 1.3))
    figure.add_stroke(sample_bezier(root, control, end, 7), radii, **figure.sample_joint(figure.skin))


def add_wings(figure: Figure, shoulder: FloatArray, half_width: float) -> None:
    """Add a fan of feathers on each side, spread or folded."""
    uniform, joint, is_spread = figure.rng.uniform, figure.sample_joint(figure.skin, 0.05), figure.sample_flag(0.45)
    length, lift, count = uniform(0.45, 1.1), uniform(-0.6, 1.2), figure.rng.integers(1, 5)
    for side in SIDES:
        root = shoulder + (side * half_width * 0.85, 0, 0)
        for index in range(count):
            direction = (side, lift - 0.45 * index, -0.4) if is_spread else (side * 0.25, -0.5 - 0.25 * index, -0.8)
            tip = root + normalize_vector(direction) * length * (1 - 0.12 * index)
            scales = (1, 1, 0.4) if is_spread else (0.45, 1, 1)
            figure.add_stroke([root, (root + tip) / 2, tip], (0.14, 0.19, 0.06), **joint, scales=scales)


def add_biped_limbs(figure: Figure, shoulder: FloatArray, hip: FloatArray, leg_length: float, is_dressed: bool) -> None:
    """`shoulder` and `hip` are those of the figure's left side."""
    uniform = figure.rng.uniform
    arm_radii = uniform(0.04, 0.14) * np.array((uniform(1, 1.4), 1, uniform(0.7, 1.1)))
    leg_radii = arm_radii * uniform(1, 1.5)
    arm_length, hand_radius = uniform(0.35, 0.6) + 0.35 * leg_length, arm_radii[-1] * uniform(1, 1.3) + uniform(0, 0.05)
    arms, legs = figure.sample_joint(figure.accent if is_dressed else figure.skin), figure.sample_joint(figure.skin)
    legs = {"region": figure.add_region(), "blend": 0.04} if is_dressed else legs
    hands: dict[str, Any] = (
        {"region": figure.skin, "blend": 0.02} if is_dressed else figure.sample_joint(arms["region"], 0.05)
    )
    feet, has_digits = figure.sample_joint(legs["region"], 0.08), figure.sample_flag(0.55)
    foot_radius, foot_length, is_sitting = (
        leg_radii[-1] + uniform(0, 0.05),
        uniform(0.05, 0.28),
        figure.sample_flag(0.15),
    )
    for side in SIDES:
        mirror, stride = np.array((side, 1, 1)), figure.rng.normal(0, 0.25)
        direction = (side * uniform(0.4, 1), 0, 1) if is_sitting else (side * uniform(-0.05, 0.45), -1, stride)
        ankle = add_limb(figure, hip * mirror, np.array(direction), leg_length, leg_radii, legs)
        toe = ankle + foot_length * normalize_vector((side * uniform(0.1, 1.3), 2 * is_sitting - 0.1, 1))
        figure.add_stroke([ankle, toe], (foot_radius, foot_radius * uniform(0.9, 1.3)), **feet, scales=(1, 0.75, 1))
        angle = uniform(-1.3, -0.7) if figure.sample_flag(0.5) else uniform(-1, 1)
        reach = np.array((side * np.cos(angle), np.sin(angle), uniform(-0.15, 0.7)))
        wrist = add_limb(figure, shoulder * mirror, reach, arm_length, arm_radii, arms)
        figure.add_stroke(wrist, hand_radius, **hands, scales=(1, 1, 0.75))
        if has_digits:
            add_digits(figure, wrist, wrist - shoulder * mirror, hand_radius, hands["region"])
        if figure.sample_flag(0.1):  # a prop
            axis = normalize_vector(uniform((-0.6, 0.5, -0.1), (0.6, 1, 0.1))) * uniform(0.3, 0.9)
            figure.add_stroke([wrist - axis * uniform(0, 1), wrist + axis], 0.03, figure.add_region())
            figure.add_stroke(wrist + axis, uniform(0.05, 0.2), figure.add_region(), scales=uniform(0.5, 1.2, 3))


def build_biped(figure: Figure) -> None:
    uniform, is_human = figure.rng.uniform, figure.sample_flag(0.5)
    figure.azimuth = figure.rng.normal(0, 0.55)
    is_dressed, height = is_human or figure.sample_flag(0.2), uniform(0.15, 0.55)
    chest, belly = uniform(0.17, 0.33), uniform(0.17, 0.3) if is_human else uniform(0.22, 0.5)
    top, scales = np.array((uniform(-0.08, 0.08), height, uniform(-0.05, 0.1))), (1, 1, uniform(0.7, 1))
    figure.add_stroke([ORIGIN, top], (belly, chest), figure.accent if is_dressed else figure.skin, scales=scales)
    if is_dressed and figure.sample_flag(0.35):  # a skirt or a robe
        path, radii = [top / 2, (0, -uniform(0.15, 0.7), 0)], (belly, belly + uniform(0.08, 0.3))
        figure.add_stroke(path, radii, **figure.sample_joint(figure.accent), scales=(1, 0.35, 0.85))
    elif figure.sample_flag(0.5):
        patch = figure.add_region()
        figure.add_stroke((0, height / 4, belly), belly * 0.75, patch, scales=(1, uniform(1, 1.5), 1), is_paint=True)
    for button in range(figure.rng.integers(2, 5) * (is_dressed and figure.sample_flag(0.4))):
        position = figure.find_surface(top * (1 - button / 3), (0, 0, 1))
        figure.add_stroke(position, 0.028, figure.black, is_paint=True)
    radius, neck = uniform(0.17, 0.55), uniform(-0.15, 0.08)
    center = top + (uniform(-0.05, 0.05), chest + neck + 0.85 * radius, uniform(0, 0.1))
    figure.add_stroke([top, center], min(chest, radius) * 0.45, figure.skin)
    add_head(figure, center, radius, "human" if is_human else "animal")
    leg_length = uniform(0.4, 1.15) if is_human else uniform(0.3, 0.7)
    shoulder, hip = top + (0.8 * chest, 0.25 * chest, 0), np.array((0.5 * belly, -0.55 * belly, 0))
    add_biped_limbs(figure, shoulder, hip, leg_length, is_dressed)
    if not is_human and figure.sample_flag(0.5):
        add_tail(figure, np.array((0, -0.4 * belly, -0.6 * belly)), uniform(-0.7, 0.7))
    if figure.sample_flag(0.06):
        add_wings(figure, top - (0, 0, chest), chest / 2)


def build_quadruped(figure: Figure) -> None:
    uniform, is_sitting = figure.rng.uniform, figure.sample_flag(0.25)
    figure.azimuth = figure.rng.normal(0, 0.9) if is_sitting else sample_side_view(figure)
    length, radii = uniform(0.15, 0.5), uniform(0.22, 0.48) * uniform(0.85, 1.15, 3)
    rear = np.array((0, -length, -length / 2) if is_sitting else (0, 0, -length))
    spine = sample_bezier(rear, np.array((0, uniform(-0.1, 0.2), 0)), -rear, 5)
    figure.add_stroke(spine, radii, figure.skin, scales=(uniform(0.8, 1), 1, 1))
    if figure.sample_flag(0.1):  # a shell or a hump
        figure.add_stroke((0, 0.15, 0), radii[1] * 1.25, figure.add_region(), scales=(1, 0.85, 1 + length))
    for point in spine[: 5 * figure.sample_flag(0.15)]:  # spines or a mane
        root = figure.find_surface(point, (0, 1, -0.3))
        figure.add_stroke([root, root + (0, 0.17, -0.05)], (0.1, 0.02), figure.accent, scales=(0.5, 1, 1))
    radius = uniform(0.2, 0.5)
    neck = radii[2] + radius * 0.4 + uniform(0, 0.7) * figure.sample_flag(0.35)
    center = -rear + normalize_vector((0, uniform(1, 3) if is_sitting else uniform(-0.1, 1.6), 1)) * neck
    figure.add_stroke([-rear, center], (radii[2] * uniform(0.5, 0.9), radius * 0.55), figure.skin, 0.1)
    add_head(figure, center, radius, "animal")
    leg_length, thickness = radii[1] * 0.6 + uniform(0.12, 0.65), uniform(0.04, 0.15)
    legs = figure.sample_joint(figure.skin)
    feet, foot_length = figure.sample_joint(legs["region"], 0.06), uniform(0, 0.14)
    for side in SIDES:
        for anchor, radius in ((rear, radii[0]), (-rear, radii[2])):
            root = anchor + (side * radius * 0.55, -0.3 * radius, 0)
            is_folded, stride = is_sitting and anchor is rear, figure.rng.normal(0, 0.3)
            direction = np.array((side * 0.6, -0.5, 1) if is_folded else (side * 0.1, -1, stride))
            reach = (0.4 if is_folded else 2 * length + radius / 2) if is_sitting else leg_length
            profile = np.array((thickness + radius * uniform(0.1, 0.35), thickness, thickness * 0.9))
            ankle = add_limb(figure, root, direction, reach, profile, legs)
            figure.add_stroke([ankle, ankle + (0, 0, foot_length)], thickness * 1.2, **feet, scales=(1, 0.75, 1))
    if figure.sample_flag(0.9):
        add_tail(figure, rear + (0, 0.2 * radii[0], -0.7 * radii[0]))


def build_bird(figure: Figure) -> None:
    uniform, is_upright = figure.rng.uniform, figure.sample_flag(0.5)
    figure.azimuth = figure.rng.normal(0, 0.7) if is_upright else sample_side_view(figure)
    radius, head_radius = uniform(0.38, 0.62), uniform(0.2, 0.48)
    chest = normalize_vector((0, 1, 0.1 if is_upright else uniform(0.8, 3))) * uniform(0.1, 0.45)
    figure.add_stroke([ORIGIN, chest], (radius, radius * uniform(0.7, 1)), figure.skin, scales=(0.92, 1, 1))
    tail = np.array((0, uniform(-0.5, 0.5), -radius - uniform(0.1, 0.6)))
    figure.add_stroke([ORIGIN, tail], (radius * 0.7, uniform(0.03, 0.12)), figure.skin, 0.15)
    if figure.sample_flag(0.6):
        figure.add_stroke((0, 0, radius * 0.8), radius * 0.85, figure.white, scales=(1, 1.3, 1), is_paint=True)
    center = chest + (0, radius * 0.75 + uniform(0, 0.3) + uniform(0, 0.6) * figure.sample_flag(0.2), uniform(0, 0.25))
    figure.add_stroke([chest, center], head_radius * uniform(0.4, 0.9), figure.skin, 0.15)
    add_head(figure, center, head_radius, "bird")
    add_wings(figure, chest, radius * 0.9)
    length, foot_radius = uniform(0.05, 0.5), uniform(0.04, 0.17)
    for side in SIDES:
        hip = np.array((side * 0.45 * radius, -0.8 * radius, 0))
        ankle = hip + (0, -length, uniform(-0.15, 0.15))
        figure.add_stroke([hip, ankle], 0.035, figure.accent)
        for spread in (-0.1, 0.05, 0.2):
            toe = ankle + (side * spread, -0.05, 0.22)
            figure.add_stroke([ankle, toe], foot_radius, figure.accent, scales=(1, 0.6, 1))


def build_fish(figure: Figure) -> None:
    uniform = figure.rng.uniform
    figure.azimuth = figure.rng.choice(SIDES) * uniform(1.1, 1.75)
    radius, width = uniform(0.25, 0.6), uniform(0.55, 1)
    front, rear = np.array((0, 0, 0.4)), np.array((uniform(-0.2, 0.2), uniform(-0.4, 0.5), -uniform(0.5, 1)))
    profile = radius * np.array((0.85, 1, 0.85, 0.5, 0.18))
    figure.add_stroke(sample_bezier(front, ORIGIN, rear, 9), profile, figure.skin, scales=(width, 1, 1))
    Head(figure, front, radius * 0.85, np.eye(3), figure.skin).add_eyes(is_lateral=True)
    Head(figure, front, radius * 0.85, np.eye(3), figure.skin).add_mouth()
    joint = figure.sample_joint(figure.skin, 0.08)
    fins = [(np.array((0, 0.85 * radius, 0.1)), (0.0, 1.0, -0.9))]
    fins += [(rear, (0, side, -0.8)) for side in SIDES]
    fins += [(np.array((side * width * radius * 0.8, -0.4 * radius, 0.2)), (side * 0.5, -0.7, -0.8)) for side in SIDES]
    for root, direction in fins:
        tip = root + normalize_vector(direction) * uniform(0.25, 0.5)
        figure.add_stroke([root, (root + tip) / 2, tip], uniform(0.03, 0.19, 3), **joint, scales=(0.35, 1, 1))


def build_mascot(figure: Figure) -> None:
    """A ball, pear or bean with a face, and with limbs, tentacles or nothing."""
    uniform = figure.rng.uniform
    figure.azimuth = figure.rng.normal(0, 0.35)
    radius, base = uniform(0.45, 0.8), np.array((uniform(-0.15, 0.15), -uniform(0, 0.7), 0)) * figure.sample_flag(0.65)
    radii = (radius, radius * uniform(0.7, 1.3))
    figure.add_stroke([ORIGIN, base], radii, figure.skin, scales=(uniform(0.9, 1.2), 1, uniform(0.75, 1)))
    head = Head(figure, ORIGIN, radius, make_rotation(*figure.rng.normal(0, 0.12, 3)), figure.skin)
    head.add_face(figure.sample_choice({"none": 3, "nose": 1, "muzzle": 1, "beak": 1}))
    if figure.sample_flag(0.4):
        (head.add_ears, head.add_ears, head.add_hat)[figure.rng.integers(3)]()
    if figure.sample_flag(0.55):
        shoulder, hip = base / 2 + (0.9 * radius, -0.1, 0), base + (0.4 * radii[1], -0.8 * radii[1], 0)
        add_biped_limbs(figure, shoulder, hip, uniform(0.2, 0.6), is_dressed=False)
    elif figure.sample_flag(0.5):
        joint, thickness, length = figure.sample_joint(figure.skin), uniform(0.04, 0.2), uniform(0.4, 1.1)
        for angle in np.linspace(0, 2 * np.pi, figure.rng.integers(5, 9), endpoint=False):
            direction = np.array((np.cos(angle), -0.8, 0.6 * np.sin(angle)))
            add_limb(figure, base + 0.6 * radii[1] * direction, direction, length, np.array((thickness, 0.04)), joint)


def build_bust(figure: Figure) -> None:
    figure.azimuth = figure.rng.normal(0, 0.5)
    if figure.sample_flag(0.5):
        figure.add_stroke([(0, -1.1, -0.1), (0, 0, 0)], figure.rng.uniform(0.2, 0.35), figure.skin)
        figure.add_stroke([(-0.45, -1.25, -0.1), (0.45, -1.25, -0.1)], 0.42, figure.accent)
    add_head(figure, ORIGIN, 0.7, figure.sample_choice({"human": 1, "animal": 1}))


def build_crawler(figure: Figure) -> None:
    """A snake, or a segmented bug."""
    uniform, radius = figure.rng.uniform, figure.rng.uniform(0.1, 0.3)
    figure.azimuth = sample_side_view(figure)
    t = np.linspace(0, 1, 16)
    wave = uniform(0, 0.35) * np.sin(t * uniform(3, 11) + uniform(0, 6))
    spine = np.stack([0.2 * np.sin(t * uniform(0, 8)), wave + uniform(0, 0.7) * t**3, 1.7 * t - 0.85], 1)
    if figure.sample_flag(0.4):
        figure.add_stroke(spine, radius * np.array((0.2, 0.8, 1, 0.8)), figure.skin)
    else:
        count, has_legs = figure.rng.integers(2, 7), figure.sample_flag(0.7)
        legs = {"region": figure.black, "blend": 0.02}
        for center in spine[np.linspace(3, 13, count).astype(int)]:
            figure.add_stroke(
                center, uniform(0.85, 1.1) * 0.75 / (count - 0.5) + 0.05, **figure.sample_joint(figure.skin)
            )
            for side in SIDES * has_legs:
                direction = np.array((side, -1, uniform(-0.6, 0.6)))
                add_limb(figure, center, direction, 0.35 + 1 / count, np.array((0.04, 0.025)), legs)
        if figure.sample_flag(0.3):
            add_wings(figure, spine[9] + (0, 0.2, 0), 0.1)
    add_head(figure, spine[-1], radius + uniform(0.05, 0.2), "animal")


def build_blob(figure: Figure) -> None:
    """Limbs at random, for the figures that fit no body plan."""
    rng, anchors = figure.rng, [ORIGIN]
    for index in range(rng.integers(2, 10)):
        start = anchors[rng.integers(len(anchors))]
        end, control = start + rng.normal(0, (0.5, 0.55, 0.2), (2, 3))
        radii = rng.uniform(0.25, 0.55, 2) if index < 2 else rng.uniform(0.04, 0.28, 2)
        path = sample_bezier(start, (start + end + control) / 3, end, 6)
        figure.add_stroke(path, radii, **figure.sample_joint(figure.skin, 0.25), scales=rng.uniform(0.7, 1.1, 3))
        anchors.append(end)


def add_pattern(figure: Figure) -> None:
    """Paint spots or stripes on the body, under the paint that the figure already has."""
    rng, details, figure.paints = figure.rng, figure.paints, []
    region, size, is_striped = figure.add_region(), rng.uniform(0.04, 0.16), figure.sample_flag(0.4)
    frame = make_rotation(pitch=rng.choice((0, np.pi / 2)) + rng.normal(0, 0.15), roll=rng.normal(0, 0.15))
    for index in range(rng.integers(2, 7 if is_striped else 16)):
        if is_striped:
            center = frame[:, 1] * (index - 2) * 2 * size
            figure.add_stroke(center, size / 2, region, scales=(1.4 / size, 1, 1.4 / size), frame=frame, is_paint=True)
        else:
            center = figure.find_surface(ORIGIN, rng.normal(size=3))
            figure.add_stroke(center, size, region, scales=rng.uniform(0.6, 1.4, 3), is_paint=True)
    figure.paints += details


BODY_PLANS = {
    build_biped: 0.33,
    build_quadruped: 0.21,
    build_bird: 0.11,
    build_mascot: 0.11,
    build_bust: 0.09,
    build_fish: 0.06,
    build_crawler: 0.04,
    build_blob: 0.05,
}


def generate_character(rng: np.random.Generator) -> Figure:
    figure = Figure(rng)
    list(BODY_PLANS)[rng.choice(len(BODY_PLANS), p=list(BODY_PLANS.values()))](figure)
    if figure.sample_flag(0.35):
        add_pattern(figure)
    return figure
