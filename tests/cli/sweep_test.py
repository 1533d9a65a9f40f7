import json
import os
import shutil
import subprocess
import time

from tool import TRAIN, WEFT, ToolTest

SWEEP = ["sweep", *TRAIN[1:], "--epochs", "3", "--vary", "lr=0.001,0.01,0.03", "--no-prune", "--json"]


def scores(output):
    return [(trial["options"], trial["score"]) for trial in json.loads(output)["trials"]]


class SweepTest(ToolTest):
    def test_a_killed_sweep_resumes_without_repeating_a_trial(self):
        sweep = [*SWEEP, "--vary", "seed=1,2,3,4"]
        whole = self.weft(*sweep, "--out", "whole")[0]
        process = self.start(*sweep, "--out", "m")
        while process.poll() is None and not (self.folder / "m").exists():
            time.sleep(0.001)
        process.kill()
        process.communicate()
        self.assertEqual(scores(self.weft(*sweep, "--out", "m")[0]), scores(whole))
        self.assertEqual(len(self.bytes_of("m.sweep").splitlines()), 1 + 12)
        self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))

    def test_mistakes_are_refused_before_any_training(self):
        self.assert_refused("--dropout", *SWEEP, "--vary", "dropout=0,2", "--out", "m")
        self.assert_refused("--folds", *SWEEP, "--validation", 0, "--out", "m")
        self.assert_refused("rows.csv", *SWEEP, "--out", "m", "--journal", "rows.csv")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["rows.csv"])

    def test_trials_spread_over_ranks(self):
        if shutil.which("mpirun") is None:
            self.skip_without("mpi", "there is no mpirun")
        alone = self.weft(*SWEEP, "--out", "alone")[0]
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "3"]
        job = subprocess.run(
            [*mpirun, WEFT, *SWEEP, "--out", "m"],
            cwd=self.folder,
            env=os.environ | {"WEFT_BACKEND": "cpu"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        if "MPI is not available" in job.stderr:
            self.skip_without("mpi", job.stderr)
        self.assertEqual(job.returncode, 0, job.stderr)
        self.assertEqual(scores(job.stdout), scores(alone))
        self.assertEqual(len({trial["device"] for trial in json.loads(job.stdout)["trials"]}), 3)
        self.assertEqual(self.bytes_of("m"), self.bytes_of("alone"))
        self.assertNotIn("for its model", job.stderr)

    def skip_without(self, backend, reason):
        self.assertNotIn(backend, os.environ.get("WEFT_REQUIRE_BACKENDS", "").split(","), reason)
        self.skipTest(reason)
