"""Runs a command on a simulated NVIDIA card, whose kernels run on the tests' PTX interpreter.

    python3 scripts/interpret.py --counts build/bin/weft selftest --backend cuda

The command uses the real CUDA plugin, and the PTX that is part of its kernels' fatbin. cuBLAS is
simulated. Needs the tests of a build with CUDA.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CUBLAS_RELEASES = [11, 12, 13]
SHARED = "weft_shared_"


@dataclass
class Kernel:
    launches: int = 0
    instructions: int = 0
    chain: int = 0
    size: int = 0
    reached_bits: int = 0

    @property
    def reached(self) -> int:
        return self.reached_bits.bit_count()


def make_libraries(folder: Path, build: Path, cublas: list[int]) -> None:
    driver = (build / "tests/backends/ptx/libcuda.so.1").resolve()
    if not driver.exists():
        sys.exit(f"{build} has no interpreter: build the tests, with CUDA")
    (folder / "libcuda.so.1").symlink_to(driver)
    for release in CUBLAS_RELEASES:
        library = folder / f"libcublas.so.{release}"
        if release in cublas:
            library.symlink_to(driver)
        else:
            library.touch()  # The loader stops at this, and never finds the real one.


def read_log(log: Path) -> tuple[dict[str, Kernel], list[str]]:
    """Each kernel's totals, and the driver's rules that the program broke."""
    kernels: dict[str, Kernel] = defaultdict(Kernel)
    broken = []
    for line in log.read_text().splitlines():
        match line.split():
            case ["launch", name, instructions, chain]:
                kernels[name].launches += 1
                kernels[name].instructions += int(instructions)
                kernels[name].chain += int(chain)
            case ["reached", name, marks]:
                kernels[name].size = len(marks)
                kernels[name].reached_bits |= int(marks, 2)
            case _:
                broken.append(line)
    return kernels, broken


def count_table(kernels: dict[str, Kernel]) -> str:
    lines = [f"{'kernel':<40}{'launches':>10}{'instructions':>15}{'chain':>13}  reached"]
    for name, kernel in sorted(kernels.items()):
        if name.startswith(SHARED) and not kernel.launches:
            continue
        counts = f"{kernel.launches:>10,}{kernel.instructions:>15,}{kernel.chain:>13,}"
        lines.append(f"{name:<40}{counts}  {kernel.reached:,} of {kernel.size:,}")
    return "\n".join(lines)


def coverage_gaps(kernels: dict[str, Kernel], least_percent: float) -> list[str]:
    if not kernels:
        return ["no kernel was loaded"]
    # A kernel's shared form is the same source, so it need not be covered again.
    kernels = {name: kernel for name, kernel in kernels.items() if not name.startswith(SHARED)}
    reached = sum(kernel.reached for kernel in kernels.values())
    percent = 100 * reached / sum(kernel.size for kernel in kernels.values())
    print(f"{percent:.1f}% of the instructions of {len(kernels)} kernels ran", file=sys.stderr)
    gaps = [f"{name} was never launched" for name, kernel in kernels.items() if not kernel.launches]
    if percent < least_percent:
        gaps.append(f"fewer than {least_percent:g}% of the instructions ran")
    return gaps


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build")
    add("--card", type=int, default=120, help="its compute capability, which chooses the PTX")
    add("--ptx", type=int, help="an older PTX than the card would take, such as 75")
    add("--cublas", type=int, help="the one major release that is installed, or 0 for none")
    add("--counts", action="store_true", help="print each kernel's warp instructions and chain")
    add("--coverage", type=float, metavar="PERCENT", help="fail unless every kernel and this ran")
    add("--log", type=Path, help="keep a line for each launch in this file")
    add("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("name a command")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        cublas = CUBLAS_RELEASES if arguments.cublas is None else [arguments.cublas]
        make_libraries(Path(scratch), arguments.build, cublas)
        log = (arguments.log or Path(scratch) / "log").resolve()
        log.write_text("")
        search_path = filter(None, [scratch, os.environ.get("LD_LIBRARY_PATH")])
        variables = {
            "LD_LIBRARY_PATH": ":".join(search_path),
            "STAND_IN_CAPABILITY": str(arguments.card),
            "STAND_IN_PTX": str(arguments.ptx or arguments.card),
            "STAND_IN_LOG": str(log),
        }
        run = subprocess.run(arguments.command, env=os.environ | variables, check=False)
        kernels, failures = read_log(log)
    if arguments.counts:
        print(count_table(kernels), file=sys.stderr)
    if arguments.coverage is not None:
        failures += coverage_gaps(kernels, arguments.coverage)
    for failure in failures:
        print("FAILED", failure, file=sys.stderr)
    return run.returncode or (1 if failures else 0)


if __name__ == "__main__":
    sys.exit(main())
