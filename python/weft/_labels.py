"""Class labels of any type, and the text that stands for each in a model."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from weft._columns import Texts, factorize, plain_values, text_of
from weft._errors import BadInputError
from weft.lib import _native


def label_values(y: Any) -> NDArray[Any]:
    return np.asarray(column_or_1d(plain_values(y), warn=True))


def _coded(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    codes, distinct = factorize(values)
    if (codes < 0).any() or any(text_of(label) == "" and label != "" for label in distinct):
        raise BadInputError("y has a missing label, such as None or NaN")
    return codes, np.array(distinct, dtype=values.dtype)


def _label_text(label: Any) -> str:
    return str(label) if isinstance(label, bool | np.bool_) else text_of(label).strip(" \t")


@dataclass
class Labels:
    classes: NDArray[Any]
    texts: list[str]

    @classmethod
    def of_target(cls, y: Any) -> "Labels":
        classes = np.sort(_coded(label_values(y))[1])
        if any(isinstance(c, float | np.floating) and not c.is_integer() for c in classes):
            raise BadInputError(
                "Unknown label type: continuous. For regression, use weft.Regressor"
            )
        if len(classes) < 2:
            raise BadInputError(f"y has {len(classes)} class, so there is nothing to learn")
        texts = [_label_text(label) for label in classes]
        if len(set(map(_native.label_key, texts)) - {""}) < len(texts):
            texts = [str(index) for index in range(len(classes))]
        return cls(classes, texts)

    @classmethod
    def of_model(cls, texts: Sequence[str], stored: str) -> "Labels":
        """The labels that `fit` was given, or else those of a file, typed as pandas reads them."""
        if stored:
            return cls._restored(stored, texts)
        typed: list[Any] = list(texts)
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
            typed = [int(text) for text in texts]
        elif {text.lower() for text in texts} == {"false", "true"}:
            typed = [text.lower() == "true" for text in texts]
        order = np.argsort(typed)
        return cls(np.array(typed)[order], [texts[index] for index in order])

    @classmethod
    def _restored(cls, stored: str, texts: Sequence[str]) -> "Labels":
        try:
            about = json.loads(stored)
            kind, values = np.dtype(about["dtype"]), about["values"]
            if kind.kind == "S":
                values = [value.encode("latin-1") for value in values]
            classes = np.array(values, kind.kind if kind.kind in "SU" else kind)
            known = about["texts"]
            if classes.shape == (len(known),) and sorted(known) == sorted(texts[: len(known)]):
                return cls(classes, known).extended(texts)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            pass
        raise BadInputError("the model's labels are damaged")

    def extended(self, texts: Sequence[str]) -> "Labels":
        """With the classes that a warm start added to `texts`, typed as the others if they fit."""
        added = texts[len(self.texts) :]
        if not added:
            return self
        values = np.array([text[1:-1] if self._are_positions() else text for text in added])
        try:
            kind = self.classes.dtype
            classes = np.append(
                self.classes, values.astype(kind) if kind.kind in "iufM" else values
            )
        except (ValueError, OverflowError):
            classes = np.append(self.classes.astype(str), values)
        order, texts = np.argsort(classes), [*self.texts, *added]
        return Labels(classes[order], [texts[index] for index in order])

    def _are_positions(self) -> bool:
        return any(
            _native.label_key(text) != _native.label_key(_label_text(label))
            for label, text in zip(self.classes, self.texts, strict=True)
        )

    def _stored(self) -> str:
        """Empty for objects that JSON cannot hold, which come back as text."""
        classes = self.classes
        values = (classes.astype(np.int64) if classes.dtype.kind in "mM" else classes).tolist()
        if classes.dtype.kind == "S":
            values = [value.decode("latin-1") for value in values]
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
        if not all(isinstance(value, str | int | float) for value in values):
            return ""
        return json.dumps({"dtype": classes.dtype.str, "values": values, "texts": self.texts})

    def column(self, y: Any, counted: NDArray[np.bool_] | None = None) -> Texts:
        """Rows that are not `counted` have no label. The library judges those that are no class."""
        values = label_values(y)
        if counted is None:
            counted = np.ones(len(values), bool)
        codes = np.full(len(values), -1)
        codes[counted], distinct = _coded(values[counted])
        known = dict(zip(self.classes.tolist(), self.texts, strict=True))
        are_positions = self._are_positions()
        texts = [
            known.get(label) or (f"<{label}>" if are_positions else _label_text(label))
            for label in distinct.tolist()
        ]
        return Texts(codes, texts, labels=self._stored())
