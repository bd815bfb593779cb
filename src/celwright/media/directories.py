"""Finding input files below a directory."""

import os
from collections import Counter, deque
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

MAX_LISTED_SUFFIXES = 5


class DirectoryScan(NamedTuple):
    files: list[Path]
    skipped_files: list[Path]  # with other suffixes, and pipes, sockets and devices
    unreadable_directories: list[Path]


def scan_directory(root: Path, suffixes: Collection[str]) -> DirectoryScan:
    """List the files below `root` in sorted order, except hidden ones such as `._photo.jpg`.

    Links to directories are followed. Each directory is listed once, under its own path if that is below `root`.
    """
    scan, visited, pending = DirectoryScan([], [], []), set[str](), deque([root] if os.path.isdir(root) else [])
    real_root = Path(os.path.realpath(root))
    while pending:
        directory = pending.popleft()
        if (real_directory := os.path.realpath(directory)) in visited:
            continue
        visited.add(real_directory)
        try:
            names = sorted(os.listdir(directory))
        except OSError:
            scan.unreadable_directories.append(directory)
            continue
        for path in (directory / name for name in names if not name.startswith(".")):
            if not os.path.isdir(path):
                # A broken link stays an input, so that it is reported.
                is_input = path.suffix.lower() in suffixes and (os.path.isfile(path) or not os.path.exists(path))
                (scan.files if is_input else scan.skipped_files).append(path)
            elif not (os.path.islink(path) or os.path.isjunction(path)):
                pending.appendleft(path)
            # A link to an ancestor is a loop, and following it would add that ancestor's other subdirectories.
            elif Path(os.path.realpath(path)) not in (*real_root.parents, *Path(real_directory).parents):
                pending.append(path)
    return DirectoryScan(*map(sorted, scan))


def describe_skipped(unsupported_files: Sequence[Path], result_count: int = 0) -> str | None:
    """One line on the files that a batch does not convert, or None if there are none."""
    reasons = []
    if unsupported_files:
        counts = Counter(path.suffix.lower() or "no extension" for path in unsupported_files)
        suffixes = [suffix for suffix, _ in counts.most_common(MAX_LISTED_SUFFIXES)]
        ellipsis = ", ..." if len(counts) > len(suffixes) else ""
        reasons.append(f"{len(unsupported_files)} not of an input type ({', '.join(suffixes)}{ellipsis})")
    if result_count:
        reasons.append(f"{result_count} named like an earlier result")
    total = len(unsupported_files) + result_count
    return f"skipped {total} file{'s' * (total > 1)}: {', '.join(reasons)}" if total else None
