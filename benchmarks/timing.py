"""Measurement of run time and peak memory."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from timeit import timeit

from celwright.parallel import get_thread_count

# A child inherits its parent's peak RSS, so the command is launched from a small intermediate process.
PEAK_RSS_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def select_cases(cases, names):
    """Return the cases with these `names`, or all of them if `names` is empty."""
    if unknown := set(names) - set(cases):
        sys.exit(f"unknown case {min(unknown)!r}; choose from {', '.join(cases)}")
    return [cases[name] for name in names or cases]


def time_interleaved(runners, rounds=7):
    """Return each runner's median seconds after one warmup, interleaving them so that load affects all equally."""
    times = [{name: timeit(run, "gc.enable()", number=1) for name, run in runners.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(seconds[name] for seconds in times[1:]) for name in runners}


def measure_command(command):
    """Return the command's stdout, its wall time in seconds, and its peak RSS as text."""
    start = time.perf_counter()
    stdout = subprocess.check_output([sys.executable, "-c", PEAK_RSS_SCRIPT, *command], text=True)
    *output, peak = stdout.splitlines()
    peak_bytes = int(peak) * (1 if sys.platform == "darwin" else 1024)
    return " ".join(output), time.perf_counter() - start, f"{peak_bytes / 1e6:.0f} MB"


def print_table(*cases):
    """Call each case with a temporary directory, and print the (name, result, comparison) rows that it yields."""
    print(f"| Case, on {get_thread_count(None)} threads | celwright | Against |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for case in cases:
            for row in case(Path(directory)):
                print("|", " | ".join(row), "|", flush=True)
