"""Many trainings on one reading of the rows."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import clone

from weft._base import Estimator
from weft._errors import DivergedError, Error, in_python_terms
from weft._hardware import flag_value
from weft._insight import history_of
from weft._parameters import Path, as_json, count_of, device_options
from weft._progress import Progress
from weft.lib import _native


class Sweep(NamedTuple):
    """The best model, fitted, and a record for each trial, best first by `metric`."""

    best: Any
    trials: list[dict[str, Any]]
    metric: str


def _axis(name: str, values: Any) -> str:
    if isinstance(values, str) or not np.iterable(values):
        return f"{name}={values}"
    words = [flag_value(value) or ("none" if name == "hidden" else "") for value in values]
    # A list of one must not be cut at its commas.
    return f"{name}={'/'.join(words * 2 if len(words) == 1 else words)}"


def sweep(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    *,
    vary: Mapping[str, Any],
    sample_weight: Any = None,
    trials: int = 0,
    folds: int = 0,
    metric: str = "",
    prune: bool = True,
    backends: Sequence[str] = (),
    jobs: int = 0,
    journal: Path = "",
) -> Sweep:
    """Runs `weft sweep`. All trials share the parameters of `estimator`, which stays as it is.

    X, y and sample_weight are as in `fit`. `vary` gives each parameter a list of values, or a range
    such as "1e-4..1e-2". The others are that command's flags: `trials` random draws in place of the
    whole grid, `folds` for K-fold validation, the `metric` to judge by, whether to `prune` hopeless
    trials, the `backends` to keep busy, the `jobs` on each, and a `journal` to resume from.
    """
    best = clone(estimator)
    job = best._prepare(X, y, sample_weight, None)
    settings = {
        "vary": [_axis(name, values) for name, values in vary.items()],
        "trials": count_of("trials", trials),
        "folds": count_of("folds", folds),
        "metric": metric,
        "prune": bool(prune),
        "backends": [backends] if isinstance(backends, str) else list(backends),
        "jobs": count_of("jobs", jobs),
        "journal": journal,
    }
    progress = Progress(best.verbose)
    with tempfile.TemporaryDirectory() as folder:
        out = job.options.setdefault("out", os.path.join(folder, "best"))
        result = json.loads(_native.sweep(job.rows, as_json(job.options), settings, progress))
        records = result["trials"]
        if (status := records[0]["status"]) != "finished":
            reason = in_python_terms(records[0].get("message", ""))
            raise (DivergedError if status == "diverged" else Error)(f"no trial finished: {reason}")
        model = cast(_native.Model, _native.load(out, device_options(best)))
    best._adopt(model, job.labels, job.frame)
    best.history_, best.notes_ = history_of(model), progress.notes
    best.set_params(
        **{name: best.config_.get(name) for name in (n.replace("-", "_") for n in vary)}
    )
    return Sweep(best, records, result["metric"])
