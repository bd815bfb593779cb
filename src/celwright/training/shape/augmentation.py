"""Composition of inputs from views, as artists might draw them, with the targets under the same warp."""

from typing import NamedTuple

import torch
from torch import Tensor, lerp
from torch.nn import functional

from celwright.training.shape.sampler import BatchSampler, to_coverage
from celwright.training.shape.views import CHANNELS, DISTANCE_SCALE, SIGNED_SCALE, SIGNED_ZERO

FAR = 99.0  # pixels; the distance to a line that is absent
TARGET_LINE_WIDTH = 1.7  # pixels


class Layers(NamedTuple):
    """The decoded CHANNELS of a batch of views, each NxCxHxW."""

    albedo: Tensor
    tone: Tensor
    normals: Tensor
    depth: Tensor
    mask: Tensor
    distances: Tensor


class Example(NamedTuple):
    """NxCxHxW inputs in [0, 1], their targets, and the weight of each pixel in the losses."""

    image: Tensor
    normals: Tensor
    depth: Tensor
    mask: Tensor
    lines: Tensor
    geometry_weight: Tensor
    line_weight: Tensor


def warp_views(views: Tensor, random: BatchSampler, is_steady: Tensor) -> Layers:
    """Rotate, flip, scale and wobble NxCxHxW uint8 `views`. Normals and depth change with the image."""
    uniform, flag = random.sample_uniform, random.sample_flag
    angle, flip = random.sample_normal() * 0.22 * flag(0.55), 1 - 2 * flag(0.5)
    is_cropped = flag(0.12)
    shrink = lerp(0.92 + 0.75 * uniform() ** 2.5, uniform(0.55, 0.92), is_cropped)  # source pixels per output pixel
    shift = uniform(-0.85, 0.85, 2) * (1 - shrink).abs()
    wobble = 0.035 * random.sample_field(5, 2) * uniform() + 0.005 * random.sample_field(28, 2) * uniform() ** 2
    wobble = wobble * flag(0.8) * (1 - is_steady)
    cos, sin, x, y = angle.cos(), angle.sin(), flip * random.x, random.y
    grid = torch.cat([cos * x - sin * y, sin * x + cos * y], 1) * shrink + shift + wobble
    warped = functional.grid_sample(views.float(), grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)
    albedo, tone, normals, depth, mask, distances = warped.split(list(CHANNELS.values()), 1)
    x, y, z = ((normals - SIGNED_ZERO) / SIGNED_SCALE).split(1, 1)
    normals = functional.normalize(torch.cat([flip * (cos * x - sin * y), sin * x + cos * y, z], 1), dim=1, eps=0.05)
    depth = (depth - SIGNED_ZERO) / (SIGNED_SCALE * shrink)
    return Layers(albedo / 255, tone / 255, normals, depth, mask / 255, distances / (DISTANCE_SCALE * shrink))


def cut_figure(layers: Layers, random: BatchSampler) -> Layers:
    """Cut off the bottom of some figures, as a portrait's frame does, and remove a few figures altogether."""
    bottom = random.sample_uniform(0.3, 0.9) + 9 * random.sample_flag(0.93) - 99 * random.sample_flag(0.025)
    is_kept = (random.y < bottom).float()
    return layers._replace(mask=layers.mask * is_kept, distances=layers.distances + FAR * (1 - is_kept))


def to_luma(rgb: Tensor) -> Tensor:
    return 0.3 * rgb[:, :1] + 0.59 * rgb[:, 1:2] + 0.11 * rgb[:, 2:]


def recolor_albedo(albedo: Tensor, random: BatchSampler) -> Tensor:
    """Change hues, saturation and brightness. Black and white stay as they are."""
    gray = albedo.mean(1, True)
    chroma, angle = albedo - gray, random.sample_uniform(0, 2 * torch.pi) * random.sample_flag(0.7)
    chroma = chroma * angle.cos() + (chroma.roll(1, 1) - chroma.roll(-1, 1)) * (angle.sin() / 3**0.5)
    albedo = (gray + chroma * random.sample_uniform(0.5, 1.7) * random.sample_flag(0.92)).clamp(0, 1)
    return albedo ** random.sample_uniform(0.4, 1.15)


