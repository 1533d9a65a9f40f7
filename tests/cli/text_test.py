"""What users type and what their files say must not be taken for something else."""

import csv
import io
import json
import os
import pty

from tool import TRAIN, ToolTest

SHORT = [*TRAIN, "--epochs", 1, "--out", "m"]


class TextTest(ToolTest):
    def test_an_option_given_twice_is_told(self):
        self.assert_refused("--target is given twice", *SHORT, "--target", "price")
        for warning, *flags in (
            ("--seed is given twice; '2' is used, and not '1'", "--seed", 1, "--seed", 2),
            ("--header is given twice", "--no-header", "--header"),
            ("'user=4' is used", "--embedding-size", "user=8", "--embedding-size", "user=4"),
        ):
            self.assertIn(warning, self.weft(*SHORT, "--quiet", *flags)[1])
        same = ["--target", "bought", "--embedding-size", "8", "--embedding-size", "user=4"]
        self.assertEqual(self.weft(*SHORT, "--quiet", *same)[1], "")
        for config in ('{"batch-size": 8, "batch_size": 9}', '{"hidden": [8], "hidden": [9]}'):
            (self.folder / "config").write_text(config)
            self.assert_refused("is given twice", *SHORT, "--config", "config")

    def test_names_cannot_drive_a_terminal(self):
        name = "c\x1b]0;x\x07\x9b2J"
        rows = self.bytes_of("rows.csv").decode().replace("item", name)
        (self.folder / "rows.csv").write_text(rows.replace("yes", "y\x1b[2J"), "utf-8")
        (self.folder / "new.csv").write_text(f"user,{name},price\nu1,unseen,1\n", "utf-8")
        texts = [
            "".join(self.weft(*arguments))
            for arguments in (
                [*SHORT, "--cross", f"user*{name}"],
                ["sweep", *SHORT[1:], "--vary", "lr=0.01"],
                ["info", "m"],
                ["export", "m", "--out", "onnx"],
            )
        ]
        screen, terminal = pty.openpty()
        process = self.start("predict", "m", "new.csv", "--keep", name, stdout=terminal)
        texts += [process.communicate()[1], os.read(screen, 4096).decode()]
        os.close(screen), os.close(terminal)
        for text in texts:
            self.assertIn(r"c\x1b]0;x\x07\u009b2J", text)
            self.assertFalse(set(text) & set("\x1b\x07\x9b"), text)
        self.assertIn(name, self.weft("predict", "m", "new.csv", "--keep", name)[0])
        self.assertIn(name, "".join(json.loads(self.weft("info", "m", "--json")[0])["columns"]))

    def test_ids_are_exact_unless_a_spreadsheet_is_to_open_them(self):
        ids = ["=1+1", "@SUM(A1)", "-2+3", "+x", "-5"]
        rows = [f"{ids[i % 5]},{'=yes' if i % 2 else '=no'}" for i in range(100)]
        (self.folder / "rows.csv").write_text("\n".join(["=id,bought", *rows]))
        self.weft(*SHORT)

        def cells(*arguments):
            return list(csv.reader(io.StringIO(self.weft(*arguments)[0])))

        guarded = ["'" + text for text in ids[:4]] + ["-5"]
        for flags, wanted, mark in (([], ids, ""), (["--spreadsheet"], guarded, "'")):
            table = cells("predict", "m", "rows.csv", "--keep", "=id", *flags)
            self.assertEqual([row[0] for row in table[:6]], [mark + "=id", *wanted])
            self.assertIn(table[1][1], (mark + "=yes", mark + "=no"))
            nearest = cells("neighbors", "m", "=id", "+x", *flags)
            self.assertEqual({row[0] for row in nearest[1:]}, set(wanted) - {mark + "+x"})

    def test_kept_cells_keep_their_line_breaks(self):
        self.weft(*SHORT)
        notes = ["a\r\nb", "c\nd\r\ne", 'f"\rg', "plain"] * 4000
        for ending in ("\r\n", "\n"):
            with open(self.folder / "new.csv", "w", newline="") as file:
                writer = csv.writer(file, lineterminator=ending, quoting=csv.QUOTE_ALL)
                writer.writerow(["before", "note", "user", "item", "price"])
                writer.writerows(["x\ny", note, "u1", "i1", 2] for note in notes)
            with open(self.folder / "out.csv", "w+", newline="") as out:
                self.start("predict", "m", "new.csv", "--keep", "note", stdout=out).communicate()
                out.seek(0)
                self.assertTrue([row[0] for row in csv.reader(out)] == ["note", *notes])
