"""Conversion from and to NumPy arrays and PyTorch tensors: channels last, and uint8 or float from 0 to 1."""

import sys
from typing import Any, Protocol, TypeGuard

import numpy as np

from celwright.array_types import AnyArray, UInt8Array
from celwright.errors import UsageError

FLOAT_RANGE = (-0.25, 1.25)  # bicubic resizing overshoots; values beyond this are on another scale


class Tensor(Protocol):
    """The members of `torch.Tensor` that are used. PyTorch is never imported."""

    @property
    def ndim(self) -> int: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, index: Any, /) -> Any: ...
    def detach(self) -> Any: ...
    def is_floating_point(self) -> bool: ...
    def new_tensor(self, data: Any, /) -> Any: ...


def is_array(value: object) -> TypeGuard[AnyArray | Tensor]:
    """Whether `value` is an array or a tensor. A tensor exists only if the caller has imported PyTorch."""
    return isinstance(value, (np.ndarray, getattr(sys.modules.get("torch"), "Tensor", np.ndarray)))


def get_image_shape(array: AnyArray | Tensor) -> tuple[int, ...]:
    """The shape of one image, or of each image of a batch."""
    shape = tuple(array.shape)
    if not 2 <= len(shape) <= 4 or (len(shape) > 2 and shape[-1] not in (1, 3, 4)):
        hint = "; move the channels last" if len(shape) > 2 and shape[-3] in (1, 3, 4) else ""
        raise UsageError(f"an array must be HxW, HxWxC or BxHxWxC with 1, 3 or 4 channels, not {shape}{hint}")
    return shape[-3:]


def convert_to_uint8(array: AnyArray | Tensor) -> UInt8Array:
    """One image, or a batch of one, as HxW, HxWx3 or HxWx4."""
    shape = get_image_shape(array)
    if array.ndim == 4 and array.shape[0] != 1:
        raise UsageError(f"one image is needed here, not a batch of {array.shape[0]}")
    if isinstance(array, np.ndarray):
        values = array
    else:
        tensor = array.detach().cpu()
        values = (tensor.float() if array.is_floating_point() else tensor).numpy()  # NumPy has no bfloat16
    values = values.reshape(shape[:2] if shape[2:] == (1,) else shape)
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind != "f":
        raise UsageError(f"an array must be uint8, or float from 0 to 1, not {values.dtype}")
    if not FLOAT_RANGE[0] <= values.min() <= values.max() <= FLOAT_RANGE[1]:
        raise UsageError(f"a float array must be from 0 to 1, not from {values.min():g} to {values.max():g}")
    return np.rint(values.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)


def convert_like(pixels: UInt8Array, like: AnyArray | Tensor) -> Any:
    """`pixels` with the type, dtype, value range and device of `like`."""
    if isinstance(like, np.ndarray):
        return pixels if like.dtype == np.uint8 else (pixels / np.float32(255)).astype(like.dtype, copy=False)
    return like.new_tensor(pixels / np.float32(255) if like.is_floating_point() else pixels)
