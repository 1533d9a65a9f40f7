"""Each folder includes only itself and those above it."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["support", "runtime", "backends", "ops", "data", "models", "bench", "capi", "cli"]
# They lie below support/ in all but their paths, which are released.
FOUNDATION = {"runtime/base.h", "runtime/error.h"}


def forbidden(folder, text):
    allowed = FOLDERS[: FOLDERS.index(folder) + 1]
    return [
        path
        for path in re.findall(r'^\s*#\s*include\s*["<](?:weft/|(?=\.\./))([^">]+)', text, re.M)
        if path.split("/")[0] not in allowed and path not in FOUNDATION
    ]


class LayersTest(unittest.TestCase):
    def test_no_folder_includes_one_below_it(self):
        for folder in FOLDERS:
            sources = [p for p in (ROOT / folder).rglob("*") if p.suffix in (".h", ".cpp", ".in")]
            self.assertTrue(sources, folder)
            for source in sources:
                self.assertEqual(forbidden(folder, source.read_text()), [], source)

    def test_the_foundation_includes_nothing_else(self):
        for path in FOUNDATION:
            self.assertEqual(forbidden("support", (ROOT / path).read_text()), [], path)

    def test_an_include_from_below_is_found(self):
        text = '#include "weft/ops/a.h"\n#include <weft/cli/b.h>\n#include "../models/c.h"\n'
        self.assertEqual(forbidden("data", text), ["cli/b.h", "../models/c.h"])
