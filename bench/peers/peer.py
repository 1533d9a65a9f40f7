"""What the peer scripts share: their arguments, Weft's own rows, and the timing."""

import argparse
import json
import os
import statistics
import subprocess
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
}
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
    arguments.add_argument("--seconds", type=float, default=0.4, help="of each of five runs")
    return arguments


def whole_numbers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def generated_rows(weft: Path, workload: str, count: int, ids: str = "zipf") -> Rows:
    """The first rows that `weft bench` trains on."""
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
    return Rows(
        ids=np.ascontiguousarray(cells, np.int64),
        numbers=np.ascontiguousarray(frame.filter(regex="^x"), np.float32),
        labels=frame["label"].to_numpy(np.float32, copy=True),
    )


def steps_per_second(
    step: Callable[[int], object], seconds: float, wait: Callable[[], None] = lambda: None
) -> float:
    """Times step(0), step(1), … as `weft bench` does: five runs, less the fastest and slowest."""
    warm_up_steps = 3
    for done in range(warm_up_steps):
        step(done)
    done = warm_up_steps
    rates = []
    for _ in range(RUNS):
        wait()
        first, start = done, time.perf_counter()
        while time.perf_counter() < start + seconds:
            step(done)
            done += 1
        wait()
        rates.append((done - first) / (time.perf_counter() - start))
    return statistics.mean(sorted(rates)[1:-1])


def report(peer: str, setup: str, batch_size: int, steps_a_second: float) -> None:
    """Prints one measurement as a line of JSON."""
    record = {
        "peer": peer,
        "setup": setup,
        "batch_size": batch_size,
        "samples_per_second": steps_a_second * batch_size,
    }
    print(json.dumps(record), flush=True)
