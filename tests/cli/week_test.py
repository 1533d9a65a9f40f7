"""Runs the commands of docs/week.md, on a made-up log of the same form."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

from tool import WEFT, ToolTest

PAGE = Path(__file__).parents[2] / "docs" / "week.md"


class WeekTest(ToolTest):
    def test_the_pages_commands_run_and_the_new_users_are_learnt(self):
        draw = random.Random(1)
        with open(self.folder / "ratings.dat", "w") as log:
            for row in range(1400):
                user, movie = row // 100 * 2 + draw.randrange(6), draw.randrange(20)
                rating = 1 + user * 7 % 8 + movie % 2
                print(user, f"{movie:07}", rating, 1_370_000_000 + 864 * row, sep="::", file=log)
        subprocess.run(
            ["bash", "-euc", "\n".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S))],
            cwd=self.folder,
            env=os.environ
            | {"PATH": f"{Path(WEFT).parent}:{os.environ['PATH']}", "WEFT_BACKEND": "cpu"},
            check=True,
            capture_output=True,
        )
        self.assertLessEqual({"report.html", "why.csv", "serving.onnx"}, set(self.files()))
        stale, fresh = (
            json.loads(self.weft("eval", f"day{day}.safetensors", "day7.csv", "--json")[0])["rmse"]
            for day in (0, 6)
        )
        self.assertLess(fresh, 0.97 * stale)
