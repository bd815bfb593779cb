"""Running a batch's jobs: continuing after failures, and skipping finished outputs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from celwright.batch.converter_spec import ConverterSpec
from celwright.batch.executors import BatchExecutor
from celwright.batch.planner import Job
from celwright.batch.stamps import ResumeStamp
from celwright.errors import CelwrightError, OutputExistsError, translate_errors
from celwright.media.files import check_writable, remove_stale_partials
from celwright.progress import FrameProgressCallback


@dataclass(frozen=True)
class JobRunner:
    spec: ConverterSpec
    input_noun: str
    overwrite: bool
    progress: FrameProgressCallback | None
    threads: int = 1

    def __call__(self, job: Job) -> bool:
        """Run `job`. Return False if its output was already up to date."""
        if os.path.isdir(job.source):
            with translate_errors(job.source, "cannot be read"):
                os.listdir(job.source)
            raise CelwrightError(f"{job.source}: contains no {self.input_noun}")
        stamp = None
        if job.is_resumable:
            stamp = ResumeStamp(job.source, job.target, self.spec.describe_settings(job.source))
        if stamp and stamp.is_finished():
            return False
        try:
            check_writable(job.target, self.overwrite)
            with stamp.record_writes() if stamp else nullcontext():
                convert = self.spec.get_converter(self.threads)
                convert(job.source, job.target, overwrite=self.overwrite, progress=self.progress)
        except OutputExistsError:
            if stamp and stamp.is_finished():  # by a concurrent run with the same settings
                return False
            raise
        return True


def run_jobs(jobs: Sequence[Job], runner: JobRunner, executor: BatchExecutor) -> Iterator[Path | CelwrightError | None]:
    """Yield each job's output path, its error, or None if its output was already up to date."""
    for directory in {job.target.parent for job in jobs}:
        remove_stale_partials(directory)
    # A clip uses every core by itself, and can be interrupted only in the main thread.
    for are_clips in (False, True):
        group = submitted = [job for job in jobs if job.is_clip == are_clips]
        if not group:
            continue
        group_executor = replace(executor, threads=1) if are_clips else executor
        threads = executor.get_threads_per_item(1 if are_clips else len(group))
        if executor.scheduler:
            submitted = [Job(job.source.absolute(), job.target.absolute(), job.is_clip, True) for job in group]
        group_runner = replace(runner, threads=threads, progress=None if executor.scheduler else runner.progress)
        for job, outcome in zip(group, group_executor.run(group_runner, submitted), strict=True):
            yield outcome if isinstance(outcome, CelwrightError) else job.target if outcome else None
