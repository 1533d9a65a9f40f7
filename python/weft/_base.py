"""What the estimators share: fitting, and the way of new rows to a model."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from weft import _parameters as parameters
from weft._errors import BadInputError, InvalidArgumentError
from weft._labels import Labels, label_values
from weft._parameters import Parameters, Path, as_json, device_options, train_options
from weft._peers import naming_unknown
from weft._progress import Callback, Progress
from weft._table import Table, positional_names
from weft._targets import (
    Head,
    as_label_lists,
    check_classes,
    checked_numbers,
    class_entries,
    counted_rows,
    heads_of,
    holds_lists,
    names_in,
    set_weights,
    several_targets,
    target_column,
    target_names,
    threshold_entries,
)
from weft._trained import Served, Trained, as_file
from weft.lib import _native

Fitted = TypeVar("Fitted", bound="Estimator")


class Job(NamedTuple):
    """What the library needs for a training, and what the estimator needs to adopt its model."""

    rows: _native.Rows
    validation: _native.Rows | None
    options: dict[str, Any]
    labels: Labels | None
    frame: tuple[list[str], bool] | None


def _only_set(eval_set: Any) -> Any:
    if not isinstance(eval_set, list):
        return eval_set
    if all(isinstance(path, str | os.PathLike) for path in eval_set):
        return eval_set or None
    if len(eval_set) > 1:
        raise InvalidArgumentError(
            "`eval_set` is a pair (X, y), or a list of one: the rows that stop the training."
            " `history_` has the training loss too, and `evaluate` scores any other rows"
        )
    return eval_set[0]


class Estimator(Served[_native.Model], Parameters):
    """What Classifier, Regressor and MultiTarget share."""

    _has_classes = False
    _takes_any_target = False

    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    @naming_unknown
    def fit(
        self: Fitted,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        *,
        eval_set: Any = None,
        callback: Callback | None = None,
    ) -> Fitted:
        """Trains a new model.

        X is a data frame, a dict of columns, a matrix, a path or a list of paths. y and
        sample_weight hold a value for each row, or name a column of X. For several targets, y is a
        frame, a dict, a matrix or a list of names. validation_data is (X, y), (X, y,
        sample_weight), or an X that has the target column; it replaces the `validation` parameter.
        eval_set is the same, or a list of one such. callback gets each epoch's record of
        `history_`, and ends that network's training by returning True.
        """
        if eval_set is not None:
            if validation_data is not None:
                raise InvalidArgumentError("`eval_set` is another name for `validation_data`")
            validation_data = _only_set(eval_set)
        job = self._prepare(X, y, sample_weight, validation_data)
        self._train(job, callback)
        self._fitted_with = train_options(self, self._features)
        return self

    def partial_fit(
        self: Fitted,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        classes: Any = None,
        callback: Callback | None = None,
    ) -> Fitted:
        """Warm-starts from the fitted model on new rows, as `weft train --from` does; or else fits.

        The columns and the network stay the model's. Of the training parameters, those that were
        changed since `fit` count. The first rows must have each of the `classes`.
        """
        if not hasattr(self, "_trained"):
            check_classes(y, classes)
            return self.fit(X, y, sample_weight, callback=callback)
        table, _ = self._with_answers(X, y)
        if sample_weight is not None and sample_weight is not self.weight:
            weight = self.config_.get("weight")
            if not weight or table.paths:
                raise InvalidArgumentError(
                    "sample_weight needs rows in memory, and a model that was fitted with weights"
                )
            if not isinstance(sample_weight, str):
                table.columns.pop(weight, None)
                table.add(weight, sample_weight)
        before = getattr(self, "_fitted_with", {})
        options = parameters.warm_start_options(self, before, self._features)
        frame = self._features, hasattr(self, "feature_names_in_")
        with as_file(self._model()) as options["from"]:
            self._train(Job(table.rows(), None, options, self._lone_labels(), frame), callback)
        return self

    def export_onnx(
        self,
        path: Path,
        *,
        separate_weights: bool = False,
        threshold: float | Mapping[str, float] | None = None,
    ) -> None:
        """Writes the model as ONNX, with an input for each column."""
        self._model().export_onnx(path, separate_weights, threshold_entries(threshold))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _settle_task(self, options: dict[str, Any], labels: Labels | None, ids: list[str]) -> None:
        """`ids` are the targets that hold one value in a row."""
        raise NotImplementedError

    def _train(self, job: Job, callback: Callback | None) -> None:
        progress = Progress(self.verbose, callback)
        model = _native.train(job.rows, job.validation, as_json(job.options), progress)
        self._adopt(model, job.labels, job.frame)
        self.history_, self.notes_ = progress.history, progress.notes

    def _prepare(self, X: Any, y: Any, weights: Any, validation_data: Any) -> Job:
        table = Table.of(X)
        options = train_options(self, None if table.paths else list(table.columns))
        y = self.target if y is None else y
        weights = self.weight if weights is None else weights
        if y is None:
            raise InvalidArgumentError(
                f"{type(self).__name__} requires y to be passed, but the target y is None; give"
                " its values, or the name of its column"
            )
        labels = None
        features: list[str] = []
        if table.paths:
            names = target_names(y, table)
            if names is None or not isinstance(weights, str | None):
                raise InvalidArgumentError("with a path, y and sample_weight name its columns")
            options |= {"target": names, "weight": weights}
            ids = names
        else:
            names, labels, features = self._add_answers(table, y, weights, options)
            ids = [name for name in names if not holds_lists(table.columns[name])]
        self._settle_task(options, labels, ids)
        for name in {"positive", "class_weight"} & set(options):
            options[name] = class_entries(name, options[name], labels)
        validation = None
        if validation_data is not None:
            pair = isinstance(validation_data, tuple)
            held_out = Table.of(validation_data[0] if pair else validation_data)
            by_name = held_out.has_names and table.has_names
            if held_out.columns and not table.paths and not by_name:
                held_out.name_by_position(features, type(self).__name__)
            answers, weights = (*validation_data[1:], None, None)[:2] if pair else (None, None)
            if weights is not None:
                set_weights(held_out, weights, table, options)
            self._set_targets(held_out, names, answers, labels, options.get("weight"))
            validation = held_out.rows(names_in(options.get("ignore")))
        frame = None if table.paths else (features, table.has_names)
        return Job(table.rows(names_in(options.get("ignore"))), validation, options, labels, frame)

    def _add_answers(
        self, table: Table, y: Any, weights: Any, options: dict[str, Any]
    ) -> tuple[list[str], Labels | None, list[str]]:
        """Makes y and the weights columns of the table. Returns targets, labels and features."""
        weight = self.weight or "weight"
        if names := target_names(y, table):
            answers = {found: table.columns.pop(found) for found in list(map(table.find, names))}
        else:
            name = self.target or getattr(y, "name", None)
            name = name if isinstance(name, str) and name.strip() else "target"
            y = as_label_lists(y) if self.task == "multilabel" else y
            answers = several_targets(y) or {name: y}
        if isinstance(weights, str):
            weights = table.columns.pop(weight := table.find(weights))
        features = list(table.columns)
        if not features:
            raise BadInputError("X has no column to learn from")
        weights = None if weights is None else checked_numbers(weights, "sample_weight")
        labels = None
        first, y = next(iter(answers.items()))
        if len(answers) == 1 and self._checks_itself(first, y):
            counted = counted_rows(weights, y)
            if self._has_classes:
                labels = Labels.of_target(y if counted is None else label_values(y)[counted])
            answers = dict.fromkeys(answers, target_column(y, labels, counted))
        targets = [table.add(name, values) for name, values in answers.items()]
        options["target"] = targets
        if weights is not None:
            options["weight"] = table.add(weight, weights)
        return targets, labels, features

    def _checks_itself(self, name: str, y: Any) -> bool:
        """Whether a lone target is held to scikit-learn's rules, and not just to the library's."""
        is_named = self.task == "multilabel" or name in names_in(self.multi_valued)
        is_multilabel = self._has_classes and (is_named or holds_lists(y))
        return not (self._takes_any_target or is_multilabel)

    def _set_targets(
        self, table: Table, names: list[str], y: Any, labels: Labels | None, weight: str | None
    ) -> None:
        """Gives new rows the target columns that the model knows."""
        given = names if y is None else target_names(y, table)
        if table.paths:
            if ",".join(given or ()) != ",".join(names):
                raise InvalidArgumentError(
                    f"a file must have its targets in the column {','.join(names)!r}"
                )
            return
        if given is None:
            y = as_label_lists(y) if len(names) == 1 and self._has_classes and not labels else y
            answers = several_targets(y) or {names[0]: y}
        else:
            answers = {name: table.columns.pop(table.find(name)) for name in given}
        if len(answers) != len(names):
            raise BadInputError(f"y has {len(answers)} targets, and the model has {len(names)}")
        if set(answers) != set(names):
            answers = dict(zip(names, answers.values(), strict=True))
        y = answers[names[0]]
        # Labels from a file are not known yet while it is trained on.
        if (
            len(names) == 1
            and (labels or not self._has_classes)
            and self._checks_itself(names[0], y)
        ):
            has_weights = weight and weight in table.columns
            weights = (
                checked_numbers(table.columns[weight], weight) if weight and has_weights else None
            )
            answers[names[0]] = target_column(y, labels, counted_rows(weights, y))
        table.columns |= answers

    def _with_answers(self, X: Any, y: Any, by: Any = None) -> tuple[Table, str]:
        """New rows with their targets, and the name of the column to group them by."""
        table = self._new_rows(X)
        names, weight = [head.name for head in self._all_heads()], self.config_.get("weight")
        if table.paths and not isinstance(by, str | None):
            raise InvalidArgumentError("with a path, `by` names one of its columns")
        if table.columns and by is not None:
            by = table.find(by) if isinstance(by, str) else table.add("group", by)
        self._set_targets(table, names, y, self._lone_labels(), weight)
        if table.columns:
            others = [name for name in (weight, by) if name in table.columns]
            table.keep([*self._model().needed_columns(), *names, *others])
        return table, by or ""

    def _adopt(
        self, model: _native.Model, labels: Labels | None, frame: tuple[list[str], bool] | None
    ) -> None:
        """Other threads may predict meanwhile: after partial_fit, old and new attributes agree."""
        about = json.loads(model.json())
        in_file = model.features()
        self._features, has_names = frame or (in_file, in_file != positional_names(len(in_file)))
        self._trained = Trained(model, device_options(self))
        self._heads = heads_of(about, model, labels)
        classes = {head.name: head.labels.classes for head in self._heads if head.labels}
        if self._takes_any_target:
            self.classes_: Any = classes
        elif classes:
            self.classes_ = list(classes.values()) if len(classes) > 1 else classes[about["target"]]
        self.config_ = parameters.config_of(model)
        self.n_features_in_ = len(self._features)
        if has_names:
            self.feature_names_in_ = np.array(self._features, dtype=object)
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _all_heads(self) -> list[Head]:
        if not hasattr(self, "_heads"):  # As in a pickle of the first releases.
            model = self._model()
            self._heads = heads_of(json.loads(model.json()), model, self.__dict__["_labels"])
        return self._heads

    def _lone_labels(self) -> Labels | None:
        first, *others = self._all_heads()
        return None if others or first.task == "multilabel" else first.labels

    def _reading(self) -> str:
        return as_json(parameters.reading_options(self, self._features))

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
        key = repr((self.backend, self.threads, self.precision, self.missing, self.decimal))
        trained = self.__dict__.get("_trained") or self._fitted()
        kept: tuple[str, _native.DictPredictor] | None = trained.derived
        if kept is None or kept[0] != key:
            kept = trained.derived = key, _native.DictPredictor(self._model(), self._reading())
        return kept[1]

    def _inputs(self, X: Any) -> Table:
        model = self._model()
        table = self._new_rows(X)
        if table.columns:
            table.keep(model.needed_columns())
            table.wrap_single_row(model.multi_valued_columns())
        return table

    def _predict(self, X: Any) -> NDArray[np.float64]:
        if type(X) is dict and (values := self._dict_predictor().predict(X)) is not None:
            return values
        return self._model().predict(self._inputs(X).rows(), self._reading())

    def _choose(self, X: Any, threshold: Any) -> dict[str, NDArray[Any]]:
        predictions, heads = self._predict(X), self._all_heads()
        decisions = self._model().decide(predictions, threshold_entries(threshold))
        return {head.name: head.choose(decisions) for head in heads}
