"""Lists what a build offers. `surface.py BUILD` adds new flags and C functions to released.txt.

That file also lists the headers and C++ names that the manual shows, which are added by hand.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

RELEASED = Path(__file__).with_name("released.txt")


def output_of(*command):
    return subprocess.check_output([str(word) for word in command], text=True)


def exported(build):
    """The names alone, since C++ programs are rebuilt for each release."""
    library = build / "lib/libweft.so"
    listing = output_of("nm", "-DC", "--defined-only", "--without-symbol-versions", library)
    return set(re.findall(r"^\w+ T ([\w:~]+)", listing, re.MULTILINE))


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
    return (
        {f"flag {flag}" for flag in flags(build)}
        | {f"header {path}" for path in headers(build)}
        | {f"{'name' if '::' in name else 'symbol'} {name}" for name in exported(build)}
    )


def promised(lines):
    """Those that hold for good, whether or not the manual shows them."""
    return {line for line in lines if line.startswith(("flag ", "symbol "))}


def released():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    lines = sorted(released() | promised(offered(Path(sys.argv[1]))))
    RELEASED.write_text("".join(f"{line}\n" for line in lines))
