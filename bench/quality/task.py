"""A task: a folder with train.csv, test.csv and task.json."""

import json
from dataclasses import dataclass
from pathlib import Path

METRICS = {"binary": ["auc", "log_loss"], "multiclass": ["log_loss"], "regression": ["rmse"]}
Scores = dict[str, float]


@dataclass
class Task:
    folder: Path
    target: str
    task: str
    categorical: list[str]

    @staticmethod
    def read(folder: Path) -> "Task | None":
        """None for ranking and for several targets, which the trees cannot be compared on."""
        about = json.loads((folder / "task.json").read_text())
        if about["task"] not in METRICS or "," in about["target"]:
            return None
        return Task(folder, about["target"], about["task"], about["categorical"])
