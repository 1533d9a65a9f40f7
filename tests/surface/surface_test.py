import os
import re
import unittest
from pathlib import Path

import surface

BUILD = Path(os.environ["WEFT_BUILD"])


class SurfaceTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.offered = surface.offered(BUILD)

    def test_nothing_released_is_gone(self):
        self.assertEqual(sorted(surface.released() - self.offered), [])

    def test_what_is_new_is_listed(self):
        advice = f"if these are meant to be kept for good, run: python3 {surface.__file__} {BUILD}"
        self.assertEqual(sorted(self.offered - surface.released()), [], advice)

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
