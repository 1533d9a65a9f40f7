"""Wide embedding networks on CUDA, HIP, OpenCL and oneTBB, as scikit-learn estimators."""

from weft._errors import (
    BadInputError,
    DataWarning,
    DeviceError,
    DivergedError,
    Error,
    FileError,
    InvalidArgumentError,
    OutOfMemoryError,
    UnavailableError,
    UnknownParameterError,
)
from weft._estimators import Classifier, MultiTarget, Regressor, load
from weft._hardware import bench, devices
from weft._insight import Embeddings, Explanation, Importance, Neighbor, WordEffect
from weft._recommender import Recommendations, Recommender
from weft._sweep import Sweep, sweep
from weft._terms import terms
from weft.lib import _native

__version__ = _native.version()
__all__ = [
    "BadInputError",
    "Classifier",
    "DataWarning",
    "DeviceError",
    "DivergedError",
    "Embeddings",
    "Error",
    "Explanation",
    "FileError",
    "Importance",
    "InvalidArgumentError",
    "MultiTarget",
    "Neighbor",
    "OutOfMemoryError",
    "Recommendations",
    "Recommender",
    "Regressor",
    "Sweep",
    "UnavailableError",
    "UnknownParameterError",
    "WordEffect",
    "bench",
    "devices",
    "load",
    "sweep",
    "terms",
]

# Pickles and tracebacks then name `weft.Classifier`, and survive a change of the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
