"""Convolution kernels: rounding to int8, and equivalent forms that onnxruntime runs faster (64 output channels)."""

from typing import NamedTuple, Self

import numpy as np

from celwright.array_types import FloatArray

BILINEAR = np.array([[0.25, 0.75, 0], [0, 0.75, 0.25]])  # the even and odd phases of 2x bilinear upsampling

MAX_WEIGHT = 127
MIN_WEIGHT_PEAK = 1e-3  # per output channel; below it, the quantized bias could overflow int32


class ConvKernel(NamedTuple):
    weights: FloatArray  # outputs x inputs x height x width
    bias: FloatArray
    strides: tuple[int, int]
    pads: tuple[int, int, int, int]  # top, left, bottom, right
    scales: FloatArray = np.ones(1)  # per output channel, once the weights are quantized

    def change_basis(self, inputs: FloatArray, outputs: FloatArray, offsets: FloatArray | float = 0) -> Self:
        """Return the kernel from x to y, where the real tensors are `inputs @ x` and `outputs @ y + offsets`."""
        inverse = np.linalg.inv(outputs)
        weights = np.einsum("po,oiyx,ij->pjyx", inverse, self.weights, inputs, optimize=True)
        return self._replace(weights=weights, bias=inverse @ (self.bias - offsets))

    def group_pixels(self, pixels: int) -> Self:
        """Return the equivalent kernel for columns folded into channels, with `pixels` output pixels per step."""
        outputs, inputs, height, width = self.weights.shape
        (stride_y, stride_x), (top, left, bottom, right) = self.strides, self.pads
        span = pixels * stride_x
        before, after = -(-left // span), -(-right // span)
        weights: FloatArray = np.zeros((pixels, outputs, inputs, height, (before + 1 + after) * span))
        for pixel in range(pixels):
            start = before * span + pixel * stride_x - left
            weights[pixel, ..., start : start + width] = self.weights
        weights = weights.reshape(pixels * outputs, inputs, height, -1, span).transpose(0, 4, 1, 2, 3)
        weights = weights.reshape(pixels * outputs, span * inputs, height, -1)
        bias, scales = np.tile(self.bias, pixels), np.tile(self.scales, pixels)
        return type(self)(weights, bias, (stride_y, 1), (top, before, bottom, after), scales)


def make_upsample_kernels(channels: int) -> list[ConvKernel]:
    """Return 2x bilinear upsampling of an image padded by 1, as even-row and odd-row kernels of two pixels each."""
    taps = np.einsum("ry,px,oi->rpoiyx", BILINEAR, BILINEAR, np.eye(channels)).reshape(2, -1, channels, 3, 3)
    bias, scales = np.zeros(2 * channels), np.full(2 * channels, 1 / 16)
    return [ConvKernel(16 * taps[row, ..., row : row + 2, :], bias, (1, 1), (0, 0, 0, 0), scales) for row in (0, 1)]


def make_pixel_shuffle_kernels(head: ConvKernel) -> list[ConvKernel]:
    """Fuse `head` and the pixel shuffle after it into two kernels like those of `make_upsample_kernels`."""
    order = np.arange(len(head.bias)).reshape(-1, 2, 2).transpose(1, 2, 0).reshape(2, -1)
    return [head._replace(weights=head.weights[row], bias=head.bias[row], scales=head.scales[row]) for row in order]


def quantize_kernel(kernel: ConvKernel) -> ConvKernel:
    """Round to int8 per output channel, with error diffusion across taps to preserve the DC response."""
    scales = np.abs(kernel.weights).max((1, 2, 3)).clip(MIN_WEIGHT_PEAK) / MAX_WEIGHT
    sums = np.rint(kernel.weights.reshape(*kernel.weights.shape[:2], -1).cumsum(2) / scales[:, None, None])
    weights = np.diff(sums, prepend=0).clip(-MAX_WEIGHT, MAX_WEIGHT).reshape(kernel.weights.shape)
    return kernel._replace(weights=weights, bias=np.rint(kernel.bias / scales), scales=scales)
