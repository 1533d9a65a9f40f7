"""Weft's compiled CUDA code, under the real plugin and on the PTX interpreter."""

import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

from tool import WEFT, ToolTest

INTERPRET = Path(__file__).resolve().parents[3] / "scripts/interpret.py"
BUILD = Path(os.environ["WEFT_BUILD"])
CAPABILITIES = os.environ["WEFT_PTX_CAPABILITIES"].split(",")
ONE_EPOCH = ["rows.csv", "--target", "bought", "--epochs", 1, "--ensemble", 1, "--no-refit"]


class InterpretedTest(ToolTest):
    def start_on_card(self, command, *options, card=CAPABILITIES[-1], **variables):
        arguments = [INTERPRET, "--build", BUILD, "--card", card, *options, *command]
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"WEFT_BACKEND": "cuda"} | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.addCleanup(process.kill)
        return process

    def output_of(self, process, succeeds=True):
        output = process.communicate()[0]
        self.assertEqual(process.returncode == 0, succeeds, output)
        return output

    def on_card(self, command, *options, succeeds=True, **more):
        return self.output_of(self.start_on_card(command, *options, **more), succeeds)

    def test_the_selftest_passes_and_reaches_every_kernel(self):
        selftest = '"$0" selftest --backend cuda --timeout 600 --precision $precision'
        command = ["sh", "-ec", f"for precision in fp32 fp16 tf32 bf16; do {selftest}; done", WEFT]
        # A newer card may run an old PTX, and has precisions that the old card lacks.
        runs = {
            card: self.start_on_card(
                command, "--coverage", 90, "--ptx", card, card=max(int(card), 80)
            )
            for card in CAPABILITIES
        }
        for card, run in runs.items():
            with self.subTest(card=card):
                output = self.output_of(run)
                self.assertIn(", 0 failed", output)
                print(f"compute_{card}:", output.splitlines()[-1])

    def test_every_word_of_the_dialect_holds(self):
        command = [BUILD / "bin/backends_tests", "--test-case=every word of the dialect*"]
        for card in CAPABILITIES:
            output = self.on_card(command, "--counts", card=card)
            self.assertRegex(output, r"\nmultiply_panels +4 ")

    def test_too_little_coverage_fails(self):
        command = [WEFT, "selftest", "--backend", "cuda", "--only", "gradient clipping"]
        output = self.on_card(command, "--coverage", 90, succeeds=False)
        self.assertIn("matmul_tiled was never launched", output)
        self.assertIn("fewer than 90%", output)

    def test_the_example_of_a_users_kernel_runs(self):
        for card in CAPABILITIES:
            output = self.on_card([BUILD / "bin/own_kernel"], "--counts", card=card)
            self.assertIn("right on cuda:0", output)
            self.assertRegex(output, r"\nunit_rows +1 +[1-9]")

    def test_training_ends_at_the_cpus_loss_with_any_cublas_or_none(self):
        # Adam's state for rows of 7 floats has every alignment.
        train = ["train", *ONE_EPOCH, "--optimizer", "adam", "--table-optimizer", "adam"]
        train += ["--embedding-size", 7, "--hidden", 16]

        def loss_of(model):
            return json.loads(self.weft("eval", model, "rows.csv", "--json")[0])["log_loss"]

        self.weft(*train, "--out", "cpu")
        for release, named in [(12, "cuBLAS"), (0, "portable kernel (no cuBLAS")]:
            with self.subTest(cublas=release):
                output = self.on_card([WEFT, *train, "--out", "card"], "--cublas", release)
                self.assertRegex(output, r"device: cuda:0 .*, " + re.escape(named))
                self.assertAlmostEqual(loss_of("card"), loss_of("cpu"), delta=1e-4)

    def test_a_discrete_card_comes_before_an_integrated_one(self):
        for choice, device in [("auto", 1), ("cuda", 1), ("auto:1", 0), ("cuda:0", 0)]:
            with self.subTest(choice=choice):
                output = self.on_card(
                    [BUILD / "bin/own_kernel"], WEFT_BACKEND=choice, STAND_IN_INTEGRATED_CARDS="1"
                )
                self.assertIn(f"right on cuda:{device}", output)

    def test_a_sweeps_trials_and_folds_share_launches_and_keep_their_scores(self):
        sweep = [WEFT, "sweep", *ONE_EPOCH[:-1], "--hidden", 4, "--batch-size", 16, "--no-prune"]
        sweep += ["--vary", "lr=0.01,0.02,0.03", "--folds", 2]

        def scores_and_launches(name, *more):
            self.on_card([*sweep, "--out", name, *more], "--log", f"{name}.log")
            lines = map(json.loads, self.bytes_of(f"{name}.sweep").splitlines())
            scores = {line["options"]["lr"]: line["scores"] for line in lines if "status" in line}
            return scores, len(re.findall(rb"launch \w*fused_update", self.bytes_of(f"{name}.log")))

        together, shared_launches = scores_and_launches("together")
        in_turn, launches = scores_and_launches("in_turn", "--jobs", 1)
        self.assertEqual(together, in_turn)
        self.assertEqual([len(scores) for scores in together.values()], [2] * 3)
        # Both train the winner again, on twice the rows.
        self.assertLess(shared_launches, 0.8 * launches)

    def test_a_sweep_ends_when_a_fault_ruins_the_card_and_then_goes_on(self):
        sweep = [WEFT, "sweep", *ONE_EPOCH[:-1], "--hidden", 4, "--vary", "lr=0.01,0.02,0.03"]
        sweep += ["--jobs", 1, "--no-prune", "--out", "best"]

        def journal():
            lines = map(json.loads, self.bytes_of("best.sweep").splitlines())
            return [(line["options"]["lr"], line["status"]) for line in lines if "status" in line]

        output = self.on_card(sweep, succeeds=False, STAND_IN_FAULTY_LAUNCH="3")
        self.assertIn("cuda:0 is unusable until Weft starts again", output)
        self.assertIn("a planted fault", output)
        [(faulty, status)] = journal()
        self.assertEqual(status, "failed")
        self.on_card(sweep)
        self.assertEqual([status for _, status in journal()[1:]], ["finished"] * 3)
        self.assertEqual(journal()[-1][0], faulty)


if __name__ == "__main__":
    unittest.main()
