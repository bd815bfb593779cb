"""Test the cartoon paper's claims: train its ablations from the same random weights, then score and show them.

python -m benchmarks.paper_claims SPLIT OUT

SPLIT is what benchmarks.split_data wrote. OUT receives the runs, and their cartoons of the test scenes for a judge.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.sheets import ROOT, make_cell, open_rgb, save_sheet
from benchmarks.split_data import TEST_REFERENCES
from celwright.training.distributed import mixed_precision, to_tensor
from celwright.training.networks.cartoon_renderer import to_signed
from celwright.training.networks.paper_renderer import PaperRenderer
from celwright.training.paper.losses import compute_content_loss, compute_style_loss
from celwright.training.weights import load_weights

IMAGE_COUNT, SIDE, CPU = 3200, 336, torch.device("cpu")
ABLATIONS = {
    "as published": [],
    "AdaIN": ["method.blend=adain"],
    "one scale": ["method.scales=1"],
    "AdaIN, one scale": ["method.blend=adain", "method.scales=1"],
    "no adversarial loss": ["loss.adversarial=0"],
    "no reconstruction loss": ["loss.reconstruction=0"],
}
EYES = (176, 72, 272, 128)  # in the astronaut's photo


def train_ablation(split, directory, overrides):
    if not (directory / "done").exists():
        launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        data = [f"--{kind}={split / 'train' / kind}" for kind in ("photos", "cartoons")]
        settings = [f"--set=train.images={IMAGE_COUNT}", "--set=train.learning_rate=0.001"]
        settings += [f"--set={override}" for override in overrides]
        command = ["-m", "celwright", "train", "cartoon-paper-small", "--quiet", "-o", directory, *data, *settings]
        subprocess.run([*launcher, "--nproc-per-node=2", *command], check=True)
        (directory / "done").touch()
    return directory / "checkpoint.safetensors"


def to_image(image):
    return Image.fromarray((image[0].float() * 128 + 128.5).clamp(0, 255).byte().permute(1, 2, 0).numpy())


class Variant:
    def __init__(self, path):
        weights = load_weights(path)
        self.network = PaperRenderer(weights.recipe.network, weights.recipe.method)
        weights.load_into("generator", self.network, path)

    def encode(self, image):
        return self.network.encoder(to_signed(to_tensor(np.array(image)[None], CPU)))

    def __call__(self, photo, reference):
        """Return the cartoon, the reconstruction, and the content and style losses."""
        content, style = self.encode(photo), self.encode(reference)
        compute = self.network.coordinators.compute_statistics
        cartoon = to_image(self.network(content, compute(content, False), compute(style, True)))
        result, reconstruction = self.encode(cartoon), to_image(self.network.render(content))
        return cartoon, reconstruction, compute_content_loss(result, content), compute_style_loss(result, style)


def print_scores(name, variant, test, directory):
    directory.mkdir(parents=True, exist_ok=True)
    scores = []
    for index, scene in enumerate(sorted(test.glob("photos/scenes/*"))):
        reference = test / "cartoons" / f"{TEST_REFERENCES[index % len(TEST_REFERENCES)]}.webp"
        photo = make_cell(open_rgb(scene), (SIDE, SIDE), center=0.5)
        cartoon, reconstruction, content, style = variant(photo, make_cell(open_rgb(reference), (SIDE, SIDE)))
        cartoon.save(directory / f"{scene.stem}.png")
        error = np.square(np.asarray(reconstruction, float) - np.asarray(photo)).mean()
        scores.append((float(content), float(style), 10 * np.log10(255**2 / error)))
    print("| {} | {:.2f} | {:.2f} | {:.1f} |".format(name, *np.mean(scores, 0)), flush=True)


def draw_sheet(variants):
    examples, size, close = ROOT / "examples", (240, 240), (240, 140)
    astronaut, coffee = (make_cell(open_rgb(examples / f"{name}.jpg"), (512, 512)) for name in ("astronaut", "coffee"))
    references = (open_rgb(examples / "references" / f"{name}.png") for name in ("house", "diver"))
    house, diver = (make_cell(image, (400, 400)) for image in references)
    columns = {"photo": (astronaut, coffee, astronaut)}
    for name, variant in variants.items():
        cartoon, reconstruction, *_ = variant(astronaut, diver)
        columns[name] = cartoon, variant(coffee, house)[0], reconstruction
    cells = []
    for name, (cartoon, other, reconstruction) in columns.items():
        label = "" if name == "photo" else "reconstruction"
        top = make_cell(cartoon, size, name), make_cell(cartoon.crop(EYES), close), make_cell(other, size)
        cells.append([*top, make_cell(reconstruction, size, label), make_cell(reconstruction.crop(EYES), close)])
    save_sheet("paper-claims", list(zip(*cells, strict=True)))


def main(split, output):
    directories = {name: output / name.replace(",", "").replace(" ", "-") for name in (*ABLATIONS, "long run")}
    paths = {name: train_ablation(split, directories[name] / "run", overrides) for name, overrides in ABLATIONS.items()}
    paths["long run"] = ROOT / "models" / "cartoon-paper.safetensors"
    variants = {name: Variant(path) for name, path in paths.items()}
    print("| Run | Content loss | Style loss | Reconstruction, dB |\n|---|---:|---:|---:|")
    with torch.no_grad(), mixed_precision(CPU):
        for name, variant in variants.items():
            print_scores(name, variant, split / "test", directories[name] / "scenes")
        draw_sheet(variants)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
