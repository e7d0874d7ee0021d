"""A generator, its losses and its critics, as GANTrainer calls them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from espnet2.torch_utils.device_funcs import force_gatherable
from espnet2.train.abs_gan_espnet_model import AbsGANESPnetModel
from torch import Tensor

from espnet_cisbwe.bwe.adversary import Adversary, Features
from espnet_cisbwe.bwe.bands import low_pass
from espnet_cisbwe.bwe.generators import Generator, Prediction
from espnet_cisbwe.bwe.losses import ReconstructionLoss, Target
from espnet_cisbwe.bwe.precision import full_precision
from espnet_cisbwe.metrics.signal import lsd


@dataclass
class _Step:
    """What the two turns of one batch share."""

    prediction: Prediction
    target: Target
    real: Features
    fake: Features


class BWEModel(AbsGANESPnetModel):
    """Args:
    critic_samples: Critics hear only the last so many samples of a crop, if given.
    bfloat16: Run the networks in bfloat16, which is faster on hardware that has it.
    """

    def __init__(
        self,
        fs: int,
        generator: Generator,
        loss: ReconstructionLoss,
        adversary: Adversary,
        critic_samples: int | None = None,
        bfloat16: bool = False,
    ) -> None:
        super().__init__()
        self.fs, self.generator, self.loss, self.adversary = fs, generator, loss, adversary
        self.critic_samples, self.bfloat16 = critic_samples, bfloat16
        self._step: _Step | None = None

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
        """One turn. Waves are (batch, samples); the other tensors are (batch, 1)."""
        with self._autocast(speech):
            # The first turn of a batch runs the generator, and the second reuses that.
            step, self._step = self._step, None
            if step is None:
                target = Target(speech, bandwidth[:, 0], rms[:, 0])
                step = self._step = self._generate(narrow, cutoff[:, 0], target)
            loss, stats = (self._generator_turn if forward_generator else self._critic_turn)(step)
        stats = {name: value.detach() for name, value in stats.items()}
        loss, stats, weight = force_gatherable((loss, stats, len(speech)), loss.device)
        return {"loss": loss, "stats": stats, "weight": weight, "optim_idx": 1 - forward_generator}

    def collect_feats(self, **batch: Tensor) -> dict[str, Tensor]:
        return {}

    def _autocast(self, like: Tensor) -> torch.autocast:
        device = like.device.type
        if self.bfloat16:
            return torch.autocast(device, torch.bfloat16)
        return torch.autocast(device, enabled=torch.is_autocast_enabled(device))

    def _generate(self, narrow: Tensor, cutoff: Tensor, target: Target) -> _Step:
        prediction = self.generator(narrow, cutoff)
        with full_precision(narrow):
            if self.generator.keeps_band and self.training:
                # What the channel did below the cut-off is not this generator's to undo.
                target.wave = target.wave + low_pass(narrow - target.wave, 0.8 * cutoff, self.fs)
            if not (self.training and self.adversary.critics):
                return _Step(prediction, target, {}, {})
            real, fake = (self._heard(wave, target) for wave in (target.wave, prediction.wave))
        return _Step(prediction, target, real, fake)

    def _heard(self, wave: Tensor, target: Target) -> Features:
        wave = wave[:, -(self.critic_samples or 0) :]
        return self.adversary.features(low_pass(wave, target.bandwidth, self.fs))

    def _critic_turn(self, step: _Step) -> tuple[Tensor, dict[str, Tensor]]:
        loss, parts = self.adversary.critic_loss(step.real, step.fake)
        return loss, {"critic_loss": loss, **parts}

    def _generator_turn(self, step: _Step) -> tuple[Tensor, dict[str, Tensor]]:
        with full_precision(step.target.wave):
            loss, stats = self.loss(step.prediction, step.target)
        stats["reconstruction"] = loss
        if step.real:
            adversarial, parts = self.adversary.generator_loss(step.real, step.fake)
            loss, stats = loss + adversarial, stats | parts
        if not self.training:
            shares = 2 * step.target.bandwidth / self.fs
            rows = (
                x.detach().cpu().numpy() for x in (step.prediction.wave, step.target.wave, shares)
            )
            stats["lsd"] = loss.new_tensor(np.mean(list(map(lsd, *rows))))
        return loss, {"loss": loss, **stats}
