"""Class labels of any type, and the text that stands for each in a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from weft._columns import Texts, factorize, text_of
from weft._errors import BadInputError


def _coded(y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    values = column_or_1d(np.asarray(y), warn=True)
    codes, distinct = factorize(values)
    if (codes < 0).any() or any(text_of(label) == "" and label != "" for label in distinct):
        raise BadInputError("y has a missing label, such as None or NaN")
    return codes, np.array(distinct, dtype=values.dtype)


def _likeness(text: str) -> str | float:
    """Equal for any two labels that a file's reader might take for one."""
    text = text.strip().lower().rstrip(".")
    try:
        return float(text.replace(",", ".")) if text != "nan" else text
    except ValueError:
        return text


@dataclass
class Labels:
    classes: NDArray[Any]
    texts: list[str]

    @classmethod
    def of_target(cls, y: Any) -> "Labels":
        classes = np.sort(_coded(y)[1])
        if any(isinstance(c, float | np.floating) and not c.is_integer() for c in classes):
            raise BadInputError(
                "Unknown label type: continuous. For regression, use weft.Regressor"
            )
        if len(classes) < 2:
            raise BadInputError(f"y has {len(classes)} class, so there is nothing to learn")
        texts = [str(c) if isinstance(c, bool | np.bool_) else text_of(c) for c in classes]
        distinct = {_likeness(text) for text in texts if text == text.strip()} - {""}
        if len(distinct) < len(texts):
            texts = [str(index) for index in range(len(classes))]
        return cls(classes, texts)

    @classmethod
    def of_model(cls, texts: Sequence[str]) -> "Labels":
        """Labels from a file, typed as pandas would read them."""
        typed: list[Any] = list(texts)
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
            typed = [int(text) for text in texts]
        elif set(texts) == {"False", "True"}:
            typed = [text == "True" for text in texts]
        order = np.argsort(typed)
        return cls(np.array(typed)[order], [texts[index] for index in order])

    def column(self, y: Any) -> Texts:
        codes, distinct = _coded(y)
        known = dict(zip(self.classes.tolist(), self.texts, strict=True))
        for label in distinct.tolist():
            if label not in known:
                raise BadInputError(f"the label {label!r} is not among the classes {self.classes}")
        return Texts(codes, [known[label] for label in distinct.tolist()])
