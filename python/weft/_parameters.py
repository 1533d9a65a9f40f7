"""The estimators' parameters, and their way to the library's options."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from weft._columns import is_null, text_of
from weft._errors import InvalidArgumentError
from weft.lib import _native
from weft.lib._options import RankingOptions, TargetOptions

Path: TypeAlias = str | os.PathLike[str]

_OPTIONS = {name.replace("-", "_"): about for name, *about in _native.options()}
_GROUPS, _VALUES = ({name: about[i] for name, about in _OPTIONS.items()} for i in range(2))
READING = [name for name, group in _GROUPS.items() if group == "Files"]


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters(TargetOptions):
    """Those of the estimators that predict targets. None leaves the choice to Weft."""

    random_state: int | np.random.RandomState | None = None
    verbose: bool | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class RankingParameters(RankingOptions):
    """Those of Recommender."""

    user: str = "user"
    item: str = "item"
    verbose: bool | None = None


def count_of(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or not 0 <= int(value) < 2**64:
        raise InvalidArgumentError(f"`{name}` must be a whole number, zero or more, not {value!r}")
    return int(value)


def _named(name: str, value: Any, columns: Sequence[str] | None) -> Any:
    """A parameter's value. A column given by its position gets its name from `columns`."""

    def name_of(column: object) -> object:
        if not isinstance(column, Integral):
            return column
        if columns is None:
            return f"c{int(column) + 1}"
        if not -len(columns) <= int(column) < len(columns):
            raise InvalidArgumentError(f"there is no column {column} among the {len(columns)} of X")
        return columns[int(column)]

    if isinstance(value, Mapping) and name != "class_weight":
        return {name_of(column): entry for column, entry in value.items()}
    if name != "missing" and _VALUES[name].startswith("A,B") and not isinstance(value, str | None):
        return [name_of(column) for column in (value if np.iterable(value) else [value])]
    return value


def train_options(parameters: Parameters, columns: Sequence[str] | None) -> dict[str, Any]:
    """The options that are set."""
    options = {
        name: _named(name, value, columns)
        for name in _OPTIONS
        if (value := getattr(parameters, name, None)) is not None
    }
    state = parameters.random_state
    if state is not None:
        if parameters.seed is not None:
            raise InvalidArgumentError("`random_state` is another name for `seed`; give only one")
        options["seed"] = (
            state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        )
    return options


def warm_start_options(
    parameters: Parameters, fitted_with: Mapping[str, Any], columns: Sequence[str]
) -> dict[str, Any]:
    """What was set for the first rows, such as their epochs, need not suit later ones."""
    return {
        name: value
        for name, value in train_options(parameters, columns).items()
        if _GROUPS[name] in ("Files", "Run")
        or name == "seed"
        or as_json({name: value}) != as_json({name: fitted_with.get(name)})
    }


def reading_options(parameters: Parameters, columns: Sequence[str]) -> dict[str, Any]:
    files = {name: getattr(parameters, name) for name in READING}
    return files | {"dates": _named("dates", parameters.dates, columns)}


def device_options(parameters: Any) -> str:
    return as_json({key: getattr(parameters, key) for key in ("backend", "threads", "precision")})


def config_of(model: _native.Model | _native.Recommender) -> dict[str, Any]:
    return {key.replace("-", "_"): v for key, v in json.loads(model.json())["config"].items()}


def stored_parameters(config: Mapping[str, Any]) -> dict[str, Any]:
    """A saved model's options, but for those about its training file's layout and its device."""
    return {
        name: value
        for name, value in config.items()
        if name != "precision" and (name not in READING or name == "missing")
    }


def as_json(options: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, Sequence):
            return list(value)
        raise TypeError(f"a parameter cannot be {value!r}")

    if (markers := options.get("missing")) is not None and not isinstance(markers, str):
        given = list(markers) if isinstance(markers, Iterable) else [markers]
        # NaN is always missing, so naming only that changes nothing.
        texts = [text_of(marker) for marker in given if not is_null(marker)]
        options = {**options, "missing": None if given and not texts else texts}
    return json.dumps(options, default=plain)
