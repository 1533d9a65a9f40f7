"""Runs clang-tidy on every C and C++ source, through the build's unity files: tidy.py BUILD."""

import json
import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Older releases match every check against the system's headers too, which takes half of their time.
TIDY = "clang-tidy-22"
# The last is for libstdc++ 12, whose stable_sort calls what it has deprecated.
WARNINGS = ["-Wno-unknown-warning-option", "-Wreserved-identifier", "-Wno-deprecated-declarations"]
# Highway would otherwise have each kernel parsed once for every instruction set.
ONE_TARGET = ["-DHWY_COMPILE_ONLY_STATIC"] + (
    ["-march=haswell", "-maes"] if platform.machine() == "x86_64" else []
)


def tracked_sources() -> set[Path]:
    names = subprocess.check_output(["git", "ls-files", "*.c", "*.cpp"], cwd=ROOT, text=True)
    return {ROOT / name for name in names.splitlines()}


def sources_in(unit: Path) -> set[Path]:
    if not unit.name.startswith("unity_"):
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.+)"', unit.read_text())}


def units_to_check(build: Path) -> list[Path]:
    """Each source once. What the build leaves out borrows the flags of its nearest neighbour."""
    left = tracked_sources()
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        if unit.exists() and left & (inside := sources_in(unit)):
            units.append(unit)
            left -= inside
    return units + sorted(left)


def passes(build: Path, unit: Path, flags: list[str]) -> bool:
    extra = [f"--extra-arg={flag}" for flag in [*WARNINGS, *ONE_TARGET, *flags]]
    command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", f"-p={build}"]
    run = subprocess.run([*command, *extra, unit], capture_output=True, text=True, check=False)
    if run.returncode != 0:
        print(f"clang-tidy failed on {unit}\n{run.stdout}{run.stderr}", flush=True)
    return run.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    units = units_to_check(build)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda unit: passes(build, unit, sys.argv[2:]), units))
    print(f"clang-tidy: {sum(results)} of {len(units)} units passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
