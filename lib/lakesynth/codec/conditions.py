"""A condition on one column, in the form that the decoder obeys."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lakesynth.codec.column import Column, Draw
from lakesynth.codec.kinds.bins import on_grid
from lakesynth.codec.kinds.category import Category
from lakesynth.codec.kinds.moment import Moment
from lakesynth.codec.kinds.number import Number, from_floats

_PROBES_PER_BIN = 200


@dataclass(frozen=True)
class Restriction:
    """`allowed` is the share of each choice of the column's first part that meets the condition.

    A bin that straddles an edge has a pool: the values inside it that do, and their probabilities.
    """

    allowed: np.ndarray
    pools: dict[int, tuple[pa.Array, np.ndarray]] = field(default_factory=dict)
    certain: bool = True  # whether every value that can come out was seen to meet the condition

    def trim(self, values: pa.Array, choices: np.ndarray, rng: np.random.Generator) -> pa.Array:
        for choice, (pool, shares) in self.pools.items():
            inside = choices == choice
            values = pc.replace_with_mask(values, inside, pool.take(rng.choice(len(pool), inside.sum(), p=shares)))
        return values


@dataclass(frozen=True)
class Probes:
    """Values that stand for a column's choices. Spark says which meet a condition, so SQL means what it means there."""

    column: Column
    values: pa.Array
    choices: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(cls, column: Column, literals: np.ndarray) -> "Probes":
        """`literals` are the numbers that the condition compares with: bins are probed closely around them."""
        if isinstance(column, Number):
            values = column.exact_values
        elif isinstance(column, Category):
            values = column.choices
        else:
            codes = np.zeros((2, sum(part.length for part in column.parts)), np.int32)
            codes[1, 0] = 1  # missing, then present
            values = column.decode(codes, Draw(np.random.default_rng(0), np.arange(2), 2))
        choices, masses = np.arange(len(values)), np.ones(len(values))
        if not isinstance(column, Number) or not len(column.bins):
            return cls(column, values, choices, masses)

        bins = column.bins
        shares = (np.arange(_PROBES_PER_BIN) + 0.5) / _PROBES_PER_BIN
        spread = bins.quantile(np.arange(len(bins))[:, None], shares).ravel()
        edges = np.unique(np.clip([bins.points[0], *literals, bins.points[-1]], bins.points[0], bins.points[-1]))
        between = np.linspace(edges[:-1], edges[1:], _PROBES_PER_BIN if len(edges) < 50 else 3).ravel()
        numbers = np.unique(np.concatenate([spread, edges, on_grid(between, bins.step)]))
        borders = np.concatenate([[-np.inf], numbers[:-1] / 2 + numbers[1:] / 2, [np.inf]])
        return cls(
            column,
            pa.concat_arrays([values, from_floats(numbers, column.field)]),
            np.concatenate([choices, column.first_bin + bins.index(numbers)]),
            np.concatenate([masses, np.diff(np.interp(borders, bins.points, bins.below)) + 1e-9]),
        )

    def restriction(self, passed: np.ndarray) -> Restriction:
        count = len(self.column.parts[0].labels)
        whole = np.bincount(self.choices, self.masses, count)
        allowed = np.bincount(self.choices, self.masses * passed, count) / np.maximum(whole, 1e-300)
        allowed *= np.array(self.column.counts[0]) > 0
        pools = {}
        for choice in np.intersect1d(self.choices[~passed], np.flatnonzero(allowed)).tolist():
            if isinstance(self.column, Moment) and allowed[choice] > 0.05:
                allowed[choice] = 1  # a pool would lose the weekday and the hour, so the filter trims this bin
                continue
            inside = passed & (self.choices == choice)
            pools[choice] = self.values.filter(inside), self.masses[inside] / self.masses[inside].sum()
        binned = isinstance(self.column, Number) and allowed[self.column.first_bin :].any()
        return Restriction(allowed, pools, certain=not binned and len(self.column.field.path) == 1)
