"""Conversion of video frames to sRGB."""

from functools import cache

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

from celwright.array_types import AnyArray, UInt8Array
from celwright.imgproc.lut import ColorLut, make_rgb_grid
from celwright.media.color_spaces import BT2020, DISPLAY_P3, HLG, PQ, UNSPECIFIED, ColorSpace, convert_to_srgb

UNTAGGED_MATRICES = (0, UNSPECIFIED, 3)  # 0 is RGB, which is invalid for YUV pixels, and 3 is reserved
LUT_STEPS = 52  # at every fifth level


@cache
def make_srgb_lut(transfer: int, primaries: int) -> ColorLut:
    colors = np.rint(make_rgb_grid(LUT_STEPS)).astype(np.uint8)
    return ColorLut(convert_to_srgb(colors[None], ColorSpace.from_cicp(primaries, transfer))[0])


def guess_matrix(frame: VideoFrame) -> str | None:
    """The YUV matrix that players assume for an untagged frame, or None if the frame has a tag."""
    if frame.colorspace not in UNTAGGED_MATRICES:
        return None
    if frame.color_primaries == BT2020:
        return "bt2020"
    return "itu709" if frame.width >= 1280 or frame.height > 576 else "itu601"


def convert_frame_to_srgb(frame: VideoFrame, reformatter: VideoReformatter) -> UInt8Array:
    rgb: AnyArray = reformatter.reformat(
        frame, format="rgb24", src_colorspace=guess_matrix(frame), src_color_range=frame.color_range, threads=1
    ).to_ndarray()
    if frame.color_trc in (PQ, HLG) or frame.color_primaries in (BT2020, DISPLAY_P3):
        return make_srgb_lut(frame.color_trc, frame.color_primaries)(rgb.transpose(2, 0, 1))
    return rgb
