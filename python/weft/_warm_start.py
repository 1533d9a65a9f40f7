"""partial_fit: a warm start from the fitted model, on new rows."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from weft._errors import InvalidArgumentError
from weft._parameters import as_json, warm_start_options
from weft._progress import Callback, Progress
from weft.lib import _native

if TYPE_CHECKING:
    from weft._base import Estimator


def warm_start(self: "Estimator", X: Any, y: Any, weights: Any, callback: Callback | None) -> None:
    model = self._model()
    table, _ = self._with_answers(X, y)
    if weights is not None and weights is not self.weight:
        weight = self.config_.get("weight")
        if not weight or table.paths:
            raise InvalidArgumentError(
                "sample_weight needs rows in memory, and a model that was fitted with weights"
            )
        if not isinstance(weights, str):
            table.columns.pop(weight, None)
            table.add(weight, weights)
    options = warm_start_options(self, getattr(self, "_fitted_with", {}), self._features)
    progress = Progress(self.verbose, callback)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        options["from"] = path
        grown = _native.train(table.rows(), None, as_json(options), progress.note, progress.step)
    heads = self._all_heads()
    labels = heads[0].labels if len(heads) == 1 and heads[0].task != "multilabel" else None
    self._adopt(grown, labels, (self._features, hasattr(self, "feature_names_in_")))
    self.history_, self.notes_ = progress.history, progress.notes


def check_classes(y: Any, classes: Any) -> None:
    """A model has a class only once it has had rows of it, whatever else is promised."""
    if classes is None or y is None or isinstance(y, str) or np.ndim(y) != 1:
        return
    if absent := [label for label in np.asarray(classes).tolist() if label not in set(y)]:
        raise InvalidArgumentError(
            f"the first rows have no class {absent[0]!r}; leave out `classes`, and it is added"
            " when later rows have it"
        )
