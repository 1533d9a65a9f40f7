"""`weft predict MODEL -` on a pipe that stays open."""

import json
import threading

from tool import TRAIN, ToolTest


class PipeTest(ToolTest):
    def assert_answers(self, pieces, encoding="utf-8"):
        """Sends each piece, and reads as many answers as it has finished rows before the next."""
        process = self.start("predict", "m", "-")
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        self.addCleanup(watchdog.cancel)
        answers = []
        for text, rows in pieces:
            process.stdin.buffer.write(text.encode(encoding))
            process.stdin.flush()
            answers += [process.stdout.readline() for _ in range(rows + (rows > 0 and not answers))]
        self.assertEqual(process.communicate()[0], "")
        self.assertEqual(process.returncode, 0)
        (self.folder / "whole").write_bytes("".join(text for text, _ in pieces).encode(encoding))
        self.assertEqual("".join(answers), self.weft("predict", "m", "whole")[0])

    def test_rows_are_answered_when_the_input_pauses(self):
        self.weft(*TRAIN, "--epochs", 1, "--out", "m")
        text = [
            ("user,item,price\r\nu1,i1,2\r\n", 1),
            ('u2,i2,3\r\ncafé,i3,4\r\n"u3\r\n', 2),
            ('x",i1,5\r\nu4,i', 1),
            ("4,6.5\r\n", 1),
        ]
        for encoding in ("utf-8", "cp1252"):
            self.assert_answers(text, encoding)
        row = json.dumps({"user": "u1", "item": "i2", "price": 3}) + "\n"
        self.assert_answers([(row, 1), (row + row, 2)])
