"""Speeds up Muon on CPUs without bfloat16 instructions, where its matrix products dominate a small run's time."""

import torch
from torch.overrides import TorchFunctionMode


class Float32Matmul(TorchFunctionMode):
    """Computes matrix products in float32 and rounds the result, as bfloat16 hardware does."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function in (torch.Tensor.matmul, torch.addmm):
            return function(*(matrix.float() for matrix in args), **kwargs or {}).to(args[0].dtype)
        return function(*args, **kwargs or {})


def patch_muon_step(patch):
    """test_stored_files.py runs the unpatched optimizer."""
    step = torch.optim.Muon.step

    def step_in_float32(optimizer):
        with Float32Matmul():
            return step(optimizer)

    patch.setattr(torch.optim.Muon, "step", step_in_float32)
