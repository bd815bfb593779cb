"""Running a batch's items on local threads or on a Dask cluster."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from celwright.errors import CelwrightError, require_extra, show_own_warnings, translate_errors, translate_exception
from celwright.parallel import imap_parallel

CONNECT_TIMEOUT = 10
PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__)) + os.sep

type Outcome[Result] = Result | CelwrightError

_task_state = threading.local()


def capture_error[Item, Result](function: Callable[[Item], Result], item: Item) -> Outcome[Result]:
    """Return `function(item)`, or its exception as a CelwrightError that names `item`."""
    try:
        return function(item)
    except BaseException as error:
        # A new exception, since the traceback holds the input's arrays and the cause may not be picklable.
        failure = translate_exception(error, item)
        return type(failure)(str(failure))


@dataclass(frozen=True)
class BatchExecutor:
    threads: int
    scheduler: str | None = None

    def get_threads_per_item(self, item_count: int) -> int:
        return 1 if self.scheduler else max(self.threads // max(item_count, 1), 1)

    def run[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Outcome[Result]]:
        """Yield outcomes in order. On a cluster, `function` must be picklable and is retried if a worker dies."""
        if self.scheduler:
            return run_on_cluster(self.scheduler, function, items)
        if min(len(items), self.threads) == 1:  # in this thread, Ctrl-C stops it at once
            return (capture_error(function, item) for item in items)
        return imap_parallel(partial(capture_error, function), items, self.threads)


def install_warning_recorder() -> None:
    """`catch_warnings` is not thread-safe, and a Dask worker runs several tasks at once."""
    show_warning = warnings.showwarning
    if getattr(show_warning, "__module__", None) == __name__:  # checked each time, since `catch_warnings` resets it
        return

    def record_warning(message: Warning | str, category: type[Warning], filename: str, *args: Any) -> None:
        messages = getattr(_task_state, "warning_messages", None)
        if messages is not None and issubclass(category, UserWarning) and filename.startswith(PACKAGE_DIRECTORY):
            messages.append(str(message))
        else:
            show_warning(message, category, filename, *args)

    warnings.showwarning = record_warning  # type: ignore[assignment]
    show_own_warnings()


@contextmanager
def record_warnings() -> Iterator[list[str]]:
    """Collect the messages of celwright's warnings in this thread, instead of showing them. May be nested."""
    install_warning_recorder()
    outer_messages = getattr(_task_state, "warning_messages", None)
    _task_state.warning_messages = messages = list[str]()
    try:
        yield messages
    finally:
        _task_state.warning_messages = outer_messages


def run_cluster_task[Item, Result](function: Callable[[Item], Result], item: Item) -> tuple[Outcome[Result], list[str]]:
    """The outcome, and the messages of celwright's warnings for the client to show."""
    with record_warnings() as messages:
        return capture_error(function, item), messages


def run_on_cluster[Item, Result](
    address: str, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Outcome[Result]]:
    require_extra("cluster", ["distributed"], "--scheduler")
    from distributed import Client, KilledWorker

    logging.getLogger("distributed.client").setLevel(logging.ERROR)  # it warns of lost tasks that it then retries
    with translate_errors(address, "no Dask scheduler answers there", ValueError, RuntimeError):
        client: Any = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    with client, translate_errors(address, "the cluster failed", Exception):
        if not client.nthreads():
            logging.getLogger(__name__).warning("%s has no workers yet; waiting for one", address)
        futures = client.map(partial(run_cluster_task, function), items, key="celwright", pure=False)
        for item, future in zip(items, futures, strict=True):
            messages: list[str] = []
            try:
                outcome, messages = future.result()
            except KilledWorker:
                outcome = CelwrightError(f"{item}: every worker that took it died; it may need more memory")
            except Exception as error:
                if future.status != "error":  # the scheduler is lost, and every other item with it
                    raise
                outcome = translate_exception(error, item)
            for message in messages:
                warnings.warn(message, stacklevel=1)
            yield outcome
            future.release()  # otherwise Dask recomputes it if its worker dies
