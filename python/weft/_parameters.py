"""The estimators' parameters, and their way to the library's options."""

import json
import os
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from weft._errors import InvalidArgumentError, in_python_terms
from weft.lib import _native

Path: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = str | int | Sequence[str | int]
Words: TypeAlias = str | Sequence[str]
Sizes: TypeAlias = int | str | Sequence[int]
CountByColumn: TypeAlias = int | Words | Mapping[str, int] | Mapping[int, int]
WordByColumn: TypeAlias = Words | Mapping[str, str] | Mapping[int, str]

_GROUPS = {name.replace("-", "_"): group for name, group in _native.option_groups().items()}
_TAKE_COLUMNS = {"categorical", "numeric", "ignore", "dates", "multi_valued", "freeze"}


@dataclass(kw_only=True, eq=False, repr=False)
class Reading(BaseEstimator):
    """How a file is written. None leaves it to be inferred."""

    format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    missing: Words | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters(Reading):
    """One for each flag of `weft train`. None leaves the choice to Weft."""

    target: Words | None = None
    task: str | None = None
    tasks: Words | Mapping[str, str] | None = None
    loss: Words | Mapping[str, str] | None = None
    positive: Any = None
    class_weight: Words | Mapping[Any, Any] | None = None
    weight: str | None = None
    categorical: Columns | None = None
    numeric: Columns | None = None
    ignore: Columns | None = None
    dates: Columns | WordByColumn | None = None
    multi_valued: Columns | WordByColumn | None = None
    pooling: WordByColumn | None = None
    min_count: CountByColumn | None = None
    hash_buckets: CountByColumn | None = None
    cross: Words | None = None
    share: Words | None = None
    date_parts: WordByColumn | None = None
    split_by: str | None = None

    preset: str | None = None
    model: str | None = None
    embedding_size: CountByColumn | None = None
    hidden: Sizes | None = None
    bottom: Sizes | None = None
    cross_layers: int | None = None
    number_pieces: int | None = None
    init_embeddings: Words | Mapping[str, Path] | None = None
    freeze: Columns | None = None
    auto_cross: int | None = None
    statistics: Words | None = None
    in_range_only: Words | None = None
    ensemble: int | None = None

    validation: float | Path | None = None
    batch_size: int | None = None
    epochs: int | None = None
    patience: int | None = None
    extra_patience: float | None = None
    refit: bool | None = None
    max_steps: int | None = None
    optimizer: str | None = None
    lr: float | None = None
    weight_decay: float | None = None
    table_optimizer: str | None = None
    table_lr: float | None = None
    table_weight_decay: float | None = None
    table_epsilon: float | None = None
    l1: float | None = None
    dropout: float | None = None
    id_dropout: float | None = None
    clip: float | None = None
    schedule: str | None = None
    warmup: int | None = None
    average: float | None = None
    precision: str | None = None
    table_precision: str | None = None
    forget_after: int | None = None
    seed: int | None = None

    out: Path | None = None
    backend: str | None = None
    threads: int | None = None
    log: Path | None = None
    cache: Path | None = None
    checkpoint: Path | None = None
    checkpoint_every: int | None = None
    resume: Path | None = None

    random_state: int | np.random.RandomState | None = None
    verbose: bool | None = None


_OWN_HELP = {
    "random_state": "Another name for `seed`",
    "verbose": "True prints what was inferred, and each epoch. None shows a progress bar in a"
    " notebook, and nothing elsewhere",
}


def describe_parameters(kind: type[Reading]) -> None:
    """Adds a section on each to the class's docstring, from the library's table of options."""
    texts = {name.replace("-", "_"): text for name, text in _native.option_help().items()}
    lines = [
        "The keywords are flags of `weft train`; what is left as None is chosen from the data. A",
        "list is a list, and COL=VALUE entries are a dict.",
        "",
        "Parameters",
        "----------",
    ]
    for field in fields(kind):
        text = in_python_terms((texts | _OWN_HELP)[field.name])
        lines += [field.name, textwrap.indent(textwrap.fill(text, 88), "    ")]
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
    if name in _TAKE_COLUMNS and not isinstance(value, str | None):
        return [name_of(column) for column in (value if np.iterable(value) else [value])]
    return value


def train_options(parameters: Parameters, columns: Sequence[str] | None) -> dict[str, Any]:
    """The options that are set."""
    options: dict[str, Any] = {}
    for field in fields(parameters):
        value = getattr(parameters, field.name)
        if value is not None and field.name in _GROUPS:
            options[field.name] = _named(field.name, value, columns)

    state = parameters.random_state
    if state is not None:
        if parameters.seed is not None:
            raise InvalidArgumentError("`random_state` is another name for `seed`; give only one")
        options["seed"] = (
            state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        )
    return options


def options_to_go_on(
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
    files = {name: getattr(parameters, name) for name, group in _GROUPS.items() if group == "Files"}
    return files | {"dates": _named("dates", parameters.dates, columns)}


def device_options(parameters: Parameters) -> dict[str, Any]:
    return {name: getattr(parameters, name) for name in ("backend", "threads", "precision")}


def stored_parameters(config: Mapping[str, Any]) -> dict[str, Any]:
    """A saved model's options, but for those about its training file's layout and its device."""
    named = {name.replace("-", "_"): value for name, value in config.items()}
    return {
        field.name: named[field.name]
        for field in fields(Parameters)
        if field.name in named
        and field.name != "precision"
        and (_GROUPS[field.name] != "Files" or field.name == "missing")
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

    return json.dumps(options, default=plain)
