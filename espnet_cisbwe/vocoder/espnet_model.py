"""A vocoder network, its losses and its critics, as GANTrainer calls them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from espnet_cisbwe.critics.adversary import Adversary
from espnet_cisbwe.critics.base import REFERENCE_RMS
from espnet_cisbwe.critics.turns import AdversarialModel, Batch, Stats, Step
from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.vocoder.losses import SpectralLoss
from espnet_cisbwe.vocoder.network import VocoderNetwork


@dataclass
class _Step(Step):
    """The output and its target, (batch, samples), both divided by the recording's RMS."""

    wave: Tensor
    target: Tensor
    pitch_loss: Tensor
    exactness_loss: Tensor


class VocoderModel(AdversarialModel[_Step]):
    """Trains a vocoder's pitch estimator on a tracker's pitch, and its filter on the audio.

    In training the source follows the tracker. In validation it follows the estimator, as in use.

    Args:
        pitch_weight: The weight of the pitch estimator's loss.
        warm_up_steps: The critics join in after so many steps.
        critic_samples: If given, critics hear only the last so many samples of a crop.

    Attributes:
        steps: The steps taken so far. It is saved with the weights, so that a training resumes.
    """

    steps: Tensor

    def __init__(
        self,
        generator: VocoderNetwork,
        loss: SpectralLoss,
        adversary: Adversary,
        pitch_weight: float = 1.0,
        warm_up_steps: int = 0,
        critic_samples: int | None = None,
    ) -> None:
        super().__init__()
        self.generator = generator
        self.loss = loss
        self.adversary = adversary
        self.pitch_weight = pitch_weight
        self.warm_up_steps = warm_up_steps
        self.critic_samples = critic_samples
        self.register_buffer("steps", torch.zeros(()))

    def forward(  # type: ignore[override]
        self,
        speech: Tensor,
        mel: Tensor,
        f0: Tensor,
        voiced: Tensor,
        exact: Tensor,
        rms: Tensor,
        forward_generator: bool = True,
        **_: Any,
    ) -> dict[str, Any]:
        """Take one turn, on a batch of what `VocoderPreprocessor` returns."""
        return self.take_turn((speech, mel, f0, voiced, exact, rms), forward_generator)

    def generate(self, batch: Batch) -> _Step:
        speech, mel, f0, voiced, exact, rms = batch
        voiced = voiced.bool()
        if self.training:
            self.steps += 1
            source_pitch = self.generator.source_pitch(f0, voiced)
        else:
            source_pitch = self.generator.pitch(mel).float()
        noise = torch.randn(*speech.shape, self.generator.noise_channels, device=speech.device)
        wave = self.generator(mel, source_pitch, noise)
        step = _Step(
            wave / rms,
            speech / rms,
            self.generator.pitch_loss(mel, f0, voiced),
            self.generator.exactness_loss(mel, exact),
        )
        if self.training and self.steps > self.warm_up_steps:
            heard = slice(-self.critic_samples if self.critic_samples else 0, None)
            with full_precision(speech):
                step.real = self.adversary.features(REFERENCE_RMS * step.target[:, heard])
                step.fake = self.adversary.features(REFERENCE_RMS * step.wave[:, heard])
        return step

    def reconstruction_loss(self, step: _Step) -> tuple[Tensor, Stats]:
        with full_precision(step.wave):
            loss, stats = self.loss(step.wave, step.target)
        stats["pitch"] = step.pitch_loss
        stats["exactness"] = step.exactness_loss
        if not self.training:
            stats["steps"] = self.steps.clone()
        return loss + self.pitch_weight * step.pitch_loss + step.exactness_loss, stats
