"""Set WEFT_KILLS for more kills than the few that run by default."""

import os
import random
import signal
import time

from tool import TRAIN, ToolTest, shop_rows

LONG_RUN = [*TRAIN, "--validation", 0, "--batch-size", 16, "--ensemble", 1]


class FaultsTest(ToolTest):
    def test_a_signal_saves_a_checkpoint_that_resumes(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            process = self.start(*LONG_RUN, "--epochs", 1_000_000, "--out", "m")
            for line in process.stderr:
                if line.startswith("epoch"):
                    break
            process.send_signal(number)
            messages = process.communicate()[1]
            self.assertEqual(process.returncode, 128 + number)
            self.assertIn("--resume m.checkpoint", messages)

            epochs = 2 + int(messages.split("after step ")[1].split(";")[0]) // 57
            self.weft("train", "rows.csv", "--out", "m", "--resume", "--epochs", epochs)
            self.weft(*LONG_RUN, "--epochs", epochs, "--out", "whole")
            self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))

    def test_a_kill_at_any_moment_loses_nothing(self):
        (self.folder / "rows.csv").write_text(shop_rows(900, users=400))
        run = [*LONG_RUN, "--epochs", 2, "--embedding-size", 200, "--checkpoint-every", 5]
        self.weft(*run, "--out", "previous", "--seed", 1)
        start = time.perf_counter()
        self.weft(*run, "--out", "whole")
        seconds = time.perf_counter() - start

        draw = random.Random(2)
        kills = 0
        while kills < int(os.environ.get("WEFT_KILLS", 5)):
            (self.folder / "m").write_bytes(self.bytes_of("previous"))
            checkpoint = self.folder / "m.checkpoint"
            checkpoint.unlink(missing_ok=True)
            process = self.start(*run, "--out", "m")
            time.sleep(draw.uniform(0, seconds))
            process.kill()
            process.communicate()
            kills += process.returncode == -signal.SIGKILL
            self.assertIn(self.bytes_of("m"), (self.bytes_of("previous"), self.bytes_of("whole")))
            self.weft(*run, "--out", "m", *(["--resume"] if checkpoint.exists() else []))
            self.assertEqual(self.bytes_of("m"), self.bytes_of("whole"))
