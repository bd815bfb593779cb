"""Filters and random values for NxCxHxW batches."""

from torch import Tensor
from torch.nn import functional


def dilate(image: Tensor, size: int) -> Tensor:
    return functional.max_pool2d(image, size, 1, size // 2)


def apply_closing(image: Tensor, size: int) -> Tensor:
    return -dilate(-dilate(image, size), size)


def apply_box_blur(image: Tensor, size: int = 3) -> Tensor:
    return functional.avg_pool2d(image, size, 1, size // 2, count_include_pad=False)


def sample_uniform(low: float, high: float, like: Tensor, channels: int = 1) -> Tensor:
    """One value for each image of `like`."""
    return like.new_empty(len(like), channels, 1, 1).uniform_(low, high)
