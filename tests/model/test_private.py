import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from lakesynth.model.batches import as_tensors
from lakesynth.model.private import STABILITY, BoundedGradients, secure_normal


def test_opacus_sum_equals_a_plain_loop(untrained):
    network, grammar, codes = untrained()
    turns = np.random.default_rng(0).random((9, len(grammar.slots)))
    tokens, slots = as_tensors(grammar, codes[:9], turns, torch.device("cpu"))
    plain, expected = copy.deepcopy(network), 0
    for row in range(9):
        loss = plain(tokens[row : row + 1], slots[row : row + 1], by_row=True).sum()
        gradient = torch.cat(
            [g.flatten() for g in torch.autograd.grad(loss, [p for p in plain.parameters() if p.requires_grad])]
        )
        expected += gradient / (gradient.norm() + STABILITY)
    gradients = BoundedGradients(network.train())
    assert torch.allclose(gradients.sum([(tokens[:4], slots[:4]), (tokens[4:], slots[4:])]), expected, atol=1e-5)
    assert 0.9 < gradients.sum([(tokens[:1], slots[:1])]).norm() < 1
    assert not gradients.sum([]).any()


def test_noise_is_normal_and_ignores_every_seed():
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        np.random.seed(0)
        draws.append(secure_normal(100_000).numpy())
    assert abs(np.corrcoef(draws)[0, 1]) < 0.02
    assert stats.kstest(draws[0], "norm").pvalue > 1e-7


@pytest.mark.slow
def test_two_ranks_add_noise_once_stay_equal_and_survive_empty_batches(tmp_path):
    loopback = {"LAKESYNTH_RENDEZVOUS": (tmp_path / "ranks").as_uri(), "GLOO_SOCKET_IFNAME": "lo"}
    shared = os.environ | loopback | {"WORLD_SIZE": "2", "DS_ACCELERATOR": "cpu", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.model.private_ranks", str(tmp_path)]
    root = Path(__file__).parents[2]
    ranks = [subprocess.Popen(command, env=shared | {"RANK": n, "LOCAL_RANK": n}, cwd=root) for n in "01"]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert first == second
    for stage in ("0", "1"):
        assert first[stage]["noise_of_empty_batch"] == pytest.approx(3 / 50, rel=0.03)
        assert first[stage]["error_of_noiseless_sum"] < 1e-4
