import csv
import json
import math
import random
import re
import resource
import shutil
from pathlib import Path

from tool import ToolTest

RANK = ["--task", "ranking", "--user", "user", "--item", "item", "--threads", 1]
TRAIN = ["train", "log.csv", *RANK]
QUICK = [*TRAIN, "--validation", 0, "--epochs", 12]
STORED = Path(__file__).parents[1] / "files" / "ranking-3.safetensors"
STORED_RUN = [*TRAIN, "--items", "items", "--split-by", "day", "--validation", "later.csv"]
STORED_RUN += ["--embedding-size", 4, "--hidden", 2, "--preset", "fast"]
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
        self.assertIn("tuning fit 2 (temperature", self.weft(*TRAIN, "--out", "m")[1])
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

    def scores(self, *arguments):
        return json.loads(self.weft("eval", *arguments, "--json")[0])

    def test_a_sweep_has_folds_and_outlives_a_first_trial_that_diverges(self):
        sweep = ["sweep", *TRAIN[1:], "--epochs", 4, "--table-precision", "fp16", "--json"]
        for rates in "0.02,1e6", "1e6,0.02":
            vary = ["--vary", f"lr={rates}", "--folds", 3, "--jobs", 2]
            best, worst = json.loads(self.weft(*sweep, *vary, "--out", rates)[0])["trials"]
            self.assertEqual((len(set(best["scores"])), worst["status"]), (3, "diverged"))
            self.assertEqual(json.loads(self.weft("info", rates, "--json")[0])["interactions"], 720)

    def test_a_validation_file_is_learnt_only_with_refit(self):
        run = [*TRAIN, "--epochs", 8, "--lr", 0.02, "--temperature", 0.2, "--validation"]
        self.weft(*run, 0, "--out", "without")
        self.weft(*run, "later.csv", "--out", "m")
        self.assertEqual(self.weft("recommend", "m")[0], self.weft("recommend", "without")[0])
        stored = json.loads(self.weft("info", "m", "--json")[0])["validation"]
        self.assertAlmostEqual(stored["ndcg"], self.scores("m", "later.csv", "--top", 20)["ndcg"])
        self.weft(*run, "later.csv", "--refit", "--out", "m")
        self.assertEqual(json.loads(self.weft("info", "m", "--json")[0])["interactions"], 960)

    def test_eval_by_a_column_and_its_report(self):
        self.write("log.csv", "user,item,w", [(*row, 1) for row in self.log])
        self.weft(*QUICK, "--weight", "w", "--out", "m")
        rows = [(*row, 1, "<x>" if index % 2 else "10") for index, row in enumerate(self.later)]
        self.write("test", "user,item,w,part", rows + [(u, "i0", 0, "10") for u, _ in self.later])
        self.write("half", "user,item", self.later[::2])
        found = self.scores("m", "test", "--by", "part", "--report", "page")
        self.assertEqual(found["recall"], self.scores("m", "later.csv")["recall"])
        self.assertEqual([group["value"] for group in found["groups"]], ["10", "<x>"])
        half = self.scores("m", "half")
        for name in "users", "recall", "ndcg", "coverage", "popularity":
            self.assertEqual(found["groups"][0][name], half[name])
        self.assertIn(f"{half['ndcg']:.6f}", self.weft("eval", "m", "test", "--by", "part")[0])
        page = self.bytes_of("page").decode()
        self.assertTrue("&#60;x&#62;" in page and "Learning curves" in page and "<x>" not in page)

    def test_the_model_remembers_how_its_log_was_read(self):
        rows = [f"{user}~чай{item}" for user, item in [*self.log, ("guest", "i1")]]
        (self.folder / "log.csv").write_text("\n".join(["user~item", *rows]), "cp1251")
        flags = ["--separator", "~", "--encoding", "cp1251", "--missing", "guest"]
        self.weft(*QUICK, *flags, "--out", "m")
        for _ in range(2):
            found = self.scores("m", "log.csv", "--keep-seen")
            self.assertEqual((found["users"], found["unknown_items"]), (120, 0))
            self.assertEqual(len(self.lists("m", "log.csv", "--only", "log.csv")), 120)
            self.weft("train", "log.csv", "--from", "m", "--epochs", 1, "--out", "next")
            shutil.move(self.folder / "next", self.folder / "m")

    def test_a_word_for_no_value_stays_an_id_if_it_was_one_in_training(self):
        rows = [json.dumps({"user": u.replace("u99", "NA"), "item": i}) for u, i in self.log]
        (self.folder / "log.csv").write_text("\n".join(rows))
        self.weft(*QUICK, "--epochs", 1, "--out", "m")
        self.write("test", "user,item", [("NA", "i3"), ("NULL", "i3"), ("u1", "i1")])
        self.assertEqual(list(self.lists("m", "test")), ["NA", "u1"])
        self.assertEqual(self.scores("m", "test")["users"], 2)

    def test_from_keeps_the_side_columns_and_takes_new_rows_of_them(self):
        self.write("items", "item,kind", [(f"i{i}", "abcd"[i % 4]) for i in range(56)])
        self.write("users", "user,age", [(f"u{u}", 20.5 + 9 * (u % 4)) for u in range(124)])
        self.weft(*QUICK, "--items", "items", "--users", "users", "--hidden", 8, "--out", "m0")
        self.write("day", "user,item", self.later[::9])
        self.write("more", "item,kind", [(f"i{i}", "abcd"[i % 4]) for i in range(56, 60)])
        self.weft("quantize", "m0", "--to", "int8", "--out", "small")
        day = ["train", "day", "--threads", 1, "--validation", 0, "--epochs", 2]
        self.weft(*day, "--from", "small", "--out", "m1")
        self.weft(*day, "--from", "m1", "--items", "more", "--out", "m2")
        self.write("new", "item", [[f"i{i}"] for i in range(52, 60)])
        lists = self.lists("m2", "--only", "new", "--top", 2)
        self.assertEqual([set(lists[u]) for u in ("u2", "u123")], [{"i54", "i58"}, {"i55", "i59"}])
        self.write("other", "item,size", [("i1", 1), ("i2", 2)])
        self.assert_refused(
            "lacks the column 'kind'", *day, "--from", "m1", "--items", "other", "--out", "x"
        )

    def test_lists_of_items_and_files_without_headers(self):
        self.weft(*QUICK, "--out", "m")
        expected = self.weft("recommend", "m")[0]
        chosen = {user: [i for u, i in self.log if u == user] for user, _ in self.log}
        lines = [json.dumps({"user": user, "item": items}) for user, items in chosen.items()]
        (self.folder / "log.csv").write_text("\n".join(lines))
        self.weft(*QUICK, "--out", "m")
        self.assertEqual(self.weft("recommend", "m")[0], expected)
        self.write("log.csv", "user,item", [(u, ";".join(items)) for u, items in chosen.items()])
        self.weft(*QUICK, "--multi-valued", "item=;", "--out", "m")
        self.assertEqual(self.weft("recommend", "m")[0], expected)

        (self.folder / "log.csv").write_text("".join(f"{u[1:]},{i[1:]}\n" for u, i in self.log))
        (self.folder / "items").write_text("".join(f"{i},{'abcd'[i % 4]}\n" for i in range(52)))
        self.weft(*QUICK, "--user", "c1", "--item", "c2", "--items", "items", "--out", "m")
        self.write("new", "48", [[49], [50], [51]])
        self.assertEqual(self.lists("m", "--for", 6, "--only", "new", "--top", 1), {"6": ["50"]})

    def test_a_line_is_an_id_whatever_it_holds(self):
        self.write("log.csv", "user,item", [(f"Mr {u}", f'"Tea, {i}"') for u, i in self.log])
        self.weft(*QUICK, "--epochs", 1, "--out", "m")
        self.write("users", "Mr u1", [["Mr u2"], ["Mr u3"]])
        self.write("only", "Tea, i1", [["Tea, i2"], ["Tea, i3"]])
        lists = self.lists("m", "users", "--only", "only", "--keep-seen")
        self.assertEqual(list(lists), ["Mr u1", "Mr u2", "Mr u3"])
        self.assertEqual(sorted(lists["Mr u1"]), ["Tea, i1", "Tea, i2", "Tea, i3"])

    def test_tiny_weights_train_and_open(self):
        rows = [(*row, math.exp(index % 130)) for index, row in enumerate(self.log)]
        self.write("log.csv", "user,item,w", [(u, i, 1 / w) for u, i, w in rows])
        self.weft(*QUICK, "--weight", "w", "--out", "m")
        self.assertEqual(len(self.lists("m", "--for", "u1")["u1"]), 10)

    def test_equal_times_do_not_hold_out_the_rarest_items(self):
        rows = [(f"u{u}", f"common{i}", 7) for u in range(200) for i in range(3)]
        self.write("log.csv", "user,item,day", rows + [(f"u{u}", u, 7) for u in range(200)])
        run = [*TRAIN, "--split-by", "day", "--epochs", 2, "--validation", 0.25, "--no-refit"]
        self.weft(*run, "--lr", 0.02, "--temperature", 0.2, "--recency", 0, "--out", "m")
        stored = json.loads(self.weft("info", "m", "--json")[0])["validation"]
        self.assertGreater(stored["recall"], 0.6)

    def test_paths_and_room_are_checked_before_training(self):
        self.write("items", "item,kind", [(f"i{i}", "abcd"[i % 4]) for i in range(56)])
        self.assert_refused("items", *QUICK, "--items", "items", "--trace", "items", "--out", "m")
        self.weft(*QUICK, "--out", "m")
        room = len(self.bytes_of("m")) + 12_000
        self.write("long", "user,item", [(f"{u:x<200}", i) for u, i in self.log])
        for command in (
            ["train", "long", *RANK],
            [*TRAIN, "--checkpoint", "c"],
            ["sweep", "long", *RANK, "--vary", "dropout=0.1,0.2"],
        ):
            process = self.start(
                *command,
                *("--out", "new"),
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            )
            messages = process.communicate()[1]
            self.assertEqual(process.returncode, 1, messages)
            self.assertIsNone(re.search("^(tun|epoch|\\[)", messages, re.M), messages)

    def test_a_run_that_is_stopped_while_it_tunes_ends_as_an_unbroken_one(self):
        self.weft(*TRAIN, "--out", "whole")
        process = self.start(*TRAIN, "--out", "m", "--checkpoint-every", 25)
        next(line for line in process.stderr if line.startswith("tuning fit 2"))
        process.kill()
        process.wait()
        self.assertNotIn("tuning fit 1", self.weft(*TRAIN, "--out", "m", "--resume")[1])
        self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))

    def test_bench_verifies_and_times_a_model_like_it(self):
        self.weft(*QUICK, "--hidden", 8, "--negatives", 20, "--out", "m")
        self.weft("bench", "--like", "m", "--threads", 1, "--steps", 1, "--out", "result")
        [result] = json.loads(self.bytes_of("result"))["results"]
        self.assertEqual((result["status"], result["samples"]), ("ok", 120))

    def test_bench_gives_a_model_like_it_the_side_features(self):
        self.write("items", "item,kind,price", [(f"i{i}", "ab"[i % 2], i / 7) for i in range(56)])
        self.write("users", "user,tags", [(f"u{u}", f"t{u % 3}|t{u % 5}") for u in range(120)])
        self.weft(*QUICK, "--items", "items", "--users", "users", "--negatives", 20, "--out", "m")
        self.weft("bench", "--like", "m", "--write-suite", "suite")
        network = json.loads(self.bytes_of("suite"))["network"]
        self.assertEqual(network["item_features"]["numbers"], 1)
        self.assertEqual([f["pooling"] for f in network["user_features"]["fields"]], ["mean"])
        self.weft("bench", "--suite", "suite", "--threads", 1, "--steps", 1, "--out", "result")
        [result] = json.loads(self.bytes_of("result"))["results"]
        self.assertEqual((result["status"], result["verified"]), ("ok", True))

    def test_a_stored_model_recommends_as_it_did(self):
        self.assertEqual(self.lists(STORED, "--top", 2), STORED_LISTS)
        self.assertEqual(self.lists(STORED, "--top", 1, "--history", "a"), {"": ["b"]})

    def write_stored_run(self):
        for name, rows in ("log.csv", self.log), ("later.csv", self.later):
            self.write(name, "user,item,day", [(*row, n % 3) for n, row in enumerate(rows)])
        self.write("items", "item,kind", [(f"i{i}", "abcd"[i % 4]) for i in range(56)])

    def assert_scores(self, model, stored):
        """`stored` is what the release printed, for one user and all items."""
        found = self.weft("recommend", model, "--for", "u1", "--top", 99)[0].splitlines()
        scores = {row["item"]: float(row["score"]) for row in csv.DictReader(found)}
        expected = list(csv.DictReader(STORED.with_name(stored).read_text().splitlines()))
        self.assertEqual(len(scores), len(expected))
        for row in expected:
            self.assertAlmostEqual(scores[row["item"]], float(row["score"]), delta=0.02)

    def test_stored_checkpoints_of_a_tuning_fit_end_as_they_would_have(self):
        self.write_stored_run()
        for version in 3, 4:
            for command in STORED_RUN, ["train", "log.csv"]:
                stored = STORED.with_name(f"ranking-{version}-tuning.checkpoint")
                shutil.copy(stored, self.folder / "m.checkpoint")
                messages = self.weft(*command, "--out", "m", "--resume")[1]
                self.assertTrue("resuming from" in messages and "fit 1 " not in messages, messages)
                self.assert_scores("m", f"ranking-{version}-tuning.csv")

    def test_a_stored_model_with_towers_opens_and_goes_on(self):
        self.write_stored_run()
        stored = STORED.with_name("ranking-4.safetensors")
        self.assert_scores(stored, "ranking-4-tuning.csv")
        self.weft("train", "log.csv", "--from", stored, "--lr", 1e-9, "--epochs", 1, "--out", "m")
        self.assertEqual(self.lists("m", "--for", "u1"), self.lists(stored, "--for", "u1"))

    def test_a_sweep_goes_on_from_a_released_journal(self):
        shutil.copy(STORED.with_name("ranking-2.sweep"), self.folder / "m.sweep")
        sweep = ["sweep", *TRAIN[1:], "--epochs", 2, "--temperature", 0.2, "--vary", "lr=0.01,0.02"]
        self.assertIn("2 already in", self.weft(*sweep, "--out", "m")[1])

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
