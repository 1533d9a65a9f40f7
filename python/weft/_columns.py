"""One column of NumPy, pandas or Arrow, in a form that the library takes and that loses nothing."""

import sys
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from weft._errors import BadInputError
from weft.lib import _native

_EXACT_IN_A_FLOAT = 2**53
_LISTS = (list, tuple, set, frozenset, np.ndarray)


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


Column: TypeAlias = Texts | NDArray[Any]


def pandas() -> Any:
    """None unless the caller has imported it, and so may have passed its objects."""
    return sys.modules.get("pandas")


def is_arrow(data: Any) -> bool:
    """pandas offers the interface too, but only with pyarrow, and not for all that it can hold."""
    if pandas() and isinstance(data, pandas().DataFrame | pandas().Series):
        return False
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def text_of(value: Any) -> str:
    """What a file would hold for a value. Equal numbers of any type give the same text."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, _LISTS):
        texts = [text_of(item) for item in value]
        if any("|" in text for text in texts):
            raise BadInputError(f"an id in a list cannot have a | in it, as in {value!r}")
        return "|".join(sorted(texts) if isinstance(value, set | frozenset) else texts)
    if value is None or (pandas() and value is pandas().NA) or value != value:
        return ""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.decode("latin-1")
    if isinstance(value, timedelta):
        return text_of(value.total_seconds())
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2**63:
        return str(int(value))
    if isinstance(value, dict | complex):
        raise TypeError(f"each argument must be a string, a date, a list or a real number: {value}")
    return str(value)


def factorize(values: Any) -> tuple[NDArray[Any], list[Any]]:
    """The distinct values, and the index of each row's. pandas gives a missing one -1."""
    if pandas():
        codes, distinct = pandas().factorize(values)
        return codes, list(distinct) if isinstance(distinct, np.ndarray) else distinct.tolist()
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], np.int64), list(seen)


def _texts(values: Any) -> Texts:
    try:
        codes, distinct = factorize(values)
    except (TypeError, NotImplementedError):  # Lists cannot be hashed.
        codes, distinct = np.arange(len(values)), list(values)
    texts = [value if type(value) is str else text_of(value) for value in distinct]
    if any(issubclass(kind, _LISTS) for kind in set(map(type, distinct))):
        return Texts(codes, texts, Meaning.LISTS)
    if not any(isinstance(value, str | bytes) for value in distinct):
        return Texts(codes, texts, Meaning.NUMBERS)
    # Whole numbers that someone has kept as strings are ids, not numbers.
    pairs = zip(distinct, texts, strict=True)
    are_ids = any(texts) and all(isinstance(v, str) and text.isdigit() for v, text in pairs if text)
    return Texts(codes, texts, Meaning.IDS if are_ids else Meaning.INFERRED)


def _from_array(values: NDArray[Any]) -> Column:
    kind = values.dtype.kind
    if kind == "c":
        raise BadInputError("Complex data not supported")
    if kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    if kind in "fMib" or (kind == "u" and values.max(initial=0) < np.uint64(2**63)):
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
        return _from_array(pandas().DatetimeIndex(series).tz_localize(None).to_numpy())
    if dtype.kind == "m":
        return _from_array(pandas().TimedeltaIndex(series).to_numpy())
    if dtype.kind in "iub" and not series.hasnans:
        return _from_array(series.to_numpy(dtype=np.uint64 if dtype.kind == "u" else np.int64))
    if dtype.kind in "iubf":
        floats = series.to_numpy(dtype=np.float64, na_value=np.nan)
        if dtype.kind == "f" or not (np.abs(floats) >= _EXACT_IN_A_FLOAT).any():
            return _from_array(floats)
    return _texts(series)


def _from_arrow(column: _native.ArrowColumn) -> Column:
    meaning, values, texts = column.values()
    if meaning == "dates":
        return values.astype("datetime64[s]")
    if values.dtype != np.int32:
        return values.astype(bool) if meaning == "truths" else values
    if meaning == "inferred" and any(texts) and all(text.isdigit() for text in texts if text):
        meaning = "ids"
    return Texts(values, texts, Meaning[meaning.upper()])


def plain_values(values: Any) -> NDArray[Any]:
    """Targets or weights as an array."""
    if not isinstance(values, _native.ArrowColumn):
        return np.asarray(values)
    column = _from_arrow(values)
    if not isinstance(column, Texts):
        return column
    return np.asarray(np.array([*column.texts, None], dtype=object)[column.codes])


def as_array(values: Any) -> NDArray[Any]:
    """Unlike NumPy alone, keeps the numbers of a list as they are beside its strings or floats."""
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    objects = np.array(values, dtype=object)
    kinds = set(map(type, objects.flat))
    return np.asarray(values) if len(kinds) == 1 and kinds.isdisjoint(_LISTS) else objects


def convert(name: str, values: Any) -> Column:
    if is_arrow(values):
        values = _native.ArrowColumn(values)
    if isinstance(values, _native.ArrowColumn):
        return _from_arrow(values)
    if pandas() and isinstance(values, pandas().Series | pandas().api.extensions.ExtensionArray):
        return _from_series(pandas().Series(values, copy=False))
    if isinstance(values, list | tuple) and any(isinstance(cell, _LISTS) for cell in values):
        return _texts(np.fromiter(values, dtype=object))
    array = as_array(values)
    if array.ndim != 1:
        raise BadInputError(f"column {name!r} must have one dimension, not the shape {array.shape}")
    return _from_array(array)


def add_to(rows: _native.Rows, name: str, column: Column) -> None:
    if isinstance(column, Texts):
        codes = column.codes.astype(np.int32)
        rows.add_texts(name, codes, column.texts, int(column.meaning), column.labels)
    elif column.dtype.kind == "M":
        seconds = column.astype("datetime64[s]").astype(np.int64)
        rows.add_dates(name, np.where(np.isnat(column), np.nan, seconds))
    elif column.dtype.kind != "f":
        rows.add_integers(name, np.require(column, np.int64, "A"))
    elif column.dtype.itemsize <= 4:
        rows.add_floats(name, np.require(column, np.float32, "A"))
    else:
        rows.add_doubles(name, np.require(column, np.float64, "A"))
