"""An exception for each of the library's error codes."""

import re
import sys
import warnings

from weft.lib import _native


class Error(Exception):
    """Any failure that Weft reports."""


class InvalidArgumentError(Error, ValueError):
    """A parameter or a call that cannot be right."""


class UnknownParameterError(InvalidArgumentError, TypeError):
    """A keyword that is not Weft's."""


class BadInputError(Error, ValueError):
    """A file or value whose content cannot be used."""


class FileError(Error, OSError):
    """The system refused a read or a write."""


class UnavailableError(Error, RuntimeError):
    """A backend, device or feature that is not there."""


class OutOfMemoryError(Error, MemoryError):
    """The work does not fit the device."""


class DeviceError(Error, RuntimeError):
    """A driver or vendor library failed."""


class DivergedError(Error, ArithmeticError):
    """The loss or the weights stopped being finite."""


class DataWarning(UserWarning):
    """Rows were skipped, a column or many cells were dropped, or most ids were unseen."""


_BY_CODE = {
    1: InvalidArgumentError,
    2: BadInputError,
    3: FileError,
    4: UnavailableError,
    5: OutOfMemoryError,
    6: DeviceError,
    7: DivergedError,
}


def in_python_terms(message: str) -> str:
    """Writes the flags in a message as parameters: --min-count becomes `min_count`."""

    def parameter(match: re.Match[str]) -> str:
        if match[1] == "no-header":
            return "`header=False`"
        known = any(match[1] == name for name, *_ in _native.options())
        return f"`{match[1].replace('-', '_')}`" if known else match[0]

    return re.sub(r"(?<![^ (])--([a-z][a-z0-9-]*)", parameter, message)


def warn_of(note: str) -> None:
    """Raises the library's note as a warning, if it is one, at the caller's own line."""
    if not note.startswith("warning: "):
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("weft."):
        level, frame = level + 1, frame.f_back
    warnings.warn(in_python_terms(note.removeprefix("warning: ")), DataWarning, stacklevel=level)


def error_for(code: int, message: str) -> Error:
    return _BY_CODE.get(code, Error)(in_python_terms(message))
