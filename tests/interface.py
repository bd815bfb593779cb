"""Lists the external names of the CLI, the HTTP API, recipes and stored files, one string for each.

tests/fixtures/interface.json holds these lists for release 0.1.0. Only tests/generate_fixtures.py writes it.
"""

import base64
import io
import json
import os
import re
import zlib
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import onnx
from safetensors import safe_open

from celwright.cli.app import run_cli
from celwright.training.recipe_files import load_recipe

FIXTURES = Path(__file__).parent / "fixtures"
COMMANDS = ["cartoonize", "styles", "lines", "draw", "serve", "dataset", "train", "export", "evaluate", "protocol"]
TASK_RECIPES = ["fast", "own-style", "cartoon-paper", "lines-fast"]


def list_cli_options(command):
    """Flags, aliases, choices and defaults, from `celwright COMMAND --help`."""
    with patch.dict(os.environ, COLUMNS="1000"), redirect_stdout(io.StringIO()) as stream:
        assert run_cli([command, "--help"]) == 0
    for line in re.sub(r"\x1b\[[\d;]*m", "", stream.getvalue()).splitlines():
        if match := re.match(r"\W[ *]+(--[\w-]+)( -\w\b)?", line):
            yield from {match[1], match[1] + (match[2] or "")}
            for choices in re.findall(r"\[choices: (.*?)\]", line):
                yield from (f"{match[1]}={choice}" for choice in choices.split(", "))
            yield from (f"{match[1]} {default}" for default in re.findall(r"\[(default: .*?)\]", line))


def list_schema_fields(schema, root, path):
    """Field paths and enum values of a JSON Schema. Class names are internal, so `$ref` is resolved in `root`."""
    if "$ref" in schema:
        keys, schema = schema["$ref"].split("/")[1:], root
        for key in keys:
            schema = schema[key]
    yield path
    yield from (f"{path}={value}" for value in schema.get("enum", [schema["const"]] if "const" in schema else []))
    for name, child in schema.get("properties", {}).items():
        yield from list_schema_fields(child, root, f"{path}.{name}")
    for child in schema.get("anyOf", []):
        yield from list_schema_fields(child, root, path)
    if isinstance(child := schema.get("additionalProperties"), dict):
        yield from list_schema_fields(child, root, f"{path}.*")


def list_http_fields(openapi):
    """Routes, parameters, status codes and the fields of successful responses."""
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            for parameter in operation.get("parameters", []):
                yield from list_schema_fields(parameter["schema"], openapi, f"{route} {parameter['name']}")
            for status, response in operation["responses"].items():
                schema = response.get("content", {}).get("application/json", {}).get("schema", {})
                yield from list_schema_fields(schema if status == "200" else {}, openapi, f"{route} {status}")


def list_json_keys(value, path):
    yield path
    if isinstance(value, dict):
        for key, child in value.items():
            yield from list_json_keys(child, f"{path}.{key}")


def list_recipe_keys(name):
    """The keys and values that a recipe accepts, and the keys that it is serialized with."""
    recipe = load_recipe(name)
    schema = recipe.model_json_schema()
    yield from list_schema_fields(schema, schema, "input")
    yield from list_json_keys(recipe.model_dump(exclude={"styles"}), "output")


def list_header_keys(header):
    """Without the recipe's keys, which `list_recipe_keys` lists."""
    for key, value in header.items():
        if key == "styles":
            yield from (f"styles.{name}" for name in value)
            yield from (f"styles.*.{field}" for style in value.values() for field in style)
        elif key == "extras":
            yield from (f"extras.{name}" for name in list_header_keys(value))
        elif key in ("task", "statistics", "outputs", "controls"):
            yield f"{key}={json.dumps(value)}"
        else:
            yield key


def list_model_keys(path):
    """Header keys of a model file, and the input and output names of each graph in it."""
    graphs = {"main": onnx.load(path)}
    for entry in graphs["main"].metadata_props:
        if entry.key == "celwright":
            yield from list_header_keys(json.loads(entry.value))
        else:
            graphs[entry.key] = onnx.load_from_string(zlib.decompress(base64.b64decode(entry.value)))
    for name, model in graphs.items():
        yield from (f"{name} input {value.name}" for value in model.graph.input)
        if not name.endswith(("integer", "overflow")):  # their outputs have generated names, and are read by index
            yield from (f"{name} output {value.name}" for value in model.graph.output)


def read_safetensors(path):
    """The header and the tensors, parsed without celwright."""
    with safe_open(path, "np") as file:
        return json.loads(file.metadata()["celwright"]), {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118


def read_released_names(section):
    return set(json.loads((FIXTURES / "interface.json").read_text())[section])
