"""The command registry. Cyclopts takes 0.1 s to import, so the top-level help is formatted without it."""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

from celwright import __version__
from celwright.errors import UsageError

SUMMARY = "Cartoons from photos, and line drawings from cartoons and meshes."
USAGE = "Usage: celwright COMMAND\n       celwright COMMAND --help\n       celwright --version"
COMMAND_MODULES = {
    "cartoonize": "cartoon",
    "styles": "cartoon",
    "lines": "lines",
    "draw": "mesh",
    "shape": "shape",
    "serve": "web",
    "dataset": "mesh",
    "train": "training",
    "export": "training",
    "evaluate": "lines",
    "protocol": "training",
}


def read_command_summary(command: str) -> str:
    module = ast.parse(Path(__file__).with_name(f"{COMMAND_MODULES[command]}.py").read_bytes())
    [function] = (node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == command)
    return (ast.get_docstring(function) or "").partition(".")[0]


def format_main_help() -> str:
    commands = (f"  {name:12}{read_command_summary(name)}" for name in COMMAND_MODULES)
    return "\n".join([SUMMARY, "", USAGE, "", *commands])


def parse_arguments(arguments: list[str]) -> tuple[Any, Any]:
    """Return the command's function and its bound arguments."""
    from cyclopts import App, CycloptsError, Parameter

    app = App(name="celwright", help=SUMMARY, version=__version__, default_parameter=Parameter(negative=()))
    for name in arguments[:1] if arguments[0] in COMMAND_MODULES else COMMAND_MODULES:
        app.command(getattr(import_module(f"celwright.cli.{COMMAND_MODULES[name]}"), name))
    try:
        return app.parse_args(arguments, exit_on_error=False, print_error=False)[:2]
    except CycloptsError as error:
        raise UsageError(str(error)) from None
