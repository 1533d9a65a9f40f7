"""One column of NumPy, pandas or Arrow, in a form that the library takes and that loses nothing."""

import sys
from collections.abc import Sized
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from weft._errors import BadInputError
from weft.lib import _native

_TICKS_IN_SECOND = {"D": 0, "s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
LISTS = (list, tuple, set, frozenset, np.ndarray)


class Meaning(IntEnum):
    """CodedTexts::Meaning."""

    INFERRED = 0
    IDS = 1
    LISTS = 2
    NUMBERS = 3


@dataclass
class Texts:
    """Row r holds texts[codes[r]], or no value if its code is negative."""

    codes: NDArray[Any]
    texts: list[str]
    meaning: Meaning = Meaning.INFERRED
    labels: str = ""

    def __len__(self) -> int:
        return len(self.codes)


@dataclass
class Times:
    """In UTC, if there are `offsets`: the seconds that each one's clock is ahead of it."""

    values: NDArray[Any]
    offsets: Any = ()
    zone: str = ""


@dataclass
class Vectors:
    """Row r holds values[starts[r] : starts[r + 1]], and is missing if that is empty."""

    values: NDArray[Any]
    starts: NDArray[np.int64]


Column: TypeAlias = Texts | Times | Vectors | NDArray[Any] | _native.ArrowColumn


def pandas() -> Any:
    """None unless the caller has imported it, and so may have passed its objects."""
    return sys.modules.get("pandas")


def is_arrow(data: Any) -> bool:
    """pandas offers the interface too, but only with pyarrow, and not for all that it can hold."""
    if pandas() and isinstance(data, pandas().DataFrame | pandas().Series):
        return False
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def is_null(value: Any) -> bool:
    if value is None or (pandas() and value is pandas().NA):
        return True
    return not isinstance(value, Sized) and bool(value != value)


def text_of(value: Any) -> str:
    """What a file would hold for a value. Equal numbers of any type give the same text."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, LISTS):
        texts = [_item_text(item) for item in value]
        if isinstance(value, set | frozenset):
            texts.sort()
        return _native.list_text(texts) if any("|" in text for text in texts) else "|".join(texts)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.decode("latin-1")
    if isinstance(value, Sized | complex):
        raise TypeError(f"each argument must be a string, a date, a list or a real number: {value}")
    if is_null(value):
        return ""
    if isinstance(value, timedelta):
        return text_of(value.total_seconds())
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2**63:
        return str(int(value))
    return str(value)


def _item_text(item: Any) -> str:
    """In a list, a struct or a map's pair is one id, as in Parquet."""
    members = item.values() if isinstance(item, dict) else item
    return ":".join(map(text_of, members)) if isinstance(item, dict | tuple) else text_of(item)


def factorize(values: Any) -> tuple[NDArray[Any], list[Any]]:
    """The distinct values, and the index of each row's. pandas gives a missing one -1."""
    if pandas():
        codes, distinct = pandas().factorize(values)
        return codes, list(distinct) if isinstance(distinct, np.ndarray) else distinct.tolist()
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.int64), list(seen)


def holds_cells_of(kinds: tuple[type, ...], cells: Any) -> bool:
    return any(issubclass(kind, kinds) for kind in set(map(type, cells)))


def _floats_in(cell: Any) -> NDArray[Any] | None:
    if isinstance(cell, list | tuple) and cell and isinstance(cell[0], float | np.float32):
        cell = np.array(cell) if len(set(map(type, cell))) == 1 else None
    is_vector = isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.size > 0
    return cell if is_vector and cell.dtype in (np.float32, np.float64) else None


def _vectors(cells: Any) -> Vectors | None:
    """A shortcut for cells that all hold floats of one type. As texts they would mean the same."""
    arrays, lengths = [], [0]
    for cell in cells:
        if (array := _floats_in(cell)) is not None:
            arrays.append(array)
        elif not is_null(cell):
            return None
        lengths.append(0 if array is None else len(array))
    if len({array.dtype for array in arrays}) != 1:
        return None
    return Vectors(np.concatenate(arrays), np.cumsum(lengths, dtype=np.int64))


def _texts(values: Any) -> Texts | Vectors:
    if vectors := _vectors(values):
        return vectors
    try:
        codes, distinct = factorize(values)
    except (TypeError, NotImplementedError):  # Lists cannot be hashed.
        codes, distinct = np.arange(len(values)), list(values)
    texts = [value if type(value) is str else text_of(value) for value in distinct]
    if holds_cells_of(LISTS, distinct):
        is_null = [
            not text and not isinstance(v, LISTS) for v, text in zip(distinct, texts, strict=True)
        ]
        return Texts(np.where(np.array([*is_null, True])[codes], -1, codes), texts, Meaning.LISTS)
    has_text = holds_cells_of((str, bytes), distinct)
    return Texts(codes, texts, Meaning.INFERRED if has_text else Meaning.NUMBERS)


