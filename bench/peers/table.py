"""Prints a Markdown table of Weft's speed against its peers and its targets, measured now."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peer

Record = dict[str, Any]
SPEED = "samples_per_second"


@dataclass
class Row:
    work: str
    weft: str
    against: str
    ratio: float
    target: float | None = None
    at_most: bool = False

    def __str__(self) -> str:
        goal = ""
        if self.target is not None:
            met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
            goal = f"{'≤' if self.at_most else '≥'} {self.target:g}{'' if met else ', **missed**'}"
        return f"| {self.work} | {self.weft} | {self.against} | {self.ratio:.2f} | {goal} |"


def speed(record: Record) -> str:
    return f"{record[SPEED] / 1000:,.1f}k/s"


def fastest(records: list[Record]) -> Record:
    return max(records, key=lambda record: record[SPEED])


def output_of(command: list[Any]) -> str:
    run = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"{' '.join(run.args)} failed:\n{run.stderr}")
    return run.stdout


class Table:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options

    def bench(self, arguments: str, threads: int = 0) -> list[Record]:
        options = self.options
        common = ["--backends", options.device, "--threads", threads or options.threads, "--json"]
        results: list[Record] = json.loads(
            output_of([options.weft, "bench", *arguments.split(), *common])
        )["results"]
        return results

    def peers(self, script: str, arguments: str) -> list[Record]:
        """A result for each of a script's set-ups."""
        names = ("weft", "device", "threads", "seconds")
        common = [f"--{name}={getattr(self.options, name)}" for name in names]
        path = Path(__file__).with_name(script)
        python = self.options.fbgemm_python if "--fbgemm" in arguments else sys.executable
        # Or Linux may leave two of OpenMP's spinning threads on one core.
        command = ["env", "OMP_PROC_BIND=true", python, path, *arguments.split(), *common]
        lines = output_of(command).splitlines()
        records = [json.loads(line) for line in lines if line.startswith("{")]
        for record in records:
            print(arguments, record, file=sys.stderr)
        return records

    @staticmethod
    def versus(work: str, ours: Record, theirs: Record, target: float | None) -> Row:
        against = f"{speed(theirs)}, {theirs['peer']}, {theirs['setup']}"
        return Row(work, speed(ours), against, ours[SPEED] / theirs[SPEED], target)

    def race(self, work: str, workload: str, shared: str, target: float) -> Iterator[Row]:
        own = {"predict": "wide --mode predict", "lookup-forward": "lookup --mode predict"}.get(
            workload, workload
        )
        [ours] = self.bench(f"--workload {own} {shared}")
        results = []
        for choice in {"dlrm": ["", "--fbgemm"], "lookup": ["--fbgemm"]}.get(own.split()[0], [""]):
            results += self.peers("torch_peer.py", f"{workload} {shared} {choice}")
        graphed = [record for record in results if "CUDA graph" in record["setup"]]
        best = fastest([record for record in results if record not in graphed])
        yield self.versus(work, ours, best, target)
        for record in graphed:
            yield self.versus(work, ours, record, 1.5)

    def wide(self) -> Iterator[Row]:
        for size in self.options.batch_size:
            target = 6 if size <= 32 and self.options.device == "cpu" else 3
            yield from self.race(f"`wide`, batch {size}", "wide", f"--batch-size {size}", target)

    def uniform(self) -> Iterator[Row]:
        return self.race("`wide --ids uniform`", "wide", "--batch-size 1024 --ids uniform", 2)

    def dlrm(self) -> Iterator[Row]:
        return self.race("`dlrm`, batch 2048", "dlrm", "--batch-size 2048", 1.7)

    def lookup(self) -> Iterator[Row]:
        yield from self.race("`lookup`", "lookup", "--batch-size 2048", 1.2)
        yield from self.race("`lookup`, forward alone", "lookup-forward", "--batch-size 2048", 1.2)

    def predict(self) -> Iterator[Row]:
        return self.race("predicting one row of `wide`", "predict", "--batch-size 1", 5)

    def cnn(self) -> Iterator[Row]:
        [ours] = self.bench("--workload cnn --batch-size 128")
        best = fastest(self.peers("cnn.py", "--batch-size 128"))
        yield self.versus("`cnn`, batch 128", ours, best, 1)

    def keras(self) -> Iterator[Row]:
        for size in self.options.batch_size:
            [ours] = self.bench(f"--workload wide --batch-size {size}")
            best = fastest(self.peers("keras_peer.py", f"--batch-size {size}"))
            yield self.versus(f"`wide`, batch {size}", ours, best, None)

    def gemm(self) -> Iterator[Row]:
        results = self.bench("--suite ops --workload gemm")
        for form in ("NN", "NT", "TN"):
            own = [record for record in results if record["shape"].endswith(form)]
            slowest = min(own, key=lambda record: record["share_of_peak"])
            yield Row(
                f"GEMM {form}, the slowest of {len(own)} shapes ({slowest['shape'][:-3]})",
                f"{slowest['flops_per_second'] / 1e9:.0f} GFLOP/s",
                f"{slowest['peak_flops_per_second'] / 1e9:.0f} GFLOP/s, measured FMA peak",
                slowest["share_of_peak"],
                0.8,
            )

    def scaling(self) -> Iterator[Row]:
        [one], [two] = (self.bench("--workload wide", threads) for threads in (1, 2))
        against = f"{speed(one)}, one thread"
        yield Row("`wide`, two threads", speed(two), against, two[SPEED] / one[SPEED], 1.8)
        usual, large = self.bench("--workload wide --table-scale 1,10")
        against = f"{speed(usual)}, the usual tables"
        yield Row("`wide`, tables × 10", speed(large), against, large[SPEED] / usual[SPEED], 0.8)

    def train(self) -> Iterator[Row]:
        weft = self.options.weft
        with tempfile.TemporaryDirectory() as folder:
            rows, model, log = (Path(folder) / name for name in ("rows.csv", "model", "log"))
            output_of([weft, "bench", "--workload", "wide", "--write-data", rows])
            [benched] = self.bench("--workload wide")
            flags = f"""--target label --embedding-size 50 --hidden 256,128 --batch-size 1024
                --optimizer adagrad --epochs 3 --backend {self.options.device}
                --threads {self.options.threads}"""
            command = [weft, "train", rows, *flags.split(), "--out", model, "--log", log]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                assert process.stderr is not None
                messages = process.stderr.read()
                peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
            read = re.search(r"read in ([\d.]+) s", messages)
            if read is None or not model.exists():
                sys.exit(messages)
            epochs = [json.loads(line) for line in log.read_text().splitlines()]
            weights = json.loads(output_of([weft, "info", model, "--json"]))["weights"]
            rate = rows.stat().st_size / float(read[1]) / 1e6

        middle = sorted(epochs, key=lambda epoch: epoch[SPEED])[len(epochs) // 2]
        ratio = middle[SPEED] / benched[SPEED]
        work = "`weft train` on a 1M-row CSV"
        yield Row(work, speed(middle), f"{speed(benched)}, `weft bench`", ratio, 0.9)
        yield Row("reading and encoding it", f"{rate:.0f} MB/s", "150 MB/s", rate / 150, 1)
        # Weights and Adagrad's sums, 8 ids and a label for each row, and values with gradients.
        needed = 4 * (2 * weights + 9 * benched["samples"] + 2 * 1024 * (400 + 256 + 128 + 1))
        allowed = 1.15 * needed + 50e6
        against = f"{allowed / 1e6:.0f} MB: 1.15 × {needed / 1e6:.0f} MB needed + 50 MB"
        yield Row("its peak memory", f"{peak / 1e6:.0f} MB", against, peak / allowed, 1, True)


PARTS: dict[str, Callable[[Table], Iterator[Row]]] = {
    part.__name__: part
    for part in (
        Table.wide,
        Table.uniform,
        Table.dlrm,
        Table.lookup,
        Table.predict,
        Table.cnn,
        Table.keras,
        Table.gemm,
        Table.scaling,
        Table.train,
    )
}


def main() -> None:
    parser = peer.parser(__doc__)
    parser.add_argument("--fbgemm-python", default=sys.executable, help="one that has FBGEMM")
    parser.add_argument("--only", action="append", choices=PARTS, help="only these rows")
    parser.add_argument("--batch-size", type=peer.whole_numbers, default=[32, 128, 1024, 8192])
    options = parser.parse_args()
    print("| work | Weft | against | ratio | target |\n|---|---|---|---|---|")
    for name in options.only or PARTS:
        for row in PARTS[name](Table(options)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
