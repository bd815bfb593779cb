"""The batch driver that `cartoonize`, `lines`, `draw` and `shape` share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2

from celwright.batch.converter_spec import ConverterSpec, JobOptions
from celwright.batch.executors import BatchExecutor
from celwright.batch.planner import ConversionRules, Job, plan_jobs
from celwright.batch.runner import JobRunner, run_jobs
from celwright.cli.console import open_progress_bar, print_error, report_outcomes
from celwright.cli.flags import BatchParams
from celwright.parallel import get_thread_count


def run_batch(
    options: JobOptions,
    rules: ConversionRules,
    inputs: list[Path],
    output: str | None,
    batch: BatchParams,
    check_jobs: Callable[[list[Job]], None] = lambda jobs: None,
) -> int:
    executor = BatchExecutor(get_thread_count(batch.threads), batch.scheduler)
    jobs, skipped_summary = plan_jobs(inputs, output, rules)
    check_jobs(jobs)
    cv2.setNumThreads(threads_per_job := executor.get_threads_per_item(len(jobs)))
    spec = ConverterSpec.from_options(options, threads_per_job)
    if skipped_summary and not batch.quiet:
        print_error(skipped_summary)
    with open_progress_bar(batch.quiet) as progress:
        runner = JobRunner(spec, rules.input_noun, batch.overwrite, partial(progress, "frames"))
        return report_outcomes(progress, rules.input_noun, run_jobs(jobs, runner, executor), len(jobs), batch.quiet)
