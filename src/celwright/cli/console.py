"""Console output: results on stdout, progress and errors on stderr."""

import errno
import logging
import os
import sys
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from celwright.errors import CelwrightError, show_own_warnings
from celwright.progress import ProgressCallback

CLOSED_PIPE_ERRORS = (errno.EPIPE, errno.EINVAL, errno.ECONNRESET)  # Windows gives EINVAL
JOINERS = "\u200c\u200d"  # part of ordinary Persian and Indic text, and of emoji


def escape_controls(text: str) -> str:
    """Escape line breaks, terminal escape sequences and bidirectional overrides, which a file name may contain."""
    return "".join(
        char if char.isprintable() or char in JOINERS or unicodedata.category(char) == "Zs" else repr(char)[1:-1]
        for char in text
    )


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()  # None if the process was started with it closed


@contextmanager
def ignore_closed_pipe(stream: TextIO) -> Iterator[None]:
    """Continue if the reader of `stream` has closed it, as `head` does."""
    try:
        yield
    except OSError as error:
        # Python flushes the stream again at exit.
        with suppress(OSError), open(os.devnull, "wb") as null_device:
            os.dup2(null_device.fileno(), stream.fileno())
        if error.errno not in CLOSED_PIPE_ERRORS:
            raise CelwrightError(f"standard output: {error.strerror}") from error


def print_result(result: object) -> None:
    """Print to stdout, escaped only on a terminal: scripts that read a pipe need exact paths."""
    lines = result.split("\n") if isinstance(result, str) else [str(result)]
    with ignore_closed_pipe(sys.stdout):
        print("\n".join(map(escape_controls, lines) if is_terminal(sys.stdout) else lines), flush=True)


def print_error(error: object) -> None:
    if sys.stderr is not None:
        with suppress(CelwrightError), ignore_closed_pipe(sys.stderr):
            sys.stderr.write(f"celwright: {escape_controls(str(error))}\n")  # one write, as threads share the stream
            sys.stderr.flush()


@contextmanager
def print_warnings() -> Iterator[None]:
    """Print each of celwright's warnings as one line. Those of other libraries are shown only under `python -W`."""
    with warnings.catch_warnings(action=None if sys.warnoptions else "ignore"):
        show_own_warnings()
        warnings.showwarning = lambda message, *_, **__: print_error(f"warning: {message}")
        yield


class StderrLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_error(record.getMessage())


@contextmanager
def open_progress_bar(quiet: bool) -> Iterator[ProgressCallback]:
    if quiet or not is_terminal(sys.stderr):
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID, TextColumn

    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[speed]}"))
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=is_terminal(sys.stdout)) as bar:
        task_ids: dict[str, TaskID] = {}

        def update_progress(stage: str, done: int, total: int) -> None:
            if stage not in task_ids:
                task_ids[stage] = bar.add_task(stage, total=total, completed=done, speed="")
            task = bar.tasks[task_ids[stage]]
            if done < task.completed:  # the next clip
                bar.reset(task.id)
            bar.update(task.id, completed=done, total=total, speed=f"{task.speed:.1f} a second" if task.speed else "")

        yield update_progress


def report_outcomes(
    update_progress: ProgressCallback, stage: str, outcomes: Iterable[Path | Exception | None], total: int, quiet: bool
) -> int:
    """Print each outcome as it arrives, and return the exit status."""
    status = 0
    update_progress(stage, 0, total)
    for done, outcome in enumerate(outcomes, 1):
        if isinstance(outcome, Exception):
            print_error(outcome)
            status = 1
        elif outcome and not quiet:
            print_result(outcome)
        update_progress(stage, done, total)
    return status
