"""Lock files. The system releases a lock when its process dies, so a file that can be locked has no live owner."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto
from pathlib import Path


class LockState(Enum):
    ACQUIRED = auto()
    BUSY = auto()
    UNSUPPORTED = auto()  # by the file system, as on some network mounts


def lock_descriptor(descriptor: int) -> LockState:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return LockState.BUSY if error.errno in (errno.EAGAIN, errno.EACCES) else LockState.UNSUPPORTED
    return LockState.ACQUIRED


def is_linked(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


@contextmanager
def try_lock(path: Path) -> Iterator[LockState]:
    """Create and lock `path` without blocking. On exit the file is removed, unless another owner holds it."""
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
        state = lock_descriptor(descriptor)
        if state is not LockState.ACQUIRED or is_linked(descriptor, path):
            break
        os.close(descriptor)  # the previous owner removed the file between the open and the lock
    # POSIX must unlink while it holds the lock. Windows cannot unlink a file that any process has open.
    is_windows = sys.platform == "win32"
    try:
        yield state
    finally:
        if is_windows:
            os.close(descriptor)
        if state is not LockState.BUSY:
            with suppress(OSError):
                path.unlink()
        if not is_windows:
            os.close(descriptor)
