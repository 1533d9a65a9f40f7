"""What help() says of an estimator's parameters."""

import inspect
import textwrap
from typing import Any

from weft._errors import in_python_terms
from weft.lib import _native

_HELP = {name.replace("-", "_"): about[2] for name, *about in _native.options()}
_HELP["random_state"] = "Another name for `seed`"
_HELP["verbose"] = "True prints what was inferred, and each epoch"

# Those that matter most, in the order in which they are shown.
_FIRST = (
    "user item preset categorical text ignore split_by validation stop_metric epochs patience lr"
    " hidden embedding_size ensemble loss class_weight backend threads random_state verbose"
)
_INFERRED = "inferred from the data"
# As docs/defaults.md has them. Some options' help has its own, and the rest are off.
_DEFAULTS = {
    "preset": "standard, or fast from 500,000 rows on",
    "backend": "a GPU if there is one, or else the CPU",
    "verbose": "a progress bar in a notebook, and nothing elsewhere",
    "missing": "an empty cell, and markers such as NA, null and ?",
    "pooling": "mean",
    "date_parts": "all that vary",
    "min_count": "1, and 2 for the terms of a text",
    "precision": "fp32",
    **dict.fromkeys(("format", "separator", "encoding", "decimal", "header"), _INFERRED),
    **dict.fromkeys(("skip_lines", "categorical", "numeric", "text", "dates"), _INFERRED),
    **dict.fromkeys(("multi_valued", "task", "tasks", "positive", "in_range_only"), _INFERRED),
}
_TARGET_DEFAULTS = {
    "epochs": "100 to 300, or from 10 with text, of which early stopping takes the best",
    "patience": "2 to 20, by the number of rows",
    "extra_patience": "0.5",
    "lr": "0.0005 to 0.003, by the widest layer",
    "table_lr": "0.01 to 0.1, by the number of columns",
    "table_optimizer": "adagrad",
    "table_epsilon": "1 / batch_size, or an eighth of that with text",
    "model": "wide-deep, or mlp for many classes and most regressions",
    "hidden": "[64, 64], and up to [256, 128] if all columns are numbers",
    "embedding_size": "16, and down to 4 for many columns",
    "number_pieces": "16, down to 4 for many columns, and 0 for long vectors",
    "ensemble": "2 to 6, by the size of the data",
    "batch_size": "16 to 1024, for 50 to 100 steps in an epoch",
    "dropout": "0.1 for classes, and 0 for regression",
    "weight_decay": "1 / the number of rows",
    "average": "up to 30",
    "refit": "True below 500,000 rows",
    "validation_folds": "1 to 3, by the number of rows",
    "auto_cross": "8",
    "statistics": "up to 20 that a search finds",
}
_CHOSEN = "epochs lr table_lr embedding_size batch_size negatives temperature recency id_dropout"


class _ShortSignature(inspect.Signature):
    """It has every parameter, but prints as the first few, so that help() opens with its text."""

    def format(self, **_: Any) -> str:
        shown = [name for name in self.parameters if name in _FIRST.split()][:5]
        return (
            f"(*, {', '.join(f'{name}={self.parameters[name].default!r}' for name in shown)}, ...)"
        )

    __str__ = format


class _SignatureOfClass:
    def __get__(self, instance: Any, kind: Any) -> inspect.Signature:
        _, *parameters = inspect.signature(kind.__init__).parameters.values()
        if any(each.kind != each.KEYWORD_ONLY for each in parameters):  # A user's subclass.
            return inspect.Signature(parameters)
        places = {name: place for place, name in enumerate(_FIRST.split())}
        return _ShortSignature(sorted(parameters, key=lambda p: places.get(p.name, len(places))))


def describe_parameters(kind: Any) -> None:
    """Adds each to the class's docstring, with its default, and the main ones first."""
    kind.__signature__ = _SignatureOfClass()
    names = list(inspect.signature(kind).parameters)
    defaults = dict.fromkeys(_CHOSEN.split(), "chosen from the data") | _DEFAULTS
    defaults |= {} if "user" in names else _TARGET_DEFAULTS
    lines = [
        "The keywords are flags of `weft train`. None leaves the choice to Weft, and `config_`",
        "then shows it. A list is a list, and COL=VALUE entries are a dict.",
    ]
    main = [name for name in names if name in _FIRST.split()]
    for title, part in ("Parameters", main), ("Other Parameters", names[len(main) :]):
        lines += ["", title, "-" * len(title)]
        for name in part:
            text = in_python_terms(_HELP[name])
            if name in defaults and "(default" not in text:
                text += f". Default: {defaults[name]}"
            lines += [name, textwrap.indent(textwrap.fill(text, 88), "    ")]
    opening = textwrap.indent(inspect.cleandoc(kind.__doc__), "    ").lstrip()
    kind.__doc__ = f"{opening}\n\n" + textwrap.indent("\n".join(lines), "    ")
