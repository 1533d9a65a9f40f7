"""Writes weft/lib/_options.py: the library's table of options, as typed dataclasses.

Usage: write_options.py FOLDER_OF_THE_MODULE OUT
"""

import importlib
import sys
from pathlib import Path

OPENING = """# Written by python/write_options.py, from the library's table of options.
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from sklearn.base import BaseEstimator
"""
PATH = "str | PathLike[str]"
# By how the command's help shows the value.
TYPES = {
    "": "bool",
    "N": "int",
    "X": "float",
    "EPOCHS": "float",
    "FILE": PATH,
    "MODEL": PATH,
    "DIR": PATH,
    "FILE|FRACTION": f"{PATH} | float",
    "256,128": "int | str | Sequence[int]",
    "512,256": "int | str | Sequence[int]",
}


def type_of(name: str, value: str) -> str:
    is_list = name in ("target", "task") or any(mark in value for mark in ",=.")
    return TYPES.get(value, "str | float | Sequence[Any] | Mapping[Any, Any]" if is_list else "str")


def main(folder: str, out: str) -> None:
    sys.path.insert(0, folder)
    options = importlib.import_module("_native").options()
    text = OPENING
    for kind, own_tasks, left_out in (
        ("TargetOptions", "targets", ["from"]),
        ("RankingOptions", "ranking", ["from", "task", "users", "items"]),
    ):
        text += (
            f"\n\n@dataclass(kw_only=True, eq=False, repr=False)\nclass {kind}(BaseEstimator):\n"
        )
        for name, _, value, _, tasks in options:
            if tasks in ("all", own_tasks) and name not in left_out:
                text += f"    {name.replace('-', '_')}: {type_of(name, value)} | None = None\n"
    Path(out).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
