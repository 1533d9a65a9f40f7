"""Ranking that heeds the order of a history, and what is popular now."""

import csv
import json
import random

from tool import ToolTest

TRAIN = ["train", "log.csv", "--task", "ranking", "--user", "user", "--item", "item"]
TRAIN += ["--split-by", "time", "--threads", 1]
QUICK = [*TRAIN, "--validation", 0, "--embedding-size", 16, "--epochs", 10]
ITEMS = 30


class TimedLogTest(ToolTest):
    def write(self, name, rows, header="user,item,time"):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (self.folder / name).write_text("\n".join(lines) + "\n")

    def scores(self, model, *who):
        """From the best item on."""
        output = self.weft("recommend", model, *who, "--top", 999)[0]
        return {row["item"]: float(row["score"]) for row in csv.DictReader(output.splitlines())}

    def best(self, model, *who):
        return next(iter(self.scores(model, *who)))

    def json(self, *arguments):
        return json.loads(self.weft(*arguments, "--json")[0])

    def assert_alike(self, found, expected, delta=1e-4):
        self.assertEqual(found.keys(), expected.keys())
        for item, score in expected.items():
            self.assertAlmostEqual(found[item], score, delta=delta)


class SequenceTest(TimedLogTest):
    """Even users walk up a ring of items, and odd ones down. Times are each user's own count."""

    def setUp(self):
        super().setUp()
        self.log = [
            (f"u{user}", (user // 2 + step * (-1) ** user) % ITEMS, step)
            for user in range(240)
            for step in range(3 + user % 7)
        ]
        self.write("log.csv", self.log)

    def test_the_order_of_a_history_gives_the_direction(self):
        for model in "attention", "lstm":
            with self.subTest(model):
                self.weft(*QUICK, "--model", model, "--dropout", 0, "--window", 4, "--out", "m")
                self.assertEqual(self.best("m", "--history", "9,10,11", "--keep-seen"), "12")
                self.assertEqual(self.best("m", "--history", "13,12,11", "--keep-seen"), "10")
                whole = self.scores("m", "--history", "0,1,2,3", "--keep-seen")
                self.assert_alike(
                    self.scores("m", "--for", "u0", "--history", 3, "--keep-seen"), whole
                )
                self.assert_alike(
                    self.scores("m", "--history", "20,7,0,1,2,3", "--keep-seen"), whole
                )
                self.assert_alike(
                    self.scores("m", "--for", "u0"), self.scores("m", "--history", "0,1,2")
                )

    def test_the_default_is_the_model_that_validates_best(self):
        run = [*TRAIN, "--embedding-size", 16, "--epochs", 8, "--lr", 0.02, "--temperature", 0.1]
        run += ["--recency", 0, "--dropout", 0, "--validation", 0.3]
        self.write(
            "log.csv",
            [(u, (7 * int(u[1:]) + t * t) % 97 if t < 2 else i, t) for u, i, t in self.log],
        )
        self.weft(*run, "--out", "whole")
        info = self.json("info", "whole")
        self.assertIn(info["model"], ("attention", "lstm"))
        self.assertIsNone(info["half_life"])
        process = self.start(*run, "--out", "m", "--checkpoint-every", 50)
        next(line for line in process.stderr if line.startswith("tuning fit 2"))
        process.kill()
        process.wait()
        self.weft(*run, "--out", "m", "--resume")
        self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))
        (self.folder / "config").write_text(json.dumps(info["config"]))
        messages = self.weft("train", "log.csv", "--config", "config", "--out", "again")[1]
        self.assertNotIn("tuning", messages)
        self.assertEqual(self.scores("again", "--for", "u1"), self.scores("m", "--for", "u1"))

    def test_threads_and_stops_change_no_bit(self):
        for model in "attention", "lstm":
            run = [*QUICK, "--model", model, "--epochs", 2, "--table-precision", "fp16"]
            run += ["--blocks", 2]
            self.weft(*run, "--out", "whole")
            self.weft(*run, "--threads", 3, "--out", model, "--max-steps", 13)
            self.weft("train", "log.csv", "--out", model, "--resume")
            self.assertEqual(self.bytes_of(model), self.bytes_of("whole"))

    def test_copies_and_warm_starts_keep_the_order(self):
        self.weft(*QUICK, "--model", "attention", "--dropout", 0, "--out", "m")
        history = ["--history", "13,12,11"]
        self.weft("edit", "m", "--erase", "u0", "--out", "fewer")
        self.weft("edit", "m", "--no-histories", "--out", "shared")
        self.write("day", [("u0", 3, 3)])
        again = ["train", "day", "--lr", 1e-9, "--epochs", 1, "--from", "fewer"]
        self.weft(*again, "--out", "same")
        for model in "shared", "fewer":
            self.assertEqual(self.scores(model, *history), self.scores("m", *history))
        self.assert_alike(self.scores("same", *history), self.scores("m", *history), 0.01)
        self.weft("quantize", "m", "--to", "int8", "--out", "small")
        self.assertEqual(self.best("small", *history), "10")
        self.write("day", [(f"new{u}", item, t) for u in range(60) for t, item in enumerate("abc")])
        self.weft("train", "day", "--from", "small", "--threads", 1, "--out", "next")
        self.assertEqual(
            [self.best("next", "--history", h) for h in ("a,b", "13,12,11")], ["c", "10"]
        )
        self.assert_refused("leave out --window", *again, "--window", 7, "--out", "x")

    def test_side_columns_serve_what_the_log_lacks(self):
        """A user starts with the kind of their group, and each kind is followed by the next."""
        draw = random.Random(1)
        rows = [
            (f"u{user}", 4 * draw.randrange(10) + (user + step) % 4, step)
            for user in range(200)
            for step in range(1 + user % 3)
        ]
        self.write("log.csv", rows)
        self.write("items", [(i, f"k{i % 4}|all") for i in range(44)], "item,kinds")
        self.write("users", [(f"u{u}", f"g{u % 4}|all") for u in range(204)], "user,groups")
        sides = ["--items", "items", "--users", "users"]
        self.weft(*QUICK, "--model", "lstm", "--dropout", 0.1, *sides, "--epochs", 20, "--out", "m")
        self.write("new", [[item] for item in range(40, 44)], "item")
        self.assertEqual(self.best("m", "--for", "u202", "--only", "new"), "42")
        self.assertEqual(self.best("m", "--for", "u202", "--history", 42, "--only", "new"), "43")

    def test_a_sweep_gives_each_model_its_own_defaults(self):
        sweep = ["sweep", *TRAIN[1:], "--epochs", 2, "--temperature", 0.1, "--lr", 0.02]
        sweep += ["--recency", 0, "--vary", "model=two-tower,lstm", "--out", "m"]
        best, worst = self.json(*sweep)["trials"]
        self.assertGreater(best["score"], worst["score"])
        self.assertEqual(self.json("info", "m")["model"], best["options"]["model"])

    def test_single_items_tied_times_and_a_long_history(self):
        singles = [(f"u{user}", user % 5, 1) for user in range(40)]
        for rows in singles, singles + [("all", item, item // 100) for item in range(3000)]:
            self.write("log.csv", rows)
            self.weft(*QUICK, "--model", "attention", "--epochs", 1, "--out", "m")
            self.assertNotIn("1", self.scores("m", "--for", "u1"))

    def test_bad_options(self):
        out = ["--out", "m"]
        self.assert_refused("needs --split-by", *TRAIN[:8], "--model", "lstm", *out)
        self.assert_refused("two-tower, attention", *TRAIN, "--model", "wide-deep", *out)
        self.assert_refused("--window needs --model", *TRAIN, "--window", 5, *out)
        self.assert_refused("--trend needs times on a clock", *TRAIN, "--trend", 1, *out)
        rows = ["train", "rows.csv", "--target", "bought"]
        self.assert_refused("needs --task ranking", *rows, "--model", "lstm", *out)


class TrendTest(TimedLogTest):
    """Each of two tastes has a new hit every ten days, and the first were the largest."""

    def days(self, days, name="log.csv"):
        draw = random.Random(days[0])
        rows = []
        for day in days:
            for user in draw.sample(range(300), 60 if day < 10 else 20):
                taste = "ab"[user % 2]
                item = f"hit{day // 10}" if draw.random() < 0.6 else draw.randrange(10)
                rows.append((f"u{user}", f"{taste}{item}", day))
        self.write(name, rows)
        return rows

    def test_everyone_gets_the_hit_of_now_and_eval_shows_that_baseline(self):
        rows = self.days(range(58))
        self.weft(*TRAIN, "--model", "two-tower", "--preset", "fast", "--out", "m")
        self.assertLess(self.json("info", "m")["half_life"], 10)
        self.assertEqual(set(list(self.scores("m", "--for", "nobody"))[:2]), {"ahit5", "bhit5"})
        for taste in "ab":
            self.assertEqual(self.best("m", "--history", f"{taste}1,{taste}2"), f"{taste}hit5")
        self.write("only", [["ahit0"], ["ahit5"]], "item")
        self.assertEqual(self.best("m", "--for", "nobody", "--only", "only"), "ahit5")

        waiting = {u for u, _, _ in rows} - {u for u, item, _ in rows if item.endswith("hit5")}
        known = [(user, "ab"[int(user[1:]) % 2] + "hit5") for user in sorted(waiting)]
        self.write("test", [*known, ("x", "ahit5"), ("y", "bhit5")], "user,item")
        found = self.json("eval", "m", "test", "--top", 1)
        own, new = found["known_users"], found["new_users"]
        self.assertEqual((own["users"], new["users"]), (len(known), 2))
        self.assertEqual(
            (new["ndcg"], new["trending"]["ndcg"], new["popularity"]["ndcg"]), (0.5, 0.5, 0)
        )
        self.assertGreater(own["ndcg"], 1.4 * own["trending"]["ndcg"])
        self.assertAlmostEqual(found["ndcg"] * found["users"], own["ndcg"] * own["users"] + 1)
        self.assertRegex(self.weft("eval", "m", "test")[0], r"new users +2\n.*popularity +trending")

    def test_a_warm_start_moves_the_present_on(self):
        self.days(range(58))
        self.weft(*QUICK, "--epochs", 2, "--out", "m")
        self.days(range(60, 68), "week")
        self.weft("train", "week", "--from", "m", "--validation", 0, "--epochs", 1, "--out", "next")
        self.assertEqual(
            [item[1:] for item in self.scores("next", "--for", "nobody") if "hit" in item][:4],
            ["hit6", "hit6", "hit5", "hit5"],
        )

    def test_validation_never_sees_its_period(self):
        """An item that is first chosen in the latest period cannot be foreseen."""
        rows = [(f"u{user}", (user + day) % 90, day) for user in range(100) for day in range(9)]
        self.write("log.csv", rows + [(f"u{user}", "new", 9) for user in range(100)])
        run = [*TRAIN, "--model", "two-tower", "--epochs", 2, "--lr", 0.02, "--temperature", 0.2]
        self.weft(*run, "--recency", 0, "--trend", 1, "--no-refit", "--out", "m")
        validation = self.json("info", "m")["validation"]
        self.assertEqual((validation["rows"], validation["recall"]), (100, 0))

    def test_a_stray_time_in_the_future_leaves_the_present_alone(self):
        rows = self.days(range(58))
        self.write("log.csv", [*rows, ("u1", "a1", 1e9), ("u2", "a2", "")])
        self.weft(*QUICK, "--epochs", 1, "--out", "m")
        self.assertEqual(self.best("m", "--for", "nobody")[1:], "hit5")
