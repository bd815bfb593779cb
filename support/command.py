"""The command line that runs celwright in a subprocess."""

import sys

CELWRIGHT_COMMAND = [sys.executable, "-m", "celwright"]
