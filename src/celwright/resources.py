"""Lookup of the model files that are bundled with the package."""

from pathlib import Path

from celwright.errors import CelwrightError
from celwright.media.files import AnyPath

WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"


def find_model_file(name: AnyPath, suffix: str) -> Path:
    """Resolve `name` as the stem of a bundled `suffix` file, or else as a path."""
    bundled = {path.stem: path for path in WEIGHTS_DIRECTORY.glob(f"*{suffix}")}
    path = bundled.get(str(name), Path(name))
    if path.is_dir():
        raise CelwrightError(f"{name}: is a directory; name a {suffix} file")
    if not path.is_file():
        raise CelwrightError(f"{name}: no such file, and not a shipped model ({', '.join(sorted(bundled))})")
    return path


def check_format_version(path: Path, version: int, max_version: int) -> None:
    if version > max_version:
        raise CelwrightError(f"{path}: has format version {version}, which needs a newer celwright")
