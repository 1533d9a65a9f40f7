import csv
import json

from tool import TRAIN, ToolTest


class CommandsTest(ToolTest):
    def test_train_predict_eval(self):
        output, messages = self.weft(*TRAIN, "--out", "m", "--log", "log")
        self.assertEqual(output, "")
        for part in ("device: cpu", "binary", "weights", "epoch 1/"):
            self.assertIn(part, messages)
        first = json.loads(self.bytes_of("log").splitlines()[0])
        self.assertEqual(first["epoch"], 1)
        self.assertIn("validation_auc", first)

        scores = json.loads(self.weft("eval", "m", "rows.csv", "--json")[0])
        self.assertEqual(scores["rows"], 900)
        self.assertGreater(scores["auc"], 0.95)

        rows = 'price,order,item,user\n0.5,007,i1,u2\n8.9,"a,b",i0,nobody\n'
        output, messages = self.weft("predict", "m", "-", "--keep", "order", stdin=rows)
        header, cheap, dear = csv.reader(output.splitlines())
        self.assertEqual(header, ["order", "prediction", "p_no", "p_yes"])
        self.assertEqual([cheap[:2], dear[:2]], [["007", "yes"], ["a,b", "no"]])
        self.assertIn("user: 1 unseen id", messages)

    def test_advice_about_new_rows_names_flags_that_predict_has(self):
        days = "".join(
            f"2024-{month:02}-0{month % 9 + 1},{month},{month}.5\n" for month in range(1, 13)
        )
        (self.folder / "2024-01-31").write_text("day,n,y\n" + days)
        self.weft(
            "train",
            "2024-01-31",
            "--target",
            "y",
            "--validation",
            "2024-01-31",
            "--out",
            "m",
            "--epochs",
            1,
        )
        (self.folder / "new.csv").write_text("day,n\n3/4/2024,1\n3/4/2024,oops\n")
        self.assert_refused("--dates day=mdy", "predict", "m", "new.csv")
        output, messages = self.weft("predict", "m", "new.csv", "--dates", "day=mdy")
        self.assertIn("counted as missing (see --missing)", messages)
        self.assertEqual(
            output, self.weft("predict", "m", "-", stdin="day,n\n2024-03-04,1\n2024-03-04,\n")[0]
        )

    def test_info_prints_a_config_that_flags_override(self):
        self.weft(*TRAIN, "--out", "first", "--epochs", 2, "--seed", 5)
        (self.folder / "config.json").write_text(self.weft("info", "first", "--config")[0])
        again = ["train", "rows.csv", "--config", "config.json", "--out", "second"]
        self.weft(*again)
        self.assertEqual(self.bytes_of("first"), self.bytes_of("second"))
        self.weft(*again, "--hidden", "5,3")
        config = json.loads(self.weft("info", "second", "--json")[0])["config"]
        self.assertEqual((config["hidden"], config["seed"]), ([5, 3], 5))

    def test_embeddings_and_neighbors(self):
        self.weft(*TRAIN, "--out", "m", "--epochs", 1, "--embedding-size", 4)
        self.weft("embeddings", "m", "item", "--out", "items.txt")
        self.assertEqual(self.bytes_of("items.txt").splitlines()[0], b"7 4")
        lines = self.weft("neighbors", "m", "item", "i3", "--count", 2)[0].splitlines()
        self.assertEqual([line[0] for line in lines], ["i"] * 3)
        self.assert_refused("price", "neighbors", "m", "price", "1")

    def test_quantize(self):
        self.weft(*TRAIN, "--out", "m", "--table-precision", "fp16")
        self.assertIn(
            "saved small", self.weft("quantize", "m", "--to", "int8", "--out", "small")[1]
        )
        self.assertIn("tables: int8", self.weft("info", "small")[0])
        before, after = (
            json.loads(self.weft("eval", m, "rows.csv", "--json")[0]) for m in ("m", "small")
        )
        self.assertAlmostEqual(before["auc"], after["auc"], delta=1e-3)
        self.assert_refused("int8, fp16", "quantize", "m", "--to", "fp32", "--out", "other")
        self.assert_refused("--to", "quantize", "m", "--out", "other")

    def test_devices_and_selftest(self):
        self.assertIn("cpu", json.dumps(json.loads(self.weft("devices", "--json")[0])))
        self.assertNotIn('"passed": false', self.weft("selftest", "--json")[0])

    def test_mistakes_name_their_cause(self):
        (self.folder / "ragged.csv").write_text("a,b,y\n1,2,0\n2,1,1\n3,1\n4,4,1\n")
        (self.folder / "config.json").write_text('{"epoch": 3}')
        out = ["--out", "m"]
        self.assert_refused("absent.csv", "train", "absent.csv", "--target", "y", *out)
        self.assert_refused("line 4", "train", "ragged.csv", "--target", "y", *out)
        self.assert_refused("colour", *TRAIN, *out, "--ignore", "colour")
        self.assert_refused("'epoch'", *TRAIN, *out, "--config", "config.json")
        self.assert_refused("abacus", *TRAIN, *out, backend="abacus")
        self.assert_refused("--out", *TRAIN)
        self.assert_refused("not a Weft model", "predict", "rows.csv", "rows.csv")
        self.assertFalse((self.folder / "m").exists())