def shade_albedo(albedo: Tensor, layers: Layers, random: BatchSampler, is_plain: Tensor) -> Tensor:
    """Leave the fill flat, or give it toon or smooth shading, a highlight, or gradients that follow no light."""
    uniform, flag = random.sample_uniform, random.sample_flag
    light = functional.normalize(torch.cat([uniform(-0.9, 0.9), uniform(-0.1, 0.9), uniform(0.3, 0.9)], 1), dim=1)
    lambert = ((layers.normals + 0.25 * random.sample_field(5, 3) * flag(0.5)) * light).sum(1, True)
    is_toon = torch.maximum(flag(0.3), is_plain * flag(0.85))
    tone = lerp(
        lerp(torch.ones_like(lambert), (lambert * 0.8 + 0.3).clamp(0, 1), flag(0.35) * (1 - is_plain)),
        layers.tone,
        is_toon,
    )
    shadow = uniform(0.42, 0.8) + uniform(-0.07, 0.07, 3)
    rgb = albedo * (shadow + (1 - shadow) * tone)
    highlight = ((lambert - uniform(0.9, 0.99)) * uniform(2, 6).exp()).clamp(0, 1) * uniform(0.2, 0.9) * flag(0.2)
    rgb = rgb + (1 - rgb) * highlight * (1 - is_plain)
    gradient = 0.12 * random.sample_field(5) + 0.04 * random.sample_field(3, 3) + 0.2 * random.sample_ramp()
    return (rgb + gradient * uniform() * flag(0.35) * (1 - is_plain)).clamp(0, 1)


def paint_details(layers: Layers, random: BatchSampler, amount: Tensor) -> tuple[Tensor, Tensor]:
    """Return the albedo with spots, bands and ovals that have no geometry, and the distance to their borders."""
    uniform, flag = random.sample_uniform, random.sample_flag
    period = uniform(0.08, 0.6)  # in half sides
    height = random.sample_ramp() + uniform(-0.4, 0.4) * layers.depth + uniform()  # bands bend around the surface
    bands = ((height / period).remainder(1) - 0.5).abs().sub(uniform(0.05, 0.25)) * period * (random.side / 2)
    shapes = [(random.sample_curves(9), 0.1), (random.sample_curves(22), 0.06), (bands, 0.1)]
    shapes += [(random.sample_ellipse(uniform(-0.4, 0.4, 2), uniform(0.02, 0.16, 2)), 0.2) for _ in range(2)]
    # A pattern covers one range of colors, as it would cover one garment.
    is_host = ((to_luma(layers.albedo) - uniform(0.2, 0.8)).abs() < uniform(0.2, 0.8)) & (layers.mask > 0.5)
    albedo, borders = layers.albedo, torch.full_like(layers.mask, FAR)
    for shape, probability in shapes:
        distance = torch.where(is_host & (flag(probability) * amount > 0), shape, FAR)
        albedo = lerp(albedo, uniform(-0.1, 1.1, 3).clamp(0, 1), to_coverage(distance))
        borders = torch.minimum(borders, distance.abs())
    return albedo, borders


def stylize_fill(fill: Tensor, decals: Tensor, layers: Layers, random: BatchSampler, amount: Tensor) -> Tensor:
    """Add what clip art has and renders lack: one plain color, real strokes, and solid black shadows and stripes."""
    uniform, flag = random.sample_uniform, random.sample_flag
    fill = lerp(fill, uniform(0, 1, 3) * flag(0.5), flag(0.07) * amount)
    extent = (4 * (random.sample_field(6) + uniform(-0.7, 1))).clamp(0, 1)
    fill = fill * (1 - (1 - lerp(decals, to_luma(decals), flag(0.7))) * extent * flag(0.16) * amount)
    phase = (random.sample_ramp() + 0.1 * random.sample_field(6) + 0.01 * random.sample_field(30)) * uniform(15, 60)
    stripes = 4 * (phase.sin() + 0.6 * random.sample_field(14) - uniform(0.4, 1.2)) - FAR * flag(0.92)
    rim = layers.normals[:, 2:] + uniform(-0.7, 0.7) * layers.normals[:, :1] + 0.5 * layers.normals[:, 1:2]
    shadows = 30 * (uniform(0.1, 0.55) - rim + 0.15 * random.sample_field(32) * uniform()) - FAR * flag(0.87)
    return fill * (1 - torch.maximum(stripes, shadows).clamp(0, 1) * uniform(0.3, 2).clamp(max=1) * amount)


