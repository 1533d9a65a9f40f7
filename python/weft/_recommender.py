"""The best items for each user."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from weft._columns import text_of
from weft._errors import BadInputError, InvalidArgumentError
from weft._insight import Embeddings
from weft._parameters import READING, Path, RankingParameters, as_json, config_of, device_options
from weft._progress import Progress
from weft._table import Table
from weft._trained import Served, Trained, as_file
from weft.lib import _native


class Recommendations(NamedTuple):
    """Row i of `items` and of `scores` is for `users[i]`, best first.

    Ids are integers if all of a column's are, and otherwise text. Where no item is left, the score
    is NaN and the item is -1 or None.
    """

    users: NDArray[Any]
    items: NDArray[Any]
    scores: NDArray[np.float32]

    def columns(self) -> dict[str, NDArray[Any]]:
        """What `weft recommend` writes, for a data frame."""
        row, place = np.nonzero(~np.isnan(self.scores))
        return {
            "user": self.users[row],
            "rank": place + 1,
            "item": self.items[row, place],
            "score": self.scores[row, place],
        }


def _as_ids(texts: list[str]) -> NDArray[Any]:
    try:
        numbers = np.array([int(text) for text in texts], np.int64)
    except (ValueError, OverflowError):
        return np.array(texts, object)
    return numbers if list(map(str, numbers.tolist())) == texts else np.array(texts, object)


def _id_texts(ids: Any, column: str) -> list[str]:
    """One id, a sequence of them, or a frame or dict that has them in `column`."""
    if isinstance(ids, Mapping) or hasattr(ids, "columns"):
        names = list(getattr(ids, "column_names", getattr(ids, "columns", ids)))
        if column not in names and len(names) != 1:
            raise InvalidArgumentError(f"the ids need a column {column!r}, and have {names}")
        ids = ids[column if column in names else names[0]]
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(ids, method):
            ids = getattr(ids, method)()
    values = list(ids)
    if any(isinstance(value, list | tuple | set | dict | np.ndarray) for value in values):
        raise InvalidArgumentError(f"the ids of {column!r} must be one flat sequence")
    return ["" if value is None else text_of(value) for value in values]


def _stored_cells(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Rows, columns and values, without the zeros."""
    cells = matrix.tocoo()
    kept = cells.data != 0
    return cells.row[kept], cells.col[kept], cells.data[kept].astype(np.float64)


