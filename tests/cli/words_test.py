"""Columns of text, in new models and in those of the release that had none."""

import csv
import shutil
from pathlib import Path

from tool import ToolTest

RELEASE = Path(__file__).parents[1] / "files" / "text-v3"


class WordsTest(ToolTest):
    def predictions(self, *flags):
        output = self.weft("predict", "m", RELEASE / "rows.csv", *flags)[0]
        return list(csv.DictReader(output.splitlines()))

    def test_explain_names_the_words(self):
        self.weft("train", RELEASE / "rows.csv", "--target", "y", "--ensemble", 1, "--out", "m")
        for row in self.predictions("--explain", "--evaluations", 1, "--keep", "y")[:5]:
            self.assertRegex(row["words_review"], r"^great:\+" if row["y"] == "1" else "^awful:-")
            self.assertIn("share_review", row)

    def test_a_checkpoint_of_the_release_keeps_its_columns(self):
        shutil.copy(RELEASE / "m.checkpoint", self.folder)
        command = "--target y --hidden 2 --embedding-size 1 --epochs 3 --out m --resume"
        notes = self.weft("train", RELEASE / "rows.csv", *command.split())[1]
        self.assertRegex(notes, "left out.*review")
        self.assertIn("vector: multi-valued", notes)
        expected = (RELEASE / "p_1.txt").read_text().split()
        for row, wanted in zip(self.predictions(), expected, strict=False):
            self.assertAlmostEqual(float(row["p_1"]), float(wanted), delta=1e-3)
