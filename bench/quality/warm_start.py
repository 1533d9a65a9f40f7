"""Prints what --from gains on a log, beside a stale model and a full retrain, and over many days.

The log is a CSV file with a header, in order of time. Other arguments go to the first `weft train`.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from tasks import WEFT, output_of

DAYS = 30


class Log:
    def __init__(self, path: Path, folder: Path, weft: Path, flags: list[str]) -> None:
        self.header, *self.rows = path.read_text().splitlines(keepends=True)
        self.folder, self.weft, self.flags = folder, weft, flags
        self.seconds = 0.0

    def part(self, first: int, end: int) -> Path:
        """From one percentage of the rows to another."""
        path = self.folder / f"{first}-{end}.csv"
        count = len(self.rows)
        path.write_text(self.header + "".join(self.rows[count * first // 100 : count * end // 100]))
        return path

    def train(self, first: int, end: int, seed: int, earlier: Path | None = None) -> Path:
        model = self.folder / f"{first}-{end}.safetensors"
        rows, flags = self.part(first, end), [f"--from={earlier}"] if earlier else self.flags
        start = time.perf_counter()
        output_of(self.weft, "train", rows, *flags, f"--seed={seed}", f"--out={model}")
        self.seconds = time.perf_counter() - start
        return model

    def error(self, model: Path) -> float:
        scores = json.loads(output_of(self.weft, "eval", model, self.part(95, 100), "--json"))
        return float(scores.get("rmse", scores.get("log_loss")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("log", type=Path)
    parser.add_argument("--weft", type=Path, default=WEFT, help="the weft command")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, flags = parser.parse_known_args()
    results: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as folder:
        log = Log(arguments.log, Path(folder), arguments.weft, flags)

        def record(name: str, model: Path) -> Path:
            results.setdefault(name, []).append((log.error(model), log.seconds))
            return model

        for seed in range(arguments.seeds):
            record("A full retrain on 95%", log.train(0, 95, seed))
            stale = record("A stale model of 90%", log.train(0, 90, seed))
            record("That, then `--from` with 5%", log.train(90, 95, seed, stale))
            model = record(f"A stale model of {95 - DAYS}%", log.train(0, 95 - DAYS, seed))
            for day in range(95 - DAYS, 95):
                model = log.train(day, day + 1, seed, model)
            record(f"That, then `--from` {DAYS} times with 1%", model)
    print("| model | error on the last 5% | its last training |\n|---|---|---|")
    for name, runs in results.items():
        error, seconds = (statistics.mean(column) for column in zip(*runs, strict=True))
        print(f"| {name} | {error:.4f} | {seconds:.2f} s |")


if __name__ == "__main__":
    main()
