"""The order in which a row's parts are sampled."""

import math

import numpy as np

from lakesynth.codec.column import Part
from lakesynth.codec.vocabulary import Vocabulary

_SPREAD_ENTROPY = math.log(32)
_SHARED_ENTROPY = 14  # of a prefix; beyond it, hardly two rows of a shard begin alike
_LEAST_INFORMATION = 0.15  # nats
_GROUPS = 12
_ROWS = 4_000


def usual_order(vocabulary: Vocabulary) -> list[tuple[int, int, Part, np.ndarray]]:
    """Order the parts that vary, by their counts alone."""
    varying = [entry for entry in vocabulary.parts if np.count_nonzero(entry[3]) > 1]
    turns: dict[int, tuple[int, float]] = {}
    for column, _, part, counts in varying:
        turns[column] = max(turns.get(column, (0, 0)), _turn(part, counts))
    return sorted(varying, key=lambda entry: turns[entry[0]])


def chained_order(vocabulary: Vocabulary, codes: np.ndarray, rows: np.ndarray) -> list[int]:
    """Return the parts' places, in the usual order but for this: a part's closest relative follows it at once.

    The network sees the previous token apart from the sum of all others, in which a long row drowns any one of them.
    """
    entries, some = usual_order(vocabulary), codes[rows[:_ROWS]]
    groups = {place: _groups(part, counts)[some[:, place]] for _, place, part, counts in entries if part.length == 1}
    entropies = {place: _entropy(counts) for _, place, _, counts in entries}
    left, order = list(groups), list[int]()
    while left:
        chosen = left[0]
        if sum(entropies[place] for place in order) > _SHARED_ENTROPY:
            shared = [_information(groups[order[-1]], groups[place]) for place in left]
            chosen = left[int(np.argmax(shared))] if max(shared) > _LEAST_INFORMATION else chosen
        order.append(chosen)
        left.remove(chosen)
    return order + [place for place in entropies if place not in groups]


def _turn(part: Part, counts: np.ndarray) -> tuple[int, float]:
    """The most predictable parts go first, so that rows share long prefixes.

    Of the widely spread ones, those with the most choices lead: they are the hardest to get right from many others.
    """
    if part.length > 1:
        return 2, 0
    entropy = _entropy(counts)
    return (0, entropy) if entropy < _SPREAD_ENTROPY else (1, -int(np.count_nonzero(counts)))


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return round(float(-shares @ np.log(shares)), 6)  # rounded, so that ties are ties on every processor


def _groups(part: Part, counts: np.ndarray) -> np.ndarray:
    """Put the choices into a few groups of about equal size: neighbours together, or else by falling count."""
    if len(counts) <= _GROUPS:
        return np.arange(len(counts))
    rising = np.argsort(-counts if part.ranks is None else part.ranks, kind="stable")
    middles = (counts[rising].cumsum() - counts[rising] / 2) / counts.sum()
    return np.minimum(middles * _GROUPS, _GROUPS - 1).astype(int)[rising.argsort()]


def _information(first: np.ndarray, second: np.ndarray) -> float:
    """The mutual information, less what chance adds to it (Miller and Madow)."""
    joint = np.bincount(first * _GROUPS + second, minlength=_GROUPS**2).reshape(_GROUPS, _GROUPS)
    sides = joint.sum(axis=0), joint.sum(axis=1)
    chance = math.prod(int(np.count_nonzero(side)) - 1 for side in sides) / (2 * len(first))
    return round(sum(map(_entropy, sides)) - _entropy(joint) - chance, 5)
