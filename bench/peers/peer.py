"""What the peer scripts share: their arguments, Weft's own rows, and the timing."""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd

WEFT = Path(__file__).resolve().parents[2] / "build" / "bin" / "weft"
TABLE_ROWS = {
    "wide": [60000, 40000, 12000, 4000, 1000, 300, 24, 7],
    "dlrm": [200_000] * 26,
    "lookup": [500_000] * 16,
    "attention": [20_000],
    "lstm": [20_000],
}
WIDTHS = {"wide": 50, "dlrm": 64, "lookup": 64}
# Of the workloads on sequences.
LENGTH, WIDTH, HEADS, HIDDEN = 64, 64, 2, 128
LEARNING_RATE = 0.01
RUNS = 5


@dataclass
class Rows:
    """`ids` is rows × tables, or rows × tables × bag."""

    ids: npt.NDArray[np.int64]
    numbers: npt.NDArray[np.float32]
    labels: npt.NDArray[np.float32]


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments that every script here takes."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--weft", type=Path, default=WEFT, help="the weft command")
    arguments.add_argument("--device", default="cpu", help="cpu or cuda")
    arguments.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments.add_argument("--seconds", type=float, default=0.2, help="of each of five runs")
    return arguments


def contender_parser(description: str | None, batch_size: int) -> argparse.ArgumentParser:
    """The arguments of a script that times a peer."""
    arguments = parser(description)
    arguments.add_argument("--batch-size", type=int, default=batch_size)
    arguments.add_argument("--ids", default="zipf")
    arguments.add_argument("--tables", type=int, help="repeats or cuts the workload's own")
    arguments.add_argument("--embedding-size", type=int)
    arguments.add_argument("--precision", default="fp32", choices=["fp32", "bf16"])
    arguments.add_argument("--turns", action="store_true", help="a round for each line of input")
    return arguments


def whole_numbers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def table_rows(workload: str, tables: int | None = None) -> list[int]:
    own = TABLE_ROWS[workload]
    return [own[table % len(own)] for table in range(tables or len(own))]


def generated_rows(
    weft: Path, workload: str, count: int, ids: str = "zipf", tables: int | None = None
) -> Rows:
    """The first rows that `weft bench` trains on. A further table takes the ids of other rows."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        options = ["--workload", workload, "--samples", str(count), "--ids", ids]
        subprocess.run(
            [weft, "bench", *options, "--write-data", path], check=True, capture_output=True
        )
        frame = pd.read_csv(path)
    cells = frame.filter(regex="^id").to_numpy()
    if cells.dtype == object:
        cells = np.array([[cell.split("|") for cell in row] for row in cells])
    if tables:
        own = cells.shape[1]
        cells = np.stack([np.roll(cells[:, t % own], t // own, 0) for t in range(tables)], 1)
    return Rows(
        ids=np.ascontiguousarray(cells, np.int64),
        numbers=np.ascontiguousarray(frame.filter(regex="^x"), np.float32),
        labels=frame["label"].to_numpy(np.float32, copy=True),
    )


@dataclass
class Contender:
    """One set-up of a peer. call(0), call(1), … each work through `samples` samples."""

    peer: str
    setup: str
    samples: int
    call: Callable[[int], object]
    wait: Callable[[], object] = lambda: None
    calls: int = 0

    def advance(self) -> None:
        self.call(self.calls)
        self.calls += 1

    def round(self, seconds: float) -> dict[str, object]:
        """Times it as `weft bench` does: a warm-up, then five runs less the fastest and slowest."""
        self.advance()
        rates = []
        for _ in range(RUNS):
            self.wait()
            first, start = self.calls, time.perf_counter()
            while time.perf_counter() < start + seconds:
                self.advance()
            self.wait()
            rates.append((self.calls - first) * self.samples / (time.perf_counter() - start))
        rate = statistics.mean(sorted(rates)[1:-1])
        return {"peer": self.peer, "setup": self.setup, "samples_per_second": rate}


def compete(contenders: list[Contender], options: argparse.Namespace) -> None:
    """Prints a JSON list for each round. With --turns, an empty one first means ready."""
    for contender in contenders:
        for _ in range(3):
            contender.advance()
        contender.wait()
    if options.turns:
        print("[]", flush=True)
    for _turn in sys.stdin if options.turns else ["once"]:
        print(json.dumps([each.round(options.seconds) for each in contenders]), flush=True)


def keep_freed_memory() -> None:
    """Or glibc returns each step's activations to the system, and they fault in again."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)
