"""Which devices there are, and how fast they are."""

import json
from typing import Any

import numpy as np

from weft._table import Table
from weft.lib import _native


def devices() -> list[dict[str, Any]]:
    """A record for each device. Its "id" is what the `backend` parameter takes."""
    keys = "id", "backend", "name", "driver", "gpu", "memory_bytes"
    return [dict(zip(keys, device, strict=True)) for device in _native.devices()]


def flag_value(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{column}={entry}" for column, entry in value.items()]
    if np.iterable(value) and not isinstance(value, str):
        return _native.joined_list(list(map(str, value)))
    return str(value)


def bench(data: Any = None, **flags: Any) -> list[dict[str, Any]]:
    """Runs `weft bench`, and returns a record for each result, ready for `pandas.DataFrame`.

    Keywords are its flags, as in `bench(workload="wide", batch_size=[128, 1024])`. With `data`, a
    path or a frame, and a `target`, it measures those rows in place of the workloads.
    """
    settings = [
        ("backends" if name == "backend" else name, flag_value(value))
        for name, value in flags.items()
        if value is not None
    ]
    rows = None if data is None else Table.of(data).rows()
    results: list[dict[str, Any]] = json.loads(_native.bench(rows, settings))["results"]
    return results
