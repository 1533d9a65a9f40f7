#!/usr/bin/env python3
"""Kills runs at random moments, goes on with each, and compares its files with an unbroken run's.

Usage: scripts/check_kills.py WEFT [KILLS]
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHARED = "../rows.csv --target y --out m --hidden 16 --embedding-size 32 --batch-size 16 --epochs 4"
TRAIN = f"train {SHARED} --log log --threads 1"
SWEEP = f"sweep {SHARED} --no-prune --jobs 2 --vary lr=0.003,0.01"
RUNS = {
    "one model": f"{TRAIN} --ensemble 1 --no-refit --checkpoint-every 40",
    "an ensemble": f"{TRAIN} --ensemble 3 --checkpoint m.checkpoint",
    "an ensemble under --max-steps": f"{TRAIN} --ensemble 3 --max-steps 70 --checkpoint-every 30",
    "a sweep": f"{SWEEP} --vary dropout=0,0.1,0.2",
    "a sweep with folds": f"{SWEEP} --folds 2",
}
# A trial has a model's key only if it led when it ended.
TIMED = ("seconds", "samples_per_second", "model_key")


def write_rows(path: Path, draw: random.Random) -> None:
    with path.open("w") as file:
        file.write("user,item,x,y\n")
        for _ in range(800):
            user, item, x = draw.randrange(200), draw.randrange(9), draw.random()
            file.write(f"u{user},i{item},{x:.3f},{int(user % 2 + item % 2 + x > 1.5)}\n")


def untimed_lines(path: Path) -> list[str]:
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return [json.dumps(line | dict.fromkeys(TIMED, 0)) for line in lines]


def files_in(folder: Path) -> dict[str, object]:
    """All of them, hidden ones included. A journal's trials may end in any order."""
    found: dict[str, object] = {path.name: path.read_bytes() for path in folder.iterdir()}
    if "log" in found:
        found["log"] = untimed_lines(folder / "log")
    if "m.sweep" in found:
        found["m.sweep"] = sorted(untimed_lines(folder / "m.sweep"))
    return found


def was_killed(command: list[str], folder: Path, after: float | None = None) -> bool:
    resume = ["--resume"] if (folder / "m.checkpoint").exists() else []
    process = subprocess.Popen(
        [*command, "--quiet", *resume],
        cwd=folder,
        env=os.environ | {"WEFT_BACKEND": "cpu"},
        stdout=subprocess.DEVNULL,
    )
    if after is not None:
        time.sleep(after)
        process.kill()
    if process.wait() not in (0, -signal.SIGKILL):
        sys.exit(f"{' '.join(command)} failed with status {process.returncode}")
    return process.returncode != 0


def check(command: list[str], folder: Path, wanted: int, draw: random.Random) -> int:
    """Returns how many runs the kills were spread over."""
    folder.mkdir()
    start = time.perf_counter()
    was_killed(command, folder)
    seconds = time.perf_counter() - start
    whole = files_in(folder)
    model, earlier = folder / "m", b"an earlier model"
    kills = runs = 0
    while kills < wanted:
        shutil.rmtree(folder)
        folder.mkdir()
        model.write_bytes(earlier)
        before = kills
        while kills < wanted and was_killed(command, folder, draw.uniform(0, seconds)):
            kills += 1
            if model.read_bytes() in (earlier, whole["m"]):
                continue
            if command[1] != "sweep":
                sys.exit(f"{' '.join(command)}: a kill left neither model")
            # The best trial so far, which must open.
            subprocess.run([command[0], "info", model], check=True, stdout=subprocess.DEVNULL)
        if kills == wanted:
            was_killed(command, folder)
        runs += kills > before
        left = files_in(folder)
        if differing := [name for name in left | whole if left.get(name) != whole.get(name)]:
            sys.exit(f"{' '.join(command)}: after {kills - before} kills, {differing} differ")
    shutil.rmtree(folder)
    return runs


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    weft = os.path.abspath(shutil.which(sys.argv[1]) or sys.argv[1])
    each = -(-int(sys.argv[2] if len(sys.argv) == 3 else 1000) // len(RUNS))
    draw = random.Random(1)
    with tempfile.TemporaryDirectory() as root:
        write_rows(Path(root, "rows.csv"), draw)
        for name, words in RUNS.items():
            runs = check([weft, *words.split()], Path(root, "run"), each, draw)
            print(f"{name}: {each} kills in {runs} runs; all ended as an unbroken one", flush=True)


if __name__ == "__main__":
    main()
