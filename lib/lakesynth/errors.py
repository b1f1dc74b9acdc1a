"""Errors that users can act on. Each names the cause and the remedy, and quotes no private value."""

from collections.abc import Iterable
from difflib import get_close_matches


class LakesynthError(Exception):
    """The root of every error that lakesynth raises on purpose."""

    exit_code = 1


class InputError(LakesynthError):
    """An option, a table or a model cannot be used as given."""

    exit_code = 2


class SetupError(LakesynthError):
    """The machine lacks something, such as Java, the Delta jars or disk space."""


class TrainingError(LakesynthError):
    """The training worker did not finish."""


class SamplingError(LakesynthError):
    """The requested rows could not be drawn."""


class GateError(LakesynthError):
    """The rows failed their quality or privacy checks."""

    exit_code = 3


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the nearest known word, or nothing when none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
