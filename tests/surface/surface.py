"""Lists what a build offers to programs. `surface.py BUILD` adds what is new to released.txt."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASED = Path(__file__).with_name("released.txt")


def output_of(*command):
    return subprocess.check_output([str(word) for word in command], text=True)


def symbols(build):
    library = build / "lib/libweft.so"
    listing = output_of("nm", "-DC", "--defined-only", "--without-symbol-versions", library)
    # Whether a weak function is emitted at all is up to the optimiser.
    return set(re.findall(r"^\w+ [TDBRV] (.+)", listing, re.MULTILINE))


def headers(build):
    """The text of each installed header, by the path that programs include."""
    with tempfile.TemporaryDirectory() as prefix:
        output_of("cmake", "--install", build, "--component", "dev", "--prefix", prefix)
        root = Path(prefix, "include")
        return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.h")}


def flags(build):
    tool = build / "bin/weft"
    commands = output_of(tool, "--help").partition("Subcommands:")[2]
    found = set()
    for command in re.findall(r"^  ([a-z]+) ", commands, re.MULTILINE):
        for spellings in re.findall(r"^  (-\S+)", output_of(tool, command, "--help"), re.MULTILINE):
            found |= {f"{command} {flag}" for flag in re.findall(r"--[\w-]+", spellings)}
    return found


def offered(build):
    kinds = {"flag": flags, "header": headers, "symbol": symbols}
    return {f"{kind} {name}" for kind, names in kinds.items() for name in names(build)}


def released():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    lines = sorted(released() | offered(Path(sys.argv[1])))
    RELEASED.write_text("".join(f"{line}\n" for line in lines))
