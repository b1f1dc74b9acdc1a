"""Forward passes over a tree of distinct prefixes, so that rows which begin alike share the work."""

import math
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AttentionInterface

from lakesynth.errors import InputError
from lakesynth.model.network import Network

_CACHE_BYTES = {"cpu": 2**29, "cuda": 2**33}
_MOST_NODES = {"cpu": 2_048, "cuda": 262_144}  # on a CPU, what keeps one step's work in its caches
_MOST_ERROR = 0.05


class Tree:
    """Holds one block of nodes at each depth. Callers walk depth first, so a block's ancestors are always there."""

    def __init__(self, network: Network, most_depth: int, dtype: torch.dtype) -> None:
        """Takes the network over: its backbone changes precision and attention."""
        self.device, config = network.starts.device, network.backbone.config
        per_node = most_depth * config.hidden_size * 2 * config.num_hidden_layers * dtype.itemsize
        most = max(min(_CACHE_BYTES[self.device.type] // per_node, _MOST_NODES[self.device.type]), 2)
        self.block = 2 ** int(math.log2(most))
        self.most_depth = most_depth
        with torch.no_grad():
            self.previous, terms = network.inputs.vectors().float().chunk(2, dim=-1)
            self.terms = terms * network.summed[:, None]
            self.outputs = network.head.vectors().to(dtype)
        self.network = network.eval()
        network.backbone.to(dtype).config._attn_implementation = "lakesynth_tree"
        self._ancestors: dict[int, Tensor] = {}  # by depth: [nodes, depth + 1] places in the caches
        self._sums: dict[int, Tensor] = {}
        self._caches: dict[nn.Module, Tensor] = {}
        self._depth = 0

    def grow(self, depth: int, parents: Tensor, tokens: Tensor, slots: Tensor) -> Tensor:
        """Replace the block at a depth by these children of the block above, and return their states."""
        nodes = len(slots)
        parents, tokens, slots = (self._padded(one) for one in (parents, tokens, slots))
        own = depth * self.block + torch.arange(len(slots), device=self.device)[:, None]
        if depth:
            previous = self.previous.index_select(0, tokens)
            sums = self._sums[depth - 1].index_select(0, parents).add_(self.terms.index_select(0, tokens))
            self._ancestors[depth] = torch.cat([self._ancestors[depth - 1].index_select(0, parents), own], dim=1)
        else:
            previous = sums = self.previous.new_zeros(len(slots), self.previous.shape[1])
            self._ancestors[depth] = own
        self._sums[depth], self._depth = sums, depth
        embedded = self.network.embed(previous, sums, slots).to(self.outputs.dtype)[:, None]
        position = torch.full((1, 1), depth, device=self.device)
        found = self.network.backbone(inputs_embeds=embedded, position_ids=position, use_cache=False, tree=self)
        return found.last_hidden_state[:nodes, 0]

    def score(self, states: Tensor, tokens: slice) -> Tensor:
        return F.linear(self._padded(states), self.outputs[tokens])[: len(states)].float()

    def _padded(self, rows: Tensor) -> Tensor:
        """Round the length up to one of a few. On a CPU, a bf16 product of a new shape is compiled, and slowly."""
        step = 2 ** max(len(rows).bit_length() - 2, 0)
        missing = min(-len(rows) % step, self.block - len(rows))
        return F.pad(rows, (0, 0) * (rows.ndim - 1) + (0, missing)) if missing else rows

    def attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, scaling: float) -> Tensor:
        (nodes, heads, _, size), shared = query.shape, key.shape[1]
        if layer not in self._caches:
            self._caches[layer] = key.new_empty(2, self.most_depth * self.block, shared, size)
        keys, values = self._caches[layer]
        own = slice(self._depth * self.block, self._depth * self.block + nodes)
        keys[own], values[own] = key[:, :, 0], value[:, :, 0]

        ancestors = self._ancestors[self._depth]
        head_places = torch.arange(heads, device=self.device) // (heads // shared)
        places = (ancestors[:, None, :] * shared + head_places[:, None]).flatten(0, 1)  # [nodes * heads, depth + 1]
        queries = (query * scaling).reshape(nodes * heads, size)
        if self.device.type == "cpu":
            # The gradient of an embedding bag's weights is these dot products, without a copy of the gathered keys.
            # Going depth by depth reads the cache in its own order, and spares softmax a short last dimension.
            bags = torch.arange(nodes * heads)
            scores = torch.ops.aten._embedding_bag_per_sample_weights_backward(
                queries, keys.flatten(0, 1), places.T.flatten(), bags, bags.repeat(places.shape[1]), 0
            ).view_as(places.T)
            weights = scores.softmax(dim=0).T.contiguous()
            mixed = F.embedding_bag(places, values.flatten(0, 1), per_sample_weights=weights, mode="sum")
        else:
            met, carried = (F.embedding(places, cache.flatten(0, 1))[:, None] for cache in (keys, values))
            mixed = F.scaled_dot_product_attention(queries[:, None, None], met, carried, scale=1.0)
        return mixed.view(nodes, 1, heads, size)


def _attention(layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, _: Any, **more: Any) -> tuple[Tensor, None]:
    return more["tree"].attend(layer, query, key, value, more.get("scaling") or query.shape[-1] ** -0.5), None


AttentionInterface.register("lakesynth_tree", _attention)


@torch.no_grad()
def check_backbone(network: Network, tokens: Tensor, slots: Tensor, name: str) -> bool:
    """Refuse a backbone whose states in the tree are not those it is trained with, and tell whether bf16 keeps them.

    Takes the network over.
    """
    expected, root = network.eval().read(tokens[:1], slots[:1])[0], tokens.new_zeros(1)

    def error(dtype: torch.dtype) -> float:
        tree = Tree(network, len(expected), dtype)
        found = [tree.grow(depth, root, tokens[:1, depth - 1], slots[:1, depth]) for depth in range(len(expected))]
        return float((torch.cat(found) - expected).norm() / expected.norm()) if tree._caches else math.inf

    with suppress(KeyError, TypeError, RuntimeError):
        if error(torch.float32) < _MOST_ERROR:
            return error(torch.bfloat16) < _MOST_ERROR
    raise InputError(f"model.backbone: {name} does not use plain causal attention. Use one such as gpt2 or Pythia.")
