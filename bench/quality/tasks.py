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
from dataclasses import dataclass
from pathlib import Path

WEFT = Path(__file__).resolve().parents[2] / "build" / "bin" / "weft"
METRICS = {"binary": "auc", "multiclass": "log_loss", "regression": "rmse"}


@dataclass
class Task:
    folder: Path
    target: str
    task: str
    categorical: list[str]

    @staticmethod
    def read(folder: Path) -> "Task":
        return Task(folder, **json.loads((folder / "task.json").read_text()))


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def weft_score(task: Task, seed: int, arguments: argparse.Namespace) -> float:
    weft, threads = arguments.weft, f"--threads={arguments.threads}"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.safetensors"
        options = [f"--config={task.folder / 'task.json'}", f"--seed={seed}", f"--out={model}"]
        output_of(weft, "train", task.folder / "train.csv", *options, threads)
        scores = output_of(weft, "eval", model, task.folder / "test.csv", "--json", threads)
    return float(json.loads(scores)[METRICS[task.task]])


def catboost_score(task: Task, seed: int, arguments: argparse.Namespace) -> float:
    """Untuned but for stopping early on a tenth of the rows, as Weft does."""
    import catboost
    import pandas as pd
    from sklearn import metrics

    types = dict.fromkeys(task.categorical, str)
    train, test = (
        pd.read_csv(task.folder / name, dtype=types, keep_default_na=False)
        for name in ("train.csv", "test.csv")
    )
    truth = test.pop(task.target)
    held_out = train.sample(frac=0.1, random_state=seed)
    train = train.drop(held_out.index)
    train_labels, held_out_labels = train.pop(task.target), held_out.pop(task.target)
    kind = catboost.CatBoostRegressor if task.task == "regression" else catboost.CatBoostClassifier
    model = kind(
        cat_features=list(train.select_dtypes(exclude="number")),
        early_stopping_rounds=50,
        random_seed=seed,
        thread_count=arguments.threads or -1,
        allow_writing_files=False,
        verbose=False,
    )
    model.fit(train, train_labels, eval_set=(held_out, held_out_labels))
    if task.task == "regression":
        return float(metrics.root_mean_squared_error(truth, model.predict(test)))
    chances = model.predict_proba(test)
    if task.task == "binary":
        return float(metrics.roc_auc_score(truth == model.classes_[1], chances[:, 1]))
    return float(metrics.log_loss(truth, chances, labels=model.classes_))


Scorer = Callable[[Task, int, argparse.Namespace], float]


def cell(scorer: Scorer, task: Task, arguments: argparse.Namespace) -> str:
    """The mean and the standard deviation over the seeds, and the mean time."""
    start = time.perf_counter()
    scores = [scorer(task, seed, arguments) for seed in range(arguments.seeds)]
    seconds = (time.perf_counter() - start) / len(scores)
    spread = f" ± {statistics.stdev(scores):.4f}" if len(scores) > 1 else ""
    return f"{statistics.mean(scores):.4f}{spread} ({seconds:.1f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="tasks, or folders of tasks")
    parser.add_argument("--weft", type=Path, default=WEFT, help="the weft command")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=0, help="0 for every core")
    parser.add_argument("--catboost", action="store_true", help="run CatBoost too")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    tasks = []
    for folder in arguments.folders:
        found = sorted(folder.glob("**/task.json"))
        if not found:
            parser.error(f"there is no task.json in {folder}")
        tasks += [Task.read(path.parent) for path in found]

    scorers: dict[str, Scorer] = {"Weft": weft_score}
    if arguments.catboost:
        scorers["CatBoost"] = catboost_score
    print(f"| task | metric | {' | '.join(scorers)} |\n|{'---|' * (2 + len(scorers))}")
    for task in tasks:
        cells = " | ".join(cell(scorer, task, arguments) for scorer in scorers.values())
        print(f"| {task.folder.resolve().name} | {METRICS[task.task]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
