"""What every estimator does with its trained model."""

import copy
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path as FilePath
from typing import Any, Generic, TypeVar, cast

from sklearn.utils.validation import check_is_fitted

from weft._parameters import Path, device_options
from weft._peers import refuse_unknown
from weft.lib import _native

Kind = TypeVar("Kind", _native.Model, _native.Recommender)
Own = TypeVar("Own", bound="Served[Any]")


@contextmanager
def as_file(model: _native.Model | _native.Recommender | bytes) -> Iterator[FilePath]:
    with tempfile.TemporaryDirectory() as folder:
        path = FilePath(folder, "model")
        if isinstance(model, bytes):
            path.write_bytes(model)
        else:
            model.save(path)
        yield path


class Trained:
    """Pickled as the bytes of its model file. It opens a device only when it is first used."""

    def __init__(
        self, model: _native.Model | _native.Recommender | bytes, device: str = ""
    ) -> None:
        self._model = model
        self._device = device
        self._lock = threading.Lock()
        self.derived: Any = None  # What the estimator has made of the model, and keeps.
        self.importances: Any = None

    def on(self, device: str) -> _native.Model | _native.Recommender:
        """`device` holds the options that choose one, as JSON."""
        with self._lock:
            if isinstance(self._model, bytes) or device != self._device:
                with as_file(self._model) as path:
                    self._model, self._device = _native.load(path, device), device
            return self._model

    def __reduce__(self) -> tuple[type["Trained"], tuple[bytes]]:
        with self._lock, as_file(self._model) as path:
            return Trained, (path.read_bytes(),)


class Served(Generic[Kind]):
    """`_trained` is replaced whole, so other threads may use the model during `partial_fit`."""

    _trained: Trained
    history_: list[dict[str, float]]
    notes_: list[str]
    config_: dict[str, Any]

    def set_params(self: Own, **params: Any) -> Own:
        """Sets parameters, as in scikit-learn."""
        estimator: Any = super()
        names = (name.partition("__")[0] for name in params)
        refuse_unknown(self, names, estimator.get_params(deep=False), type(self).__name__)
        return cast(Own, estimator.set_params(**params))

    def save(self, path: Path) -> None:
        """Writes the model file that `weft.load`, the command and the C API read."""
        self._model().save(path)

    def quantize(self: Own, to: str = "int8") -> Own:
        """A copy for serving, whose tables are "int8", with a scale for each row, or "fp16"."""
        smaller = copy.copy(self)
        smaller._trained = Trained(self._model().quantize(to), device_options(self))
        return smaller

    def _fitted(self) -> Trained:
        check_is_fitted(self)
        if isinstance(stored := self.__dict__["_trained"], bytes):  # In a Recommender's old pickle.
            self._trained = Trained(stored)
        return self._trained

    def _model(self) -> Kind:
        return cast(Kind, self._fitted().on(device_options(self)))
