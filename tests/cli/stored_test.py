"""Opens the models and checkpoints of each released format. Those files are never made again."""

import csv
import json
import shutil
from pathlib import Path

from tool import ToolTest

RELEASED = sorted((Path(__file__).parents[1] / "files").glob("models-v*"))


class StoredTest(ToolTest):
    def assert_predicts(self, model, release, name, tolerance):
        """Checks a model against NAME.csv, which the release that saved it printed."""
        found = list(csv.reader(self.weft("predict", model, release / "new.csv")[0].splitlines()))
        expected = list(csv.reader((release / f"{name}.csv").read_text().splitlines()))
        self.assertEqual(found[0], expected[0])
        for found_row, expected_row in zip(found[1:], expected[1:], strict=True):
            for got, wanted in zip(found_row, expected_row, strict=True):
                if wanted.isalpha():
                    self.assertEqual(got, wanted)
                else:
                    self.assertAlmostEqual(float(got), float(wanted), delta=tolerance)

    def test_models_predict_as_when_they_were_saved(self):
        models = [model for release in RELEASED for model in release.glob("*.safetensors")]
        self.assertGreaterEqual(len(models), 8)
        for model in models:
            with self.subTest(model):
                self.assert_predicts(model, model.parent, model.stem, 1e-5)

    def test_models_go_on_from_their_own_weights(self):
        still = ["--lr", 1e-20, "--table-lr", 1e-20, "--table-optimizer", "sgd", "--epochs", 1]
        for model in (model for release in RELEASED[:2] for model in release.glob("*.safetensors")):
            with self.subTest(model):
                self.weft("train", model.parent / "rows.csv", "--from", model, *still, "--out", "m")
                self.assert_predicts("m", model.parent, model.stem, 0.02)

    def test_checkpoints_end_as_when_they_were_saved(self):
        checkpoints = [path for release in RELEASED for path in release.glob("*.checkpoint")]
        self.assertTrue(checkpoints)
        for path in checkpoints:
            with self.subTest(path):
                shutil.copy(path, self.folder / "m.checkpoint")
                self.weft("train", path.parent / "rows.csv", "--out", "m", "--resume")
                self.assert_predicts("m", path.parent, path.stem, 1e-3)

    def test_a_checkpoint_keeps_the_defaults_that_its_command_had(self):
        # Today it would get an ensemble and Adagrad on its tables, and --hidden would be refused.
        release = RELEASED[2]
        shutil.copy(release / "named.checkpoint", self.folder / "m.checkpoint")
        command = "--target bought --ignore size,spent --model fm --hidden 4 --embedding-size 2"
        command += " --optimizer adam --epochs 3 --out m --resume"
        self.weft("train", release / "rows.csv", *command.split())
        self.assert_predicts("m", release, "named", 1e-3)

    def test_a_ranking_checkpoint_ends_as_when_it_was_saved(self):
        shutil.copy(RELEASED[0].with_name("ranking-3.checkpoint"), self.folder / "m.checkpoint")
        self.weft(
            "train", RELEASED[0].with_name("models-v3") / "rows.csv", "--out", "m", "--resume"
        )
        best = csv.DictReader(
            self.weft("recommend", "m", "--for", "u3", "--top", 3)[0].splitlines()
        )
        scores = {row["item"]: float(row["score"]) for row in best}
        for item, score in {"s6": 0.5773, "s16": 0.5454, "s18": 0.4158}.items():
            self.assertAlmostEqual(scores[item], score, delta=2e-3)

    def test_a_checkpoint_keeps_the_column_types_of_its_release(self):
        # Today its Unix times would be dates, its letters codes, and its rows of weight 0 skipped.
        release = RELEASED[0].with_name("checkpoint-v1-types")
        for flags in (
            [],
            ["--target", "y", "--weight", "w", "--hidden", 4, "--ensemble", 1, "--epochs", 3],
        ):
            shutil.copy(release / "m.checkpoint", self.folder)
            self.weft("train", release / "new.csv", "--out", "m", "--resume", *flags)
            self.assert_predicts("m", release, "predictions", 1e-3)

    def test_a_sweep_goes_on_from_its_journal(self):
        for release in (release for release in RELEASED if (release / "lr.sweep").exists()):
            shutil.copy(release / "lr.sweep", self.folder / "m.sweep")
            sweep = ["sweep", release / "rows.csv", "--target", "bought", "--ignore", "size,spent"]
            sweep += ["--hidden", "4", "--epochs", "2", "--no-prune", "--out", "m", "--json"]
            trials = json.loads(self.weft(*sweep, "--vary", "lr=0.1,0.01,0.001")[0])["trials"]
            # Two trials come from the journal, with the times that they took then.
            stored = [json.loads(line) for line in (release / "lr.sweep").read_text().splitlines()]
            seconds = {trial["seconds"] for trial in trials}
            self.assertEqual(len(seconds - {trial["seconds"] for trial in stored[1:]}), 1)
            self.assertEqual(len(seconds), 3)
