"""Shows a training run, and keeps what it reported."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from weft._errors import in_python_terms, warn_of

_BAR_WIDTH = 16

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
        self._scores = ""

    def note(self, line: str) -> None:
        self.notes.append(in_python_terms(line))
        self._print(self.notes[-1])
        warn_of(line)

    def step(self, now: dict[str, Any]) -> bool:
        """Returns whether the callback has had enough epochs."""
        enough = False
        place = f"epoch {now['epoch']}/{now['epochs']}"
        if now["members"] > 1:
            place = f"ensemble member {now['member']}/{now['members']}, {place}"
        speed = f"loss {now['train_loss']:#.4g}, {now['samples_per_second']:.0f} samples/s"
        if "validation" in now:
            scores = {f"validation_{name}": value for name, value in now["validation"].items()}
            kept = ("member", "epoch", "step", "seconds", "samples_per_second", "train_loss")
            self.history.append({name: now[name] for name in kept} | scores)
            self._scores = "".join(f", {name} {value:#.4g}" for name, value in scores.items())
            self._print(f"{place}: {speed}{self._scores}")
            answer = self._callback(dict(self.history[-1])) if self._callback else None
            enough = isinstance(answer, bool | np.bool_) and bool(answer)
        bar = f"{place} [{'#' * int(_BAR_WIDTH * now['share_of_epoch']):<{_BAR_WIDTH}}] {speed}"
        if self._in_notebook:
            self._show_in_notebook(bar + self._scores)
        elif self._on_terminal and "validation" not in now:
            print(f"\r\x1b[K{bar}", end="", file=sys.stderr, flush=True)
        return enough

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
