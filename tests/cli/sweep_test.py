import json
import time

from tool import TRAIN, ToolTest

SWEEP = [
    "sweep",
    *TRAIN[1:],
    "--epochs",
    "3",
    "--vary",
    "lr=0.001,0.01,0.03",
    "--no-prune",
    "--json",
]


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
