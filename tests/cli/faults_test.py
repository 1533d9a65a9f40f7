"""Signals, kills, and standard streams that fail."""

import fcntl
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tool import ENDLESS, LONG_RUN, WEFT, ToolTest, wait_for_epoch


class FaultsTest(ToolTest):
    def test_a_signal_saves_a_checkpoint_that_resumes(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            process = self.start(
                *ENDLESS,
                "--out",
                "m",
                preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
            )
            wait_for_epoch(process)
            process.send_signal(number)
            messages = process.communicate()[1]
            self.assertEqual(process.returncode, 128 + number)
            self.assertIn("--resume m.checkpoint", messages)

            epochs = 2 + int(messages.split("after step ")[1].split(";")[0]) // 57
            self.weft("train", "rows.csv", "--out", "m", "--resume", "--epochs", epochs)
            self.weft(*LONG_RUN, "--epochs", epochs, "--out", "whole")
            self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))

    def test_a_run_outlives_the_reader_of_its_messages(self):
        process = self.start(*LONG_RUN, "--epochs", 3, "--out", "m")
        process.stderr.close()
        self.assertEqual(process.wait(), 0)
        self.weft("info", "m")

        process = self.start(*ENDLESS, "--out", "m")
        wait_for_epoch(process)
        process.stderr.close()
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), 128 + signal.SIGINT)
        self.assertIn("m.checkpoint", self.files())

    def test_a_reader_that_stalls_does_not_keep_a_run_from_stopping(self):
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading), self.addCleanup(os.close, writing)
        process = self.start(*ENDLESS, "--out", "m", stderr=writing)
        with open(reading, closefd=False) as messages:
            next(line for line in messages if line.startswith("epoch"))
        with open(f"/proc/self/fd/{writing}", "wb", buffering=0) as filler:
            fcntl.fcntl(filler, fcntl.F_SETFL, os.O_NONBLOCK)
            while filler.write(b"x"):
                pass
        process.send_signal(signal.SIGTERM)
        self.assertEqual(process.wait(60), 128 + signal.SIGTERM)
        self.assertIn("m.checkpoint", self.files())

    def test_no_file_takes_the_place_of_a_closed_stream(self):
        run = [*LONG_RUN, "--epochs", 2, "--out", "m", "--log", "log"]
        for first in (0, 2):
            process = self.start(*run, preexec_fn=lambda first=first: os.closerange(first, 3))
            self.assertEqual(process.wait(), 0)
            epochs = [json.loads(line)["epoch"] for line in self.bytes_of("log").splitlines()]
            self.assertEqual(epochs, [1, 2])
        process = self.start("predict", "m", "rows.csv", preexec_fn=lambda: os.close(1))
        self.assertIn("cannot write standard output", process.communicate()[1])

    def test_a_kill_at_any_moment_loses_nothing(self):
        script = Path(__file__).parents[2] / "scripts/check_kills.py"
        report = subprocess.check_output([sys.executable, script, WEFT, "10"], text=True)
        self.assertEqual(report.count("2 kills"), 5)