class Recommender(Served[_native.Recommender], RankingParameters):
    """Learns from a log of users' interactions with items, and finds each user's best items."""

    items_: NDArray[Any]

    def fit(self, X: Any, y: None = None, *, users: Any = None, items: Any = None) -> "Recommender":
        """Trains a new model.

        X is a data frame, a dict of columns, a path, or a SciPy sparse matrix of users × items
        whose values are weights. `users` and `items` are frames or paths with a row for each id.
        """
        return self._train(X, y, users, items, {})

    def partial_fit(
        self, X: Any, y: None = None, *, users: Any = None, items: Any = None
    ) -> "Recommender":
        """Warm start: continues the fitted model on a newer log, as --from does."""
        if not hasattr(self, "_trained"):
            return self.fit(X, y, users=users, items=items)
        with as_file(self._model()) as earlier:
            return self._train(X, y, users, items, {"from": earlier})

    def recommend(
        self,
        users: Any = None,
        top: int = 10,
        *,
        history: Any = None,
        keep_seen: bool = False,
        only: Any = None,
    ) -> Recommendations:
        """The best items for all users, or for the ids in `users`.

        `history` is one person's items, oldest first, or a sparse matrix with a row for each
        person. Without `users` they are new people. `only` lists the items to choose among.
        """
        trained, config = self._fitted(), self.config_
        model = cast(_native.Recommender, trained.on(device_options(self)))
        histories: list[list[str]] = []
        if issparse(history):
            histories = [[] for _ in range(history.shape[0])]
            for row, column in zip(*_stored_cells(history)[:2], strict=True):
                histories[row].append(str(column))
        elif history is not None:
            histories = [_id_texts(history, config["item"])]
        if users is not None:
            names = _id_texts(users, config["user"])
        else:
            names = model.ids(config["user"]) if history is None else [""] * len(histories)
        if history is not None and len(names) != len(histories):
            raise InvalidArgumentError(f"{len(names)} users have {len(histories)} histories")
        places, scores = model.recommend(names, histories, *self._choice(top, keep_seen, only))
        if trained.derived is None:  # The items, and then what stands for none.
            items = _as_ids(model.ids(config["item"]))
            lacking = np.array([None if items.dtype == object else -1], items.dtype)
            trained.derived = np.append(items, lacking)
        return Recommendations(_as_ids(names), trained.derived[places], scores)

    def evaluate(
        self, X: Any, top: int = 10, *, keep_seen: bool = False, only: Any = None
    ) -> dict[str, Any]:
        """What `weft eval --json` prints, for a later log."""
        model = self._model()
        options = as_json({name: getattr(self, name) for name in READING})
        rows = self._log(X, dict(self.config_), is_test=True).rows()
        return dict(json.loads(model.evaluate(rows, options, *self._choice(top, keep_seen, only))))

    def score(self, X: Any, y: None = None) -> float:
        """NDCG@10."""
        return float(self.evaluate(X)["ndcg"])

    def embeddings(self, column: str) -> Embeddings:
        """The users' or the items' vectors, whose dot products are the scores."""
        return Embeddings(*self._model().embeddings(column))

    def export_onnx(self, path: Path, top: int = 10, *, separate_weights: bool = False) -> None:
        """Writes the model as ONNX, from users and histories to their `top` items."""
        self._model().export_onnx(path, top, separate_weights)

    def _choice(self, top: int, keep_seen: bool, only: Any) -> tuple[int, bool, list[str] | None]:
        if top < 1:
            raise InvalidArgumentError(f"`top` must be at least 1, not {top}")
        items = None if only is None else _id_texts(only, self.config_["item"])
        return int(top), bool(keep_seen), items

    @staticmethod
    def _log(X: Any, options: dict[str, Any], is_test: bool = False) -> Table:
        if issparse(X):
            if X.ndim != 2:
                raise BadInputError("a sparse X must have a row for each user")
            options["weight"] = options.get("weight") or "weight"
            names = options["user"], options["item"], options["weight"]
            return Table.of(dict(zip(names, _stored_cells(X), strict=True)))
        table = Table.of(X)
        if table.columns and not table.has_names:
            table.name_by_position([options["user"], options["item"]], "Recommender")
        elif table.columns:
            keys = ["user", "item"] if is_test else ["user", "item", "weight", "split_by"]
            if is_test and options.get("weight") in table.columns:
                keys.append("weight")
            table.keep(filter(None, map(options.get, keys)))
        return table

    def _train(
        self, X: Any, y: None, users: Any, items: Any, more: dict[str, Any]
    ) -> "Recommender":
        if y is not None:
            raise InvalidArgumentError("a log needs no y; name a column of weights with `weight`")
        options = {name: value for name, value in self.get_params().items() if name != "verbose"}
        options |= {"task": "ranking"} | more
        if more and not issparse(X) and not self.weight:
            options["weight"] = self.config_.get("weight")
        table = self._log(X, options)
        users, items = (None if side is None else Table.of(side).rows() for side in (users, items))
        progress = Progress(self.verbose)
        model = _native.train_recommender(table.rows(), users, items, as_json(options), progress)
        self._adopt(model)
        self.history_, self.notes_ = progress.history, progress.notes
        return self

    def _adopt(self, model: _native.Recommender) -> None:
        self._trained, self.config_ = Trained(model, device_options(self)), config_of(model)
        self.items_ = _as_ids(model.ids(self.config_["item"]))
