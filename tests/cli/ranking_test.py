import csv
import json
import math
import random
from pathlib import Path

from tool import ToolTest

RANK = ["--task", "ranking", "--user", "user", "--item", "item", "--threads", 1]
TRAIN = ["train", "log.csv", *RANK]
QUICK = [*TRAIN, "--validation", 0, "--epochs", 12]
STORED = Path(__file__).parents[1] / "files" / "ranking-3.safetensors"
STORED_LISTS = {"ann": ["c", "d"], "bob": ["f", "d"], "cy": ["f", "c"], "di": ["c", "b"]}


def group_of(name):
    return int(name[1:]) % 4


class RankingTest(ToolTest):
    """A user chooses among the items of their own group."""

    def setUp(self):
        super().setUp()
        draw = random.Random(1)
        self.log, self.later = [], []
        for user in range(120):
            items = [f"i{4 * item + user % 4}" for item in draw.sample(range(12), 8)]
            self.log += [(f"u{user}", item) for item in items[:6]]
            self.later += [(f"u{user}", item) for item in items[6:]]
        self.write("log.csv", "user,item", self.log)
        self.write("later.csv", "user,item", self.later)

    def write(self, name, header, rows):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (self.folder / name).write_text("\n".join(lines) + "\n")

    def lists(self, *arguments):
        lists = {}
        for row in csv.DictReader(self.weft("recommend", *arguments)[0].splitlines()):
            lists.setdefault(row["user"], []).append(row["item"])
        return lists

    def test_the_defaults_find_the_groups_and_eval_scores_those_lists(self):
        self.assertIn("trial 2 (temperature", self.weft(*TRAIN, "--out", "m")[1])
        lists = self.lists("m", "--top", 4)
        self.assertFalse({(u, i) for u in lists for i in lists[u]} & set(self.log))
        hits = [(u, lists[u].index(i)) for u, i in self.later if i in lists[u]]
        scores = json.loads(self.weft("eval", "m", "later.csv", "--top", 4, "--json")[0])
        self.assertAlmostEqual(scores["recall"], len(hits) / len(self.later))
        gain = sum(1 / math.log2(place + 2) for _, place in hits) / (1 + 1 / math.log2(3))
        self.assertAlmostEqual(scores["ndcg"], gain / 120)
        self.assertGreater(scores["recall"], max(0.55, 3 * scores["popularity"]["recall"]))
        (self.folder / "config").write_text(self.weft("info", "m", "--config")[0])
        self.weft("train", "log.csv", "--config", "config", "--out", "again")
        self.assertEqual(self.weft("recommend", "again")[0], self.weft("recommend", "m")[0])

    def test_who_is_served_and_from_what(self):
        self.weft(*QUICK, "--out", "m")
        self.assertEqual(len(self.lists("m", "--for", "u1", "--top", 999)["u1"]), 48 - 6)
        self.assertEqual(len(self.lists("m", "--for", "u1", "--top", 999, "--keep-seen")["u1"]), 48)
        new = self.lists("m", "--history", "i2,i6,i10", "--top", 5)[""]
        self.assertEqual(set(map(group_of, new)), {2})
        self.write("only", "i3", [["i4"], ["unheard of"]])
        self.write("users", "user", [["u0"], ["stranger"]])
        lists = self.lists("m", "users", "--only", "only", "--keep-seen")
        self.assertEqual((lists["u0"], set(lists["stranger"])), (["i4", "i3"], {"i3", "i4"}))
        self.assertIn("1 unknown user", self.weft("recommend", "m", "users")[1])
        self.weft("quantize", "m", "--to", "int8", "--out", "small")
        self.assertEqual(group_of(self.lists("small", "--for", "u3")["u3"][0]), 3)
        nearest = self.weft("neighbors", "small", "item", "i5")[0].splitlines()[1]
        self.assertEqual(group_of(nearest.split(",")[0]), 1)

    def test_side_columns_serve_what_the_log_lacks(self):
        self.write("items", "item,kind", [(f"i{i}", "abcd"[i % 4]) for i in range(56)])
        self.write("users", "user,age", [(f"u{u}", 20.5 + 9 * (u % 4)) for u in range(124)])
        self.weft(*QUICK, "--items", "items", "--users", "users", "--out", "m")
        self.write("new", "item", [[f"i{i}"] for i in range(48, 56)])
        lists = self.lists("m", "--only", "new", "--top", 2)
        self.assertEqual(lists["u2"], ["i50", "i54"])
        self.assertEqual(lists["u123"], ["i51", "i55"])

    def test_weights_and_times_tilt_a_history(self):
        both = [("x", f"i{4 * i + late}", 1 + 30 * late) for i in range(4) for late in (0, 1)]
        for flags, group in (["--weight", "n"], 1), (["--split-by", "n", "--recency", 1], 1):
            for value, expected in (lambda n: n, group), (lambda n: 32 - n, 1 - group):
                rows = [(*row, 9) for row in self.log] + [(u, i, value(n)) for u, i, n in both]
                self.write("log.csv", "user,item,n", rows)
                self.weft(*QUICK, *flags, "--out", "m")
                self.assertEqual(group_of(self.lists("m", "--for", "x")["x"][0]), expected)

    def test_threads_and_stops_change_no_bit(self):
        run = [*QUICK, "--table-precision", "fp16", "--hidden", 8]
        self.weft(*run, "--out", "whole")
        self.weft(*run, "--threads", 3, "--out", "m", "--max-steps", 13)
        self.assert_refused("lr", *run, "--out", "m", "--resume", "--lr", 0.5)
        self.weft("train", "log.csv", "--out", "m", "--resume")
        self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))

    def test_from_keeps_the_old_and_adds_the_new(self):
        self.weft(*QUICK, "--out", "m")
        self.write("day", "user,item", [(f"u{u}", "i50") for u in range(2, 200, 8)])
        self.weft("train", "day", "--from", "m", "--out", "next")
        lists = self.lists("next", "--top", 7)
        self.assertIn("i50", lists["u6"])
        self.assertEqual(group_of(lists["u1"][0]), 1)
        self.assertFalse({("u1", item) for item in lists["u1"]} & set(self.log))

    def test_a_sweep_saves_its_best_trial(self):
        sweep = ["sweep", *TRAIN[1:], "--epochs", 6, "--temperature", 0.2, "--vary", "lr=1e-6,0.02"]
        trials = json.loads(self.weft(*sweep, "--json", "--out", "m")[0])["trials"]
        self.assertEqual([trial["options"]["lr"] for trial in trials], ["0.02", "1e-6"])
        self.assertEqual(json.loads(self.weft("info", "m", "--config")[0])["lr"], 0.02)

    def test_a_stored_model_recommends_as_it_did(self):
        self.assertEqual(self.lists(STORED, "--top", 2), STORED_LISTS)
        self.assertEqual(self.lists(STORED, "--top", 1, "--history", "a"), {"": ["b"]})

    def test_bad_input(self):
        out = ["--out", "m"]
        self.assert_refused("no column 'film'", *TRAIN, "--item", "film", *out)
        self.assert_refused("--user and --item", "train", "log.csv", "--task", "ranking", *out)
        self.assert_refused("--ensemble does not apply", *TRAIN, "--ensemble", 2, *out)
        self.write("items", "item,kind", [("i1", "a"), ("i2", "b"), ("i1", "c")])
        self.assert_refused("'i1' twice, in data rows 1 and 3", *TRAIN, "--items", "items", *out)
        self.write("one", "user,item", [("a", "x"), ("b", "x")])
        self.assert_refused("only the item 'x'", "train", "one", *RANK, *out)
        self.assert_refused("weft recommend", "predict", STORED, "log.csv")
