"""Creates onnxruntime sessions on the requested device, with telemetry and logging disabled."""

import io
import os
import re
from contextlib import redirect_stdout
from functools import cache
from typing import Any, get_args

from celwright.errors import CelwrightError, UsageError
from celwright.inference.options import Device

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import

import onnxruntime

onnxruntime.disable_telemetry_events()  # for programs that imported it first

CPU_PROVIDER, CUDA_PROVIDER = "CPUExecutionProvider", "CUDAExecutionProvider"
FATAL_ONLY = 4  # a log severity


@cache
def has_cuda_build() -> bool:
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        return False
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    with redirect_stdout(io.StringIO()):  # it lists the libraries that it does not find
        onnxruntime.preload_dlls()  # pip's CUDA libraries are not on the search path
    return True


def should_use_cuda(device: Device) -> bool:
    if device not in get_args(Device):
        raise UsageError(f"device must be auto, cpu or cuda, not {device!r}")
    if device == "cuda" and not has_cuda_build():
        raise CelwrightError("CUDA is not available: replace onnxruntime with onnxruntime-gpu")
    return device != "cpu" and has_cuda_build()


def make_session_options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    return options


def read_metadata(graph: bytes) -> dict[str, str]:
    options = make_session_options(1)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # it will not be run
    return dict(onnxruntime.InferenceSession(graph, options, [CPU_PROVIDER]).get_modelmeta().custom_metadata_map)


def open_session(graph: bytes, device: Device, threads: int) -> Any:
    options = make_session_options(threads)
    options.enable_mem_pattern = False  # it reserves more memory for every new input shape
    options.add_session_config_entry("session.force_spinning_stop", "1")  # free the cores for the next stage
    if should_use_cuda(device):
        try:
            session = onnxruntime.InferenceSession(graph, options, [CUDA_PROVIDER, CPU_PROVIDER], enable_fallback=False)
            if CUDA_PROVIDER in session.get_providers():
                return session
            cause = "its libraries or the driver did not load"
        except Exception as error:  # onnxruntime's errors share no base class
            cause = " ".join(re.split("CUDA failure| ; ", str(error))[:2][-1].split())
        if device == "cuda":
            raise CelwrightError(f"CUDA is not available: {cause}")
    return onnxruntime.InferenceSession(graph, options, [CPU_PROVIDER], enable_fallback=False)
