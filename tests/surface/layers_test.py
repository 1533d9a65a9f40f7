"""Each folder includes only itself and those above it, and the folders inside one form no cycle."""

import graphlib
import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = [
    "support",
    "runtime",
    "backends",
    "ops",
    "data",
    "models",
    "bench",
    "capi",
    "serve",
    "cli",
]
# They lie below support/ in all but their paths, which are released.
FOUNDATION = {"runtime/base.h", "runtime/error.h"}


def forbidden(folder, text):
    allowed = FOLDERS[: FOLDERS.index(folder) + 1]
    return [
        path
        for path in re.findall(r'^\s*#\s*include\s*["<](?:weft/|(?=\.\./))([^">]+)', text, re.M)
        if path.split("/")[0] not in allowed and path not in FOUNDATION
    ]


def cycle_in(includes):
    """Among the folders inside one, from (source, included) paths. Files at its top serve all."""
    needs = {}
    for paths in includes:
        # backends/gpu is compiled into each vendor's plugin, with that vendor's headers.
        own, other = (re.sub("/(cuda|hip)/", "/gpu/", path).split("/") for path in paths)
        if len(own) > 2 and len(other) > 2 and own[0] == other[0] and own[1] != other[1]:
            needs.setdefault("/".join(own[:2]), set()).add("/".join(other[:2]))
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        return sorted(set(error.args[1]))
    return []


class LayersTest(unittest.TestCase):
    def test_no_folder_includes_one_below_it(self):
        for folder in FOLDERS:
            sources = [p for p in (ROOT / folder).rglob("*") if p.suffix in (".h", ".cpp", ".in")]
            self.assertTrue(sources, folder)
            for source in sources:
                self.assertEqual(forbidden(folder, source.read_text()), [], source)

    def test_the_folders_inside_one_form_no_cycle(self):
        includes = [
            (str(source.relative_to(ROOT)), path)
            for folder in FOLDERS
            for source in (ROOT / folder).rglob("*")
            if source.suffix in (".h", ".cpp")
            for path in re.findall(r'#include "weft/([^"]+)', source.read_text())
        ]
        self.assertEqual(cycle_in(includes), [])
        wrong = ("data/read/rows.h", "data/infer/scanner.h")
        self.assertLessEqual({"data/infer", "data/read"}, set(cycle_in([*includes, wrong])))

    def test_the_foundation_includes_nothing_else(self):
        for path in FOUNDATION:
            self.assertEqual(forbidden("support", (ROOT / path).read_text()), [], path)

    def test_an_include_from_below_is_found(self):
        text = '#include "weft/ops/a.h"\n#include <weft/cli/b.h>\n#include "../models/c.h"\n'
        self.assertEqual(forbidden("data", text), ["cli/b.h", "../models/c.h"])
