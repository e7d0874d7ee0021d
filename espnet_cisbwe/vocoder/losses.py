"""Losses on the spectra of a vocoder's output. None of them needs its phase to be the target's."""

from collections.abc import Mapping
from numbers import Real

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.dsp.spectrum import frame_size
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.layers.bands import widening_bands
from espnet_cisbwe.layers.stft import frame_power
from espnet_cisbwe.vocoder.framing import MelAnalysis, magnitude
from espnet_cisbwe.vocoder.mel import Mel

# For speech at an RMS of one, this floor on the power of a bin is about 66 dB below the speech.
_FLOOR = 1e-7
# Loudness grows roughly as magnitude to this exponent.
_LOUDNESS_EXPONENT = 0.3
_ENVELOPE_BANDS = 48
_WIDE_BANDS = 12
# A brief frame lasts about 6 ms. Four half-overlapping ones span a low voice's period, which
# evens out most of its pulses. Twelve span several, so that it hardly matters where those fall.
_BRIEF_FRAMES_A_FRAME = 4
_TRANSIENT_FRAMES = 4
_PULSE_FRAMES = 12


def _pool_frames(x: Tensor, count: int) -> Tensor:
    """Average (batch, frames, bands) over half-overlapping groups of `count` frames."""
    return F.avg_pool1d(x.mT, count, count // 2).mT


class SpectralLoss(nn.Module):
    """The weighted sum of mean absolute differences between these views of two waves.

    mel: The vocoder's own log-mels.
    harmonics: The loudness of each bin of the mels' transform.
    envelope: The log energy of narrow bands in 25 ms, up to half the sampling rate.
    transients: The log energy of wide bands in about 12 ms, for bursts and onsets.
    contrast: How peaked a band's spectrum is. It tells harmonics from noise, even if misplaced.
    pulses: How peaked a band's energy is in time. It tells a buzz from a hum.

    Args:
        weights: The weight of each loss, by its name.
    """

    NAMES = ("mel", "harmonics", "envelope", "transients", "contrast", "pulses")

    window: Tensor
    brief_window: Tensor

    def __init__(self, weights: Mapping[str, float], mel: Mel) -> None:
        super().__init__()
        advice = f"give a number for some of {', '.join(self.NAMES)}"
        if not (weights and isinstance(weights, Mapping)):
            raise InputError(f"losses: {weights}; {advice}")
        for name, weight in weights.items():
            if name not in self.NAMES or not isinstance(weight, Real):
                raise InputError(f"losses: cannot use {name}: {weight!r}; {advice}")
        self.weights = weights
        size = frame_size(mel.fs)
        brief_size = size // _BRIEF_FRAMES_A_FRAME
        self.analysis = MelAnalysis(mel)
        self.narrow_bands = widening_bands(mel.fs, size, _ENVELOPE_BANDS)
        self.wide_bands = widening_bands(mel.fs, mel.n_fft, _WIDE_BANDS)
        self.brief_bands = widening_bands(mel.fs, brief_size, _WIDE_BANDS)
        self.register_buffer("window", torch.hann_window(size), persistent=False)
        self.register_buffer("brief_window", torch.hann_window(brief_size), persistent=False)

    def forward(self, wave: Tensor, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the total, and each loss without its weight.

        Both waves are (batch, frames * hop), and divided by the RMS of the target's recording.
        """
        views = self._views(wave)
        true_views = self._views(target)
        parts = {name: F.l1_loss(views[name], true_views[name]) for name in self.weights}
        weighted = [weight * parts[name] for name, weight in self.weights.items()]
        return torch.stack(weighted).sum(), parts

    def _views(self, wave: Tensor) -> dict[str, Tensor]:
        """Return what each loss compares, (batch, frames, columns), in logs of magnitudes."""
        framing = self.analysis.framing
        bins = magnitude(framing(wave / framing.size**0.5), _FLOOR)
        log_bins = bins.log()
        narrow = self.narrow_bands.pool(frame_power(wave, self.window)) + _FLOOR
        brief = self.brief_bands.pool(frame_power(wave, self.brief_window)) + _FLOOR
        pulses = _pool_frames(brief, _PULSE_FRAMES).log() - _pool_frames(brief.log(), _PULSE_FRAMES)
        return {
            "mel": (bins @ self.analysis.filters + _FLOOR).log(),
            "harmonics": (_LOUDNESS_EXPONENT * log_bins).exp(),
            "envelope": narrow.log() / 2,
            "transients": _pool_frames(brief, _TRANSIENT_FRAMES).log() / 2,
            # The logarithm of a mean exceeds the mean of the logarithms by more, the more peaked.
            "contrast": self.wide_bands.pool(bins).log() - self.wide_bands.pool(log_bins),
            "pulses": pulses / 2,
        }
