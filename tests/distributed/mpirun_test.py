"""The `weft` command under the launcher that WEFT_MPIRUN names."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from sweep_test import SWEEP, scores
from tool import TRAIN, WEFT, ToolTest, shop_rows

MPIRUN = os.environ["WEFT_MPIRUN"].split()
# 810 training rows leave a last batch of one, and so ranks with nothing to do.
RUN = [*TRAIN, "--batch-size", 809, "--epochs", 6, "--patience", 0, "--ensemble", 2]
SERVER = ["--strategy", "parameter-server"]


def ranks_of(launcher):
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text()
    return [int(pid) for pid in children.split()]


class MpirunTest(ToolTest):
    def launch(self, *arguments):
        launcher = subprocess.Popen(
            [*MPIRUN, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"WEFT_BACKEND": "cpu"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(launcher.terminate)
        return launcher

    def on_ranks(self, ranks, *arguments):
        launcher = self.launch("-n", ranks, WEFT, *arguments)
        output, messages = launcher.communicate()
        self.assertEqual(launcher.returncode, 0, messages)
        return output, messages

    def failure_of(self, *arguments):
        launcher = self.launch(*arguments)
        messages = launcher.communicate()[1]
        self.assertNotEqual(launcher.returncode, 0, messages)
        return messages

    def assert_predict_alike(self, *models):
        outputs = (self.weft("predict", model, "rows.csv")[0] for model in models)
        for lines in zip(*(output.splitlines()[1:] for output in outputs), strict=True):
            chances = [float(line.split(",")[-1]) for line in lines]
            self.assertLess(max(chances) - min(chances), 1e-3)

    def test_ranks_rescue_a_model_that_cannot_be_saved(self):
        self.on_ranks(2, *RUN, "--out", "m")
        full = [WEFT, *RUN, "--out", "/dev/full"]
        messages = self.failure_of("-n", 2, "-x", f"TMPDIR={self.folder}", *full)
        place = messages.split("saved as '")[1].split("'")[0]
        self.assertEqual(self.bytes_of(place), self.bytes_of("m"))

    def test_ranks_write_the_model_that_one_process_does(self):
        (self.folder / "items.txt").write_text("2 3\ni2 1 2 3\ni5 -1 0 1\n")
        run = [*RUN, "--init-embeddings", "item=items.txt", "--freeze", "item", "--average", 1]
        self.weft(*run, "--out", "alone")
        messages = self.on_ranks(3, *run, "--out", "reduced", "--log", "log")[1]
        self.assertIn("3 ranks of", messages)
        self.assertEqual(messages.count("saved reduced"), 1)
        self.assertEqual(len(self.bytes_of("log").splitlines()), 12)
        self.on_ranks(4, *run, *SERVER, "--servers", 2, "--out", "served")
        self.assert_predict_alike("alone", "reduced", "served")

    def test_ranks_train_a_recommender_as_one_process_does(self):
        (self.folder / "users").write_text(
            "user,age\n" + "".join(f"u{u},{u}.5\n" for u in range(33))
        )
        run = ["train", "rows.csv", "--task", "ranking", "--user", "user", "--item", "item"]
        run += ["--users", "users", "--dropout", 0, "--id-dropout", 0, "--epochs", 3, "--no-refit"]
        # Some ranks then have no user in a batch.
        run += ["--batch-size", 2, "--optimizer", "sgd", "--temperature", 0.5, "--threads", 1]
        run += ["--lr", 0.1, "--clip", 1]
        self.weft(*run, "--out", "alone")
        self.on_ranks(3, *run, "--out", "reduced")
        self.on_ranks(2, *run, "--out", "served", "--max-steps", 7)
        self.on_ranks(3, *run, *SERVER, "--out", "served", "--resume")
        for model in "alone", "reduced", "served":
            self.weft("train", "rows.csv", "--from", model, "--epochs", 1, "--out", f"{model}2")
        lists = (
            self.weft("recommend", f"{model}2", "--keep-seen")[0].splitlines()[1:]
            for model in ("alone", "reduced", "served")
        )
        for lines in zip(*lists, strict=True):
            cosines = [float(line.split(",")[-1]) for line in lines]
            self.assertLess(max(cosines) - min(cosines), 5e-3)

    def test_ranks_train_several_targets(self):
        run = [word.replace("bought", "price,bought") for word in map(str, RUN)]
        run += ["--loss", "huber", "--class-weight", "balanced"]
        self.weft(*run, "--out", "alone")
        self.on_ranks(2, *run, "--out", "reduced")
        self.assert_predict_alike("alone", "reduced")

    def test_ranks_keep_tables_of_fp16(self):
        run = [*RUN, "--table-precision", "fp16", "--average", 1]
        self.weft(*run, "--out", "alone")
        self.on_ranks(2, *run, "--out", "reduced")
        self.assertIn(b'"F16"', self.bytes_of("reduced"))
        self.assert_predict_alike("alone", "reduced")

    def test_a_checkpoint_resumes_on_any_number_of_ranks(self):
        run = [*TRAIN, "--batch-size", 100, "--epochs", 4, "--patience", 0, "--ensemble", 1]
        self.weft(*run, "--out", "whole")
        resume = ["train", "rows.csv", "--threads", 1, "--out", "m", "--resume"]
        self.weft(*run, "--out", "m", "--max-steps", 11)
        self.on_ranks(3, *resume, "--max-steps", 20)
        self.on_ranks(2, *resume, *SERVER, "--max-steps", 29)
        self.assertIn("from step 29", self.weft(*resume)[1])
        self.assert_predict_alike("whole", "m")

    def test_a_killed_rank_ends_the_job_and_the_checkpoint_resumes(self):
        run = [*TRAIN, "--validation", 0, "--batch-size", 300, "--ensemble", 1]
        forever = ["--epochs", 1_000_000, "--checkpoint-every", 2, "--quiet"]
        launcher = self.launch("-n", 3, WEFT, *run, *forever, "--out", "m")
        while not (self.folder / "m.checkpoint").exists() and launcher.poll() is None:
            time.sleep(0.01)
        os.kill(ranks_of(launcher)[1], signal.SIGKILL)
        messages = launcher.communicate()[1]
        self.assertNotEqual(launcher.returncode, 0)
        self.assertIn("signal 9", messages)
        self.assertFalse((self.folder / "m").exists())

        checkpoint = self.bytes_of("m.checkpoint")
        header = json.loads(checkpoint[8 : 8 + int.from_bytes(checkpoint[:8], "little")])
        epochs = 2 + json.loads(header["__metadata__"]["position"])["step"] // 3
        self.on_ranks(2, *run, "--epochs", epochs, "--out", "m", "--resume")
        self.weft(*run, "--epochs", epochs, "--out", "whole")
        self.assert_predict_alike("whole", "m")

    def test_a_signal_to_one_rank_stops_all_with_a_checkpoint(self):
        forever = ["--validation", 0, "--epochs", 1_000_000, "--out", "m"]
        launcher = self.launch("-n", 2, WEFT, *TRAIN, *forever)
        next(line for line in launcher.stderr if "epoch 1/" in line)
        os.kill(ranks_of(launcher)[1], signal.SIGTERM)
        self.assertIn("--resume m.checkpoint", launcher.communicate()[1])
        self.assertTrue((self.folder / "m.checkpoint").exists())

    def test_bad_input_on_one_rank_ends_the_job(self):
        (self.folder / "other.csv").write_text(shop_rows(900, users=31))
        (self.folder / "ragged.csv").write_text(shop_rows(900) + "u1,i1\n")
        first = ["-n", 1, WEFT, *RUN, "--out", "m"]
        for name, cause in (("other.csv", "different data"), ("ragged.csv", "rank 1: ")):
            second = [name if word == "rows.csv" else word for word in first]
            self.assertIn(cause, self.failure_of(*first, ":", *second))
        self.assertFalse((self.folder / "m").exists())

    def test_what_cannot_work_is_refused(self):
        self.assert_refused("mpirun -n", *RUN, *SERVER, "--out", "m")
        self.assert_refused("--strategy", *RUN, "--servers", 2, "--out", "m")
        lonely = shutil.copy(WEFT, self.folder)
        messages = self.failure_of("-n", 2, lonely, *RUN, "--out", "m")
        self.assertIn("MPI is not available", messages)

    def test_the_scaling_suite_starts_its_own_ranks(self):
        small = ["--batch-size", 32, "--table-scale", 0.01, "--samples", 2000, "--steps", 2]
        self.weft("bench", "--suite", "scaling", "--ranks", "2,3", *small, "--out", "s.json")
        alone, *together = json.loads(self.bytes_of("s.json"))["results"]
        self.assertEqual(
            [(result["strategy"], result["ranks"], result["batch_size"]) for result in together],
            [
                ("allreduce", 2, 64),
                ("allreduce", 3, 96),
                ("parameter-server", 2, 32),
                ("parameter-server", 3, 64),
            ],
        )
        for result in together:
            self.assertTrue(result["verified"])
            speedup = result["samples_per_second"] / alone["samples_per_second"]
            self.assertAlmostEqual(result["efficiency"], speedup / result["ranks"])
            for field in ("compute_seconds", "communication_seconds", "bytes_sent"):
                self.assertGreater(result[field], 0)
            if result["ranks"] > len(os.sched_getaffinity(0)):
                self.assertTrue(result["oversubscribed"])
        self.weft("report", "s.json", "--out", "s.html")
        self.assertIn(b'id="scaling"', self.bytes_of("s.html"))

    def test_a_sweep_spreads_its_trials_over_the_ranks(self):
        sweep = [*SWEEP, "--vary", "seed=1,2,3,4,5,6,7,8"]
        alone = self.weft(*sweep, "--out", "alone")[0]
        output, messages = self.on_ranks(3, *sweep, "--out", "m")
        self.assertEqual(scores(output), scores(alone))
        self.assertGreater(len({trial["device"] for trial in json.loads(output)["trials"]}), 1)
        self.assertEqual(self.bytes_of("m"), self.bytes_of("alone"))
        self.assertNotIn("for its model", messages)
