"""Prints how well Weft's defaults do on a folder of tasks, and how long they take.

A task is a folder with train.csv, test.csv and task.json, which gives "target", "task" and the
"categorical" columns. Weft is told nothing else. Times cover reading, training and scoring.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from task import METRICS, Scores, Task

WEFT = Path(__file__).resolve().parents[2] / "build" / "bin" / "weft"
TINY = 1e-12  # Stands for an error of 0 in a ratio.


class Contender(NamedTuple):
    name: str
    scores: Callable[[Task, int, int], Scores]
    seeds: int


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def weft_scores(weft: Path, flags: list[str], task: Task, seed: int, threads: int) -> Scores:
    on_threads = f"--threads={threads}"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.safetensors"
        options = [f"--config={task.folder / 'task.json'}", f"--seed={seed}", f"--out={model}"]
        output_of(weft, "train", task.folder / "train.csv", *options, *flags, on_threads)
        scores = output_of(weft, "eval", model, task.folder / "test.csv", "--json", on_threads)
    return {name: json.loads(scores)[name] for name in METRICS[task.task]}


def measure(contender: Contender, task: Task, threads: int) -> tuple[str, float, float]:
    """A cell with the means over the seeds and one deviation, the mean time, and the mean error."""
    start = time.perf_counter()
    runs = [contender.scores(task, seed, threads) for seed in range(contender.seeds)]
    seconds = (time.perf_counter() - start) / len(runs)
    columns = [[run[name] for run in runs] for name in METRICS[task.task]]
    means = [f"{statistics.mean(column):.4f}" for column in columns]
    if len(runs) > 1:
        means[0] += f" ± {statistics.stdev(columns[0]):.4f}"
    return f"{', '.join(means)} ({seconds:.1f} s)", seconds, statistics.mean(columns[-1])


def contenders_of(arguments: argparse.Namespace) -> list[Contender]:
    weft = partial(weft_scores, arguments.weft)
    peer_seeds = arguments.peer_seeds or arguments.seeds
    contenders = [Contender("Weft", partial(weft, []), arguments.seeds)]
    for preset in arguments.preset:
        flag = f"--preset={preset}"
        contenders.append(Contender(f"`{flag}`", partial(weft, [flag]), peer_seeds))
    if arguments.catboost or arguments.lightgbm:
        import trees

        if arguments.catboost:
            contenders.append(Contender("CatBoost", trees.catboost_scores, peer_seeds))
        if arguments.lightgbm:
            contenders.append(Contender("LightGBM", trees.lightgbm_scores, peer_seeds))
    return contenders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="tasks, or folders of tasks")
    parser.add_argument("--weft", type=Path, default=WEFT, help="the weft command")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, help="of all but Weft's defaults, if fewer")
    parser.add_argument("--threads", type=int, default=0, help="0 for every core")
    parser.add_argument("--preset", action="append", default=[], help="run this preset too")
    parser.add_argument("--catboost", action="store_true", help="run CatBoost too")
    parser.add_argument("--lightgbm", action="store_true", help="run LightGBM too")
    arguments = parser.parse_args()
    if min(arguments.seeds, arguments.peer_seeds or 1) < 1:
        parser.error("there must be at least 1 seed")
    tasks = []
    for folder in arguments.folders:
        found = [Task.read(path.parent) for path in sorted(folder.glob("**/task.json"))]
        if not any(found):
            parser.error(f"there is no task.json with one target in {folder}")
        tasks += [task for task in found if task]

    contenders = contenders_of(arguments)
    names = " | ".join(contender.name for contender in contenders)
    print(f"| task | metric | {names} |\n|{'---|' * (2 + len(contenders))}")
    times, ratios = [], []
    for task in tasks:
        cells, seconds, errors = zip(
            *(measure(one, task, arguments.threads) for one in contenders), strict=True
        )
        times.append(seconds)
        ratios.append([max(errors[0], TINY) / max(error, TINY) for error in errors[1:]])
        name, metrics = task.folder.resolve().name, ", ".join(METRICS[task.task])
        print(f"| {name} | {metrics} | {' | '.join(cells)} |", flush=True)
    means = (f"{statistics.geometric_mean(column):.1f} s" for column in zip(*times, strict=True))
    print(f"| geometric mean | time | {' | '.join(means)} |")
    for other, column in zip(contenders[1:], zip(*ratios, strict=True), strict=True):
        wins, losses = sum(ratio < 1 for ratio in column), sum(ratio > 1 for ratio in column)
        print(
            f"\nAgainst {other.name}: {wins} won and {losses} lost, with"
            f" {statistics.geometric_mean(column):.3f} of its error, and at worst {max(column):.3f}"
        )


if __name__ == "__main__":
    main()
