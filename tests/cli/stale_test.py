"""A checkpoint, a journal or a cache stands only for data that means the same."""

import json
import random

from tool import ToolTest

OPTIONS = ["--target", "y", "--hidden", 8, "--ensemble", 1, "--threads", 1, "--out", "m"]
SWEEP = ["sweep", "sales.csv", *OPTIONS, "--epochs", 8, "--vary", "lr=0.01,0.03", "--no-refit"]
# None of these changes an encoded row.
CHANGES = ({"scale": 2}, {"shop": "t"}, {"unit": 4}, {"name": "z"})


class StaleTest(ToolTest):
    def write_sales(self, scale=1, shop="s", unit=1, name="x"):
        draw = random.Random(1)
        rows = [(row % 4, draw.randrange(1024) / 1024) for row in range(400)]
        lines = [f"{shop}{index},{unit * x},{scale * (10 * index + x)}" for index, x in rows]
        (self.folder / "sales.csv").write_text("\n".join([f"shop,{name},y", *lines]) + "\n")

    def write_vectors(self, value):
        (self.folder / "v.txt").write_text("".join(f"s{i} {value * i} 1\n" for i in range(4)))

    def fresh_model(self, *command):
        for name in ("m", "m.sweep"):
            (self.folder / name).unlink()
        self.weft(*command)
        return self.bytes_of("m")

    def test_a_sweep_saves_the_model_of_the_rows_that_it_is_given(self):
        self.write_sales()
        self.weft(*SWEEP)
        first = self.bytes_of("m")
        for change in CHANGES:
            self.write_sales(**change)
            self.assertIn("0 already", self.weft(*SWEEP)[1])
            self.assertNotEqual(self.bytes_of("m"), first)
            self.write_sales()
            self.assertIn("2 already", self.weft(*SWEEP)[1])
            self.assertEqual(self.bytes_of("m"), first)

    def test_a_sweep_starts_from_the_vectors_that_it_is_given(self):
        self.write_sales()
        sweep = [*SWEEP, "--init-embeddings", "shop=v.txt"]
        for value in (1, -1):
            self.write_vectors(value)
            self.weft(*sweep)
        self.assertEqual(self.bytes_of("m"), self.fresh_model(*sweep))

    def test_a_journal_without_meanings_stands_only_for_the_rows_of_its_model(self):
        self.write_sales()
        self.weft(*SWEEP)
        first, *trials = map(json.loads, self.bytes_of("m.sweep").splitlines())
        lines = [first, *(trial | {"key": trial["key"].split("+")[0]} for trial in trials)]
        for scale, kept in ((1, 2), (2, 0)):
            (self.folder / "m.sweep").write_text("".join(json.dumps(x) + "\n" for x in lines))
            self.write_sales(scale)
            self.assertIn(f"{kept} already", self.weft(*SWEEP)[1])

    def test_a_checkpoint_refuses_rows_that_mean_something_else(self):
        self.write_sales()
        self.weft("train", "sales.csv", *OPTIONS, "--max-steps", 3)
        for change in CHANGES:
            self.write_sales(**change)
            self.assert_refused("not those", "train", "sales.csv", *OPTIONS, "--resume")
        self.write_sales()
        self.weft("train", "sales.csv", *OPTIONS, "--resume", "--max-steps", 5)

    def test_a_checkpoint_refuses_other_initial_weights(self):
        self.write_sales()
        first = ["train", "sales.csv", *OPTIONS[:-1], "first", "--epochs"]
        self.weft(*first, 1)
        self.write_vectors(1)
        for start, change in (
            (["--from", "first"], lambda: self.weft(*first, 2)),
            ([*OPTIONS, "--init-embeddings", "shop=v.txt"], lambda: self.write_vectors(2)),
        ):
            command = ["train", "sales.csv", "--out", "m", *start]
            self.weft(*command, "--max-steps", 1)
            self.weft(*command, "--max-steps", 2, "--resume")
            change()
            self.assert_refused("--from model or", *command, "--max-steps", 3, "--resume")

    def test_a_finished_run_leaves_no_older_checkpoint(self):
        self.write_sales()
        train = ["train", "sales.csv", *OPTIONS]
        for newer in (train, [*train, "--checkpoint", "elsewhere"], SWEEP):
            self.weft(*train, "--max-steps", 3)
            self.assertIn("m.checkpoint", self.files())
            self.weft(*newer)
            self.assertNotIn("m.checkpoint", self.files())
        (self.folder / "m.checkpoint").write_text("my notes")
        self.weft(*train)
        self.assertEqual(self.bytes_of("m.checkpoint"), b"my notes")

    def test_the_cache_tells_a_partition_from_its_file(self):
        self.write_sales()
        (self.folder / "all/city=a").mkdir(parents=True)
        (self.folder / "sales.csv").rename(self.folder / "all/city=a/sales.csv")
        for path in ("all", "all/city=a/sales.csv"):
            messages = self.weft("train", path, *OPTIONS, "--epochs", 1, "--cache", "kept")[1]
            self.assertNotIn("reused", messages)
