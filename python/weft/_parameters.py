"""The estimators' parameters, and their way to the library's options."""

import inspect
import json
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from weft._columns import is_null, text_of
from weft._errors import InvalidArgumentError, in_python_terms
from weft.lib import _native

Path: TypeAlias = str | os.PathLike[str]
Kind = TypeVar("Kind", bound="type[Settable]")

_OWN_HELP = {
    "random_state": "Another name for `seed`",
    "verbose": "True prints what was inferred, and each epoch. None shows a progress bar in a"
    " notebook, and nothing elsewhere",
}
_OPTIONS = {name.replace("-", "_"): about for name, about in _native.options().items()}
_GROUPS = {name: about["group"] for name, about in _OPTIONS.items()}
READING = [name for name, group in _GROUPS.items() if group == "Files"]


class Settable(BaseEstimator):
    """An estimator whose parameters come from the library's table of options."""

    if TYPE_CHECKING:

        def __init__(self, **parameters: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...


def _with_parameters(tasks: str, without: str, own: str) -> Callable[[Kind], Kind]:
    """Gives a class a keyword for each option of those tasks. None leaves the choice to Weft."""
    names = [
        name
        for name, about in _OPTIONS.items()
        if about["tasks"] in ("all", tasks) and name not in without.split()
    ] + own.split()

    def decorate(kind: Kind) -> Kind:
        kind.__annotations__ = dict.fromkeys(names, Any)
        for name in names:
            setattr(kind, name, getattr(kind, name, None))
        dataclass(kw_only=True, eq=False, repr=False)(kind)
        return kind

    return decorate


@_with_parameters("targets", without="from", own="random_state verbose")
class Parameters(Settable):
    """Those of the estimators that predict targets."""


@_with_parameters("ranking", without="from task users items", own="verbose")
class RankingParameters(Settable):
    """Those of Recommender."""

    user = "user"
    item = "item"


def describe_parameters(kind: type[Settable]) -> None:
    """Adds a section on each to the class's docstring."""
    lines = [
        "The keywords are flags of `weft train`; what is left as None is chosen from the data. A",
        "list is a list, and COL=VALUE entries are a dict.",
        "",
        "Parameters",
        "----------",
    ]
    for name in inspect.signature(kind).parameters:
        text = in_python_terms(_OWN_HELP.get(name) or _OPTIONS[name]["help"])
        lines += [name, textwrap.indent(textwrap.fill(text, 88), "    ")]
    kind.__doc__ = f"{kind.__doc__}\n\n" + textwrap.indent("\n".join(lines), "    ")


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
    if (
        name != "missing"
        and _OPTIONS[name]["value"].startswith("A,B")
        and not isinstance(value, str | None)
    ):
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


def device_options(parameters: Parameters) -> dict[str, Any]:
    return {name: getattr(parameters, name) for name in ("backend", "threads", "precision")}


def stored_parameters(config: Mapping[str, Any]) -> dict[str, Any]:
    """A saved model's options, but for those about its training file's layout and its device."""
    named = {name.replace("-", "_"): value for name, value in config.items()}
    return {
        name: value
        for name, value in named.items()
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
