"""Lets Weft and its peers take turns, and keeps the best round of each."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

Record = dict[str, Any]
SPEED = "samples_per_second"


def fastest(records: list[Record]) -> Record:
    return max(records, key=lambda record: record[SPEED])


class Peer:
    """A peer's script, set up once and idle between its turns."""

    def __init__(self, command: list[str], stack: ExitStack) -> None:
        self.command = command
        self.messages = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = stack.enter_context(
            subprocess.Popen(
                [*command, "--turns"], stdin=pipe, stdout=pipe, stderr=self.messages, bufsize=0
            )
        )

    def answer(self) -> list[Record]:
        for line in self.process.stdout or []:
            # Libraries print there too.
            if line.startswith((b"[]", b'[{"')):
                records: list[Record] = json.loads(line)
                return records
        self.messages.seek(0)
        sys.exit(f"{' '.join(self.command)} failed:\n{self.messages.read()}")

    def round(self) -> list[Record]:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        return self.answer()


def race(
    weft: Callable[[], Record], commands: list[list[str]], rounds: int
) -> tuple[Record, list[Record]]:
    """Other work on a machine only ever slows a round, so each side's best is the truest."""
    ours: list[Record] = []
    theirs: dict[tuple[str, str], list[Record]] = {}
    with ExitStack() as stack:
        peers = [Peer(command, stack) for command in commands]
        for peer in peers:
            peer.answer()
        for _ in range(rounds):
            ours.append(weft())
            for record in (record for peer in peers for record in peer.round()):
                theirs.setdefault((record["peer"], record["setup"]), []).append(record)
    for name, records in [(("Weft", ""), ours), *theirs.items()]:
        print(*name, *(f"{record[SPEED]:.0f}" for record in records), file=sys.stderr)
    return fastest(ours), [fastest(records) for records in theirs.values()]
