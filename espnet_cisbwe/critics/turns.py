"""The two turns that GANTrainer gives a model for each batch: the critics', and the generator's."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_gan_espnet_model import AbsGANESPnetModel
from torch import Tensor

from espnet_cisbwe.critics.adversary import Adversary, Features

Batch = tuple[Tensor, ...]
Stats = dict[str, Tensor]


def turn_result(
    loss: Tensor, stats: Stats, batch_size: int, forward_generator: bool
) -> dict[str, Any]:
    """Put a turn's loss in the form that GANTrainer expects."""
    stats = {name: value.detach() for name, value in stats.items()}
    loss, stats, weight = force_gatherable((loss, stats, batch_size), loss.device)
    optimiser = 0 if forward_generator else 1
    return {"loss": loss, "stats": stats, "weight": weight, "optim_idx": optimiser}


@dataclass(kw_only=True)
class Step:
    """What the two turns of one batch share. Each model adds its generator's output.

    Attributes:
        real: The critics' features of the target. If this is empty, the critics sit the step out.
        fake: Their features of the generator's output.
    """

    real: Features = field(default_factory=dict)
    fake: Features = field(default_factory=dict)


StepT = TypeVar("StepT", bound=Step)


@dataclass
class _FirstTurn(Generic[StepT]):
    """A step that waits for its second turn, with the batch and the turn that made it."""

    batch: Batch
    generator_turn: bool
    step: StepT

    def serves(self, batch: Batch, generator_turn: bool) -> bool:
        """Whether a call is the other turn of the same batch."""
        other_turn = generator_turn != self.generator_turn
        return other_turn and all(map(torch.equal, batch, self.batch))


class AdversarialModel(AbsGANESPnetModel, Generic[StepT]):
    """A model that runs its generator once for both turns of a batch.

    A subclass sets `adversary`, and its `forward` calls `take_turn`.
    """

    adversary: Adversary

    def __init__(self) -> None:
        super().__init__()
        self._first_turn: _FirstTurn[StepT] | None = None

    @abstractmethod
    def generate(self, batch: Batch) -> StepT:
        """Run the generator and, in training, compute the critics' features."""

    @abstractmethod
    def reconstruction_loss(self, step: StepT) -> tuple[Tensor, Stats]:
        """Return the part of the generator's loss that needs no critic, and the figures to log."""

    def take_turn(self, batch: Batch, generator_turn: bool) -> dict[str, Any]:
        """Return one turn's loss. Each tensor of `batch` has the shape (batch, ...)."""
        if self._first_turn and self._first_turn.serves(batch, generator_turn):
            step = self._first_turn.step
            self._first_turn = None
        else:
            step = self.generate(batch)
            self._first_turn = _FirstTurn(batch, generator_turn, step)
        loss, stats = self.turn_loss(step, generator_turn)
        return turn_result(loss, stats, len(batch[0]), generator_turn)

    def turn_loss(self, step: StepT, generator_turn: bool) -> tuple[Tensor, Stats]:
        """Return the generator's loss or the critics', and the figures to log."""
        return self._generator_turn(step) if generator_turn else self._critic_turn(step)

    def collect_feats(self, **batch: Tensor) -> dict[str, Tensor]:
        return {}

    def train(self, mode: bool = True) -> Self:
        # A step made for validation has no gradient, and one made for training has dropout.
        self._first_turn = None
        return super().train(mode)

    def _critic_turn(self, step: StepT) -> tuple[Tensor, Stats]:
        loss, parts = self.adversary.critic_loss(step.real, step.fake)
        return loss, {"critic_loss": loss, **parts}

    def _generator_turn(self, step: StepT) -> tuple[Tensor, Stats]:
        loss, stats = self.reconstruction_loss(step)
        stats["reconstruction"] = loss
        if step.real:
            adversarial, parts = self.adversary.generator_loss(step.real, step.fake)
            loss = loss + adversarial
            stats |= parts
        return loss, {"loss": loss, **stats}
