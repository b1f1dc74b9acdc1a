"""The profile's three noisy releases. OpenDP draws the noise, from a cryptographic source."""

import math
from collections.abc import Mapping

import numpy as np
import opendp.prelude as dp

dp.enable_features("contrib")


def noisy_counts(counts: list[int], sensitivity: int, epsilon: float) -> list[int]:
    """`sensitivity` is how much one person can change the counts, in all."""
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64")
    return list(dp.m.make_laplace(*space, scale=sensitivity / epsilon)(counts))


def noisy_histogram(counts: np.ndarray, deviation: float) -> np.ndarray:
    space = dp.vector_domain(dp.atom_domain(T=float, nan=False), size=len(counts)), dp.l2_distance(T=float)
    return np.array(dp.m.make_gaussian(*space, scale=deviation, k=-20)(counts.astype(float).tolist()))


def selected(counts: Mapping[str, int], keys: int, rows: int, noise: float, delta: float) -> dict[str, float]:
    """Release the keys whose noisy count passes a threshold that keeps one person's own keys hidden.

    A person has up to `rows` rows, each with up to `keys` keys. `noise` is a multiple of that sensitivity.
    """
    space = dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T=float, nan=False))
    metric = dp.l02inf_distance(dp.absolute_distance(T=float))
    sensitivity = rows * math.sqrt(keys)

    def mechanism(threshold: float) -> dp.Measurement:
        return dp.m.make_gaussian_threshold(space, metric, scale=noise * sensitivity, threshold=threshold, k=-20)

    def is_sound(threshold: float) -> bool:
        return bool(mechanism(threshold).map((keys * rows, sensitivity, float(rows)))[1] <= delta)

    threshold = dp.binary_search(is_sound, bounds=(rows + 1.0, rows + 1 + 40 * noise * sensitivity))
    return dict(mechanism(threshold)({key: float(count) for key, count in counts.items()}))
