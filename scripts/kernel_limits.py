"""Compiles a build's kernels for each card, and checks them: kernel_limits.py BUILD [CARD...]."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

TOOLKITS = Path(__file__).resolve().parents[1] / "cmake/GpuToolkits.cmake"
NEW_CLANG = "clang++-22"
# Debian 12's HIP headers declare this, and leave it to a device library that only clang 15 finds.
FENCE = """extern "C" __device__ void __atomic_work_item_fence(
    __cl_mem_fence_flags, __memory_order, __memory_scope) {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
}
"""

ROW_KERNELS = ["embedding_[!sd]*", "embedding_sum_pieces", "embedding_square_sums"]
# It holds four loads in flight beside the state of any rule, and spills if it is held to 48.
UPDATES = ["fused_update", "fused_fp16_update"]
GATHERS = ["embedding_lookup", "embedding_lookup_halves", "embedding_sum_pieces"]
TILED_PRODUCTS = ["*_tiled", "fused_gradients_and_update"]


@dataclass(frozen=True)
class Limit:
    figure: str
    kernels: list[str]
    bound: int
    at_least: bool = False
    bounds_by_card: dict[str, int] = field(default_factory=dict)


LIMITS = [
    Limit("spilled bytes", ["*"], 0),
    # sm_75 and sm_120 hold fewer threads, so as large a share of them stays resident. On sm_100
    # four groups stay and not five, since nvcc spills when it is held to 48 there.
    Limit("registers", ROW_KERNELS, 48, bounds_by_card={"sm_75": 64, "sm_100": 56, "sm_120": 64}),
    Limit("registers", ["embedding_sum_slots", "embedding_decode"], 56),
    Limit("registers", UPDATES, 64),
    Limit("registers", TILED_PRODUCTS, 128),
    Limit("loads in flight", GATHERS, 4, at_least=True),
    Limit("AMD spills", ["*"], 0),
    # gfx908 has half the registers of its successors. On gfx90a, HIP 5.2 spills when held to four.
    # gfx942's local memory holds three groups' panels. On gfx950 only the fused layers have three.
    Limit(
        "AMD waves",
        TILED_PRODUCTS,
        4,
        at_least=True,
        bounds_by_card={"gfx908": 2, "gfx90a": 3, "gfx942": 3, "gfx950": 3},
    ),
]

Figures = dict[str, dict[str, int]]  # By figure, then by kernel.


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}")
    return done.stdout


def sections(text: str, heading: str) -> Iterator[tuple[str, str]]:
    """Each kernel's name, which `heading` captures, and the text up to the next."""
    parts = re.split(heading, text)
    return zip(parts[1::2], parts[2::2], strict=True)


def total(text: str, pattern: str) -> int:
    found = re.findall(pattern, text)
    if not found:
        raise RuntimeError(f"the compiler's report has no '{pattern}':\n{text}")
    return sum(map(int, found))


def loads_in_flight(assembly: str) -> int:
    """The most 16-byte loads that straight-line code issues before it uses any of them."""
    most = 0
    awaited: list[set[int]] = []
    for line in assembly.splitlines():
        registers = [int(number) for number in re.findall(r"\bR(\d+)", line)]
        if re.search(r"^\s*\.L_\w+:|\b(BRA|EXIT|RET|CALL)\b", line):
            awaited = []
        awaited = [] if any(load.intersection(registers) for load in awaited) else awaited
        if re.search(r"\bLDG\S*\.128\b", line):
            awaited.append(set(range(registers[0], registers[0] + 4)))
            most = max(most, len(awaited))
    return most


