"""Prints a Markdown table of Weft's speed against its peers, measured now."""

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
from race import SPEED, Record, fastest, race

WIDE_PEERS = ["torch_peer.py wide", "jax_peer.py wide", "keras_peer.py"]
# Tables and their width.
OTHER_SHAPES = [(8, 16), (8, 128), (3, 50), (24, 32)]
# XLA's own libraries may still use more, which can only help JAX.
AVX2_ALONE = {
    "WEFT_CPU_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


@dataclass
class Row:
    work: str
    weft: str
    against: str
    ratio: float | None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        return f"| {self.work} | {self.weft} | {self.against} | {ratio} |"


def speed(record: Record) -> str:
    return f"{record[SPEED] / 1000:,.1f}k/s"


def output_of(command: list[Any]) -> str:
    run = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if run.returncode != 0:
        sys.exit(f"{' '.join(run.args)} failed:\n{run.stderr}")
    return run.stdout


def wide_suite(tables: int, width: int) -> Record:
    """`wide` at batch 1024, with other tables."""
    network = {
        "model": "mlp",
        "embedding_sizes": [width] * tables,
        "hidden": [256, 128],
        "batch_size": 1024,
        "optimizer": "adagrad",
        "table_optimizer": "adagrad",
        "lr": peer.LEARNING_RATE,
        "table_lr": peer.LEARNING_RATE,
        "samples": 1_000_000,
        "classes": 2,
        "outputs": 1,
        "table_rows": peer.table_rows("wide", tables),
        "fields": [{"table": table, "skew": 1.0} for table in range(tables)],
    }
    return {"version": 2, "network": network, "cases": [{"workload": "like"}]}


class Table:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options

    def bench(self, arguments: str, threads: int = 0) -> list[Record]:
        options = self.options
        common = ["--backends", options.device, "--threads", threads or options.threads, "--json"]
        common += ["--seconds", options.seconds]
        results: list[Record] = json.loads(
            output_of([options.weft, "bench", *arguments.split(), *common])
        )["results"]
        return results

    def peer_command(self, script: str) -> list[str]:
        name, *arguments = script.split()
        shared = ("weft", "device", "threads", "seconds")
        arguments += [f"--{option}={getattr(self.options, option)}" for option in shared]
        python = self.options.fbgemm_python if "--fbgemm" in arguments else sys.executable
        # Or Linux may leave two of OpenMP's spinning threads on one core.
        binding = ["env", "OMP_PROC_BIND=true"] if name.startswith(("torch_", "cnn")) else []
        return [*binding, python, str(Path(__file__).with_name(name)), *arguments]

    def versus(self, work: str, workload: str, shared: str, scripts: list[str]) -> Iterator[Row]:
        peers = [f"{script} {shared}" for script in scripts]
        return self.race(work, f"--workload {workload} {shared}", peers)

    def race(self, work: str, arguments: str, peers: list[str]) -> Iterator[Row]:
        """Weft's best round against that of the fastest set-up of any peer."""
        print(work, file=sys.stderr)
        ours, results = race(
            lambda: self.bench(arguments)[0],
            [self.peer_command(script) for script in peers],
            self.options.rounds,
        )
        best = fastest(results)
        against = f"{speed(best)}, {best['peer']}, {best['setup']}"
        yield Row(work, speed(ours), against, ours[SPEED] / best[SPEED])

    def in_each_precision(
        self, work: str, workload: str, shared: str, scripts: list[str]
    ) -> Iterator[Row]:
        for precision in self.options.precision.split(","):
            label = work if precision == "fp32" else f"{work}, {precision}"
            yield from self.versus(label, workload, f"{shared} --precision {precision}", scripts)

    def wide(self) -> Iterator[Row]:
        for size in self.options.batch_size:
            work = f"`wide`, batch {size}"
            yield from self.in_each_precision(work, "wide", f"--batch-size {size}", WIDE_PEERS)

    def uniform(self) -> Iterator[Row]:
        shared = "--batch-size 1024 --ids uniform"
        return self.versus("`wide --ids uniform`", "wide", shared, WIDE_PEERS)

    def shapes(self) -> Iterator[Row]:
        for tables, width in OTHER_SHAPES:
            flags = f"wide --batch-size 1024 --tables {tables} --embedding-size {width}"
            with tempfile.NamedTemporaryFile("w", suffix=".json") as suite:
                print(json.dumps(wide_suite(tables, width)), file=suite, flush=True)
                yield from self.race(
                    f"{tables} tables of width {width}",
                    f"--suite {suite.name}",
                    [f"torch_peer.py {flags}", f"jax_peer.py {flags}"],
                )

    def dlrm(self) -> Iterator[Row]:
        scripts = ["torch_peer.py dlrm", "torch_peer.py dlrm --fbgemm", "jax_peer.py dlrm"]
        return self.in_each_precision("`dlrm`, batch 2048", "dlrm", "--batch-size 2048", scripts)

    def lookup(self) -> Iterator[Row]:
        for work, own, theirs in (
            ("`lookup`", "lookup", "lookup"),
            ("`lookup`, forward alone", "lookup --mode predict", "lookup-forward"),
        ):
            yield from self.versus(
                work, own, "--batch-size 2048", [f"torch_peer.py {theirs} --fbgemm"]
            )

    def predict(self) -> Iterator[Row]:
        work = "predicting one row of `wide`, in C++"
        return self.versus(work, "wide --mode predict", "--batch-size 1", ["torch_peer.py predict"])

    def cnn(self) -> Iterator[Row]:
        return self.versus("`cnn`, batch 128", "cnn", "--batch-size 128", ["cnn.py"])

    def on_sequences(self, name: str) -> Iterator[Row]:
        scripts = [f"torch_sequences.py {name}", f"jax_sequences.py {name}"]
        return self.versus(f"`{name}`, batch 4096", name, "--batch-size 4096", scripts)

    def attention(self) -> Iterator[Row]:
        return self.on_sequences("attention")

    def lstm(self) -> Iterator[Row]:
        return self.on_sequences("lstm")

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
            )

    def scaling(self) -> Iterator[Row]:
        [one], [two] = (self.bench("--workload wide", threads) for threads in (1, 2))
        against = f"{speed(one)}, one thread"
        yield Row("`wide`, two threads", speed(two), against, two[SPEED] / one[SPEED])
        usual, large = self.bench("--workload wide --table-scale 1,10")
        against = f"{speed(usual)}, the usual tables"
        yield Row("`wide`, tables × 10", speed(large), against, large[SPEED] / usual[SPEED])

    def train(self) -> Iterator[Row]:
        weft = self.options.weft
        with tempfile.TemporaryDirectory() as folder:
            rows, model, log = (Path(folder) / name for name in ("rows.csv", "model", "log"))
            output_of([weft, "bench", "--workload", "wide", "--write-data", rows])
            [benched] = self.bench("--workload wide")
            flags = f"""--target label --embedding-size 50 --hidden 256,128 --batch-size 1024
                --optimizer adagrad --epochs 3 --ensemble 1 --no-refit --auto-cross 0
                --statistics none --backend {self.options.device}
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
            device = ["--backend", self.options.device, "--threads", self.options.threads]
            output_of(
                [weft, "train", rows, "--target", "label", *device, "--out", model, "--log", log]
            )
            by_default = json.loads(log.read_text().splitlines()[0])

        middle = sorted(epochs, key=lambda epoch: epoch[SPEED])[len(epochs) // 2]
        ratio = middle[SPEED] / benched[SPEED]
        work = "`weft train` on a 1M-row CSV"
        yield Row(work, speed(middle), f"{speed(benched)}, `weft bench`", ratio)
        yield Row("reading and encoding it", f"{rate:.0f} MB/s", "", None)
        # Weights and Adagrad's sums, 8 ids and a label for each row, and values with gradients.
        needed = 4 * (2 * weights + 9 * benched["samples"] + 2 * 1024 * (400 + 256 + 128 + 1))
        against = f"{needed / 1e6:.0f} MB of rows, weights and state"
        yield Row("its peak memory", f"{peak / 1e6:.0f} MB", against, peak / needed)
        work = "the same file with every default, in the first epoch"
        yield Row(work, speed(by_default), "", None)


PARTS: dict[str, Callable[[Table], Iterator[Row]]] = {
    part.__name__: part
    for part in (
        Table.wide,
        Table.uniform,
        Table.shapes,
        Table.dlrm,
        Table.lookup,
        Table.predict,
        Table.cnn,
        Table.attention,
        Table.lstm,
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
    parser.add_argument("--precision", default="fp32", help="fp32, bf16 or fp32,bf16")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each side")
    parser.add_argument("--avx2", action="store_true", help="hold every side to AVX2")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(AVX2_ALONE)
    print("| work | Weft | against | ratio |\n|---|---|---|---|")
    for name in options.only or PARTS:
        for row in PARTS[name](Table(options)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
