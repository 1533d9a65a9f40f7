"""Business rules, and what changes a recommender without training."""

import csv
import json
import random
import shutil

from tool import ToolTest

ITEMS = [f"i{i}" for i in range(48)]
TRAIN = ["train", "log.csv", "--task", "ranking", "--user", "user", "--item", "item"]
TRAIN += ["--threads", 1, "--validation", 0, "--epochs", 4]


def price(item):
    return 2.5 * int(item[1:]) + 0.25


def tags(item):
    return {f"t{int(item[1:]) % 3}", f"s{int(item[1:]) % 5}"}


class RulesTest(ToolTest):
    trained = None

    def setUp(self):
        super().setUp()
        draw = random.Random(1)
        log = [(f"u{u}x", i, draw.random()) for u in range(60) for i in draw.sample(ITEMS, 6)]
        self.write("log.csv", "user,item,time", log)
        self.write(
            "items",
            "item,price,tags,since",
            [
                (i, price(i), "|".join(tags(i)), f"2024-{n % 12 + 1:02}-15")
                for n, i in enumerate(ITEMS)
            ],
        )
        self.write(
            "users", "user,city", [(f"u{u}x", "abc"[u % 3] if u else "Zug") for u in range(60)]
        )
        if RulesTest.trained is None:
            sides = ["--items", "items", "--users", "users", "--multi-valued", "tags"]
            self.weft(*TRAIN, *sides, "--split-by", "time", "--out", "m")
            RulesTest.trained = self.bytes_of("m")
        (self.folder / "m").write_bytes(RulesTest.trained)

    def write(self, name, header, rows):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (self.folder / name).write_text("\n".join(lines) + "\n")

    def lists(self, *arguments, stdin=""):
        lists = {}
        for row in csv.DictReader(self.weft("recommend", *arguments, stdin=stdin)[0].splitlines()):
            lists.setdefault(row["user"], []).append((row["item"], row["score"]))
        return lists

    def assert_filtered(self, passes, *rules, model="m"):
        """The rules give the first three that pass of each whole list, a stranger's too."""
        self.write("who", "user", [["u1x"], ["u2x"], ["u3x"], ["stranger"]])
        whole = self.lists("m", "who", "--top", 99)
        expected = {u: [p for p in whole[u] if passes(u, p[0])][:3] for u in whole}
        expected = {user: items for user, items in expected.items() if items}
        self.assertEqual(self.lists(model, "who", "--top", 3, *rules), expected)

    def test_filters_on_side_columns(self):
        for where, passes in {
            ("price<20",): lambda i: price(i) < 20,
            ("price >= 100.25", "tags!=t0"): lambda i: price(i) >= 100.25 and "t0" not in tags(i),
            ("tags=s1,s2",): lambda i: tags(i) & {"s1", "s2"},
            ("price=5.250",): lambda i: i == "i2",
            ("since>2024-10-15",): lambda i: int(i[1:]) % 12 >= 10,
            ("tags=none such",): lambda i: False,
        }.items():
            with self.subTest(where):
                rules = [word for each in where for word in ("--where", each)]
                self.assert_filtered(lambda _, i, passes=passes: passes(i), *rules)
        self.write("stock", "item,stocked", [(i, i[-1] == "7") for i in ITEMS[:40]])
        rules = "--items", "stock", "--where", "stocked=true"
        self.assert_filtered(lambda _, i: i in ("i7", "i17", "i27", "i37"), *rules)
        for cause, where in [
            ("columns price, tags, since", "colour=red"),
            ("needs a number", "price<cheap"),
            ("numbers or dates", "tags<3"),
        ]:
            self.assert_refused(cause, "recommend", "m", "--where", where)
        nearest = self.weft("neighbors", "m", "item", "i1", "--where", "price<9")[0].splitlines()
        self.assertEqual({line.split(",")[0] for line in nearest[1:]}, {"i0", "i2", "i3"})

    def test_exclusions_and_candidates(self):
        draw = random.Random(2)
        pairs = {(u, i) for u in ("u1x", "u2x", "stranger") for i in draw.sample(ITEMS, 24)}
        self.write("pairs", "item,user", [(i, u) for u, i in pairs] + [("unheard of", "u1x")])
        self.write("some", "item", [[i] for i in ITEMS[:30]])
        self.assert_filtered(lambda _, i: i in ITEMS[30:], "--exclude", "some")
        self.assert_filtered(lambda *pair: pair not in pairs, "--exclude", "pairs")
        self.assert_filtered(lambda *pair: pair in pairs, "--candidates", "pairs")
        self.assert_filtered(
            lambda u, i: (u, i) in pairs and i in ITEMS[30:],
            *("--candidates", "pairs", "--exclude", "some"),
        )
        self.assertEqual(set(self.lists("m", "--candidates", "pairs")), {u for u, _ in pairs})
        for text in "\n".join(ITEMS[:30]), "\n".join(f'{{"item": "{i}"}}' for i in ITEMS[:30]):
            piped = self.lists("m", "--exclude", "-", stdin=text)
            self.assertEqual(piped, self.lists("m", "--exclude", "some"))

    def test_a_file_of_histories_serves_each_visitor_as_if_alone(self):
        rows = [("a", "i1", 3), ("u1x", "i9", 1), ("a", "i2", 1), ("a", "i3", 2)]
        for header, order in ("user,item,time", "i2,i3,i1"), ("user,item,other", "i1,i2,i3"):
            self.write("visits", header, rows)
            alone = self.lists("m", "--for", "a", "--history", order)
            alone |= self.lists("m", "--for", "u1x", "--history", "i9")
            self.assertEqual(self.lists("m", "--histories", "visits"), alone)

    def test_a_retired_item_is_never_offered(self):
        self.weft("edit", "m", "--retire", ",".join(ITEMS[:40]), "--out", "less")
        self.assert_filtered(lambda _, i: i in ITEMS[40:], model="less")
        self.assertEqual(len(self.weft("neighbors", "less", "item", "i1")[0].splitlines()), 1 + 8)
        self.write("day", "user,item,time", [(f"u{u}x", "i5", 2) for u in range(60)])
        self.weft("train", "day", "--from", "less", "--epochs", 1, "--out", "next")
        offered = {item for items in self.lists("next").values() for item, _ in items}
        self.assertEqual(offered, set(ITEMS[40:]))
        self.weft("edit", "less", "--restore", ",".join(ITEMS), "--out", "less")
        self.assertEqual(self.lists("less"), self.lists("m"))
        self.assert_refused("every item", "edit", "m", "--retire-file", "items", "--out", "none")

    def test_an_erased_user_leaves_no_trace_and_changes_no_one_else(self):
        shutil.copy(self.folder / "m", self.folder / "less")
        messages = self.weft("edit", "less", "--erase", "u0x,nobody", "--out", "less")[1]
        self.assertIn("lacks 1 user: 'nobody'", messages)
        for trace in b"u0x", b"Zug":
            self.assertIn(trace, self.bytes_of("m"))
            self.assertNotIn(trace, self.bytes_of("less"))
        others = {user: items for user, items in self.lists("m").items() if user != "u0x"}
        self.assertEqual(self.lists("less"), others)
        self.assertEqual(
            self.lists("less", "--for", "u0x")["u0x"], self.lists("m", "--for", "z")["z"]
        )
        self.write("day", "user,item,time", [("u1x", "i5", 2)])
        self.weft("train", "day", "--from", "less", "--epochs", 1, "--out", "next")
        self.assertEqual(set(self.lists("next")), set(others))

    def test_a_copy_for_sharing_has_no_users_and_serves_visitors(self):
        self.assertIn("every user's id and history", self.weft("info", "m")[0])
        self.weft("edit", "m", "--no-histories", "--out", "shared")
        self.assertFalse(json.loads(self.weft("info", "shared", "--json")[0])["holds_histories"])
        self.assertFalse(any(f"u{u}x".encode() in self.bytes_of("shared") for u in range(10, 60)))
        for visitor in ["--history", "i1,i2"], ["--for", "stranger"]:
            self.assertEqual(self.lists("shared", *visitor), self.lists("m", *visitor))
        self.assert_refused("has none", "bench", "--like", "shared")
        self.assert_refused("holds no users", "recommend", "shared")
        self.assert_refused("no histories", "train", "log.csv", "--from", "shared", "--out", "next")
