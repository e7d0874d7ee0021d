"""Hinge and feature-matching losses over a weighted list of critics."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.critics import CRITICS, Critic
from espnet_cisbwe.critics.base import Verdicts
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.registry import call_with_conf

# What each critic's `features` returned, by the critic's name.
Features = dict[str, list[Tensor]]


@dataclass(frozen=True)
class CriticEntry:
    """One entry of a config's `critics`.

    Attributes:
        name: A name in `CRITICS`.
        weight: A factor on all of this critic's losses.
        matching: A further factor on its feature-matching loss.
        samples: If given, it hears only the last so many samples, which saves time.
        conf: The arguments of its class.
    """

    name: str
    weight: float = 1.0
    matching: float = 1.0
    samples: int | None = None
    conf: Mapping[str, Any] | None = None


class Adversary(nn.Module):
    """All of a model's critics.

    Args:
        critics: The fields of a `CriticEntry` for each, such as `{name: mrld, weight: 0.1}`.
    """

    def __init__(self, critics: Sequence[Mapping[str, Any]]) -> None:
        super().__init__()
        self.critics = nn.ModuleDict()
        self.entries: list[CriticEntry] = []
        for fields in critics:
            if not isinstance(fields, Mapping):
                raise InputError(f"critics: write {{name: {fields}, weight: 1.0}}, not {fields}")
            entry = call_with_conf(CriticEntry, "critics", **fields)
            if entry.name in self.critics:
                raise InputError(f"critics: {entry.name} is listed twice")
            self.critics[entry.name] = CRITICS.build(entry.name, entry.conf)
            self.entries.append(entry)
        # GANTrainer needs something to optimise in the critics' turn, even with no critics.
        self.placeholder = nn.Parameter(torch.zeros(()))

    def features(self, wave: Tensor) -> Features:
        """Return every critic's view of `wave` (batch, samples), for use in both turns."""
        features = {}
        for entry in self.entries:
            heard = wave[:, -entry.samples :] if entry.samples else wave
            features[entry.name] = self._critic(entry).features(heard)
        return features

    def critic_loss(self, real: Features, fake: Features) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the critics' weighted total, and each critic's own loss.

        With no features, as in validation, the total is zero.
        """
        total = 0 * self.placeholder
        parts = {}
        for entry in self.entries if real else []:
            detached = [x.detach() for x in fake[entry.name]]
            on_real, on_fake = _judge_together(self._critic(entry), real[entry.name], detached)
            loss = _hinge(on_real, wanted=1) + _hinge(on_fake, wanted=-1)
            parts[f"{entry.name}_critic"] = loss
            total = total + entry.weight * loss
        return total, parts

    def generator_loss(self, real: Features, fake: Features) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the generator's weighted total, and its two losses against each critic."""
        total = torch.zeros_like(self.placeholder)
        parts = {}
        for entry in self.entries:
            critic = self._critic(entry)
            with _frozen(critic):
                if critic.shares_statistics:
                    on_real, on_fake = _judge_together(critic, real[entry.name], fake[entry.name])
                else:
                    # Judged apart, the real half is spared the backward pass.
                    on_real = critic.judge(real[entry.name])
                    on_fake = critic.judge(fake[entry.name])
            adversarial = _hinge(on_fake, wanted=1)
            matching = _feature_distance(on_real, on_fake)
            parts[f"{entry.name}_adversarial"] = adversarial
            parts[f"{entry.name}_matching"] = matching
            total = total + entry.weight * (adversarial + entry.matching * matching)
        return total, parts

    def _critic(self, entry: CriticEntry) -> Critic:
        return cast(Critic, self.critics[entry.name])


def _judge_together(
    critic: Critic, real: list[Tensor], fake: list[Tensor]
) -> tuple[Verdicts, Verdicts]:
    """Judge both in one batch, and return the verdicts on the real and on the fake."""
    batch = len(real[0])
    both = critic.judge([torch.cat(pair) for pair in zip(real, fake, strict=True)])
    on_real = [[x[:batch] for x in layers] for layers in both]
    on_fake = [[x[batch:] for x in layers] for layers in both]
    return on_real, on_fake


def _hinge(verdicts: Verdicts, wanted: int) -> Tensor:
    """Return how far the scores fall short of `wanted`, which is 1 for real and -1 for fake."""
    shortfalls = [(1 - wanted * layers[-1].float()).relu().mean() for layers in verdicts]
    return torch.stack(shortfalls).sum()


def _feature_distance(on_real: Verdicts, on_fake: Verdicts) -> Tensor:
    distances = []
    for real_layers, fake_layers in zip(on_real, on_fake, strict=True):
        for real, fake in zip(real_layers, fake_layers, strict=True):
            distances.append(F.l1_loss(fake, real.detach()).float())
    return torch.stack(distances).sum()


@contextmanager
def _frozen(critic: Critic) -> Iterator[None]:
    """Spare the generator's turn the gradients of the critic's weights."""
    trainable = [parameter for parameter in critic.parameters() if parameter.requires_grad]
    for parameter in trainable:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)