def draw_ink(layers: Layers, borders: Tensor, random: BatchSampler, is_steady: Tensor) -> tuple[Tensor, Tensor]:
    """Return the coverage of all strokes, and of the outlines before they are broken."""
    uniform, flag, is_loose = random.sample_uniform, random.sample_flag, 1 - is_steady
    outlines, creases, markings = layers.distances.split(1, 1)
    pressure = (random.sample_field(16) * uniform(0, 0.6) * flag(0.55) * is_loose).exp()
    width = lerp(1 + 8 * uniform() ** 3, uniform(0.9, 2.2), is_steady) * pressure
    inner_width = width * uniform(0.45, 1) * (3.5 / width).clamp(max=1).sqrt()

    def draw_strokes(distance: Tensor, width: Tensor) -> Tensor:
        return to_coverage(distance - 0.2 - width.clamp(min=1) / 2) * width.clamp(0, 1)

    # A stroke tapers to nothing where `presence` falls below 0.
    presence = torch.maximum((1.5 * (random.sample_field(9, 2) + uniform(-1.2, 3.5, 2))).clamp(0, 1), is_steady)
    whole = draw_strokes(outlines, width)
    is_silhouette = functional.avg_pool2d(layers.mask, 7, 1, 3) < 0.95
    outline_presence = torch.maximum((presence[:, :1] + flag(0.75)).clamp(max=1), is_silhouette.float())
    ink = torch.maximum(whole * outline_presence, draw_strokes(creases, inner_width * presence[:, :1]))
    ink = torch.maximum(ink, draw_strokes(torch.minimum(markings, borders), inner_width * presence[:, 1:]))
    gaps = (4 * (uniform(0.7, 1.8) - random.sample_field(34))).clamp(0, 1)
    return ink * lerp(torch.ones_like(gaps), gaps, flag(0.3) * is_loose), whole


def draw_stray_strokes(layers: Layers, random: BatchSampler) -> Tensor:
    """Return the coverage of folds, fur and whiskers, and of hatching in shadows."""
    uniform, flag = random.sample_uniform, random.sample_flag
    extent = (3 * (random.sample_field(18) - uniform(0.4, 1.5))).clamp(0, 1) * flag(0.4)
    curves = lerp(random.sample_curves(10), random.sample_curves(26), flag(0.5))
    is_near = torch.maximum(layers.mask, (layers.distances[:, :1] < 8) * flag(0.3))
    folds = to_coverage(curves.abs() - uniform(0.5, 1.4) * extent) * (2 * extent).clamp(max=1) * is_near
    pitch = uniform(3, 9)
    phase = (random.sample_ramp() + 0.03 * random.sample_field(10)) * (random.side / 2) / pitch
    shade = (
        (uniform(0.3, 1) - layers.tone + 0.25 * random.sample_field(14)).mul(3).clamp(0, 1) * layers.mask * flag(0.13)
    )
    return torch.maximum(folds, to_coverage((phase.remainder(1) - 0.5).abs() * pitch - 0.55) * shade)


def draw_background(paper: Tensor, photos: Tensor, layers: Layers, random: BatchSampler, is_drawing: Tensor) -> Tensor:
    uniform, flag, is_painted = random.sample_uniform, random.sample_flag, 1 - is_drawing
    color, other = (uniform(0, 0.9) + uniform(-0.1, 0.3, 3) for _ in range(2))
    blend = lerp(((random.y - uniform(-0.2, 0.7)) * 99).clamp(0, 1), random.sample_ramp() * 0.35 + 0.5, flag(0.7))
    scenery = lerp(lerp(color, other, blend * flag(0.5)), photos, flag(0.25) * uniform(0.3, 1.3).clamp(max=1))
    background = lerp(paper, scenery.clamp(0, 1), flag(0.38) * is_painted)
    # A shadow on the ground, below the figure's lowest row.
    bottom = ((random.y + 1) * layers.mask.amax(3, True)).amax(2, True) - 1
    center = torch.cat([uniform(-0.15, 0.15), bottom - uniform(0, 0.1)], 1)
    shadow = random.sample_ellipse(center, torch.cat([uniform(0.3, 0.8), uniform(0.05, 0.16)], 1))
    opacity = uniform(0.1, 0.5) * flag(0.15) * is_painted
    background = background * (1 - to_coverage(shadow / (1 + 25 * uniform() * flag(0.5))) * opacity)
    pitch = uniform(12, 40)
    ruling = to_coverage((random.y * (random.side / 2)).remainder(pitch).sub(pitch / 2).abs() - 0.5)
    return background * (1 - ruling * uniform(0.05, 0.3, 3) * flag(0.05) * is_drawing)


