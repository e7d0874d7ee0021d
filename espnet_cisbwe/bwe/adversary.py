"""Hinge and feature-matching losses over a weighted list of critics."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.critics import CRITICS, Critic
from espnet_cisbwe.bwe.critics.base import Verdicts
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.registry import call_with_conf

Features = dict[str, list[Tensor]]


class Adversary(nn.Module):
    """Args:
    critics: Entries of the form `{name: mrld, weight: 1.0, conf: {...}}`.
    """

    def __init__(self, critics: Sequence[Mapping[str, Any]]) -> None:
        super().__init__()
        self.critics = nn.ModuleDict()
        self.weights: dict[str, float] = {}
        for entry in critics:
            if not isinstance(entry, Mapping):
                raise InputError(f"critics: write {{name: {entry}, weight: 1.0}}, not {entry}")
            call_with_conf(self._add, "critics", **entry)
        # GANTrainer needs something to optimise in the critics' turn, even with no critics.
        self.placeholder = nn.Parameter(torch.zeros(()))

    def _add(self, name: str, weight: float = 1.0, conf: Mapping[str, Any] | None = None) -> None:
        if name in self.critics:
            raise InputError(f"critics: {name} is listed twice")
        self.critics[name] = CRITICS.build(name, conf)
        self.weights[name] = weight

    def features(self, wave: Tensor) -> Features:
        """Every critic's view of `wave` (batch, samples), for use in both turns."""
        return {name: cast(Critic, critic).features(wave) for name, critic in self.critics.items()}

    def critic_loss(self, real: Features, fake: Features) -> tuple[Tensor, dict[str, Tensor]]:
        """The weighted total, and each critic's own loss."""
        total, parts = 0 * self.placeholder, {}
        for name in real:
            verdicts = self._judge(name, real[name], [x.detach() for x in fake[name]], True)
            parts[f"{name}_critic"] = loss = sum(
                (1 - on_real[-1].float()).relu().mean() + (1 + on_fake[-1].float()).relu().mean()
                for on_real, on_fake in zip(*verdicts, strict=True)
            )
            total = total + self.weights[name] * loss
        return total, cast(dict[str, Tensor], parts)

    def generator_loss(self, real: Features, fake: Features) -> tuple[Tensor, dict[str, Tensor]]:
        total, parts = torch.zeros_like(self.placeholder), {}
        for name, weight in self.weights.items():
            with self._frozen():
                on_real, on_fake = self._judge(name, real[name], fake[name], False)
            parts[f"{name}_adversarial"] = adversarial = sum(
                (1 - layers[-1].float()).relu().mean() for layers in on_fake
            )
            parts[f"{name}_matching"] = matching = sum(
                F.l1_loss(fake_layer, real_layer.detach())
                for layers in zip(on_fake, on_real, strict=True)
                for fake_layer, real_layer in zip(*layers, strict=True)
            )
            total = total + weight * (adversarial + matching)
        return total, cast(dict[str, Tensor], parts)

    def _judge(
        self, name: str, real: list[Tensor], fake: list[Tensor], learning: bool
    ) -> tuple[Verdicts, Verdicts]:
        critic = cast(Critic, self.critics[name])
        # Apart, the generator's backward pass skips the real half.
        if not learning and not critic.shares_statistics:
            return critic.judge(real), critic.judge(fake)
        batch = len(real[0])
        both = critic.judge([torch.cat(pair) for pair in zip(real, fake, strict=True)])
        return (
            [[x[:batch] for x in layers] for layers in both],
            [[x[batch:] for x in layers] for layers in both],
        )

    @contextmanager
    def _frozen(self) -> Iterator[None]:
        """Spares the generator's turn the critics' weight gradients."""
        trainable = [p for p in self.critics.parameters() if p.requires_grad]
        for parameter in trainable:
            parameter.requires_grad_(False)
        try:
            yield
        finally:
            for parameter in trainable:
                parameter.requires_grad_(True)
