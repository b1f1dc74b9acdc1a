"""Token vectors. An ordered token's is its own plus a function of its rank, so neighbours share what they learn."""

import os

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lakesynth.codec.grammar import Grammar

KNOTS = (4, 16, 64)


def rank_basis(grammar: Grammar) -> tuple[Tensor, Tensor]:
    """Return [tokens, 6] knots and weights: a piecewise-linear interpolation at each of three resolutions."""
    knots = np.zeros((grammar.size, 2 * len(KNOTS)), np.int64)
    weights = np.zeros(knots.shape, np.float32)
    used = 0
    for slot in grammar.slots:
        if slot.part.ranks is None or not slot.is_single:
            continue
        ranks = np.array(slot.part.ranks)
        tokens = np.flatnonzero(np.isfinite(ranks))
        for level, count in enumerate(KNOTS):
            if count < len(tokens):
                left, share = np.divmod(ranks[tokens] * (count - 1), 1)
                pair = slice(2 * level, 2 * level + 2)
                knots[slot.start + tokens, pair] = used + left[:, None] + [0, 1]
                weights[slot.start + tokens, pair] = np.stack([1 - share, share], axis=1)
                used += count
    return torch.from_numpy(knots), torch.from_numpy(weights)


class Table(nn.Module):
    knot_ids: Tensor
    knot_weights: Tensor

    def __init__(self, basis: tuple[Tensor, Tensor], width: int) -> None:
        super().__init__()
        self.register_buffer("knot_ids", basis[0], persistent=False)
        self.register_buffer("knot_weights", basis[1], persistent=False)
        self.own = nn.Parameter(torch.zeros(len(basis[0]), width))
        self.knots = nn.Parameter(torch.zeros(int(basis[0].max()) + 1, width))
        self.own_scale = torch.where(basis[1].sum(1) > 0, float(os.environ.get("X_OWN", 1)), 1.0)[:, None]

    def vectors(self) -> Tensor:
        weights = self.knot_weights.to(self.knots.dtype)
        return self.own * self.own_scale + (F.embedding(self.knot_ids, self.knots) * weights[..., None]).sum(dim=1)


class Lookup(Table):
    def forward(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.vectors())


class Head(Table):
    def __init__(self, basis: tuple[Tensor, Tensor], width: int, sizes: list[int]) -> None:
        super().__init__(basis, width)
        self.sizes = sizes
        self.bias = nn.Parameter(torch.zeros(sum(sizes)))

    def forward(self, hidden: Tensor, counts: list[int] | None = None) -> Tensor | list[Tensor]:
        """Score all tokens or, given states sorted by slot and how many each slot has, only each slot's own."""
        if counts is None:
            return F.linear(hidden, self.vectors(), self.bias)
        by_slot = zip(hidden.split(counts), self.vectors().split(self.sizes), self.bias.split(self.sizes), strict=True)
        return [F.linear(*operands) for operands in by_slot]
