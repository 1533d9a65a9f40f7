"""Compiles the kernels of a build once for each vendor, and checks them: kernel_limits.py BUILD."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

NVIDIA_CARD = "sm_90"
NEW_CLANG = "clang++-22"
# Debian 12's HIP headers declare this, and leave it to a device library that only clang 15 finds.
FENCE = """extern "C" __device__ void __atomic_work_item_fence(
    __cl_mem_fence_flags, __memory_order, __memory_scope) {
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
}
"""

ROW_KERNELS = ["embedding_*"]
# It holds four loads in flight beside the state of any rule, and spills if it is held to 48.
UPDATES = ["fused_update", "fused_fp16_update"]
GATHERS = ["embedding_lookup", "embedding_sum_pieces"]
PRODUCTS = ["matmul_*", "projection_tiled", "fused_layers*", "fused_gradients*"]
TILED_PRODUCTS = ["matmul_tiled", "projection_tiled", "fused_layers*", "fused_gradients*"]
# One work-item does a whole tile or row in these, which only OpenCL on a CPU runs.
CPU_FORMS = ["*_packed", "embedding_*_rows"]


@dataclass(frozen=True)
class Limit:
    figure: str
    kernels: list[str]
    bound: int
    at_least: bool = False

    def holds(self, value: int) -> bool:
        return value >= self.bound if self.at_least else value <= self.bound


LIMITS = [
    Limit("spilled bytes", ["*"], 0),
    Limit("registers", ROW_KERNELS, 48),
    Limit("registers", UPDATES, 64),
    Limit("registers", PRODUCTS, 128),
    Limit("loads in flight", GATHERS, 4, at_least=True),
    Limit("AMD spills", ["*"], 0),
    Limit("AMD waves", TILED_PRODUCTS, 4, at_least=True),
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

    def compiler(self, setting: str) -> str:
        cache = (self.folder / "CMakeCache.txt").read_text()
        program = re.search(rf"^{setting}:\w+=(/.*)$", cache, re.MULTILINE)
        if program is None:
            sys.exit(f"{self.folder} has no {setting}: configure it with CUDA and HIP")
        return program[1]

    def compile(self, form: str, command: list[str], more_source: str = "") -> str:
        """The compiler's report. Its output is left in the scratch folder, named for the form."""
        module = self.folder / f"ops/weft_ops_kernels/op_kernels_{form}.cu"
        source = self.scratch / f"{form}.cu"
        source.write_text(f'#include "{module}"\n{more_source}')
        common = ["-std=c++17", f"-I{self.folder}/include"]
        return run(*command, *common, source, "-o", self.scratch / form)

    def nvidia_figures(self) -> Figures:
        flags = ["-cubin", f"-arch={NVIDIA_CARD}", "--resource-usage"]
        report = self.compile("cuda", [self.compiler("WEFT_NVCC"), *flags])
        kernels = dict(sections(report, r"Compiling entry function '(\w+)'"))
        code = sections(run("nvdisasm", "-c", self.scratch / "cuda"), r"\n\.text\.(\w+):")
        return {
            "registers": {name: total(text, r"Used (\d+) reg") for name, text in kernels.items()},
            "spilled bytes": {
                name: total(text, r"(\d+) bytes spill stores") for name, text in kernels.items()
            },
            "loads in flight": {name: loads_in_flight(text) for name, text in code},
        }

    def new_clang(self, libraries: Path) -> list[str]:
        """Pairs a clang as new as ROCm 7's with Debian 12's HIP. The code is only looked at."""
        folder = shutil.copytree(libraries, self.scratch / "bitcode")
        shutil.copy(folder / "oclc_isa_version_90a.bc", folder / "oclc_isa_version_942.bc")
        return [
            *f"{NEW_CLANG} -x hip --cuda-device-only --rocm-path=/usr --hip-version=5.2.0".split(),
            *["-mcode-object-version=4", "-D__AMDGCN_WAVEFRONT_SIZE=64"],
            f"--hip-device-lib-path={folder}",
        ]

    def amd_report(self) -> tuple[str, str]:
        """Clang 15 unrolls less than later ones, so it shows more waves than a user will get."""
        flags = ["-O3", "-Rpass-analysis=kernel-resource-usage"]
        hipcc = [self.compiler("WEFT_HIPCC"), "--genco", *flags]
        try:
            return "gfx942", self.compile("hip", [*hipcc, "--offload-arch=gfx942"])
        except RuntimeError as error:
            if not re.search("(target ID|device library for) '?gfx942", str(error)):
                raise
        libraries = next(Path("/usr/lib").glob("*/amdgcn/bitcode"), None)
        if libraries is None or shutil.which(NEW_CLANG) is None:
            card = f"gfx90a (install {NEW_CLANG} for gfx942)"
            return card, self.compile("hip", [*hipcc, "--offload-arch=gfx90a"])
        command = [*self.new_clang(libraries), *flags, "--offload-arch=gfx942"]
        return "gfx942", self.compile("hip", command, FENCE)

    def amd_figures(self) -> tuple[str, Figures]:
        card, report = self.amd_report()
        kernels = dict(sections(report, r"Function Name: (\w+)"))
        return card, {
            "AMD spills": {
                name: total(text, r"VGPRs Spill: (\d+)") for name, text in kernels.items()
            },
            "AMD waves": {
                name: total(text, r"Occupancy \[waves/SIMD\]: (\d+)")
                for name, text in kernels.items()
            },
        }


def breaches(figures: Figures, kernels: list[str]) -> Iterator[str]:
    for limit in LIMITS:
        for pattern in limit.kernels:
            names = [name for name in kernels if fnmatch(name, pattern)]
            if not names:
                yield f"no kernel is named {pattern}"
            for name in names:
                value = figures[limit.figure][name]
                if not limit.holds(value):
                    side = "at least" if limit.at_least else "at most"
                    yield f"{name}: {limit.figure}: {value}, and the limit is {side} {limit.bound}"


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        build = Build(Path(sys.argv[1]).resolve(), Path(scratch))
        nvidia = pool.submit(build.nvidia_figures)
        amd_card, amd = build.amd_figures()
        figures = nvidia.result() | amd
    kernels = sorted(
        name
        for name in figures["registers"]
        if not any(fnmatch(name, pattern) for pattern in CPU_FORMS)
    )
    print(f"NVIDIA's {NVIDIA_CARD}, and AMD's {amd_card}")
    print(f"{'kernel':<28}", *figures, sep="  ")
    for name in kernels:
        cells = (f"{values[name]:>{len(figure)}}" for figure, values in figures.items())
        print(f"{name:<28}", *cells, sep="  ")
    failures = list(breaches(figures, kernels))
    for failure in failures:
        print("FAILED", failure)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
