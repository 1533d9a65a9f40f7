"""What a command reads and writes, and what it does when it cannot."""

import gzip
import json
import os
import re
import resource
import shutil
import signal

from tool import ENDLESS, TRAIN, ToolTest, wait_for_epoch

SHORT = [*TRAIN, "--epochs", 1]
SWEEP = ["sweep", *SHORT[1:], "--vary", "lr=0.01"]


class FilesTest(ToolTest):
    def test_no_output_replaces_an_input_or_another_output(self):
        self.weft(*SHORT, "--out", "m", "--checkpoint", "c")
        self.weft("embeddings", "m", "item", "--out", "v.tsv")
        (self.folder / "config").write_text("{}")
        os.link(self.folder / "config", self.folder / "alias")
        (self.folder / "dangling").symlink_to("new")
        shutil.copy(self.folder / "m", self.folder / "o.data")
        before = self.files()
        vectors = ["--init-embeddings", "item=v.tsv"]
        for arguments in (
            [*SHORT, "--config", "config", "--out", "new", "--log", "alias"],
            [*SHORT, "--config", "config", "--out", "new", "--checkpoint", "./config"],
            [*SHORT, "--config", "config", "--out", "new", "--trace", "config"],
            [*SHORT, *vectors, "--out", "v.ids.tsv"],
            [*SHORT, "--resume", "c", "--checkpoint", "new", "--out", "c"],
            [*SWEEP, *vectors, "--out", "v.tsv"],
            [*SWEEP, "--vary", "init-embeddings=item=v.tsv", "--out", "v.tsv"],
            [*SWEEP, "--config", "config", "--out", "new", "--journal", "config"],
            ["export", "o.data", "--out", "o"],
            ["quantize", "m", "--to", "int8", "--out", "./m"],
            ["bench", "--like", "m", "--out", "m"],
        ):
            with self.subTest(arguments):
                self.assert_refused("would overwrite the input", *arguments)
        for arguments in (
            [*SHORT, "--out", "new", "--log", "dangling"],
            [*SHORT, "--out", "new", "--trace", "new.checkpoint"],
            [*SHORT, "--out", "new", "--cache", "new"],
            ["bench", "--out", "new", "--trace", "new"],
        ):
            with self.subTest(arguments):
                self.assert_refused("is named for both", *arguments)
        with open(self.folder / "rows.csv", "a") as rows:
            messages = self.start("predict", "m", "rows.csv", stdout=rows).communicate()[1]
        self.assertIn("standard output leads to the input", messages)
        self.assertEqual(self.files(), before)

    def test_two_runs_cannot_share_an_output(self):
        first = self.start(*ENDLESS, "--out", "m")
        wait_for_epoch(first)
        self.assert_refused("another run is writing 'm'", *SHORT, "--out", "m")
        self.assert_refused("another run is writing './m'", *SWEEP, "--out", "./m")
        self.weft(*SHORT, "--out", "other")
        first.kill()
        first.communicate()
        self.weft(*SHORT, "--out", "m")
        self.assertEqual(set(self.files()), {"rows.csv", "m", "other"})

    def test_a_lack_of_room_is_found_before_training(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        for arguments, name in (
            ([*SHORT, "--embedding-size", 900], "m"),
            ([*SWEEP, "--embedding-size", 900], "m"),
            ([*SHORT, "--embedding-size", 100, "--checkpoint", "c"], "c"),
        ):
            messages = self.start(*arguments, "--out", "m", preexec_fn=limit).communicate()[1]
            self.assertIn(f"there is no room for '{name}'", messages)
            self.assertNotIn("epoch", messages)

    def run_while(self, disturb, *arguments):
        """The messages of a run that waits, on the pipe of its log, until it has been disturbed."""
        os.mkfifo(self.folder / "log")
        process = self.start(*arguments, "--log", "log", TMPDIR=str(self.folder))
        next(line for line in process.stderr if line.startswith("model:"))
        disturb()
        (self.folder / "log").read_text()
        (self.folder / "log").unlink()
        messages = process.communicate()[1]
        self.assertEqual(process.returncode, 1, messages)
        return messages

    def test_a_model_that_cannot_be_saved_is_kept_elsewhere(self):
        self.weft(*SHORT, "--out", "whole")
        (self.folder / "m").write_text("an old model")
        for cause, messages in (
            ("No space left", self.run_while(lambda: None, *SHORT, "--out", "/dev/full")),
            (
                "another program wrote 'm'",
                self.run_while(lambda: (self.folder / "m").write_text("x"), *SHORT, "--out", "m"),
            ),
        ):
            self.assertIn(cause, messages)
            place = re.search("saved as '(.*)' instead", messages)[1]
            self.assertEqual(self.bytes_of(place), self.bytes_of("whole"))
        self.assertEqual(self.bytes_of("m"), b"x")

    def test_a_checkpoint_that_cannot_be_saved_is_kept_elsewhere(self):
        (self.folder / "gone").mkdir()
        process = self.start(*ENDLESS, "--out", "gone/m", TMPDIR=str(self.folder))
        wait_for_epoch(process)
        (self.folder / "gone").rmdir()
        process.send_signal(signal.SIGTERM)
        step, place = re.search(r"step (\d+); .* --resume (.*)", process.communicate()[1]).groups()
        messages = self.weft(*ENDLESS, "--out", "m", "--resume", place, "--max-steps", step)[1]
        self.assertIn(f"resuming from step {step}", messages)

    def test_a_log_or_checkpoint_that_fails_does_not_cost_the_model(self):
        self.weft(*SHORT, "--out", "whole")
        for flag in ("--log", "--checkpoint"):
            self.assert_refused("saved 'm', but cannot", *SHORT, "--out", "m", flag, "/dev/full")
            self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))
            (self.folder / "m").unlink()

    def test_a_file_of_the_wrong_kind_is_named(self):
        self.weft(*SWEEP, "--out", "m")
        self.weft(*SHORT, "--out", "m", "--log", "log", "--checkpoint", "c")
        self.weft("export", "m", "--out", "onnx")
        (self.folder / "new.sweep").write_bytes(self.bytes_of("m.sweep"))
        train = [*SHORT, "--out", "new"]
        for cause, *arguments in (
            ("a file of vectors: it is a Weft model", *train, "--init-embeddings", "item=m"),
            ("a file of vectors: it is a CSV table", *train, "--init-embeddings", "item=rows.csv"),
            ("a config: it is a Weft checkpoint", *train, "--config", "c"),
            ("a config: it is a training log", *train, "--config", "log"),
            ("a file of benchmark results: it is a sweep's journal", "report", "m.sweep"),
            ("a benchmark suite: it is a Weft model", "bench", "--suite", "m"),
            ("a sweep's journal: it is a Weft model", *SWEEP, "--out", "new", "--journal", "m"),
            ("a table of rows: it is a Weft model", "predict", "m", "m"),
            ("a Weft model: it is an ONNX model", "info", "onnx"),
            ("a Weft model: it is a CSV table", "predict", "rows.csv", "m"),
        ):
            with self.subTest(arguments):
                self.assert_refused(cause, *arguments)

    def test_configs_and_vectors_have_limits_of_size(self):
        (self.folder / "spaces.gz").write_bytes(gzip.compress(b" " * (1 << 20)) * 80)
        with open(self.folder / "huge", "wb") as huge:
            huge.truncate(9 << 30)
        (self.folder / "deep").write_text('{"hidden": ' + "[" * 100_000)
        (self.folder / "small.gz").write_bytes(gzip.compress(json.dumps({"seed": 3}).encode()))
        train = [*SHORT, "--out", "m"]
        self.assert_refused("limit of 4.0 MiB for a config", *train, "--config", "spaces.gz")
        self.assert_refused("not a word or a number", *train, "--config", "deep")
        self.assert_refused("expands past the limit", *train, "--init-embeddings", "item=spaces.gz")
        self.assert_refused("limit of 8.0 GiB", *train, "--init-embeddings", "item=huge")
        self.weft(*train, "--config", "small.gz")
        self.assertEqual(json.loads(self.weft("info", "m", "--config")[0])["seed"], 3)
