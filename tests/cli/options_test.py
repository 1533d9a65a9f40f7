"""Tries every option of the table, as `weft train --help` lists it."""

import json
import random
import re

from tool import ToolTest

COLUMNS = "user,item,shop,tags,day,price,count,weight,bought,spent"
# A value for each option that differs from what these rows would get.
VALUES = {
    "format": "jsonl",
    "separator": ";",
    "encoding": "utf-16",
    "decimal": ",",
    "header": None,
    "skip-lines": 1,
    "missing": "u1",
    "target": "count",
    "task": "multiclass",
    "tasks": "multiclass",
    "loss": "mae",
    "positive": "no",
    "class-weight": "yes=9",
    "weight": "weight",
    "categorical": "price",
    "numeric": "count",
    "ignore": "shop",
    "dates": "day=mdy",
    "multi-valued": "shop",
    "pooling": "sum",
    "min-count": 25,
    "hash-buckets": 3,
    "cross": "shop*tags",
    "share": "shop+tags",
    "date-parts": "day=weekday",
    "split-by": "day",
    "text": "shop",
    "preset": "best",
    "model": "dcn",
    "embedding-size": 3,
    "hidden": 5,
    "bottom": 4,
    "cross-layers": 1,
    "number-pieces": 2,
    "init-embeddings": "user=vectors.txt",
    "freeze": "user",
    "auto-cross": 3,
    "statistics": "shop",
    "in-range-only": "day.month",
    "ensemble": 2,
    "validation": 0.4,
    "batch-size": 7,
    "epochs": 1,
    "patience": 1,
    "extra-patience": 3,
    "refit": True,
    "max-steps": 1,
    "optimizer": "sgd",
    "lr": 0.007,
    "weight-decay": 0.3,
    "table-optimizer": "ftrl",
    "table-lr": 0.007,
    "table-weight-decay": 0.3,
    "table-epsilon": 0.3,
    "l1": 0.1,
    "dropout": 0.6,
    "id-dropout": 9,
    "clip": 0.001,
    "schedule": "cosine",
    "warmup": 9,
    "average": 0,
    "precision": "fp16",
    "table-precision": "fp16",
    "forget-after": 1,
    "seed": 5,
    "validation-folds": 2,
    "stop-metric": "log_loss",
    "user": "shop",
    "item": "shop",
    "users": "other-users.csv",
    "items": "other-items.csv",
    "negatives": 2,
    "temperature": 0.9,
    "recency": 2,
    "trend": 2,
    "window": 3,
    "blocks": 2,
}
# A short run need not show these in its weights.
ONLY_RECORDED = {"patience", "extra-patience", "forget-after", "auto-cross", "preset", "positive"}
ONLY_RECORDED |= {"stop-metric"}
# With these the rows or the device may fail, and the message then says why.
CAUSES = {"loss": "must be a finite number", "precision": "no fp16", "item": "has the shop"}
PLAIN = {"ensemble": 1, "refit": None, "auto-cross": 0, "statistics": "none", "hidden": 8}
TASKS = {
    "binary": PLAIN | {"target": "bought", "ignore": "spent"},
    "regression": PLAIN | {"target": "spent", "ignore": "bought"},
    "ranking": {"task": "ranking", "user": "user", "item": "item"}
    | {"items": "items.csv", "refit": None},
}


def flags(options):
    """True and None stand for --name and --no-name."""
    for name, value in options.items():
        yield f"--no-{name}" if value is None else f"--{name}"
        if value is not None and value is not True:
            yield value


