"""The `celwright` entry point. Commands import their dependencies when run, so that startup is fast."""

import io
import logging
import sys
import threading
from contextlib import nullcontext

from celwright.cli.commands import format_main_help, parse_arguments
from celwright.cli.console import StderrLogHandler, ignore_closed_pipe, print_error, print_result, print_warnings
from celwright.errors import UsageError, translate_exception

logging.getLogger("celwright").addHandler(StderrLogHandler())


def run_command(arguments: list[str]) -> int:
    if arguments in ([], ["--help"], ["-h"]):
        print_result(format_main_help())
        return 0
    command, bound = parse_arguments(arguments)
    # Cyclopts prints help and the version itself.
    with ignore_closed_pipe(sys.stdout) if command.__module__.startswith("cyclopts") else nullcontext():
        return int(command(*bound.args, **bound.kwargs) or 0)
    return 0


def run_cli(arguments: list[str]) -> int:
    """Return the exit status: 0 for success, 1 if an input failed, 2 for a usage error, 130 for Ctrl-C."""
    try:
        with print_warnings():
            return run_command(arguments)
    except KeyboardInterrupt:
        return 130
    except SystemExit:
        raise
    except BaseException as error:
        if sys.flags.dev_mode:
            raise
        print_error(translate_exception(error))
        return 2 if isinstance(error, UsageError) else 1


def main() -> None:
    # Python would print tracebacks for libraries' log records, and for exceptions in their threads and finalizers.
    logging.lastResort = StderrLogHandler(logging.WARNING)
    if not sys.flags.dev_mode:
        threading.excepthook = lambda failure: print_error(repr(failure.exc_value))
        sys.unraisablehook = lambda failure: print_error(repr(failure.exc_value))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Print paths in the file system's encoding, whatever the locale.
        sys.stdout.reconfigure(encoding=sys.getfilesystemencoding(), errors=sys.getfilesystemencodeerrors())
    sys.exit(run_cli(sys.argv[1:]))
