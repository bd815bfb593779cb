"""Atomic file output and file hashing."""

import hashlib
import os
import secrets
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from celwright.errors import CelwrightError, OutputExistsError, translate_errors
from celwright.media.locks import LockState, try_lock

AnyPath = str | os.PathLike[str]
CommitObserver = Callable[[Path, Path], None]  # (output path, complete partial file)

ACL_ATTRIBUTE = "system.posix_acl_access"

_commit_observer: ContextVar[CommitObserver | None] = ContextVar("commit_observer", default=None)


def check_writable(path: Path, overwrite: bool) -> None:
    if os.path.isdir(path):
        raise CelwrightError(f"{path}: is a directory")
    if not overwrite and os.path.lexists(path):
        raise OutputExistsError(f"{path}: already exists; pass --overwrite to replace it")


def hash_file_name(path: Path) -> str:
    """A fixed-length digest of the file name, for derived names that must fit the length limit."""
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:20]


def remove_stale_partials(directory: Path, recursive: bool = False) -> None:
    """Remove the partial files that killed processes left in `directory`. A live writer holds the lock of its own."""
    with suppress(OSError):
        for path in list(directory.glob(f"{'**/' * recursive}.celwright-*-*")):
            if path.suffix in (".part", ".lock"):
                with suppress(OSError), try_lock(path.with_suffix(".lock")) as state:
                    if state is LockState.ACQUIRED:
                        path.with_suffix(".part").unlink()


@contextmanager
def observe_commits(observer: CommitObserver) -> Iterator[None]:
    """Within the context, call `observer` before each atomic rename on this thread."""
    with _commit_observer.set(observer):
        yield


def copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the owner, group, ACL and mode of `source`, as far as this user and the file system allow."""
    if sys.platform == "win32" or not os.path.isfile(source):
        return
    status = source.stat()
    mode = status.st_mode & 0o777
    try:
        os.chown(target, -1, status.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets no more than other users had
    if sys.platform == "linux":
        with suppress(OSError):
            os.removexattr(target, ACL_ATTRIBUTE)  # inherited from the directory
        with suppress(OSError):
            os.setxattr(target, ACL_ATTRIBUTE, os.getxattr(source, ACL_ATTRIBUTE))
    with suppress(OSError):
        target.chmod(mode)
    with suppress(OSError):
        os.chown(target, status.st_uid, -1)


def commit_partial(partial: Path, path: Path, overwrite: bool) -> None:
    check_writable(path, overwrite)
    if observer := _commit_observer.get():
        observer(path, partial)
    if overwrite:
        copy_permissions(path, partial)
        partial.replace(path)
        return
    try:
        os.link(partial, path)  # unlike a rename, it fails if another process has just created `path`
    except OSError:  # `path` exists, or the file system has no hard links
        check_writable(path, overwrite)
        partial.replace(path)


@contextmanager
def atomic_path(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden temporary path next to `path`, and rename it to `path` if the context exits normally."""
    partial = path.with_name(f".celwright-{hash_file_name(path)}-{secrets.token_hex(6)}.part")
    with translate_errors(path, "cannot be written"):
        with suppress(FileExistsError):  # the parent is a file, which touch() reports more clearly
            path.parent.mkdir(parents=True, exist_ok=True)
        with try_lock(partial.with_suffix(".lock")):
            try:
                # The replacement of a private file must be private while it is being written, too.
                partial.touch(0o600 if os.path.isfile(path) else 0o666, exist_ok=False)
                yield partial
                with partial.open("r+b") as stream:
                    os.fsync(stream.fileno())
                commit_partial(partial, path, overwrite)
            finally:
                partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path, overwrite: bool = True) -> Iterator[BinaryIO]:
    with atomic_path(path, overwrite) as partial, partial.open("r+b") as stream:
        yield stream


def hash_file(path: Path, settings: str = "") -> str:
    """The SHA-256 hex digest of `settings` followed by the contents of `path`."""
    with translate_errors(path, "cannot be read"), path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha256(settings.encode())).hexdigest()


def get_file_fingerprint(path: Path) -> tuple[int, ...]:
    """Device, inode, size and modification time, for use in cache keys."""
    with translate_errors(path, "cannot be read"):
        status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
