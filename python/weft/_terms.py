"""The terms of texts, for a model that was exported to ONNX."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weft._columns import text_of
from weft.lib import _native


def terms(texts: str | Iterable[Any]) -> NDArray[np.object_]:
    """A row for each text, with its words, pairs and pieces of words, padded with "".

    This is what the input COLUMN.terms of an exported model takes.
    """
    cells = [texts] if isinstance(texts, str) else texts
    each = [_native.terms(text_of(cell).encode(errors="backslashreplace")) for cell in cells]
    matrix = np.full((len(each), max([1, *map(len, each)])), "", object)
    for row, own in zip(matrix, each, strict=True):
        row[: len(own)] = own
    return matrix
