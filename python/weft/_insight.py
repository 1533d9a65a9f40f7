"""The methods of a fitted estimator that say how good it is, and why."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weft._base import Estimator
from weft._columns import text_of
from weft._errors import InvalidArgumentError
from weft._parameters import Path, count_of
from weft.lib import _native


class Embeddings(NamedTuple):
    """Row i of `vectors` belongs to `ids[i]`."""

    ids: list[str]
    vectors: NDArray[np.float32]


class Importance(NamedTuple):
    """How much the loss rises when `column` is permuted, and the standard deviation of that."""

    column: str
    importance: float
    spread: float


class WordEffect(NamedTuple):
    """A prediction, less what it would be if the text lacked `word`."""

    word: str
    effect: float


class Neighbor(NamedTuple):
    """An id, and the cosine of its vector with the one asked about."""

    id: str
    similarity: float


class Explanation(NamedTuple):
    """`base + shares.sum(axis=-1)` is the prediction, and the last axis of `shares` is `columns`.

    Where a row has one value, a regression's or the positive class's probability, `base` is a
    number and `shares` a matrix. Otherwise both have an axis more, which `outputs` names.
    """

    base: Any
    shares: NDArray[np.float64]
    columns: list[str]
    outputs: list[str]


def history_of(model: _native.Model) -> list[dict[str, float]]:
    """What a model's file keeps of `history_`."""
    return [
        {
            "member": number,
            **dict(zip(("epoch", "train_loss", "validation_loss"), epoch, strict=False)),
        }
        for number, member in enumerate(json.loads(model.json())["members"], 1)
        for epoch in member.get("history", [])
    ]


class Insight(Estimator):
    """What Classifier, Regressor and MultiTarget can tell of their model."""

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """For each column of X, its share in how much the predictions change when it is permuted.

        They add up to 1. They come from a few synthetic rows in the model, so they are rough, and
        may miss a column that is rarely set; `importance` measures on your rows.
        """
        trained = self._fitted()
        if trained.importances is None:
            model = self._model()
            columns = map(str.strip, model.needed_columns())
            shares = dict(zip(columns, model.prediction_changes(), strict=True))
            trained.importances = [shares.get(name.strip(), 0.0) for name in self._features]
        return np.array(trained.importances)

    @property
    def best_epoch_(self) -> int | None:
        """The epoch with the best validation score, from 1; None without validation rows."""
        return json.loads(self._model().json())["members"][0]["best_epoch"] or None

    best_iteration_ = best_epoch_

    def evaluate(
        self, X: Any, y: Any = None, *, by: Any = None, report: Path | None = None
    ) -> dict[str, Any]:
        """The metrics of `weft eval`, and as `baseline_NAME` those of the best constant.

        Without y, X must have the target column. `by` names a column, or holds a value for each
        row; "groups" then has the same metrics for each value. `report` is a path for an HTML page.
        """
        model = self._model()
        table, by_name = self._with_answers(X, y, by)
        return model.evaluate(table.rows(), self._reading(), by_name, report or "")

    def importance(
        self, X: Any, y: Any = None, *, rows: int = 20000, repeats: int = 5, seed: int = 0
    ) -> list[Importance]:
        """Permutes each input column among at most `rows` rows. The most important comes first."""
        model = self._model()
        counts = count_of("rows", rows), count_of("repeats", repeats), count_of("seed", seed)
        found = model.importance(self._with_answers(X, y)[0].rows(), self._reading(), *counts)
        return [Importance(*record) for record in found]

    def explain(self, X: Any, *, background: Any = None, evaluations: int = 1024) -> Explanation:
        """Each input column's SHAP value in each prediction, as `weft predict --explain`.

        The base is the mean prediction for the model's synthetic rows, or for at most 32 rows of
        `background`. The values are exact if `evaluations` passes through the network are enough
        for each subset of the columns and each such row, and are sampled if not.
        """
        model = self._model()
        others = None if background is None else self._inputs(background).rows()
        base, flat = model.explain(
            self._inputs(X).rows(), self._reading(), others, count_of("evaluations", evaluations)
        )
        columns, names = model.needed_columns(), model.prediction_names()
        places = [
            place
            for head in self._all_heads()
            for place in ([max(head.places)] if head.task == "binary" else head.places)
        ]
        chosen = places[0] if len(places) == 1 else places
        shares = flat.reshape(-1, len(base), len(columns))[:, chosen]
        return Explanation(np.array(base)[chosen], shares, columns, [names[i] for i in places])

    def explain_words(
        self, X: Any, *, count: int = 5, output: str | None = None
    ) -> dict[str, list[list[WordEffect]]]:
        """For each column of text and each row, the words that move the prediction most.

        That is the first target's value, its positive class or its likeliest one, unless `output`
        names another of `explain`'s outputs.
        """
        model, head = self._model(), self._all_heads()[0]
        names = model.prediction_names()
        if output is not None and output not in names:
            raise InvalidArgumentError(f"`output` must be one of {names}, not {output!r}")
        places = list(head.places) if head.task == "multiclass" else [min(head.places)]
        if output is not None or head.task == "binary":
            places = [max(head.places) if output is None else names.index(output)]
        found = model.explain_words(
            self._inputs(X).rows(), self._reading(), places, count_of("count", count)
        )
        return {
            column: [[WordEffect(*pair) for pair in row] for row in rows] for column, rows in found
        }

    def embeddings(self, column: str | int) -> Embeddings:
        """The vectors of a column's ids. An ensemble gives those of its first member."""
        model = self._model()
        return Embeddings(
            *model.embeddings(column if isinstance(column, str) else self._features[column])
        )

    def neighbors(self, column: str | int, id: Any, count: int = 10) -> list[Neighbor]:
        """The ids of a column whose vectors are nearest to that of `id`, nearest first."""
        model = self._model()
        name = column if isinstance(column, str) else self._features[column]
        nearest = model.neighbors(name, text_of(id), count_of("count", count))
        return [Neighbor(*pair) for pair in nearest]

    def plot_history(self, ax: Any = None) -> Any:
        """Draws each epoch's training and validation loss with Matplotlib, and returns the axes."""
        self._model()
        if not self.history_:
            raise InvalidArgumentError("the model has no record of its epochs")
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots()[1]
        for member in sorted({epoch["member"] for epoch in self.history_}):
            for color, name in (("C0", "train"), ("C1", "validation")):
                key = f"{name}_loss"
                own = [
                    epoch for epoch in self.history_ if epoch["member"] == member and key in epoch
                ]
                if own:
                    label = name if member == self.history_[0]["member"] else None
                    epochs, losses = [e["epoch"] for e in own], [e[key] for e in own]
                    ax.plot(epochs, losses, color=color, marker=".", label=label)
        ax.set(xlabel="epoch", ylabel="loss")
        ax.locator_params(axis="x", integer=True)
        ax.legend()
        return ax
