"""The scikit-learn estimators."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score

from weft import _parameters as parameters
from weft._errors import InvalidArgumentError
from weft._help import describe_parameters
from weft._insight import Insight, history_of
from weft._labels import Labels
from weft._parameters import Path
from weft._peers import naming_unknown
from weft._recommender import Recommender
from weft._table import Table
from weft._targets import names_in
from weft.lib import _native

Threshold = float | Mapping[str, float] | None


class Classifier(ClassifierMixin, Insight):
    """Predicts one of two or more labels, any number from a column of lists, or several targets.

        model = weft.Classifier().fit(X, y)
        model.predict_proba(new_rows)

    X is a data frame, a matrix or a file, as it is: ids, numbers, dates, lists, text and vectors
    need no encoding, scaling or filling in. A tenth of the rows, or `eval_set`, stops the training
    early. `notes_` says how each column was read.
    """

    classes_: Any
    _has_classes = True

    def predict_proba(self, X: Any) -> Any:
        """A row for each of X's, with a probability for each of `classes_`.

        With several targets, this and `classes_` are lists with an entry for each.
        """
        predictions = self._predict(X)
        each = [head.values(predictions) for head in self._all_heads()]
        return each[0] if len(each) == 1 else each

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        each = self.predict_proba(X)
        return [np.log(one) for one in each] if isinstance(each, list) else np.log(each)

    def predict(self, X: Any, *, threshold: Threshold = None) -> NDArray[Any]:
        """The likeliest of `classes_` for each row, or the positive one from `threshold` on.

        Several targets have a column each, and a multi-label one has 1 or 0 for each label.
        """
        each = list(self._choose(X, threshold).values())
        if len({one.dtype.kind for one in each}) > 1:
            each = [one.astype(object) for one in each]
        return each[0] if len(each) == 1 else np.column_stack(each)

    def _settle_task(self, options: dict[str, Any], labels: Labels | None, ids: list[str]) -> None:
        if str(self.task).lower() == "regression":
            raise InvalidArgumentError("for the task 'regression', use weft.Regressor")
        if self.loss is not None:
            raise InvalidArgumentError("`loss` is for regression; use weft.Regressor")
        if labels:
            options.setdefault("task", "binary" if len(labels.classes) == 2 else "multiclass")
        elif self.task is None:
            # A target of ids is binary or multiclass by their count.
            named = options.get("categorical", [])
            named = _native.split_list(named) if isinstance(named, str) else named
            lists = names_in(self.multi_valued)
            options["categorical"] = [*filter(None, named), *(n for n in ids if n not in lists)]


class Regressor(RegressorMixin, Insight):
    """Predicts a number, quantiles of one, or several targets.

        model = weft.Regressor().fit(X, y)
        model.predict(new_rows)

    X is a data frame, a matrix or a file, as it is: ids, numbers, dates, lists, text and vectors
    need no encoding, scaling or filling in. A tenth of the rows, or `eval_set`, stops the training
    early. `notes_` says how each column was read.
    """

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row; or a row of them, for several targets or quantiles."""
        values = self._predict(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², or for several quantiles of one target the mean of their D² pinball scores."""
        names = self._model().prediction_names()
        if len(self._all_heads()) > 1 or len(names) == 1:
            return float(super().score(X, y, sample_weight))
        scores = [
            d2_pinball_score(y, values, sample_weight=sample_weight, alpha=float(name[2:]))
            for name, values in zip(names, self.predict(X).T, strict=True)
        ]
        return float(np.mean(scores))

    def _settle_task(self, options: dict[str, Any], labels: Labels | None, ids: list[str]) -> None:
        if str(options.setdefault("task", "regression")).lower() != "regression":
            raise InvalidArgumentError(f"for the task {self.task!r}, use weft.Classifier")


class MultiTarget(Insight):
    """Predicts targets of any mix of kinds. Each task is inferred, unless `tasks` names it."""

    _takes_any_target = True

    def predict(self, X: Any, *, threshold: Threshold = None) -> dict[str, NDArray[Any]]:
        """For each target's name, what a Classifier or a Regressor would predict."""
        return self._choose(X, threshold)

    def predict_proba(self, X: Any) -> dict[str, NDArray[np.float64]]:
        """For each target that has classes, the probabilities of those in `classes_[name]`."""
        predictions = self._predict(X)
        return {head.name: head.values(predictions) for head in self._all_heads() if head.labels}

    def score(self, X: Any, y: Any = None) -> float:
        """The negative of the loss that training lowers, so that more is better."""
        metrics = self.evaluate(X, y)
        return -float(
            next(metrics[name] for name in ("loss", "log_loss", "rmse") if name in metrics)
        )

    def _settle_task(self, options: dict[str, Any], labels: Labels | None, ids: list[str]) -> None:
        pass


def _complete(kind: Any) -> None:
    kind.__init__ = naming_unknown(kind.__init__)
    describe_parameters(kind)


for _kind in (Classifier, Regressor, MultiTarget, Recommender):
    _complete(_kind)


def load(
    path: Path, *, backend: str | None = None, threads: int | None = None
) -> Classifier | Regressor | MultiTarget | Recommender:
    """Opens a model file from `save`, `weft train` or the C API, as a fitted estimator."""
    device: dict[str, Any] = {"backend": backend, "threads": threads}
    model = _native.load(Table.of(path).paths[0], parameters.as_json(device))
    config = parameters.config_of(model)
    if isinstance(model, _native.Recommender):
        columns: dict[str, Any] = {key: config.get(key) for key in ("user", "item", "split_by")}
        recommender = Recommender(**columns, **device)
        recommender._adopt(model)
        recommender.history_, recommender.notes_ = [], []
        return recommender
    about = json.loads(model.json())
    have_classes = {bool(target["classes"]) for target in about.get("targets", [about])}
    kind = MultiTarget if len(have_classes) > 1 else Classifier if about["classes"] else Regressor
    estimator = kind(**parameters.stored_parameters(config), **device)
    estimator._adopt(model, None, None)
    estimator.history_, estimator.notes_ = history_of(model), []
    estimator._fitted_with = parameters.train_options(estimator, None)
    return estimator
