"""The `weft` command of the wheel. It stands outside the package, whose imports take a second."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "weft" / "bin" / "weft", ["weft", *sys.argv[1:]])
