"""Self-attention over a bounded span, at a cost that is linear in length."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.linear import Linear

# Added to the score of a frame that may not be seen. It is finite so as to fit in float16.
_HIDDEN = -1e4


class LocalAttention(nn.Module):
    """Each frame sees `span` frames on either side or, given a History, only before it."""

    def __init__(self, width: int, heads: int, span: int) -> None:
        super().__init__()
        self.heads = heads
        self.span = span
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)
        self.output = Linear(width, width)

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        """Attend over (batch, frames, width), and return the same shape."""
        query = self.query(x)
        memory = self.key_value(x)
        if history is not None:
            memory = history.prepend("memory", memory, self.span)
            attended = self._by_blocks(query, memory, causal=True)
        elif torch.compiler.is_exporting() or x.shape[1] > self.span + 1:
            memory = F.pad(memory, (0, 0, self.span, self.span))
            attended = self._by_blocks(query, memory, causal=False)
        else:
            attended = self._attend(query, memory, None)
        return self.output(attended)

    def _by_blocks(self, query: Tensor, memory: Tensor, causal: bool) -> Tensor:
        """Let each block of `span` queries attend to its own block and the adjacent ones.

        Args:
            query: (batch, frames, width).
            memory: Keys and values, with `span` more frames before those of `query` and,
                unless `causal`, as many after them.
        """
        batch, frames, width = query.shape
        span = self.span
        blocks_seen = 2 if causal else 3
        blocks = (frames + span - 1) // span
        filler = query.new_zeros(batch, blocks * span - frames, width)
        query = torch.cat([query, filler], 1).reshape(-1, span, width)
        memory = torch.cat([memory, filler.repeat(1, 1, 2)], 1).reshape(batch, -1, span, 2 * width)
        neighbours = [memory[:, i : i + blocks] for i in range(blocks_seen)]
        memory = torch.cat(neighbours, 2).flatten(0, 1)

        # Times are counted from the start of a query's own block.
        key_time = torch.arange(blocks_seen * span, device=query.device) - span
        ahead = key_time - torch.arange(span, device=query.device)[:, None]
        allowed = (ahead >= -span) & (ahead <= (0 if causal else span))
        if not causal:
            key_frame = key_time + span * torch.arange(blocks, device=query.device)[:, None]
            exists = ((key_frame >= 0) & (key_frame < frames)).repeat(batch, 1)
            allowed = allowed & exists[:, None, None]
        bias = torch.where(allowed, 0.0, _HIDDEN).to(query.dtype)
        return self._attend(query, memory, bias).reshape(batch, -1, width)[:, :frames]

    def _attend(self, query: Tensor, memory: Tensor, bias: Tensor | None) -> Tensor:
        key, value = memory.split(self.output.in_features, -1)
        attended = F.scaled_dot_product_attention(
            self._split_heads(query), self._split_heads(key), self._split_heads(value), bias
        )
        return attended.transpose(1, 2).flatten(2)

    def _split_heads(self, x: Tensor) -> Tensor:
        """Turn (batch, frames, width) into (batch, heads, frames, width // heads)."""
        head_width = self.output.in_features // self.heads
        return x.reshape(x.shape[0], -1, self.heads, head_width).transpose(1, 2)
