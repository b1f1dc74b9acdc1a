"""One step of DP-SGD: Opacus's per-sample gradients, bounded, summed and noised, then DeepSpeed's update."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.grad_sample import register_grad_sampler
from torch import Tensor, distributed, nn

from lakesynth.codec.grammar import Grammar
from lakesynth.model.batches import as_tensors, leading_clauses, turns_of
from lakesynth.model.corpus import Corpus
from lakesynth.model.network import Network
from lakesynth.model.spec import PrivateSchedule
from lakesynth.model.tables import Head, Lookup, Table

STABILITY = 0.01  # a row's gradient g counts as g / (|g| + STABILITY), whose norm is below 1
_SHUFFLED_SHARE = 0.25  # lower than in plain training: each other order thins out a scarce signal
_GRADIENT_NUMBERS = {"cpu": 2**22, "cuda": 2**30}  # held at once, over all rows of a micro-batch


def _dense_basis(table: Table) -> Tensor:
    """[tokens, knots]"""
    return table.own.new_zeros(len(table.own), len(table.knots)).scatter_add_(1, table.knot_ids, table.knot_weights)


@register_grad_sampler(Lookup)
def _lookup_gradients(lookup: Lookup, inputs: list[Tensor], backprops: Tensor) -> dict[nn.Parameter, Tensor]:
    tokens, own = inputs[0], backprops.new_zeros(len(backprops), *lookup.own.shape)
    own.scatter_add_(1, tokens[..., None].expand_as(backprops), backprops * lookup.own_scale[tokens])
    return {lookup.own: own, lookup.knots: _dense_basis(lookup)[tokens].mT @ backprops}


@register_grad_sampler(Head)
def _head_gradients(head: Head, inputs: list[Tensor], backprops: Tensor) -> dict[nn.Parameter, Tensor]:
    return {
        head.own: (backprops * head.own_scale.T).mT @ inputs[0],
        head.knots: (backprops @ _dense_basis(head)).mT @ inputs[0],
        head.bias: backprops.sum(dim=1),
    }


def secure_uniform(count: int) -> np.ndarray:
    """Numbers in (0, 1) from the operating system's cryptographic generator."""
    return ((np.frombuffer(os.urandom(8 * count), np.uint64) >> np.uint64(12)) + 0.5) / 2.0**52


def secure_normal(count: int) -> Tensor:
    # A sum of draws hides the gaps between floating-point numbers that a single one would show.
    return torch.special.ndtri(torch.from_numpy(secure_uniform(4 * count))).view(4, count).sum(dim=0) / 2


class BoundedGradients:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.sizes = [p.numel() for p in self.parameters]
        self._hooks = GradSampleModule(network, loss_reduction="sum", strict=False)

    def sum(self, batches: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
        """Return the flat sum of the rows' normalised gradients: zeros when there is no row."""
        total = torch.zeros(sum(self.sizes), device=self.network.starts.device)
        for tokens, slots in batches:
            self.network(tokens, slots, by_row=True).sum().backward()
            by_row = [p.grad_sample.flatten(1) for p in self.parameters]  # type: ignore[attr-defined]
            norms = torch.stack([gradient.norm(dim=1) for gradient in by_row]).norm(dim=0)
            for part, gradient in zip(total.split(self.sizes), by_row, strict=True):
                part += (1 / (norms + STABILITY)) @ gradient
            self._hooks.zero_grad(set_to_none=True)
        return total


class PrivateSteps:
    """Each rank owns some of the people, and Poisson-samples them. A sampled person gives one of their rows."""

    def __init__(self, engine: Any, grammar: Grammar, corpus: Corpus, schedule: PrivateSchedule) -> None:
        self.engine, self.grammar, self.corpus, self.schedule = engine, grammar, corpus, schedule
        self.gradients = BoundedGradients(engine.module)
        own = slice(distributed.get_rank(), None, distributed.get_world_size())
        _, firsts, counts = np.unique(corpus.people[corpus.train], return_index=True, return_counts=True)
        self._firsts, self._counts = firsts[own], counts[own]

    def __call__(self) -> None:
        chosen = secure_uniform(len(self._firsts)) < self.schedule.rate
        within = (secure_uniform(int(chosen.sum())) * self._counts[chosen]).astype(int)
        rows = self.corpus.train[self._firsts[chosen] + within]

        size = max(_GRADIENT_NUMBERS[self.engine.device.type] // sum(self.gradients.sizes), 1)
        total = self.gradients.sum(self._spelled(rows[start : start + size]) for start in range(0, len(rows), size))
        if distributed.get_rank() == 0:
            total += (self.schedule.noise * secure_normal(len(total))).to(total)
        total *= distributed.get_world_size() / self.schedule.expected_batch  # DeepSpeed averages over the ranks
        for parameter, gradient in zip(self.gradients.parameters, total.split(self.gradients.sizes), strict=True):
            parameter.grad = gradient.view_as(parameter).clone()
        self.engine.step()

    def _spelled(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng()
        clauses = rng.permuted(self.corpus.clauses[rows], axis=1)
        turns = turns_of(self.grammar, clauses, leading_clauses(clauses, _SHUFFLED_SHARE, rng))
        return as_tensors(self.grammar, self.corpus.codes[rows], turns, self.engine.device)
