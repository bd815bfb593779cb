"""Write a copy of a model file without its int8 graph, to measure the quantization error.

python -m support.float_models NAME DIRECTORY
"""

import sys
from pathlib import Path

import onnx

from celwright.inference.model import GRAPH_KEY_PREFIX, INT8_GRAPH
from celwright.resources import find_model_file


def write_float_model(name, directory):
    model, path = onnx.load(find_model_file(name, ".onnx")), Path(directory) / f"{Path(name).stem}.onnx"
    kept = {entry.key: entry.value for entry in model.metadata_props if entry.key != GRAPH_KEY_PREFIX + INT8_GRAPH}
    onnx.helper.set_model_props(model, kept)
    onnx.save(model, path)
    return path


if __name__ == "__main__":
    print(write_float_model(*sys.argv[1:]))
