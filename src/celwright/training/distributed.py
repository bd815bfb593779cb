"""Device selection, mixed precision, and data-parallel training across the processes that torchrun starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from celwright.array_types import AnyArray
from celwright.errors import CelwrightError
from celwright.inference.options import Device


class DistributedContext(NamedTuple):
    rank: int
    world_size: int
    local_rank: int
    local_world_size: int


def get_distributed_context() -> DistributedContext:
    defaults = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
    return DistributedContext(*(int(os.environ.get(name, value)) for name, value in defaults.items()))


def select_device(device: Device, context: DistributedContext) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise CelwrightError("CUDA is not available: this PyTorch has no CUDA support, or finds no GPU")
    if device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if context.local_world_size > torch.cuda.device_count():
        raise CelwrightError(f"{context.local_world_size} processes need a GPU each; found {torch.cuda.device_count()}")
    torch.cuda.set_device(context.local_rank)
    return torch.device("cuda", context.local_rank)


def mixed_precision(device: torch.device) -> torch.autocast:
    """Autocast to bfloat16 if the hardware supports it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def to_tensor(images: AnyArray, device: torch.device) -> Tensor:
    """Convert NxHxWxC to an NxCxHxW tensor in channels-last memory format."""
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2)


@contextmanager
def open_process_group(context: DistributedContext, device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if context.world_size > 1:
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            stack.callback(distributed.destroy_process_group)
        yield


def make_gradient_averager(network: nn.Module, context: DistributedContext) -> Callable[[Tensor], Tensor]:
    """Return an identity on losses whose backward pass averages `network`'s gradients over all processes.

    Tasks call submodules directly and repeatedly, so DistributedDataParallel wraps only the loss.
    """
    wrapper = nn.Identity()
    wrapper.add_module("network", network)
    if context.world_size == 1:
        return wrapper
    # An ablation leaves some weights unused, the same ones at every step.
    return DistributedDataParallel(wrapper, forward_sync_buffers=False, static_graph=True)
