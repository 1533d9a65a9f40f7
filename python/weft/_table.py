"""Whatever a caller passes as X, as files or as named columns."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from scipy.sparse import issparse
from sklearn.utils import check_array

from weft._columns import add_to, as_array, convert, is_arrow, is_null, pandas
from weft._errors import BadInputError
from weft.lib import _native


def positional_names(count: int) -> list[str]:
    return [f"c{index + 1}" for index in range(count)]


def _key(name: str) -> str:
    return name.strip(" \t").lower().replace(" ", "_")


class Role(IntEnum):
    """FrameColumn::Role."""

    DATA = 0
    INDEX = 1
    GROUP = 2


def _parts(name: str, values: Any) -> Iterator[tuple[str, Any, Role]]:
    """A column, and then its members if it holds structs or dicts."""
    if is_arrow(values):
        for column in _native.arrow_columns(values):
            yield f"{name}.{column.name()}" if column.name() else name, column, Role(column.role())
        return
    if isinstance(values, dict):
        yield name, str(values), Role.GROUP
        members = values
    else:
        has_objects = isinstance(values, list | tuple) or getattr(values, "dtype", None) == "O"
        cells = (
            values if has_objects or hasattr(getattr(values, "dtype", 0), "pyarrow_dtype") else ()
        )
        if not isinstance(next((c for c in cells if not is_null(c)), None), dict) or not all(
            isinstance(cell, dict) or is_null(cell) for cell in cells
        ):
            yield name, values, Role.DATA
            return
        records = [cell if isinstance(cell, dict) else {} for cell in cells]
        yield name, list(map(str, records)), Role.GROUP
        keys = dict.fromkeys(key for record in records for key in record)
        if len(keys) * len(records) > max(2**22, 1000 * sum(map(len, records))):
            raise BadInputError(
                f"column {name!r} has {len(keys)} keys; if they are ids, pass lists"
            )
        members = {key: [record.get(key) for record in records] for key in keys}
    for key, member in members.items():
        yield from _parts(f"{name}.{key}", member)


@dataclass
class Table:
    """`spare` are a frame's index and its structs as wholes, which count only where named."""

    paths: list[Any] = field(default_factory=list)
    columns: dict[str, Any] = field(default_factory=dict)
    has_names: bool = True
    spare: dict[str, tuple[Any, Role]] = field(default_factory=dict)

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
        if isinstance(X, Mapping):
            return cls._of_pairs(list(X.items()))
        if pandas() and isinstance(X, pandas().DataFrame):
            table = cls._of_pairs(list(X.items()))
            for level, name in enumerate(X.index.names):
                if isinstance(name, str) and _key(name) not in map(_key, table.columns):
                    table.spare[name] = X.index.get_level_values(level).to_series(), Role.INDEX
            return table
        if is_arrow(X):
            whole, *columns = _native.arrow_columns(X)
            if whole.role() != Role.GROUP:
                raise BadInputError("X is one column, and must be a table")
            table = cls._of_pairs([(c.name(), c) for c in columns if c.role() == Role.DATA])
            table.spare = {c.name(): (c, Role(c.role())) for c in columns if c.role() != Role.DATA}
            return table
        if hasattr(X, "collect"):
            raise BadInputError("X is a lazy frame; pass X.collect()")
        matrix = as_array(X) if isinstance(X, list | tuple) else X
        matrix = check_array(matrix, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
        return cls._of_pairs(list(enumerate(matrix.T)))

    @classmethod
    def _of_pairs(cls, pairs: list[tuple[Any, Any]]) -> "Table":
        if not pairs:
            raise BadInputError("X has no columns")
        if all(isinstance(label, tuple) for label, _ in pairs):  # A pandas MultiIndex.
            pairs = [(".".join(filter(None, map(str, label))), values) for label, values in pairs]
        table = cls(has_names=any(isinstance(name, str) for name, _ in pairs))
        for (label, column), by_position in zip(pairs, positional_names(len(pairs)), strict=True):
            own = str(label) if table.has_names and _key(str(label)) else by_position
            for name, values, role in _parts(own, column):
                if name in table.columns:
                    raise BadInputError(f"X has two columns named {name!r}")
                if role == Role.DATA:
                    table.columns[name] = values
                else:
                    table.spare[name] = values, role
        return table

    def find(self, name: str) -> str:
        """The column of that name, matched as the library matches it."""
        if name in self.columns:
            return name
        found = [c for c in (*self.columns, *self.spare) if _key(c) == _key(name)]
        if len(found) != 1:
            raise BadInputError(f"X has no column {name!r}; it has {', '.join(self.columns)}")
        if found[0] in self.spare:
            self.columns[found[0]] = self.spare.pop(found[0])[0]
        return found[0]

    def add(self, name: str, values: Any) -> str:
        """Adds a column under a name that no other has, and returns that name."""
        while _key(name) in map(_key, self.columns):
            name += "_"
        self.columns[name] = values
        return name

    def keep(self, names: Iterable[str]) -> None:
        self.columns = {found: self.columns[found] for found in map(self.find, names)}
        self.spare = {}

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

    def rows(self, ignored: Iterable[str] = ()) -> _native.Rows:
        """The columns that are `ignored` may hold anything."""
        rows = _native.Rows()
        for path in self.paths:
            rows.add_file(path)
        spare = dict(self.spare)
        ordered: list[tuple[str, Any, Role]] = []
        for name, values in self.columns.items():
            groups = [group for group in spare if name.startswith(f"{group}.")]
            ordered += [
                *((group, *spare.pop(group)) for group in groups),
                (name, values, Role.DATA),
            ]
        for name, values, role in [*ordered, *((name, *rest) for name, rest in spare.items())]:
            try:
                column = convert(name, values)
            except (TypeError, BadInputError):
                if role == Role.DATA and _key(name) not in map(_key, ignored):
                    raise
                column = convert(name, [None] * len(values))
            add_to(rows, name, column)
            rows.set_role(int(role))
        return rows
