"""Run ruff, import-linter, mypy and pytest: `uv run --group test check.py`. Arguments go to pytest."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from support.server import CHROMIUM

STEPS = (
    ("ruff", "check", "."),
    ("ruff", "format", "--check", "."),
    ("lint-imports", "--no-logo"),
    ("mypy",),
    ("pytest", "--numprocesses=2", "--dist=loadfile", *sys.argv[1:]),
)

if __name__ == "__main__":
    for step in STEPS:
        print("+", *step, flush=True)
        command = [Path(sysconfig.get_path("scripts"), step[0]), *step[1:]]
        if status := subprocess.run(command, cwd=Path(__file__).parent, check=False).returncode:
            sys.exit(status)
    if not CHROMIUM:
        print("The web page's tests were skipped: neither Chromium nor Chrome is on the PATH.")
