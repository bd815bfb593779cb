"""Exception types and error translation. Each message is one line that names the cause."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

OUT_OF_MEMORY_MESSAGE = "not enough memory"


class CelwrightError(Exception):
    """An input, a model or the system prevents the operation."""


class UsageError(CelwrightError, ValueError):
    """An argument has an invalid value."""


class OutputExistsError(CelwrightError):
    """An output file exists, and `overwrite` is false."""


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV, onnxruntime and PyTorch report allocation failures only in the message text."""
    return isinstance(error, MemoryError) or bool(re.search(r"bad_alloc|(Failed to|can't) allocate", str(error)))


def format_cause(error: BaseException, summary: str) -> str:
    """One line: `summary`, then the message of `error` in parentheses."""
    if is_out_of_memory(error):
        return OUT_OF_MEMORY_MESSAGE
    detail = getattr(error, "strerror", None) or " ".join(str(error).split())
    return f"{summary} ({detail})" if detail else summary


@contextmanager
def translate_errors(name: object, summary: str, *error_types: type[Exception]) -> Iterator[None]:
    """Re-raise OSError and `error_types` as a CelwrightError whose message starts with the file's `name`."""
    caught: tuple[type[Exception], ...] = (OSError, *error_types)
    try:
        yield
    except CelwrightError:
        raise
    except caught as error:
        # FFmpeg reuses errno values, such as EPERM for any failure, so only the system's own stand alone.
        system_message = type(error).__module__ == "builtins" and getattr(error, "strerror", None)
        raise CelwrightError(f"{name}: {system_message or format_cause(error, summary)}") from error


def translate_exception(error: BaseException, name: object = None) -> CelwrightError:
    """Wrap `error`, which may be a Rust panic, as a CelwrightError about the input `name`. Re-raise Ctrl-C."""
    if isinstance(error, KeyboardInterrupt | GeneratorExit):
        raise error
    if isinstance(error, CelwrightError):
        return error
    cause = format_cause(error, f"unexpected {type(error).__name__}")
    return CelwrightError(cause if name is None else f"{name}: {cause}")


def show_own_warnings() -> None:
    """Show each of celwright's warnings every time, since two inputs can give the same message."""
    warnings.filterwarnings("always", category=UserWarning, module=r"celwright\.")


def format_install_advice(extra: str) -> str:
    # uv removes the extras that a reinstall does not list.
    return f'in a clone, run uv tool install --python 3.14 ".[{extra}]", adding any other extras that you use'


def require_extra(extra: str, modules: Sequence[str], feature: str = "this") -> None:
    """Raise CelwrightError if one of `modules`, which the optional dependency group `extra` installs, is missing."""
    if missing := [name for name in modules if find_spec(name) is None]:
        advice = format_install_advice(extra)
        raise CelwrightError(f"{feature} needs the {extra} extra ({missing[0]} is missing): {advice}")
