"""Reading and writing a dataset's `manifest.json`."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from celwright.errors import translate_errors
from celwright.media.files import atomic_write
from celwright.resources import check_format_version

FORMAT_VERSION = 2  # version 1 has no maps
MANIFEST_NAME = "manifest.json"


class Manifest(NamedTuple):
    version: int
    settings: dict[str, Any]
    pairs: list[dict[str, Any]]
    failed: list[str]


def write_manifest(directory: Path, manifest: Manifest) -> Path:
    with atomic_write(directory / MANIFEST_NAME) as stream:
        stream.write(json.dumps(manifest._asdict(), indent=1).encode())
    return directory / MANIFEST_NAME


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_NAME
    with translate_errors(path, "not a celwright manifest", ValueError, KeyError, TypeError):
        contents = json.loads(path.read_bytes())
        check_format_version(path, contents["version"], FORMAT_VERSION)
        return Manifest(
            contents["version"], contents.get("settings", {}), contents["pairs"], contents.get("failed", [])
        )
