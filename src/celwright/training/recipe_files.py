"""Loading of recipes from TOML, with command-line overrides."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from celwright.errors import CelwrightError, UsageError, translate_errors
from celwright.training.recipe import Recipe, RecipeSection, StyleSource
from celwright.training.registry import TASKS, get_recipe_class

RECIPE_DIRECTORY = Path(__file__).parent / "recipes"


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Load a shipped recipe or a TOML file, and apply `overrides` such as `train.images=1000`."""
    settings = read_settings(name)
    for override in overrides:
        settings = merge_settings(settings, parse_override(override))
    try:
        return get_recipe_class(settings).model_validate(settings)
    except ValidationError as error:
        raise CelwrightError(f"{name}: {format_validation_error(error, get_recipe_class(settings))}") from None


def read_settings(name: str) -> dict[str, Any]:
    shipped = {path.stem: path for path in RECIPE_DIRECTORY.glob("*.toml")}
    path = shipped.get(name, Path(name))
    if not path.exists():
        raise CelwrightError(f"{name}: no such file, and not a shipped recipe ({', '.join(sorted(shipped))})")
    with translate_errors(path, "not TOML in UTF-8", ValueError):
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))

    def read_parent(key: str) -> dict[str, Any]:
        if (parent := str(settings.pop(key))) not in shipped:
            names = ", ".join(sorted(shipped))
            raise CelwrightError(f"{path}: {key} must be a shipped recipe ({names}), not {parent!r}")
        return read_settings(parent)

    inherited = read_parent("base") if "base" in settings else {}
    if "styles_from" in settings:
        inherited["styles"] = read_parent("styles_from").get("styles", {})
    return merge_settings(inherited, settings)


def parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise UsageError(f"an override must be KEY=VALUE, such as train.images=1000, not {override!r}")
    value: Any
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # shells strip the quotes from strings
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return dict(value)


def merge_settings(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: merge_settings(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def list_known_keys(section: type[RecipeSection]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield name
        if isinstance(field.annotation, type) and issubclass(field.annotation, RecipeSection):
            yield from (f"{name}.{key}" for key in list_known_keys(field.annotation))


def format_validation_error(error: ValidationError, recipe: type[Recipe]) -> str:
    if any(detail["loc"] == ("task",) and detail["type"] == "literal_error" for detail in error.errors()):
        return f"task must be one of {', '.join(TASKS)}"
    # A misspelled key also leaves the intended one missing; report the misspelling.
    detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    key = ".".join(map(str, detail["loc"]))
    if detail["type"] != "extra_forbidden":
        return f"{key}: {detail['msg'].lower()}"
    known = [*list_known_keys(recipe), *(f"styles.NAME.{name}" for name in list_known_keys(StyleSource))]
    return f"unknown key {key!r}; the nearest is {difflib.get_close_matches(key, known, 1, 0)[0]}"
