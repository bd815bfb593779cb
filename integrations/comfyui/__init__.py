"""ComfyUI nodes for celwright. An IMAGE is a BxHxWxC float tensor from 0 to 1."""

import numpy as np
import torch

import celwright

CONTROL = ("FLOAT", {"default": 1.0, "min": 0.0, "max": 2.0, "step": 0.05})


class CartoonizeNode:
    CATEGORY, FUNCTION, RETURN_TYPES = "celwright", "cartoonize", ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls):
        controls = {"strength": CONTROL, "ink": CONTROL, "color": CONTROL}
        return {
            "required": {"image": ("IMAGE", {}), "style": (list(celwright.styles()), {}), **controls},
            "optional": {"reference": ("IMAGE", {"tooltip": "Replaces the style. A batch is blended."})},
        }

    def cartoonize(self, image, style, strength, ink, color, reference=None):
        style = style if reference is None else list(reference)
        return (celwright.cartoonize(image, style, strength=strength, ink=ink, color=color),)


class ExtractLinesNode:
    CATEGORY, FUNCTION, RETURN_TYPES = "celwright", "extract_lines", ("IMAGE",)

    @classmethod
    def INPUT_TYPES(cls):
        background = (["black", "white"], {"tooltip": "ControlNet expects white lines on black."})
        return {"required": {"image": ("IMAGE", {}), "kind": (["all", "form", "ink"], {}), "background": background}}

    def extract_lines(self, image, kind, background):
        extractor = celwright.LineExtractor(kind=kind, background=background)
        return (torch.from_numpy(np.stack([extractor(item).to_image() for item in image])) / 255,)


NODE_CLASS_MAPPINGS = {"CelwrightCartoonize": CartoonizeNode, "CelwrightExtractLines": ExtractLinesNode}
NODE_DISPLAY_NAME_MAPPINGS = {"CelwrightCartoonize": "Cartoonize", "CelwrightExtractLines": "Extract lines"}
