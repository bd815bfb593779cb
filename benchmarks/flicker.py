"""Measure temporal flicker on synthetic static and panning clips of real photos.

python -m benchmarks.flicker PHOTO...
"""

import sys

import numpy as np
from PIL import ImageOps

import celwright
from benchmarks.sheets import open_rgb
from support.flicker import PAN_STEP, make_noisy_frames, measure_flicker, process_as_video


def main(*paths):
    photos = [np.asarray(ImageOps.fit(open_rgb(path), (1280, 720))) for path in paths]
    lines = celwright.LineExtractor()
    converters = {scale: celwright.Cartoonizer(model="fast", scale=scale) for scale in ("auto", "native")}
    per_frame = {**converters, "lines": lambda frame: np.asarray(lines(frame).to_image())}
    print("| Job | Shot | Input | Each frame alone | As a clip |\n|---|---|---:|---:|---:|")
    for name, converter in {**converters, "lines": lines}.items():
        for kind, step in (("still", (0, 0)), ("pan", PAN_STEP)):
            clips = [make_noisy_frames(photo, 12, step) for photo in photos]
            runs = [(clip, [*map(per_frame[name], clip[:4])], process_as_video(converter, clip)) for clip in clips]
            means = np.mean([[measure_flicker(frames, step) for frames in run] for run in runs], 0)
            print(f"| {name} | {kind} |", " | ".join(f"{mean:.2f}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
