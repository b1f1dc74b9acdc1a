"""Turn a sensitive data-lake table into a synthetic one.

model = lakesynth.fit(table)
model.sample(1_000).show()
model.save("models/policies")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lakesynth.errors import GateError, InputError, LakesynthError

if TYPE_CHECKING:
    from lakesynth.api import Model, evaluate, fit, inspect, load, run

__all__ = ["GateError", "InputError", "LakesynthError", "Model", "evaluate", "fit", "inspect", "load", "run"]


def __getattr__(name: str) -> Any:
    # Workers and the command line import this package too, and should not pay for the API.
    if name in __all__:
        return getattr(import_module("lakesynth.api"), name)
    raise AttributeError(f"module 'lakesynth' has no attribute {name!r}")