class Build:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.scratch = scratch

    def setting(self, name: str) -> str:
        cache = (self.folder / "CMakeCache.txt").read_text()
        found = re.search(rf"^{name}:\w+=(?!.*NOTFOUND)(.+)$", cache, re.MULTILINE)
        if found is None:
            sys.exit(f"{self.folder} has no {name}: configure it with CUDA and HIP")
        return found[1]

    def cards(self) -> list[str]:
        """Those of this build, and those that a build with a newer ROCm would add."""
        nvidia = [f"sm_{number}" for number in self.setting("WEFT_CUDA_ARCHITECTURES").split(";")]
        amd = re.findall(
            r"gfx\w+", f"{self.setting('WEFT_HIP_ARCHITECTURES')} {TOOLKITS.read_text()}"
        )
        return list(dict.fromkeys(nvidia + amd))

    def compile(self, form: str, card: str, command: list[str], more_source: str = "") -> str:
        """The compiler's report. Its output is left in the scratch folder, named for the card."""
        module = self.folder / f"ops/weft_ops_kernels/op_kernels_{form}.cu"
        source = self.scratch / f"{card}.cu"
        source.write_text(f'#include "{module}"\n{more_source}')
        common = ["-std=c++17", f"-I{self.folder}/include"]
        return run(*command, *common, source, "-o", self.scratch / card)

    def nvidia_figures(self, card: str) -> Figures:
        flags = ["-cubin", f"-arch={card}", "--resource-usage"]
        report = self.compile("cuda", card, [self.setting("WEFT_NVCC"), *flags])
        kernels = dict(sections(report, r"Compiling entry function '(\w+)'"))
        code = sections(run("nvdisasm", "-c", self.scratch / card), r"\n\.text\.(\w+):")
        return {
            "registers": {name: total(text, r"Used (\d+) reg") for name, text in kernels.items()},
            "spilled bytes": {
                name: total(text, r"(\d+) bytes spill stores") for name, text in kernels.items()
            },
            "loads in flight": {name: loads_in_flight(text) for name, text in code},
        }

    def new_clang(self, card: str) -> list[str]:
        """Pairs a clang as new as ROCm 7's with Debian 12's HIP. The code is only looked at."""
        libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), None)
        if libraries is None or shutil.which(NEW_CLANG) is None:
            sys.exit(f"hipcc lacks {card}: install {NEW_CLANG}, or name the cards to check")
        is_rdna = len(card) > len("gfx942")
        folder = shutil.copytree(libraries, self.scratch / f"{card}-bitcode")
        shutil.copy(
            folder / f"oclc_isa_version_{'1030' if is_rdna else '90a'}.bc",
            folder / f"oclc_isa_version_{card.removeprefix('gfx')}.bc",
        )
        return [
            *f"{NEW_CLANG} -x hip --cuda-device-only --rocm-path=/usr --hip-version=5.2.0".split(),
            *["-mcode-object-version=4", f"-D__AMDGCN_WAVEFRONT_SIZE={32 if is_rdna else 64}"],
            f"--hip-device-lib-path={folder}",
        ]

    def amd_figures(self, card: str) -> Figures:
        flags = ["-O3", "-Rpass-analysis=kernel-resource-usage", f"--offload-arch={card}"]
        if card in self.setting("WEFT_HIP_ARCHITECTURES").split(";"):
            report = self.compile("hip", card, [self.setting("WEFT_HIPCC"), "--genco", *flags])
        else:
            report = self.compile("hip", card, [*self.new_clang(card), *flags], FENCE)
        kernels = dict(sections(report, r"Function Name: (\w+)"))
        return {
            "AMD spills": {
                name: total(text, r"VGPRs Spill: (\d+)") for name, text in kernels.items()
            },
            "AMD waves": {
                name: total(text, r"Occupancy \[waves/SIMD\]: (\d+)")
                for name, text in kernels.items()
            },
        }

    def figures(self, card: str) -> Figures:
        return self.nvidia_figures(card) if card.startswith("sm_") else self.amd_figures(card)


def is_named(kernel: str, pattern: str) -> bool:
    """A shared form keeps its arguments in registers, so it is held only to the limits of all."""
    return pattern == "*" or (fnmatch(kernel, pattern) and not kernel.startswith("weft_shared_"))


def breaches(card: str, figures: Figures) -> Iterator[str]:
    for limit in LIMITS:
        bound = limit.bounds_by_card.get(card, limit.bound)
        for pattern in limit.kernels if limit.figure in figures else []:
            values = {k: v for k, v in figures[limit.figure].items() if is_named(k, pattern)}
            if not values:
                yield f"no kernel is named {pattern}"
            for name, value in values.items():
                if value < bound if limit.at_least else value > bound:
                    side = "at least" if limit.at_least else "at most"
                    yield f"{name}: {limit.figure}: {value}, and the limit is {side} {bound}"


def print_table(by_card: dict[str, Figures], figure: str) -> None:
    columns = {card: figures[figure] for card, figures in by_card.items() if figure in figures}
    print(f"\n{figure:<40}", *(f"{card:>8}" for card in columns))
    for name in sorted(next(iter(columns.values()))):
        if any(values[name] for values in columns.values()):
            print(f"{name:<40}", *(f"{values[name]:>8}" for values in columns.values()))


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        build = Build(Path(sys.argv[1]).resolve(), Path(scratch))
        cards = sys.argv[2:] or build.cards()
        by_card = dict(zip(cards, pool.map(build.figures, cards), strict=True))
    for figure in dict.fromkeys(figure for figures in by_card.values() for figure in figures):
        print_table(by_card, figure)
    failures = [f"{card}: {line}" for card in cards for line in breaches(card, by_card[card])]
    for failure in failures:
        print("FAILED", failure)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
