"""Synthetic video frames, and a measure of temporal flicker."""

from itertools import pairwise

import cv2
import numpy as np

from celwright.media.image import ImageData

PAN_STEP, BORDER = (2.3, 0.6), 24


def translate_image(image, x, y):
    shift = np.array([[1, 0, -x], [0, 1, -y]], float)
    return cv2.warpAffine(image, shift, image.shape[1::-1], flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)


def make_noisy_frames(photo, count, step=(0, 0), noise=2.0):
    rng = np.random.default_rng(0)
    frames = (translate_image(photo, step[0] * index, step[1] * index) for index in range(count))
    return [(frame + rng.normal(0, noise, frame.shape)).round().clip(0, 255).astype(np.uint8) for frame in frames]


def measure_flicker(frames, step=(0, 0)):
    """Return the mean absolute difference between consecutive frames, after compensating for the motion `step`."""
    inner, frames = np.s_[BORDER:-BORDER, BORDER:-BORDER], np.array(frames, np.float32)
    return np.mean([np.abs(translate_image(old, *step) - new)[inner].mean() for old, new in pairwise(frames)])


def process_as_video(converter, frames):
    return [image.rgb for image in converter.process_frames(map(ImageData, frames))]
