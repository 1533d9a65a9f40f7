"""What `fit` takes as y, and each target's part of a row of predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from weft._columns import (
    LISTS,
    Meaning,
    Texts,
    as_array,
    convert,
    holds_cells_of,
    is_arrow,
    pandas,
    plain_values,
    text_of,
)
from weft._errors import BadInputError, InvalidArgumentError
from weft._labels import Labels, label_values
from weft._table import Table
from weft.lib import _native


@dataclass
class Head:
    """`places` are its columns among the predictions, in the order of its sorted classes."""

    name: str
    task: str
    places: list[int]
    labels: Labels | None

    def values(self, predictions: NDArray[np.float64]) -> NDArray[np.float64]:
        return predictions.take(self.places, axis=1)

    def choose(self, decisions: NDArray[np.float64]) -> NDArray[Any]:
        """What `predict` gives for this target, from what the library has decided."""
        values = self.values(decisions)
        if self.labels is None:
            return values[:, 0] if len(self.places) == 1 else values
        if self.task == "multilabel":
            return values.astype(np.int64)
        return np.asarray(self.labels.classes[values.argmax(axis=1)])


def heads_of(about: Mapping[str, Any], model: _native.Model, given: Labels | None) -> list[Head]:
    """`about` is the model's JSON, and `given` the labels of its one target, if `fit` had them."""
    plain = {"name": about["target"], "task": about["task"], "classes": about["classes"]}
    heads: list[Head] = []
    first = 0
    for target in about.get("targets", [plain]):
        classes, loss = target["classes"], target.get("loss", "")
        labels = given.extended(classes) if given else None
        if classes and not given:
            labels = Labels.of_model(classes, model.labels(len(heads)))
        if labels:
            index = {text: place for place, text in enumerate(classes)}
            places = [first + index[text] for text in labels.texts]
        else:
            places = list(range(first, first + 1 + loss.count(",")))
        heads.append(Head(target["name"], target["task"], places, labels))
        first += len(places)
    return heads


def holds_lists(values: Any) -> bool:
    """Whether it is a column of lists, such as a multi-label target. A column vector is none."""
    if is_arrow(values):
        values = convert("y", values)
    if isinstance(values, _native.ArrowColumn):
        return values.holds_lists()
    if isinstance(values, Texts):
        return values.meaning == Meaning.LISTS
    cells = as_array(values)
    return cells.ndim == 1 and cells.dtype == object and holds_cells_of(LISTS, cells)


def as_label_lists(y: Any) -> Any:
    """For a multi-label target, rows of one length are lists too, and not several targets."""
    is_matrix = isinstance(y, np.ndarray | list | tuple) and as_array(y).ndim == 2
    return np.fromiter(y, dtype=object) if is_matrix else y


def names_in(columns: Any) -> set[str]:
    """The names in a parameter that lists columns, with or without a value for each."""
    entries = _native.split_list(columns) if isinstance(columns, str) else columns
    return {str(entry).split("=")[0] for entry in entries} if np.iterable(entries) else set()


def _names_columns(y: Any, table: Table) -> bool:
    if not (isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y)):
        return False
    if table.paths:
        return True
    rows = len(next(iter(table.columns.values())))
    return set(y) <= set(table.columns) and (len(y) != rows or len(set(y)) == len(y))


def target_names(y: Any, table: Table) -> list[str] | None:
    """The columns that y names, or None if it holds values."""
    if isinstance(y, str):
        is_one = table.paths or "," not in y or y in table.columns
        return [y] if is_one else _native.split_list(y)
    return list(y) if _names_columns(y, table) else None


def several_targets(y: Any) -> dict[str, Any] | None:
    """The columns of a y that has more than one, or names them."""
    if isinstance(y, Mapping):
        return {str(name): values for name, values in y.items()}
    if pandas() and isinstance(y, pandas().DataFrame):
        pairs = list(y.items())
    elif is_arrow(y) and hasattr(y, "columns"):
        pairs = list(Table.of(y).columns.items())
    elif isinstance(y, np.ndarray | list | tuple) and (matrix := as_array(y)).ndim == 2:
        pairs = list(enumerate(matrix.T))
    else:
        return None
    named = {n if isinstance(n, str) else f"y{i + 1}": v for i, (n, v) in enumerate(pairs)}
    if len(named) < len(pairs):
        raise BadInputError("y has two columns of one name")
    return named if len(pairs) > 1 or any(map(holds_lists, named.values())) else None


def check_classes(y: Any, classes: Any) -> None:
    """A model has a class only once it has had rows of it, whatever else is promised."""
    if classes is None or y is None or isinstance(y, str) or np.ndim(y) != 1:
        return
    if absent := [label for label in np.asarray(classes).tolist() if label not in set(y)]:
        raise InvalidArgumentError(
            f"the first rows have no class {absent[0]!r}; leave out `classes`, and it is added"
            " when later rows have it"
        )


def class_entries(name: str, value: Any, labels: Labels | None) -> Any:
    """`positive` or `class_weight` as the library's entries, whose labels are text."""
    known = dict(zip(labels.classes.tolist(), labels.texts, strict=True)) if labels else {}

    def label_text(label: Any) -> str:
        return known.get(label) or text_of(label)

    def entries(value: Any) -> list[str]:
        if isinstance(value, Sequence) and not isinstance(value, str):
            return [entry for each in value for entry in entries(each)]
        if not isinstance(value, Mapping):
            return [label_text(value)]
        if name == "positive":
            return [f"{target}={label_text(label)}" for target, label in value.items()]
        return [
            f"{label_text(key)}={entry}"
            for key, inner in value.items()
            for entry in (entries(inner) if isinstance(inner, Mapping) else [str(inner)])
        ]

    return value if name == "class_weight" and isinstance(value, str) else entries(value)


def threshold_entries(threshold: float | Mapping[str, float] | None) -> list[str]:
    if isinstance(threshold, Mapping):
        return [f"{target}={float(value)!r}" for target, value in threshold.items()]
    return [] if threshold is None else [repr(float(threshold))]


def checked_numbers(
    values: Any, name: str, counted: NDArray[np.bool_] | None = None
) -> NDArray[Any]:
    """Rows that are not `counted` may hold anything."""
    if isinstance(values, _native.ArrowColumn):
        values = plain_values(values)
    if counted is not None:
        values = np.where(counted, label_values(values), 0)
    checked = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    return np.asarray(column_or_1d(checked, warn=True))


def counted_rows(weights: NDArray[Any] | None, y: Any) -> NDArray[np.bool_] | None:
    """The rows whose weight is not 0, if there are others. The library refuses what is amiss."""
    if weights is None or weights.all() or not weights.any():
        return None
    return weights != 0 if len(weights) == len(label_values(y)) else None


def target_column(y: Any, labels: Labels | None, counted: NDArray[np.bool_] | None) -> Any:
    return labels.column(y, counted) if labels else checked_numbers(y, "y", counted)


def set_weights(held_out: Table, weights: Any, table: Table, options: dict[str, Any]) -> None:
    """Gives validation rows the training rows' weight column, or else a new one to both."""
    if held_out.paths or (table.paths and not options["weight"]):
        raise InvalidArgumentError("with a path, weights must be in the column `weight` names")
    if not options.get("weight"):
        first = next(iter(table.columns.values()))
        options["weight"] = table.add("weight", np.ones(len(first)))
    if isinstance(weights, str):
        weights = held_out.columns.pop(held_out.find(weights))
    held_out.columns[options["weight"]] = checked_numbers(weights, "sample_weight")
