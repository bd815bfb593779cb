"""DIS optical flow between consecutive frames, with a per-pixel history weight and scene cut detection."""

from typing import NamedTuple

import cv2
import numpy as np

from celwright.array_types import FloatArray, UInt8Array
from celwright.imgproc.ops import apply_smoothstep, gaussian_blur, resize_image, warp_image

MIN_FLOW_SIDE = 32  # that the optical flow accepts
UNCHANGED_THRESHOLD, CHANGED_THRESHOLD = 4.5, 12.0  # differences in gray levels, after blurring
HISTORY_WEIGHT = 0.86  # of the previous result, in static regions
MOTION_DECAY = 0.16  # subtracted in moving regions, since each warp blurs the history
SCENE_CUT_FRACTION = 0.6  # of the pixels; a frame that changes more starts a new scene


class MotionField(NamedTuple):
    """Fields at 1/2 to 1/4 of the frame's resolution."""

    dx: FloatArray  # backward flow, in full-resolution pixels
    dy: FloatArray
    history_weight: UInt8Array  # from 0 to 255


class OpticalFlowTracker:
    def __init__(self) -> None:
        self.flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self.flow.setFinestScale(1)
        self.flow.setPatchSize(12)
        self.flow.setPatchStride(6)
        self.previous_gray: UInt8Array | None = None
        # The input is filtered like the layers, so that a slow change accumulates until it passes the threshold.
        self.history: FloatArray = np.empty(0, np.float32)

    def estimate_motion(self, frame: UInt8Array) -> MotionField | None:
        """The flow from `frame` (HxWx3) to the previous frame, or None for the first frame of a scene."""
        reduction = min(max(min(frame.shape[:2]) // 160, 2), 4)
        small = resize_image(frame, *(max(side // reduction, MIN_FLOW_SIDE) for side in frame.shape[:2]))
        gray = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        blurred = gaussian_blur(small.astype(np.float32), 1.7 / reduction)
        previous_gray, history, self.previous_gray, self.history = self.previous_gray, self.history, gray, blurred
        if previous_gray is None:
            return None
        dx, dy = cv2.split(self.flow.calc(gray, previous_gray, np.empty(0)))
        error, static_error = (compute_error(past, blurred) for past in (warp_image(history, dx, dy), history))
        if np.mean(error > CHANGED_THRESHOLD) > SCENE_CUT_FRACTION:
            return None
        # Noise causes spurious flow in static regions, so keep only flow that reduces the error.
        is_moving = cv2.blur(static_error - error, (60 // reduction | 1,) * 2) > 0.05
        dx, dy = dx * is_moving, dy * is_moving
        max_error = cv2.dilate(error, np.ones((3, 3), np.uint8))
        is_changed = apply_smoothstep(max_error, UNCHANGED_THRESHOLD, CHANGED_THRESHOLD)
        decay = MOTION_DECAY * apply_smoothstep(cv2.magnitude(dx, dy), 0, 0.45 / reduction)
        weight = (HISTORY_WEIGHT - decay) * (1 - is_changed)
        self.history = cv2.blendLinear(warp_image(history, dx, dy), blurred, weight, 1 - weight)
        scale_x, scale_y = frame.shape[1] / small.shape[1], frame.shape[0] / small.shape[0]
        return MotionField(dx * scale_x, dy * scale_y, cv2.convertScaleAbs(weight, alpha=255))


def compute_error(first: FloatArray, second: FloatArray) -> FloatArray:
    """The mean absolute difference of two HxWx3 images, over the channels and a 3x3 window."""
    return cv2.blur(cv2.transform(cv2.absdiff(first, second), np.full((1, 3), 1 / 3)), (3, 3))
