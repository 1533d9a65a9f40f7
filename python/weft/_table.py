"""Whatever a caller passes as X, as files or as named columns."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scipy.sparse import issparse
from sklearn.utils import check_array

from weft._columns import Texts, add_to, as_array, convert, is_arrow, pandas
from weft._errors import BadInputError
from weft.lib import _native


def positional_names(count: int) -> list[str]:
    return [f"c{index + 1}" for index in range(count)]


def _key(name: str) -> str:
    return name.strip(" \t").lower().replace(" ", "_")


@dataclass
class Table:
    paths: list[Any] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)
    has_names: bool = True

    @classmethod
    def of(cls, X: Any) -> "Table":
        if isinstance(X, str | os.PathLike):
            X = [X]
        if isinstance(X, list | tuple) and X and all(isinstance(x, str | os.PathLike) for x in X):
            for path in X:
                os.stat(path)  # Raises the FileNotFoundError that Python code expects.
            return cls(paths=list(X))
        if issparse(X):
            raise BadInputError("X is a sparse matrix, which is not supported; pass a libsvm file")
        if isinstance(X, Mapping) or (pandas() and isinstance(X, pandas().DataFrame)):
            return cls._of_pairs(list(X.items()))
        if is_arrow(X):
            return cls._of_pairs([(column.name(), column) for column in _native.arrow_columns(X)])
        if hasattr(X, "collect"):
            raise BadInputError("X is a lazy frame; pass X.collect()")
        matrix = as_array(X) if isinstance(X, list | tuple) else X
        matrix = check_array(matrix, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        return cls._of_pairs(list(enumerate(matrix.T)))

    @classmethod
    def _of_pairs(cls, pairs: list[tuple[Any, Any]]) -> "Table":
        if not pairs:
            raise BadInputError("X has no columns")
        table = cls(has_names=any(isinstance(name, str) for name, _ in pairs))
        for (label, values), by_position in zip(pairs, positional_names(len(pairs)), strict=True):
            name = str(label) if table.has_names and _key(str(label)) else by_position
            if name in table.columns:
                raise BadInputError(f"X has two columns named {name!r}")
            table.columns[name] = values
        return table

    def find(self, name: str) -> str:
        """The column of that name, matched as the library matches it."""
        found = (
            [name] if name in self.columns else [c for c in self.columns if _key(c) == _key(name)]
        )
        if len(found) != 1:
            raise BadInputError(f"X has no column {name!r}; it has {', '.join(self.columns)}")
        return found[0]

    def add(self, name: str, values: Any) -> str:
        """Adds a column under a name that no other has, and returns that name."""
        while _key(name) in map(_key, self.columns):
            name += "_"
        self.columns[name] = values
        return name

    def keep(self, names: Iterable[str]) -> None:
        self.columns = {found: self.columns[found] for found in map(self.find, names)}

    def wrap_single_row(self, multi_valued: Iterable[str]) -> None:
        """Makes columns of one row's values. There, only a multi-valued column may hold a list."""
        lists = set(map(self.find, multi_valued))
        single = {
            name
            for name, value in self.columns.items()
            if isinstance(value, str | bytes) or not hasattr(value, "__len__")
        }
        if single and single | lists == set(self.columns):
            self.columns = {name: [value] for name, value in self.columns.items()}

    def name_by_position(self, names: Sequence[str], estimator: str) -> None:
        if len(self.columns) != len(names):
            raise BadInputError(
                f"X has {len(self.columns)} features, but {estimator} is expecting {len(names)}"
                " features as input"
            )
        self.columns = dict(zip(names, self.columns.values(), strict=True))

    def convert(self) -> None:
        for name, values in self.columns.items():
            if not isinstance(values, Texts):
                self.columns[name] = convert(name, values)

    def missing_words(self) -> list[str] | None:
        """A frame marks missing values itself, so a word such as NA in one means what it says."""
        self.convert()
        usual = _native.missing_words()
        left = set(usual)
        for column in self.columns.values():
            if isinstance(column, Texts):
                left.difference_update(column.texts)
        return None if len(left) == len(usual) else [word for word in usual if word in left]

    def rows(self) -> _native.Rows:
        self.convert()
        rows = _native.Rows()
        for path in self.paths:
            rows.add_file(path)
        for name, column in self.columns.items():
            add_to(rows, name, column)
        return rows
