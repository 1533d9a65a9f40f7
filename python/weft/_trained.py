"""A trained model that can be pickled, and moved to another device."""

import tempfile
import threading
from pathlib import Path

from weft.lib import _native


class Trained:
    """Pickled as the bytes of its model file. It opens a device only when it is first used."""

    def __init__(self, model: _native.Model | bytes, device: str = "") -> None:
        self._model = model
        self._device = device
        self._lock = threading.Lock()
        # The parameters that it was made for, and what predicts single rows with them.
        self.for_dicts: tuple[str, _native.DictPredictor] | None = None

    def on(self, device: str) -> _native.Model:
        """`device` holds the options that choose one, as JSON."""
        with self._lock:
            if isinstance(self._model, bytes) or device != self._device:
                with tempfile.TemporaryDirectory() as folder:
                    path = Path(folder, "model")
                    path.write_bytes(self._file_bytes())
                    self._model, self._device = _native.load(path, device), device
                self.for_dicts = None
            return self._model

    def _file_bytes(self) -> bytes:
        if isinstance(self._model, bytes):
            return self._model
        with tempfile.TemporaryDirectory() as folder:
            self._model.save(Path(folder, "model"))
            return Path(folder, "model").read_bytes()

    def __reduce__(self) -> tuple[type["Trained"], tuple[bytes]]:
        with self._lock:
            return Trained, (self._file_bytes(),)
