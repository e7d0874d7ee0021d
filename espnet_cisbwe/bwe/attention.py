"""Self-attention over a bounded span, at a cost linear in length."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.history import History
from espnet_cisbwe.bwe.linear import Linear


class LocalAttention(nn.Module):
    """Each frame sees `span` frames on either side or, given a History, only before it."""

    def __init__(self, width: int, heads: int, span: int) -> None:
        super().__init__()
        self.heads, self.span = heads, span
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)
        self.output = Linear(width, width)

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        """(batch, frames, width) -> the same."""
        query, memory = self.query(x), self.key_value(x)
        if history is not None:
            attended = self._by_blocks(query, history.prepend(memory, self.span), causal=True)
        elif torch.jit.is_tracing() or x.shape[1] > self.span + 1:
            padded = F.pad(memory, (0, 0, self.span, self.span))
            attended = self._by_blocks(query, padded, causal=False)
        else:
            attended = self._attend(query, memory, None)
        return self.output(attended)

    def _by_blocks(self, query: Tensor, memory: Tensor, causal: bool) -> Tensor:
        """Each block of `span` queries attends to its own block and the adjacent ones."""
        batch, frames, width = query.shape
        span, reach = self.span, 2 if causal else 3
        blocks = (frames + span - 1) // span
        filler = query.new_zeros(batch, blocks * span - frames, width)
        query = torch.cat([query, filler], 1).reshape(-1, span, width)
        memory = torch.cat([memory, filler.repeat(1, 1, 2)], 1).reshape(batch, -1, span, 2 * width)
        memory = torch.cat([memory[:, i : i + blocks] for i in range(reach)], 2).flatten(0, 1)

        key_time = torch.arange(reach * span, device=query.device) - span
        ahead = key_time - torch.arange(span, device=query.device)[:, None]
        allowed = (ahead >= -span) & (ahead <= (0 if causal else span))
        if not causal:
            key_time = key_time + span * torch.arange(blocks, device=query.device)[:, None]
            exists = ((key_time >= 0) & (key_time < frames)).repeat(batch, 1)
            allowed = allowed & exists[:, None, None]
        bias = torch.where(allowed, 0.0, -1e4).to(query.dtype)
        return self._attend(query, memory, bias).reshape(batch, -1, width)[:, :frames]

    def _attend(self, query: Tensor, memory: Tensor, bias: Tensor | None) -> Tensor:
        width = self.output.in_features
        query, key, value = (
            x.reshape(x.shape[0], -1, self.heads, width // self.heads).transpose(1, 2)
            for x in (query, *memory.split(width, -1))
        )
        attended = F.scaled_dot_product_attention(query, key, value, bias)
        return attended.transpose(1, 2).flatten(2)
