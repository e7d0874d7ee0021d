"""A generator, its losses and its critics, as GANTrainer calls them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from espnet_cisbwe.bwe.generators import Generator, Prediction
from espnet_cisbwe.bwe.losses import ReconstructionLoss, Target
from espnet_cisbwe.critics.adversary import Adversary, Features
from espnet_cisbwe.critics.base import REFERENCE_RMS
from espnet_cisbwe.critics.recording import RecordedTurns, can_record
from espnet_cisbwe.critics.turns import AdversarialModel, Batch, Stats, Step
from espnet_cisbwe.layers.bands import low_pass
from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.metrics.signal import lsd


@dataclass
class _Step(Step):
    prediction: Prediction
    target: Target


class BWEModel(AdversarialModel[_Step]):
    """Trains a generator to extend speech whose cut-off it is told.

    Args:
        critic_samples: If given, critics hear only the last so many samples of a crop.
        bfloat16: Run the networks in bfloat16, which is faster on hardware that has it.
        level_critics: Bring every utterance to one level before the critics hear it.
        cuda_graphs: On a GPU, record a training step once and then replay it, which is faster.
    """

    def __init__(
        self,
        fs: int,
        generator: Generator,
        loss: ReconstructionLoss,
        adversary: Adversary,
        critic_samples: int | None = None,
        bfloat16: bool = False,
        level_critics: bool = False,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        self.fs = fs
        self.generator = generator
        self.loss = loss
        self.adversary = adversary
        self.critic_samples = critic_samples
        self.bfloat16 = bfloat16
        self.level_critics = level_critics
        self._recorded = RecordedTurns(self) if cuda_graphs else None

    def forward(  # type: ignore[override]
        self,
        speech: Tensor,
        narrow: Tensor,
        cutoff: Tensor,
        bandwidth: Tensor,
        rms: Tensor,
        forward_generator: bool = True,
        **_: Any,
    ) -> dict[str, Any]:
        """Take one turn. Waves are (batch, samples), and the other tensors (batch, 1)."""
        batch = (speech, narrow, cutoff, bandwidth, rms)
        with self._autocast(speech):
            if self._recorded and self.training and can_record(speech):
                return self._recorded.take_turn(batch, forward_generator)
            return self.take_turn(batch, forward_generator)

    def _autocast(self, like: Tensor) -> torch.autocast:
        device = like.device.type
        if self.bfloat16:
            return torch.autocast(device, torch.bfloat16)
        return torch.autocast(device, enabled=torch.is_autocast_enabled(device))

    def generate(self, batch: Batch) -> _Step:
        speech, narrow, cutoff, bandwidth, rms = batch
        target = Target(speech, bandwidth[:, 0], rms[:, 0])
        prediction = self.generator(narrow, cutoff[:, 0])
        step = _Step(prediction, target)
        if not self.training:
            return step
        with full_precision(narrow):
            # What the channel did to a band that the generator keeps is not for it to undo.
            target.wave = speech + self.generator.kept_band(narrow - speech, cutoff[:, 0])
            if self.adversary.critics:
                step.real = self._heard(target.wave, target)
                step.fake = self._heard(prediction.wave, target)
        return step

    def _heard(self, wave: Tensor, target: Target) -> Features:
        """Return the critics' features of `wave`, up to the target's true bandwidth."""
        if self.critic_samples:
            wave = wave[:, -self.critic_samples :]
        if self.level_critics:
            wave = wave * (REFERENCE_RMS / target.rms[:, None])
        return self.adversary.features(low_pass(wave, target.bandwidth, self.fs))

    def reconstruction_loss(self, step: _Step) -> tuple[Tensor, Stats]:
        with full_precision(step.target.wave):
            loss, stats = self.loss(step.prediction, step.target)
        if not self.training:
            stats["lsd"] = loss.new_tensor(self._mean_lsd(step))
        return loss, stats

    def _mean_lsd(self, step: _Step) -> float:
        outputs = step.prediction.wave.detach().cpu().numpy()
        targets = step.target.wave.cpu().numpy()
        shares = (2 * step.target.bandwidth / self.fs).tolist()
        return float(np.mean(list(map(lsd, outputs, targets, shares))))
