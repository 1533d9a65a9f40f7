import csv
import json
import shutil
from pathlib import Path

from tool import TRAIN, ToolTest

FILES = Path(__file__).parents[1] / "files"


class ScoringTest(ToolTest):
    def records(self, *arguments):
        return list(csv.DictReader(self.weft(*arguments)[0].splitlines()))

    def test_eval_importance_and_explain(self):
        self.weft(*TRAIN, "--epochs", 8, "--lr", 0.02, "--ensemble", 1, "--out", "m")
        scores = json.loads(self.weft("eval", "m", "rows.csv", "--json", "--by", "item")[0])
        self.assertGreater(scores["pr_auc"], scores["baseline"]["pr_auc"] + 0.2)
        self.assertEqual(
            [group["value"] for group in scores["groups"]], [f"i{i}" for i in range(7)]
        )
        self.assertEqual(sum(group["rows"] for group in scores["groups"]), 900)
        self.assertRegex(self.weft("eval", "m", "rows.csv")[0], r"\nauc +0\.9\d+ +baseline 0\.5")

        columns = self.records("importance", "m", "rows.csv")
        self.assertEqual(list(columns[0]), ["column", "importance", "spread"])
        self.assertEqual(columns[-1]["column"], "item")

        for row in self.records("predict", "m", "rows.csv", "--explain", "--threshold", 0.1):
            total = sum(
                float(row[name]) for name in ("base", "share_user", "share_item", "share_price")
            )
            self.assertAlmostEqual(total, float(row["p_yes"]), 5)
            self.assertEqual(row["prediction"] == "yes", float(row["p_yes"]) >= 0.1)
        self.assert_refused("need --explain", "predict", "m", "rows.csv", "--evaluations", 9)

    def test_the_report_keeps_text_as_text_and_spares_the_inputs(self):
        rows = self.folder / "rows.csv"
        rows.write_text(rows.read_text().replace("item", "<b>").replace("yes", "<script>"))
        self.weft(*TRAIN, "--epochs", 2, "--out", "m")
        self.weft("eval", "m", "rows.csv", "--by", "<b>", "--report", "page.html")
        page = self.bytes_of("page.html").decode()
        for title in ("Learning curves", "ROC curve", "Calibration", "Residuals"):
            self.assertIn(f"<h3>{title}</h3><svg", page)
        self.assertIn("<span>&#60;b&#62;</span>", page)
        self.assertNotRegex(page, "<b>|<script|nan")
        before = self.files()
        for name in ("m", "rows.csv"):
            self.assert_refused("the report", "eval", "m", "rows.csv", "--report", name)
        self.assertEqual(self.files(), before)

    def test_several_targets_name_their_outputs(self):
        flags = ["--target", "bought,price", "--loss", "quantile:0.1,0.9", "--epochs", 1]
        messages = self.weft("train", "rows.csv", *flags, "--threads", 1, "--out", "m")[1]
        self.assertNotIn("warning", messages)
        names = ["bought.prediction", "bought.p_no", "bought.p_yes", "price.q_0.1", "price.q_0.9"]
        self.assertEqual(list(self.records("predict", "m", "rows.csv")[0]), names)
        self.assert_refused(
            "'price' is regression", "predict", "m", "-", "--threshold", "price=0.5"
        )

    def test_stored_models_with_several_targets_and_with_layers_of_their_own(self):
        shutil.copy(FILES / "targets-v3/new.csv", self.folder)
        for name in ("targets", "custom"):
            with open(FILES / f"targets-v3/{name}.csv") as file:
                expected = list(csv.DictReader(file))
            found = self.records("predict", FILES / f"targets-v3/{name}.safetensors", "new.csv")
            for row, right in zip(found, expected, strict=True):
                self.assertEqual(list(row), list(right))
                for column, cell in right.items():
                    if cell[:1].isdigit():
                        self.assertAlmostEqual(float(row[column]), float(cell), 3)
                    else:
                        self.assertEqual(row[column], cell)
