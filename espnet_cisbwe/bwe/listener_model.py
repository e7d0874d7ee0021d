"""Training the listener of an adaptive generator, from scenes whose band and noise are known."""

from collections.abc import Mapping
from typing import Any

import torch
from espnet2.train.abs_gan_espnet_model import AbsGANESPnetModel
from torch import Tensor
from torch.nn import functional as F

from espnet_cisbwe.bwe.generators import Generator
from espnet_cisbwe.bwe.generators.adaptive import AdaptiveCISBWE
from espnet_cisbwe.critics.adversary import Adversary
from espnet_cisbwe.critics.turns import turn_result
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.stft import power

# Calling an observed band missing spoils good audio, so it costs more than the reverse.
_FALSE_ALARM_COST = 2.0
# Amplitudes are compared to this power, so that weak bands count too.
_COMPRESSION = 0.3
# The share of the denoising loss that heeds phase. More of it removes more noise from
# between the harmonics, and more speech with it.
_PHASE_SHARE = 0.3
_TINY = 1e-12


class ListenerModel(AbsGANESPnetModel):
    """Trains only the listener. It has no critics, so their turn does nothing.

    Args:
        weights: For the two losses, `band` and `denoising`.
    """

    LOSSES = ("band", "denoising")

    def __init__(self, generator: Generator, weights: Mapping[str, float]) -> None:
        super().__init__()
        if not isinstance(generator, AdaptiveCISBWE):
            raise InputError("the losses band and denoising need generator: cisbwe_adaptive")
        if set(weights) != set(self.LOSSES):
            raise InputError(f"losses: {weights}; the listener takes band and denoising alone")
        self.generator = generator
        self.weights = weights
        self.adversary = Adversary([])

    def forward(  # type: ignore[override]
        self,
        narrow: Tensor,
        bandwidth: Tensor,
        rms: Tensor,
        quiet: Tensor | None = None,
        cutoffs: Tensor | None = None,
        forward_generator: bool = True,
        **_: Any,
    ) -> dict[str, Any]:
        """Take one turn. `bandwidth` and `rms` are (batch, 1), and the rest (batch, samples)."""
        if quiet is None or cutoffs is None:
            raise InputError(
                "the listener learns from scene_conf; give one, and no eval_degradation"
            )
        if not forward_generator:
            loss = self.adversary.critic_loss({}, {})[0]
            # ESPnet's reporter miscounts a turn that has no statistics.
            return turn_result(loss, {"critic_loss": loss}, len(narrow), forward_generator)

        noisy_spectra = self._spectra(narrow / rms)
        hearing = self.generator.listener(power(noisy_spectra), History())
        frame_cutoffs = self._hops(cutoffs)[..., :1]
        stats = {
            "band": self._band_loss(hearing.observed, frame_cutoffs, bandwidth[:, None]),
            "denoising": self._denoising_loss(
                hearing.speech, noisy_spectra, self._spectra(quiet / rms)
            ),
        }
        loss = torch.stack([self.weights[name] * stats[name] for name in self.LOSSES]).sum()
        return turn_result(loss, {"loss": loss, **stats}, len(narrow), forward_generator)

    def collect_feats(self, **batch: Tensor) -> dict[str, Tensor]:
        return {}

    def _hops(self, wave: Tensor) -> Tensor:
        return wave.unfold(1, self.generator.hop, self.generator.hop)

    def _spectra(self, wave: Tensor) -> Tensor:
        """Return spectra whose size does not depend on the sampling rate."""
        return self.generator.stft(self._hops(wave) / self.generator.hop, History())

    def _band_loss(self, logits: Tensor, cutoff: Tensor, bandwidth: Tensor) -> Tensor:
        """Return the cross-entropy of each band's being observed.

        Args:
            logits: (batch, frames, bands).
            cutoff: The channel's, (batch, frames, 1).
            bandwidth: The clean recording's own, (batch, 1, 1).
        """
        listener = self.generator.listener
        observed = ((cutoff - listener.lower_edges) / listener.widths).clamp(0, 1)
        cost = logits.new_full((), _FALSE_ALARM_COST)
        errors = F.binary_cross_entropy_with_logits(
            logits, observed, reduction="none", pos_weight=cost
        )
        # Where the channel passes more than the recording is known to hold, nobody can say.
        known = (listener.lower_edges < bandwidth) | (listener.lower_edges > cutoff)
        return (errors * known).mean()

    def _denoising_loss(self, logits: Tensor, noisy: Tensor, quiet: Tensor) -> Tensor:
        """Return the squared distance between compressed spectra, band by band.

        Args:
            logits: Of each band's gain, (batch, frames, bands).
            noisy: The input's spectra, (batch, frames, 2, bins).
            quiet: The same without noise.
        """
        pool = self.generator.listener.bands.pool
        noisy_energy = pool(power(noisy)) + _TINY
        quiet_energy = pool(power(quiet)) + _TINY
        phase_agreement = pool((noisy * quiet).sum(2)) / (noisy_energy * quiet_energy).sqrt()

        gain = (_COMPRESSION * F.logsigmoid(logits)).exp()
        found = gain * noisy_energy ** (_COMPRESSION / 2)
        wanted = quiet_energy ** (_COMPRESSION / 2)
        phase_error = 2 * found * wanted * (1 - phase_agreement)
        return ((found - wanted).square() + _PHASE_SHARE * phase_error).mean()
