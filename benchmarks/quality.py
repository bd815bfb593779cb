"""Measure the shipped model on held-out images.

python -m benchmarks.quality SPLIT OUT [LARGE_PHOTO ...]

SPLIT is what benchmarks.split_data wrote. OUT receives a directory of cartoons of the test scenes for each model, for a
judge to score, and one in the default style.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import celwright
from benchmarks.split_data import TEST_REFERENCES
from celwright.cartoon.skin import compute_skin_score
from celwright.cartoon.style_metrics import measure_ink, resize_reference
from celwright.imgproc.ops import rescale_image, resize_image, rgb_to_lab
from celwright.media.image_reader import read_image
from support.images import abs_difference
from support.sharpness import measure_edge_widths


def read_rgb(path):
    return read_image(path).composite_on_white()


def measure_image_ink(image):
    return measure_ink(resize_reference(image))


def write_scenes(scenes, cartoons, output_directory):
    """Each scene takes the next of the six test references."""
    for directory in ("best", "fast", "default"):
        (output_directory / directory).mkdir(parents=True, exist_ok=True)
    for index, scene in enumerate(scenes):
        reference = cartoons / f"{TEST_REFERENCES[index % len(TEST_REFERENCES)]}.webp"
        for model in ("best", "fast"):
            celwright.cartoonize(scene, reference, model=model).save(output_directory / model / f"{scene.stem}.png")
        celwright.cartoonize(scene).save(output_directory / "default" / f"{scene.stem}.png")


def report_ink(scenes, unseen):
    """Twelve references spaced evenly through the unseen styles by name, so not chosen by their ink."""
    references = [read_rgb(unseen[index]) for index in np.linspace(0, len(unseen) - 1, 12).astype(int)]
    photos = [read_rgb(scene) for scene in scenes[::5]]
    results = [
        np.mean([measure_image_ink(celwright.cartoonize(photo, style)) for photo in photos]) for style in references
    ]
    correlation = spearmanr([measure_image_ink(reference) for reference in references], results).statistic
    print(f"ink: rank correlation {correlation:.2f}, most over least {max(results) / min(results):.1f}")


def report_skin(portraits):
    """Report the change in the mean color of the skin pixels at the center of each portrait."""
    changes = []
    for photo in map(read_rgb, portraits):
        middle = tuple(slice(side // 4, 3 * side // 4) for side in photo.shape[:2])
        skin = compute_skin_score(rgb_to_lab(photo)[middle]) > 0.9
        if skin.mean() < 0.05:
            continue  # a black-and-white photo
        before = rgb_to_lab(photo)[middle][skin].mean(0)
        for style in celwright.styles().keys() - {"manga", "pencil", "watercolor"}:  # these change all tones
            after = rgb_to_lab(celwright.cartoonize(photo, style))[middle][skin].mean(0)
            hue_shift = np.angle(complex(*after[1:]) / complex(*before[1:]), deg=True)
            changes.append((abs(hue_shift), abs(after[0] - before[0])))
    hue, lightness = np.max(changes, 0)
    print(f"skin: over {len(changes)} cartoons, at most {hue:.1f} degrees of hue and {lightness:.1f} of L*")


def report_large(path):
    photo = read_rgb(path)
    thumbnail = rescale_image(photo, 640 / max(photo.shape))
    large, small = celwright.cartoonize(photo), celwright.cartoonize(thumbnail)
    downscaled = resize_image(large, *small.shape[:2])
    error, effect = (abs_difference(small, other).mean() for other in (downscaled, thumbnail))
    widths, bicubic_widths = measure_edge_widths(large), measure_edge_widths(resize_image(small, *photo.shape[:2]))
    print(
        f"{Path(path).name}: {error:.1f} levels from its thumbnail's cartoon, which is {effect:.1f} from the photo;",
        f"median border {np.median(widths):.2f} px, {np.mean(widths <= 3):.0%} within 3;",
        f"{np.median(bicubic_widths):.2f} px by bicubic enlargement",
    )


def main(split, output_directory, *large_photos):
    test = Path(split, "test")
    scenes = sorted(test.glob("photos/scenes/*"))
    write_scenes(scenes, test / "cartoons", Path(output_directory))
    report_ink(scenes, sorted(Path(split).glob("validation/cartoons/*/*")))
    report_skin(sorted(test.glob("photos/portraits/*")))
    for path in large_photos:
        report_large(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
