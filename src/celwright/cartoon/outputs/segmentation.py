"""The promptable segmentation model of the `sticker` extra: SAM 2, run by Transformers on the CPU."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.cartoon.outputs.subject import MaskPredictor, Masks
from celwright.errors import CelwrightError, require_extra, translate_errors
from celwright.imgproc.ops import resize_image

INPUT_SIDE = 1024
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_lock = threading.Lock()  # one image at a time bounds memory, and the settings changed below are process-wide


@contextmanager
def silence_transformers() -> Iterator[None]:
    from transformers.utils import logging as transformers_logging

    verbosity, has_progress_bar = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if has_progress_bar:
            transformers_logging.enable_progress_bar()


@lru_cache(1)
def load_segmenter(name: str) -> Any:
    """`name` is a directory or a Hugging Face model. Only a model that is not cached opens a connection."""
    require_extra("sticker", ["torch", "transformers"], "cutting out a subject")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read once, at import
    from huggingface_hub import try_to_load_from_cache
    from transformers import Sam2Model

    with translate_errors(name, "cannot be loaded as a SAM 2 model", Exception), silence_transformers():
        is_local = os.path.isdir(name) or isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
        if not is_local:
            logging.getLogger(__name__).warning("downloading the segmentation model %s from Hugging Face", name)
        model, report = Sam2Model.from_pretrained(
            name, local_files_only=is_local, use_safetensors=True, output_loading_info=True
        )
    if report["missing_keys"]:  # Transformers would initialize them randomly
        raise CelwrightError(f"{name}: is not a SAM 2 model ({min(report['missing_keys'])} is missing)")
    return model


@contextmanager
def open_predictor(name: str, rgb: UInt8Array, threads: int) -> Iterator[MaskPredictor]:
    """Encode `rgb` once, and yield the function that decodes masks from prompts."""
    with _lock:
        model = load_segmenter(name)
        import torch

        def predict_masks(points: FloatArray, box: FloatArray | None) -> Masks:
            prompts = {} if box is None else {"input_boxes": torch.tensor(INPUT_SIDE * box).float()[None, None]}
            if len(points):
                prompts["input_points"] = torch.tensor(INPUT_SIDE * points).float()[None, None]
            output = model(image_embeddings=embeddings, **prompts)
            return Masks(output.pred_masks[0, 0].numpy(), output.iou_scores[0, 0].numpy())

        pixels = (resize_image(rgb, INPUT_SIDE, INPUT_SIDE) / 255 - IMAGENET_MEAN) / IMAGENET_STD
        previous_threads = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            with torch.inference_mode():
                embeddings = model.get_image_embeddings(
                    torch.tensor(pixels.transpose(2, 0, 1)[None].astype(np.float32))
                )
                yield predict_masks
        finally:
            torch.set_num_threads(previous_threads)
