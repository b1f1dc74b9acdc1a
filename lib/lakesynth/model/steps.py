"""One ordinary optimizer step."""

from typing import Any

import numpy as np
from torch import distributed

from lakesynth.codec.grammar import Grammar
from lakesynth.model.batches import as_tensors, training_batches
from lakesynth.model.corpus import Corpus


class PlainSteps:
    """Every rank takes its own slice of the same batch, so the number of ranks does not change the result."""

    def __init__(self, engine: Any, grammar: Grammar, corpus: Corpus, batch: int, seed: int, first_step: int) -> None:
        self.engine, self.grammar, self.corpus = engine, grammar, corpus
        self._batches = training_batches(grammar, corpus, batch, seed, first_step)
        self._tokens = batch * sum(slot.token_counts.sum() / grammar.slots[0].counts.sum() for slot in grammar.slots)

    def __call__(self) -> None:
        rank, world = distributed.get_rank(), distributed.get_world_size()
        rows, turns = (np.array_split(whole, world)[rank] for whole in next(self._batches))
        loss = self.engine(*as_tensors(self.grammar, self.corpus.codes[rows], turns, self.engine.device))
        self.engine.backward(loss * (world / self._tokens))
        self.engine.step()