def _from_array(values: NDArray[Any]) -> Column:
    kind = values.dtype.kind
    if kind == "c":
        raise BadInputError("Complex data not supported")
    if kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    if kind == "M":
        return Times(values)
    if kind in "fib" or (kind == "u" and values.max(initial=0) < np.uint64(2**63)):
        return values
    return _texts(values)


def _from_series(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_array(series.to_numpy())
    if dtype.name == "category":
        texts = [text_of(value) for value in dtype.categories]
        return Texts(series.cat.codes.to_numpy(), texts, Meaning.IDS)
    if dtype.kind == "M":
        times = pandas().DatetimeIndex(series)
        clocks = times.tz_localize(None).to_numpy()
        if times.tz is None:
            return Times(clocks)
        instants = times.tz_convert(None).to_numpy()
        offsets = np.nan_to_num((clocks - instants) / np.timedelta64(1, "s"))
        return Times(instants, offsets, str(times.tz))
    if dtype.kind == "m":
        return _from_array(pandas().TimedeltaIndex(series).to_numpy())
    if dtype.kind in "iub" and not series.hasnans:
        return _from_array(series.to_numpy(dtype=np.uint64 if dtype.kind == "u" else np.int64))
    if dtype.kind == "f":
        return _from_array(series.to_numpy(dtype=np.float64, na_value=np.nan))
    return _texts(series)


def plain_values(values: Any) -> NDArray[Any]:
    """Targets or weights as an array."""
    if not isinstance(values, _native.ArrowColumn):
        return np.asarray(values)
    kind, codes, texts = values.values()
    if texts is None:
        return codes
    typed: list[Any] = list(texts)
    if kind != "O":
        typed = [
            t == "true" if kind == "?" else t[:19] if kind[0] == "M" else int(t) for t in texts
        ]
    has_nulls = (codes < 0).any()
    return np.asarray(
        (np.array([*typed, None], object) if has_nulls else np.array(typed, kind))[codes]
    )


def as_array(values: Any) -> NDArray[Any]:
    """Unlike NumPy alone, keeps the numbers of a list as they are beside its strings or floats."""
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    objects = np.array(values, dtype=object)
    kinds = set(map(type, objects.flat))
    return np.asarray(values) if len(kinds) == 1 and kinds.isdisjoint(LISTS) else objects


def convert(name: str, values: Any) -> Column:
    if is_arrow(values):
        return _native.arrow_columns(values)[0]
    if isinstance(values, Texts | _native.ArrowColumn):
        return values
    if pandas() and isinstance(
        values, pandas().Series | pandas().Index | pandas().api.extensions.ExtensionArray
    ):
        return _from_series(pandas().Series(values, copy=False))
    if isinstance(values, list | tuple) and holds_cells_of(LISTS, values):
        return _texts(np.fromiter(values, dtype=object))
    array = as_array(values)
    if array.ndim == 2 and array.dtype.kind == "f" and array.shape[1] > 1:
        return _texts(np.fromiter(array, object))
    if array.ndim != 1:
        raise BadInputError(f"column {name!r} must have one dimension, not the shape {array.shape}")
    return _from_array(array)


def add_to(rows: _native.Rows, name: str, column: Column) -> None:
    if isinstance(column, Texts):
        codes = column.codes.astype(np.int32)
        try:
            rows.add_texts(name, codes, column.texts, int(column.meaning), column.labels)
        except TypeError:  # Half of an emoji's pair of surrogates is no text.
            texts = [text.encode(errors="backslashreplace").decode() for text in column.texts]
            rows.add_texts(name, codes, texts, int(column.meaning), column.labels)
    elif isinstance(column, Vectors):
        rows.add_vectors(name, column.values, column.starts)
    elif isinstance(column, _native.ArrowColumn):
        rows.add_arrow(name, column)
    elif isinstance(column, Times):
        unit = np.datetime_data(column.values.dtype)[0]
        unit = unit if unit in _TICKS_IN_SECOND else "s"
        ticks = column.values.astype(f"M8[{unit}]").view(np.int64)
        offsets = np.asarray(column.offsets, np.int32)
        rows.add_dates(name, ticks, _TICKS_IN_SECOND[unit], offsets, column.zone)
    elif column.dtype.kind != "f":
        rows.add_integers(name, np.require(column, np.int64, "A"))
    elif column.dtype.itemsize <= 4:
        rows.add_floats(name, np.require(column, np.float32, "A"))
    else:
        rows.add_doubles(name, np.require(column, np.float64, "A"))
