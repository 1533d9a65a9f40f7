"""Runs the `weft` command that WEFT_TOOL names, in a folder with some rows in it."""

import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

WEFT = os.environ["WEFT_TOOL"]
ONE_NETWORK = ["--ensemble", "1", "--no-refit", "--auto-cross", "0", "--statistics", "none"]
TRAIN = ["train", "rows.csv", "--target", "bought", "--hidden", "16", "--threads", "1"]
TRAIN += ONE_NETWORK
LONG_RUN = [*TRAIN, "--validation", 0, "--batch-size", 16]
ENDLESS = [*LONG_RUN, "--epochs", 1_000_000]


def wait_for_epoch(process):
    next(line for line in process.stderr if line.startswith("epoch"))


def shop_rows(count, users=30):
    draw = random.Random(1)
    lines = ["user,item,price,bought"]
    for _ in range(count):
        user, item, price = draw.randrange(users), draw.randrange(7), draw.uniform(0, 9)
        bought = user % 3 + item % 2 - price / 3 + draw.gauss(0, 0.3) > 0
        lines.append(f"u{user},i{item},{price:.2f},{'yes' if bought else 'no'}")
    return "\n".join(lines) + "\n"


class ToolTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "rows.csv").write_text(shop_rows(900))

    def start(self, *arguments, backend="cpu", **more):
        """Of `more`, names in capitals go to the environment, and the rest to Popen."""
        variables = {name: more.pop(name) for name in list(more) if name.isupper()}
        process = subprocess.Popen(
            [WEFT, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"WEFT_BACKEND": backend} | variables,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | more,
        )
        self.addCleanup(process.kill)
        return process

    def weft(self, *arguments, stdin=""):
        """The output and the messages of a command that must succeed."""
        process = self.start(*arguments)
        output, messages = process.communicate(stdin)
        self.assertEqual(process.returncode, 0, messages)
        return output, messages

    def assert_refused(self, cause, *arguments, backend="cpu"):
        process = self.start(*arguments, backend=backend)
        output, messages = process.communicate()
        self.assertGreater(process.returncode, 0, messages)
        self.assertEqual(output, "")
        self.assertIn(cause, messages)

    def bytes_of(self, name):
        return (self.folder / name).read_bytes()

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}
