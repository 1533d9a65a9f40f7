"""The scikit-learn estimators."""

import copy
import json
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from weft._columns import plain_values
from weft._errors import BadInputError, InvalidArgumentError
from weft._labels import Labels, label_values
from weft._parameters import (
    Parameters,
    Path,
    as_json,
    device_options,
    reading_options,
    stored_parameters,
    train_options,
)
from weft._progress import Progress
from weft._table import Table, positional_names
from weft._trained import Trained
from weft.lib import _native

Fitted = TypeVar("Fitted", bound="Estimator")


class Embeddings(NamedTuple):
    """Row i of `vectors` belongs to `ids[i]`."""

    ids: list[str]
    vectors: NDArray[np.float32]


def _numbers(values: Any, name: str, counted: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    """Rows that are not `counted` may hold anything."""
    if isinstance(values, _native.ArrowColumn):
        values = plain_values(values)
    if counted is not None:
        values = np.where(counted, label_values(values), 0)
    checked = check_array(values, ensure_2d=False, dtype=np.float64, input_name=name)
    return np.asarray(column_or_1d(checked, warn=True))


def _counted(weights: NDArray[Any] | None, y: Any) -> NDArray[np.bool_] | None:
    """The rows whose weight is not 0, if there are others. The library refuses what is amiss."""
    if weights is None or weights.all() or not weights.any():
        return None
    return weights != 0 if len(weights) == len(label_values(y)) else None


class Estimator(Parameters):
    """What Classifier and Regressor share."""

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]
    history_: list[dict[str, float]]
    notes_: list[str]
    config_: dict[str, Any]

    def fit(
        self: Fitted, X: Any, y: Any = None, sample_weight: Any = None, validation_data: Any = None
    ) -> Fitted:
        """Trains a new model.

        X is a data frame, a dict of columns, a matrix, a path or a list of paths. y and
        sample_weight hold a value for each row, or name a column of X. validation_data is (X, y),
        (X, y, sample_weight), or an X that has the target column; it replaces the `validation`
        parameter.
        """
        table = Table.of(X)
        options = train_options(self, None if table.paths else list(table.columns))
        y = self.target if y is None else y
        sample_weight = self.weight if sample_weight is None else sample_weight
        if y is None:
            raise InvalidArgumentError(
                f"{type(self).__name__} requires y to be passed, but the target y is None; give"
                " its values, or the name of its column"
            )
        labels = None
        if table.paths:
            if not isinstance(y, str) or not isinstance(sample_weight, str | None):
                raise InvalidArgumentError("with a path, y and sample_weight name its columns")
            options |= {"target": y, "weight": sample_weight}
        else:
            labels, features = self._add_answers(table, y, sample_weight, options)
        self._settle_task(options, labels)
        held_out = None
        if validation_data is not None:
            pair = isinstance(validation_data, tuple)
            held_out = Table.of(validation_data[0] if pair else validation_data)
            if (
                held_out.columns
                and not table.paths
                and not (held_out.has_names and table.has_names)
            ):
                held_out.name_by_position(features, type(self).__name__)
            answers, weights = (*validation_data[1:], None, None)[:2] if pair else (None, None)
            if weights is not None:
                self._set_weights(held_out, weights, table, options)
            self._set_target(held_out, options["target"], answers, labels, options.get("weight"))

        progress = Progress(self.verbose)
        validation = None if held_out is None else held_out.rows()
        rows = table.rows()
        table.columns.clear()  # The library has its own copy.
        model = _native.train(rows, validation, as_json(options), progress.note, progress.step)
        self._adopt(model, labels, None if table.paths else (features, table.has_names))
        self.history_, self.notes_ = progress.history, progress.notes
        return self

    def evaluate(self, X: Any, y: Any = None) -> dict[str, float]:
        """The metrics of `weft eval`. Without y, X must have the target column."""
        model = self._model()
        table = self._new_rows(X)
        self._set_target(table, self._target, y, self._labels, self.config_.get("weight"))
        if table.columns:
            weight = [self.config_["weight"]] if self.config_.get("weight") in table.columns else []
            table.keep([*model.needed_columns(), self._target, *weight])
        return model.evaluate(table.rows(), self._reading())

    def embeddings(self, column: str | int) -> Embeddings:
        """The vectors of a column's ids. An ensemble gives those of its first member."""
        model = self._model()
        return Embeddings(
            *model.embeddings(column if isinstance(column, str) else self._features[column])
        )

    def save(self, path: Path) -> None:
        """Writes the model file that `weft.load`, the command and the C API read."""
        self._model().save(path)

    def quantize(self: Fitted, to: str = "int8") -> Fitted:
        """A copy for serving, whose tables are "int8", with a scale for each row, or "fp16"."""
        smaller = copy.copy(self)
        smaller._trained = Trained(self._model().quantize(to), as_json(device_options(self)))
        return smaller

    def export_onnx(self, path: Path, *, separate_weights: bool = False) -> None:
        """Writes the model as ONNX, with an input for each column."""
        self._model().export_onnx(path, separate_weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _find_labels(self, y: Any) -> Labels | None:
        return None

    def _settle_task(self, options: dict[str, Any], labels: Labels | None) -> None:
        raise NotImplementedError

    def _add_answers(
        self, table: Table, y: Any, weights: Any, options: dict[str, Any]
    ) -> tuple[Labels | None, list[str]]:
        """Makes y and the weights columns of the table. Returns the labels and the features."""
        target = self.target or getattr(y, "name", None)
        weight = self.weight or "weight"
        if isinstance(y, str):
            y = table.columns.pop(target := table.find(y))
        if isinstance(weights, str):
            weights = table.columns.pop(weight := table.find(weights))
        features = list(table.columns)
        if not features:
            raise BadInputError("X has no column to learn from")
        weights = None if weights is None else _numbers(weights, "sample_weight")
        counted = _counted(weights, y)
        labels = self._find_labels(y if counted is None else label_values(y)[counted])
        target = target if isinstance(target, str) and target.strip() else "target"
        options["target"] = table.add(target, self._target_column(y, labels, counted))
        if weights is not None:
            options["weight"] = table.add(weight, weights)
        if self.missing is None:
            options["missing"] = table.missing_words()
        return labels, features

    @staticmethod
    def _target_column(y: Any, labels: Labels | None, counted: NDArray[np.bool_] | None) -> Any:
        return labels.column(y, counted) if labels else _numbers(y, "y", counted)

    @staticmethod
    def _set_weights(held_out: Table, weights: Any, table: Table, options: dict[str, Any]) -> None:
        """Gives validation rows the training rows' weight column, or else a new one to both."""
        if held_out.paths or (table.paths and not options["weight"]):
            raise InvalidArgumentError("with a path, weights must be in the column `weight` names")
        if not options.get("weight"):
            table.convert()
            first = next(iter(table.columns.values()))
            options["weight"] = table.add("weight", np.ones(len(getattr(first, "codes", first))))
        if isinstance(weights, str):
            weights = held_out.columns.pop(held_out.find(weights))
        held_out.columns[options["weight"]] = _numbers(weights, "sample_weight")

    def _set_target(
        self, table: Table, name: str, y: Any, labels: Labels | None, weight: str | None
    ) -> None:
        """Gives new rows the target column that the model knows."""
        if table.paths:
            if y is not None and (not isinstance(y, str) or y != name):
                raise InvalidArgumentError(f"a file must have its targets in the column {name!r}")
            return
        if y is None or isinstance(y, str):
            y = table.columns.pop(table.find(name if y is None else y))
        # Labels from a file are not known yet while it is trained on.
        as_text = labels is None and isinstance(self, Classifier)
        weights = (
            _numbers(table.columns[weight], weight) if weight and weight in table.columns else None
        )
        table.columns[name] = y if as_text else self._target_column(y, labels, _counted(weights, y))

    def _adopt(
        self, model: _native.Model, labels: Labels | None, frame: tuple[list[str], bool] | None
    ) -> None:
        about = json.loads(model.json())
        in_file = model.features()
        self._features, has_names = frame or (in_file, in_file != positional_names(len(in_file)))
        self._trained = Trained(model, as_json(device_options(self)))
        self._target: str = about["target"]
        if about["classes"] and not labels:
            labels = Labels.of_model(about["classes"], model.labels())
        self._labels = labels
        if self._labels:
            places = {text: index for index, text in enumerate(about["classes"])}
            self._order = [places[text] for text in self._labels.texts]
            self.classes_ = self._labels.classes
        self.config_ = {name.replace("-", "_"): value for name, value in about["config"].items()}
        self.n_features_in_ = len(self._features)
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(self._features, dtype=object)

    def _model(self) -> _native.Model:
        check_is_fitted(self)
        return self._trained.on(as_json(device_options(self)))

    def _reading(self) -> str:
        return as_json(reading_options(self, self._features))

    def _new_rows(self, X: Any) -> Table:
        table = Table.of(X)
        by_name = table.has_names and (
            hasattr(self, "feature_names_in_") or set(self._features) <= set(table.columns)
        )
        if table.columns and not by_name:
            table.name_by_position(self._features, type(self).__name__)
        return table

    def _dict_predictor(self) -> _native.DictPredictor:
        """Kept, since the checks of _model() alone take longer than a row does."""
        parameters = repr((self.backend, self.threads, self.precision, self.missing, self.decimal))
        kept = self._trained.for_dicts if hasattr(self, "_trained") else None
        if kept is None or kept[0] != parameters:
            kept = parameters, _native.DictPredictor(self._model(), self._reading())
            self._trained.for_dicts = kept
        return kept[1]

    def _predict(self, X: Any) -> NDArray[np.float64]:
        if type(X) is dict and (values := self._dict_predictor().predict(X)) is not None:
            return values
        model = self._model()
        table = self._new_rows(X)
        if table.columns:
            table.keep(model.needed_columns())
            table.wrap_single_row(model.multi_valued_columns())
        return model.predict(table.rows(), self._reading())


class Classifier(ClassifierMixin, Estimator):
    """Predicts one of two or more labels.

    Each flag of `weft train --help` is a keyword, with _ for -; what is left as None is chosen from
    the data. `random_state` is another name for `seed`. `verbose` prints what was inferred and each
    epoch; as None it shows a progress bar in a notebook, and nothing elsewhere.
    """

    classes_: NDArray[Any]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A row for each of X's, with a probability for each of `classes_`."""
        probabilities = self._predict(X)
        return probabilities.take(self._order, axis=1)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest of `classes_` for each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _find_labels(self, y: Any) -> Labels:
        return Labels.of_target(y)

    def _settle_task(self, options: dict[str, Any], labels: Labels | None) -> None:
        if str(self.task).lower() == "regression":
            raise InvalidArgumentError("for the task 'regression', use weft.Regressor")
        if labels:
            options.setdefault("task", "binary" if len(labels.classes) == 2 else "multiclass")
        elif self.task is None:
            # A target of ids is binary or multiclass by their count.
            named = options.get("categorical", [])
            named = named.split(",") if isinstance(named, str) else named
            options["categorical"] = [*filter(None, named), options["target"]]


class Regressor(RegressorMixin, Estimator):
    """Predicts a number. Its parameters are those of `weft.Classifier`."""

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row."""
        return self._predict(X)[:, 0]

    def _settle_task(self, options: dict[str, Any], labels: Labels | None) -> None:
        if options.setdefault("task", "regression").lower() != "regression":
            raise InvalidArgumentError(f"for the task {self.task!r}, use weft.Classifier")


def load(
    path: Path, *, backend: str | None = None, threads: int | None = None
) -> Classifier | Regressor:
    """Opens a model file from `save`, `weft train` or the C API, as a fitted estimator."""
    device: dict[str, Any] = {"backend": backend, "threads": threads}
    model = _native.load(Table.of(path).paths[0], as_json(device))
    about = json.loads(model.json())
    kind = Classifier if about["classes"] else Regressor
    estimator = kind(**stored_parameters(about["config"]), **device)
    estimator._adopt(model, None, None)
    estimator.history_, estimator.notes_ = [], []
    return estimator
