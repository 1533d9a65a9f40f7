"""Shows a training run, and keeps what it reported."""

import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from weft._errors import in_python_terms, warn_of

Callback = Callable[[dict[str, float]], Any]


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class Progress:
    def __init__(self, verbose: bool | None, callback: Callback | None = None) -> None:
        self._callback = callback
        self.notes: list[str] = []
        self.history: list[dict[str, float]] = []
        self._verbose = bool(verbose)
        self._in_notebook = (verbose is None or self._verbose) and _in_notebook()
        self._on_terminal = self._verbose and not self._in_notebook and sys.stderr.isatty()
        self._display: Any = None
        self._last_epoch = ""

    def note(self, line: str) -> None:
        self.notes.append(in_python_terms(line))
        self._print(self.notes[-1])
        warn_of(line)

    def step(self, bar: str, ends_epoch: bool) -> None:
        if self._in_notebook:
            self._show_in_notebook(bar + self._last_epoch)
        elif self._on_terminal and not ends_epoch:
            print(f"\r\x1b[K{bar}", end="", file=sys.stderr, flush=True)

    def epoch(self, line: str, record: str) -> bool:
        """Returns whether the callback has had enough epochs."""
        self._print(line)
        self._last_epoch = f"\n{line}"
        self.history.append(json.loads(record))
        answer = self._callback(json.loads(record)) if self._callback else None
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _print(self, line: str) -> None:
        if self._verbose:
            stream = sys.stdout if self._in_notebook else sys.stderr
            print("\r\x1b[K" * self._on_terminal + line, file=stream)

    def _show_in_notebook(self, line: str) -> None:
        content = {"text/plain": line}
        if self._display is None:
            display = sys.modules["IPython.display"].display
            self._display = display(content, raw=True, display_id=True)
        else:
            self._display.update(content, raw=True)