def degrade_image(image: Tensor, random: BatchSampler, amount: Tensor) -> Tensor:
    uniform, flag = random.sample_uniform, random.sample_flag
    blurred = functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False)
    image = lerp(image, blurred, uniform(-0.4, 1) * flag(0.35) * amount)
    return (image + random.sample_normal(1, random.side) * uniform(0, 0.04) * flag(0.3) * amount).clamp(0, 1)


def augment_views(views: Tensor, photos: Tensor, decals: Tensor, seed: int) -> Example:
    """`views` are NxCxHxW. `photos`, for backgrounds and textures, and `decals` are Nx3xHxW. All are uint8."""
    random = BatchSampler(len(views), views.shape[2], views.device, seed)
    uniform, flag = random.sample_uniform, random.sample_flag
    views, photos, decals = views.contiguous(), photos.contiguous() / 255, decals.contiguous() / 255
    # A steady image is what the renderer itself would draw. Form lines are learned mostly from these.
    is_steady = flag(0.33)
    layers, is_loose = cut_figure(warp_views(views, random, is_steady), random), 1 - is_steady
    has_geometry = (layers.normals.abs().amax((1, 2, 3), True) > 0.5).float()
    is_drawing = lerp(flag(0.4), flag(0.3), is_steady) * has_geometry
    has_ink = torch.maximum(is_drawing, lerp(flag(0.6), flag(0.25), is_steady))
    albedo, borders = paint_details(layers, random, is_loose * has_geometry)
    albedo = recolor_albedo(albedo, random)
    paper = 1 - flag(0.35) * (uniform(0, 0.15) + uniform(0, 0.08, 3) + 0.03 * random.sample_field(4) * is_loose)
    is_textured = flag(0.15) * is_loose * has_geometry
    textured = lerp(albedo, photos.roll(1, 0), is_textured * uniform(0.1, 0.5))
    # In a drawing, the darkest colors may be solid ink, as pupils are.
    blacks = ((uniform(0.1, 0.4) - to_luma(albedo)) * 8).clamp(0, 1) * flag(0.6) * is_loose
    fill = lerp(shade_albedo(textured, layers, random, is_steady), paper * (1 - blacks), is_drawing)
    fill = stylize_fill(fill, decals, layers, random, is_loose * has_geometry)
    background = draw_background(paper, photos, layers, random, is_drawing)
    ink, outlines = draw_ink(layers, borders, random, is_steady)
    stray = draw_stray_strokes(layers, random) * is_loose * has_geometry
    ink = torch.maximum(ink * has_ink, stray) * torch.maximum(is_steady, uniform(0.45, 3).clamp(max=1))
    ink_color = lerp(uniform(0, 0.22, 3) * flag(0.5), fill * uniform(0.3, 0.7), flag(0.2) * (1 - is_drawing) * is_loose)
    image = lerp(lerp(background, fill, layers.mask), ink_color, ink)
    image = lerp(image, 1 - image, flag(0.02) * is_drawing * is_loose)  # chalk on a blackboard
    mask = torch.maximum(layers.mask, outlines * has_ink)
    lines = to_coverage(torch.minimum(layers.distances.amin(1, True), borders) - TARGET_LINE_WIDTH / 2)
    line_weight = has_geometry * (1 - 0.6 * is_loose) * (1 - 0.6 * is_drawing)
    image = degrade_image(image, random, 1 - 0.7 * is_steady)
    return Example(image, layers.normals, layers.depth, mask, lines, mask * has_geometry, line_weight)