class OptionsTest(ToolTest):
    def setUp(self):
        super().setUp()
        draw = random.Random(2)

        def cells():
            return (
                f"s{draw.randrange(4)},t{draw.randrange(3)}|t{draw.randrange(3, 6)},"
                f"{draw.randrange(1, 29)}/{draw.randrange(1, 13)}/2024,{draw.random():.3f},"
                f"{draw.randrange(3)}"
            )

        rows = [
            f"u{draw.randrange(20)},i{draw.randrange(40)},{cells()},{draw.randrange(1, 9)},"
            f"{draw.choice(['yes', 'no'])},{draw.random():.3f}"
            for _ in range(300)
        ]
        self.write("rows.csv", COLUMNS, *rows)
        side = "shop,tags,day,price,count"
        for name in ("items.csv", "other-items.csv"):
            self.write(name, f"item,{side}", *(f"i{item},{cells()}" for item in range(40)))
        self.write("other-users.csv", "user,age", *(f"u{age},{age}.5" for age in range(20)))
        self.write("vectors.txt", "u1 1 2 3", "u2 3 2 1")

    def write(self, name, *lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def config(self, model):
        return json.loads(self.weft("info", model, "--config")[0])

    def train(self, options, out="m"):
        """The weights, or None with the message of a refusal."""
        options = {"epochs": 2, "threads": 1, "out": out} | options
        process = self.start("train", "rows.csv", "--quiet", *flags(options))
        messages = process.communicate()[1]
        self.assertIn(process.returncode, (0, 1), messages)
        if process.returncode:
            return None, messages
        stored = self.bytes_of(out)
        return stored[8 + int.from_bytes(stored[:8], "little") :], messages

    def names_by_group(self):
        sections = re.findall(r"^(\w+):\n((?: .*\n)+)", self.weft("train", "--help")[0], re.M)
        return {group: re.findall(r"^  --([\w-]+)", lines, re.M) for group, lines in sections}

    def try_all(self, base):
        usual, messages = self.train(base)
        self.assertTrue(usual, messages)
        config = self.config("m")
        for group in ("Files", "Columns", "Model", "Training", "Ranking"):
            for name in self.names_by_group()[group]:
                with self.subTest(name):
                    weights, messages = self.train(base | {name: VALUES[name]})
                    if weights is None and group != "Files":
                        self.assertRegex(messages, f"--{name}|{CAUSES.get(name, '^$')}")
                    elif weights and name in ONLY_RECORDED:
                        self.assertNotEqual(self.config("m")[name], config.get(name))
                    else:
                        self.assertTrue(weights != usual, "it changed nothing")

    def test_each_option_takes_effect_or_is_refused(self):
        for task, base in TASKS.items():
            with self.subTest(task):
                self.try_all(base)

    def test_each_option_takes_effect_or_is_refused_with_from(self):
        for task, base in TASKS.items():
            with self.subTest(task):
                self.train(base, "first")
                self.try_all(base | {"from": "first"})

    def test_with_from_a_default_value_counts_as_given(self):
        first = {"clip": 0.5, "table-precision": "fp16", "freeze": "user", "model": "mlp"}
        self.train(TASKS["binary"] | first | {"statistics": "shop"}, "first")
        self.train({"from": "first"})
        self.assertEqual([self.config("m")[name] for name in first], [0.5, "fp16", ["user"], "mlp"])
        self.train({"from": "first", "clip": 0, "table-precision": "fp32", "freeze": ""})
        self.assertEqual([self.config("m").get(name) for name in first], [0, None, None, "mlp"])
        for name, value in {"model": "wide-deep", "statistics": "none", "ignore": ""}.items():
            self.assertIn(f"--{name}", self.train({"from": "first", name: value})[1])

    def test_with_from_a_new_optimizer_gets_its_own_rate(self):
        self.train(TASKS["binary"] | {"table-optimizer": "adam"}, "fresh")
        self.train(TASKS["binary"], "first")
        self.train({"from": "first", "table-optimizer": "adam"})
        for name in ("table-lr", "table-epsilon"):
            self.assertEqual(self.config("m")[name], self.config("fresh")[name])

    def test_with_from_an_ignored_column_splits_the_rows(self):
        for column in ("day", "shop", "price"):
            with self.subTest(column):
                options = TASKS["binary"] | {"split-by": column, "ignore": f"spent,{column}"}
                notes = [
                    self.weft("train", "rows.csv", "--epochs", 1, *flags(options), *more)[1]
                    for more in (["--out", "first"], ["--from", "first", "--out", "m"])
                ]
                split = r"\d+ rows for training and \d+|validation: .*"
                self.assertEqual(*(re.findall(split, each) for each in notes))

    def test_naming_an_option_with_its_default_changes_nothing(self):
        for base in ({"target": "bought"}, {"target": "spent", "model": "fm"}):
            self.train(base)
            usual = self.config("m")
            self.assertGreater(usual["ensemble"], 1)
            for name, value in usual.items():
                with self.subTest(name):
                    self.write("one.json", json.dumps({name: value}))
                    weights, messages = self.train(base | {"config": "one.json"})
                    if weights:
                        self.assertEqual(self.config("m"), usual)
                    else:
                        self.assertIn(f"--{name} needs", messages)

    def test_a_flag_beside_a_stored_config_is_still_checked(self):
        train = ["train", "rows.csv", "--out", "m", "--threads", 1]
        self.weft(*train, "--target", "bought", "--model", "fm", "--epochs", 1)
        (self.folder / "config").write_text(self.weft("info", "m", "--config")[0])
        self.weft(*train, "--config", "config", "--epochs", 2)
        for flag, value in ("--bottom", 8), ("--cross-layers", 2), ("--l1", 0.1):
            self.assert_refused(f"{flag} needs", *train, "--config", "config", flag, value)

    def test_a_list_holds_values_with_commas(self):
        rows = (f'{i % 5},"{"No, never" if i % 2 else "Yes"}","a,{"bc"[i % 2]}"' for i in range(99))
        self.write("rows.csv", '"size, cm","answer, or not",tags', *rows)
        options = {
            "target": '"answer, or not",tags',
            "categorical": r"size\, cm",
            "multi-valued": "tags=,",
            "positive": '"answer, or not"="No, never"',
            "embedding-size": '3,"size, cm"=2',
        }
        self.assertTrue(*self.train(options))
        header = self.weft("predict", "m", "rows.csv")[0].splitlines()[0]
        self.assertRegex(header, "No, never.*p_a.*p_b.*p_c")
        self.write("same.json", json.dumps(self.config("m")))
        self.train({"config": "same.json"}, "again")
        self.assertEqual(self.bytes_of("m"), self.bytes_of("again"))
