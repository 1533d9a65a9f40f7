#!/usr/bin/env python3
"""Tries the benchmark's claims on this machine. It needs an optimised build and no other work.

quiet     How often `weft compare` calls equal work different, and how often it finds 10% more.
busy      The first of those, beside a process that comes and goes.
verdicts  Whether each verdict of a profile changes under an experiment that should change it.
"""

import argparse
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# A step of each takes about as long, so that one count of steps suits them all.
CASES = [
    {"workload": "wide", "batch_size": 128, "samples": 65536},
    {"workload": "wide", "batch_size": 512, "samples": 65536, "mode": "predict"},
    {"workload": "tabular", "batch_size": 4096, "samples": 65536},
    {"workload": "dlrm", "batch_size": 16, "samples": 4096, "table_scale": 0.002},
]

# A verdict, flags that should give it, and the change that should take it away.
EXPERIMENTS = [
    ("memory", "--workload lookup --ids uniform --table-scale 0.2", "--table-scale 0.0001"),
    ("cache", "--workload copy --shape 1", "--shape 256"),
    ("compute", "--workload gemm --shape 2048x512x512", "--shape 262144x1x512"),
    ("compute", "--workload wide", "--embedding-size 1 --batch-size 1"),
    ("input", "--workload lookup --embedding-size 1 --table-scale 0.01", "--embedding-size 256"),
    ("latency", "--workload tabular --backends opencl --batch-size 1", "--batch-size 16384"),
]


def json_of(weft: str, *arguments: object) -> Any:
    command = [weft, *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def come_and_go() -> None:
    draw = random.Random(1)
    while True:
        end = time.monotonic() + draw.uniform(0.1, 1)
        while time.monotonic() < end:
            pass
        time.sleep(draw.uniform(0.1, 1))


def measure(options: argparse.Namespace, path: Path, extra_steps: int = 0) -> Path:
    """The extra steps run, and their samples go uncounted, as if each step had more to do."""
    suite = path.with_name("suite.json")
    suite.write_text(json.dumps({"steps": options.steps + extra_steps, "cases": CASES}))
    flags = ["--backends", options.backend, "--threads", options.threads, "--suite", suite]
    file = json_of(options.weft, "bench", *flags)
    for result in file["results"]:
        result["step_seconds"] *= 1 + extra_steps / options.steps
    path.write_text(json.dumps(file))
    return path


def judged(weft: str, first: Path, second: Path) -> list[Record]:
    """The second file's entry for each case."""
    cases = json_of(weft, "compare", first, second)["cases"]
    return [entry for case in cases for entry in case["ranking"] if second.name in entry["run"]]


def check_pairs(options: argparse.Namespace, folder: Path) -> bool:
    equal: list[Record] = []
    unequal: list[Record] = []
    end = time.monotonic() + options.seconds
    turn = 0
    while time.monotonic() < end:
        turn += 1
        first = measure(options, folder / f"{turn}-first.json")
        equal += judged(options.weft, first, measure(options, folder / f"{turn}-equal.json"))
        if options.check == "quiet":
            more = measure(options, folder / f"{turn}-more.json", options.steps // 10)
            unequal += judged(options.weft, first, more)
    wrong = sum(not entry["within_noise"] for entry in equal)
    marked = sum(entry["disturbed"] for entry in equal)
    print(f"{len(equal)} equal pairs: {wrong} called different, {marked} marked as disturbed")
    different = (entry for entry in unequal if not entry["within_noise"])
    found = sum((entry.get("adjusted_speed") or entry["speed"]) < 1 for entry in different)
    if unequal:
        print(f"{len(unequal)} pairs with 10% more work: {found} found")
    return 20 * wrong <= len(equal) and 10 * found >= 9 * len(unequal)


def check_verdicts(weft: str) -> bool:
    def verdict(flags: str) -> str:
        words = f"--backends cpu --samples 65536 --runs 3 --seconds 0.05 {flags}".split()
        last_of_each = dict(zip(words[::2], words[1::2], strict=True))
        arguments = [f"{flag}={value}" for flag, value in last_of_each.items()]
        result = json_of(weft, "bench", "--profile", *arguments)["results"][0]
        return str(result["profile"]["verdict"]).split("-bound")[0]

    passed = True
    for expected, flags, change in EXPERIMENTS:
        before, after = verdict(flags), verdict(f"{flags} {change}")
        print(f"{flags}: {before}-bound, and with {change}: {after}-bound")
        passed = passed and before == expected and after != expected
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=["quiet", "busy", "verdicts"])
    parser.add_argument("--weft", default="build/bin/weft")
    parser.add_argument("--backend", default="cpu", help="for the pairs")
    parser.add_argument("--threads", type=int, default=0, help="for the pairs; 0 for every core")
    parser.add_argument("--seconds", type=float, default=300, help="to go on making pairs for")
    parser.add_argument("--steps", type=int, default=50, help="in a round; a multiple of 10")
    parser.add_argument("--keep", type=Path, help="a folder for the pairs' result files")
    options = parser.parse_args()
    if options.steps <= 0 or options.steps % 10 != 0 or options.seconds <= 0:
        parser.error("--steps must be a multiple of 10, and --seconds above 0")
    if options.check == "verdicts":
        return 0 if check_verdicts(options.weft) else 1
    if options.check == "busy":
        multiprocessing.Process(target=come_and_go, daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return 0 if check_pairs(options, folder) else 1


if __name__ == "__main__":
    sys.exit(main())
