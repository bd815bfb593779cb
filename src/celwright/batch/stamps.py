"""Resume stamps: files that record which input and settings an output was made from."""

from contextlib import AbstractContextManager
from pathlib import Path

from celwright.errors import translate_errors
from celwright.media.files import atomic_write, hash_file, hash_file_name, observe_commits

STAMP_DIRECTORY = ".celwright"


class SourceStamp:
    """A file at `path` that holds the digest of `source` and `settings`. Write it after the outputs."""

    def __init__(self, path: Path, source: Path, settings: str) -> None:
        self.path, self.source_digest = path, hash_file(source, settings)

    def read_records(self) -> list[list[str]]:
        """The fields after the digest, for each line that starts with this stamp's digest."""
        with translate_errors(self.path, "cannot be read"):
            lines = self.path.read_text("ascii", "replace").splitlines() if self.path.is_file() else []
        return [fields[1:] for fields in map(str.split, lines) if fields[:1] == [self.source_digest]]

    def write(self) -> None:
        with atomic_write(self.path) as stream:
            stream.write(self.source_digest.encode())

    def remove(self) -> None:
        with translate_errors(self.path, "cannot be written"):
            self.path.unlink(missing_ok=True)


class ResumeStamp(SourceStamp):
    """A hidden record of the results that runs have written to `target`.

    Each line has the digest of an input and its settings, an unused field, and the digest of the result. A line is
    appended before the result is committed, so it stays valid if a run is killed or runs interleave.
    Version 0.1.0 wrote one such line, which lacks the third field if the run was killed.
    """

    def __init__(self, source: Path, target: Path, settings: str) -> None:
        super().__init__(target.parent / STAMP_DIRECTORY / hash_file_name(target), source, settings)
        self.target = target

    def is_finished(self) -> bool:
        with translate_errors(self.target, "cannot be read"):
            result_digests = self._read_result_digests()
            return bool(result_digests) and self.target.is_file() and hash_file(self.target) in result_digests

    def record_writes(self) -> AbstractContextManager[None]:
        """Record the bytes that this thread writes to `target` within the context."""
        return observe_commits(self._append_result)

    def _read_result_digests(self) -> set[str]:
        return {fields[1] for fields in self.read_records() if len(fields) == 2}

    def _append_result(self, path: Path, partial: Path) -> None:
        if path == self.target and (result_digest := hash_file(partial)) not in self._read_result_digests():
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("ab") as stream:
                # The line break comes first, since the last line may be incomplete.
                stream.write(f"\n{self.source_digest} - {result_digest}".encode())
