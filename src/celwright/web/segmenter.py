"""The stickers' segmentation model. The library downloads it on first use; the server only when asked to."""

import os

from fastapi import HTTPException

from celwright.cartoon.options import DEFAULT_SEGMENTER, CartoonOptions
from celwright.errors import require_extra
from celwright.media.image import ImageData


def is_segmenter_cached() -> bool:
    require_extra("sticker", ["torch", "transformers"], "cutting out a subject")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read once, at import
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(DEFAULT_SEGMENTER, "model.safetensors"), str)


def check_segmenter(image: ImageData, options: CartoonOptions) -> None:
    """Respond with 409 if a sticker of `image` would download the model."""
    has_own_mask = image.alpha is not None and image.alpha.min() < 255 and not options.subject
    if options.is_sticker and not has_own_mask and not is_segmenter_cached():
        raise HTTPException(409, f"cutting out a subject needs the model {DEFAULT_SEGMENTER}: 150 MB from Hugging Face")
