"""An exception for each of the library's error codes."""

import re

from weft.lib import _native


class Error(Exception):
    """Any failure that Weft reports."""


class InvalidArgumentError(Error, ValueError):
    """A parameter or a call that cannot be right."""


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
        known = match[1] in _native.option_groups()
        return f"`{match[1].replace('-', '_')}`" if known else match[0]

    return re.sub(r"(?<![^ (])--([a-z][a-z0-9-]*)", parameter, message)


def error_for(code: int, message: str) -> Error:
    return _BY_CODE.get(code, Error)(in_python_terms(message))
