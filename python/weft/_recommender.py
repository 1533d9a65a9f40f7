"""The best items for each user."""

import copy
import json
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from weft._columns import text_of
from weft._errors import BadInputError, InvalidArgumentError
from weft._insight import Embeddings, Neighbor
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


def _names(frame: Any) -> list[Any]:
    """The columns of a frame or dict, and none for anything else."""
    if not isinstance(frame, Mapping) and not hasattr(frame, "columns"):
        return []
    return list(getattr(frame, "column_names", getattr(frame, "columns", frame)))


def _id_texts(ids: Any, column: str) -> list[str]:
    """One id, a sequence of them, or a frame or dict that has them in `column`."""
    if isinstance(ids, Mapping) or hasattr(ids, "columns"):
        names = _names(ids)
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
        exclude: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
        histories: Any = None,
        candidates: Any = None,
    ) -> Recommendations:
        """The best items for all users, or for the ids in `users`.

        `history` is one person's items, oldest first, or a sparse matrix with a row for each
        person. Without `users` they are new people. `histories` is a log of many people's items,
        and `candidates` a log of what each may get; without `users`, their users are served.

        `only` lists the items to choose among. `exclude` lists items for no one, or is a log of
        what each user must not get. `where` holds conditions on the items' side columns, such as
        "price<20" or "genre=drama,comedy", and `items` gives newer columns for them.
        """
        trained, config = self._fitted(), self.config_
        model = self._with_items(cast(_native.Recommender, trained.on(device_options(self))), items)
        lists: list[list[str]] = []
        if issparse(history):
            lists = [[] for _ in range(history.shape[0])]
            for row, column in zip(*_stored_cells(history)[:2], strict=True):
                lists[row].append(str(column))
        elif history is not None:
            if (
                config["user"] in _names(history)
                and len(set(_id_texts(history, config["user"]))) > 1
            ):
                raise InvalidArgumentError("`history` is one person's; pass a log as `histories`")
            lists = [_id_texts(history, config["item"])]
        names = None if history is None else [""] * len(lists)
        if users is not None:
            names = _id_texts(users, config["user"])
            if history is not None and len(names) != len(lists):
                raise InvalidArgumentError(f"{len(names)} users have {len(lists)} histories")
        is_log = (
            issparse(exclude) or isinstance(exclude, PathLike) or config["user"] in _names(exclude)
        )
        rules = self._rules(top, keep_seen, only, None if is_log else exclude, where)
        logs = [
            None if log is None else self._log(log, dict(config), is_test=True).rows()
            for log in (histories, candidates, exclude if is_log else None)
        ]
        names, places, scores = model.recommend(names, lists, rules, logs, self._reading())
        if trained.derived is None:  # The items, and then what stands for none.
            known = _as_ids(model.ids(config["item"]))
            lacking = np.array([None if known.dtype == object else -1], known.dtype)
            trained.derived = np.append(known, lacking)
        return Recommendations(_as_ids(names), trained.derived[places], scores)

    def neighbors(
        self,
        column: str,
        id: Any,
        count: int = 10,
        *,
        only: Any = None,
        exclude: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
    ) -> list[Neighbor]:
        """The users or items nearest to `id`, nearest first. The rules are those of `recommend`."""
        rules = self._rules(count, False, only, exclude, where, "count")
        nearest = self._with_items(self._model(), items).neighbors(column, text_of(id), rules)
        return [Neighbor(*pair) for pair in nearest]

    def edit(
        self, *, retire: Any = (), restore: Any = (), erase: Any = (), histories: bool = True
    ) -> "Recommender":
        """A copy that never offers the items of `retire`, offers those of `restore` again, and
        holds nothing of the users of `erase`. `histories=False` erases every user, for sharing.
        """
        user, item = self.config_["user"], self.config_["item"]
        ids = _id_texts(retire, item), _id_texts(restore, item), _id_texts(erase, user)
        edited = copy.copy(self)
        edited._adopt(self._model().edit(*ids, bool(histories)))
        # They may quote users' ids and side columns.
        edited.notes_ = []
        return edited

    def evaluate(
        self,
        X: Any,
        top: int = 10,
        *,
        keep_seen: bool = False,
        only: Any = None,
        where: str | Sequence[str] = (),
        items: Any = None,
    ) -> dict[str, Any]:
        """What `weft eval --json` prints, for a later log."""
        model = self._with_items(self._model(), items)
        rows = self._log(X, dict(self.config_), is_test=True).rows()
        rules = self._rules(top, keep_seen, only, None, where)
        return dict(json.loads(model.evaluate(rows, self._reading(), rules)))

    def score(self, X: Any, y: None = None) -> float:
        """NDCG@10."""
        return float(self.evaluate(X)["ndcg"])

    def embeddings(self, column: str) -> Embeddings:
        """The users' or the items' vectors, whose dot products are the scores before any trend."""
        return Embeddings(*self._model().embeddings(column))

    def export_onnx(self, path: Path, top: int = 10, *, separate_weights: bool = False) -> None:
        """Writes the model as ONNX, from users and histories to their `top` items."""
        self._model().export_onnx(path, top, separate_weights)

    def _rules(
        self,
        top: int,
        keep_seen: bool,
        only: Any,
        exclude: Any,
        where: str | Sequence[str],
        top_name: str = "top",
    ) -> _native.RecommendOptions:
        if top < 1:
            raise InvalidArgumentError(f"`{top_name}` must be at least 1, not {top}")
        conditions = [where] if isinstance(where, str) else where
        if isinstance(where, Mapping) or not all(isinstance(each, str) for each in conditions):
            raise InvalidArgumentError('`where` takes conditions as text, such as "price<20"')
        item = self.config_["item"]
        return _native.RecommendOptions(
            int(top),
            bool(keep_seen),
            None if only is None else _id_texts(only, item),
            [] if exclude is None else _id_texts(exclude, item),
            list(conditions),
        )

    def _reading(self) -> str:
        return as_json({name: getattr(self, name) for name in READING})

    def _with_items(self, model: _native.Recommender, items: Any) -> _native.Recommender:
        if items is None:
            return model
        return model.with_item_columns(Table.of(items).rows(), self._reading())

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
            if is_test:
                keys += [key for key in ("weight", "split_by") if options.get(key) in table.columns]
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
