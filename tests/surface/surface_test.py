import os
import re
import unittest
from pathlib import Path

import surface

BUILD = Path(os.environ["WEFT_BUILD"])
ROOT = Path(__file__).resolve().parents[2]


class SurfaceTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.offered = surface.offered(BUILD)

    def test_nothing_released_is_gone(self):
        self.assertEqual(sorted(surface.released() - self.offered), [])

    def test_what_is_new_is_listed(self):
        advice = f"if these are meant to be kept for good, run: python3 {surface.__file__} {BUILD}"
        self.assertEqual(sorted(surface.promised(self.offered) - surface.released()), [], advice)

    def test_each_header_that_is_shown_or_included_is_installed(self):
        installed = surface.headers(BUILD)
        texts = [*installed.values()]
        texts += [
            path.read_text() for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.*")]
        ]
        wanted = {path for text in texts for path in re.findall(r'["<`](weft/[a-z_/]+\.h)', text)}
        api = (ROOT / "docs/api.md").read_text()
        wanted |= {f"weft/{path}" for path in re.findall(r"`((?!include)[a-z]+/[a-z_/]+\.h)`", api)}
        self.assertIn("weft/models/recommender.h", wanted)
        self.assertEqual(sorted(wanted - set(installed)), [])

    def test_each_declared_function_is_exported(self):
        defined_in_place = r"(?!constexpr|inline|static|using|typedef|template)"
        declaration = re.compile(
            "^" + defined_in_place + r"\w[^(;{=\n]*?(\w+)\((?:[^;{]|(?<== )\{[^;]*?\})*;", re.M
        )
        exported = set(re.findall(r"(\w+)(?:\[abi:\w+\])?(?:\(|$)", "\n".join(self.offered), re.M))
        declared = {
            name
            for path, text in surface.headers(BUILD).items()
            if "/dialect/" not in path
            for name in declaration.findall(text)
        }
        self.assertLessEqual({"open_device", "weft_version"}, declared)
        self.assertEqual(sorted(declared - exported), [])
