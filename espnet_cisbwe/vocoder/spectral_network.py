"""A HiFTNet whose filter works on spectra, at the rate of the mel frames.

The published filter must learn from nothing what a waveform is. This one starts as a classic
source-filter vocoder, and its network only has to improve on that. Speech is made in four steps:

1. The source is white noise, and every harmonic of the pitch up to half the sampling rate.
2. Shaping gives both the envelope of the mels, in short frames. The network adjusts that envelope,
   and chooses the share of harmonics in each band.
3. Correction measures the mels of that draft, and scales its spectrum towards the given ones.
   The network chooses how far to trust those, so it need not copy the blur of a prediction.
4. Polishing repeats that correction until the mels match, but only where they look as if they
   were measured on real audio. It has no weights, so training leaves it out.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from espnet_cisbwe.layers.bands import bands_at, widening_bands
from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.vocoder.exactness import ExactnessDetector
from espnet_cisbwe.vocoder.frame_stack import FrameStack, standardise
from espnet_cisbwe.vocoder.framing import Framing, MelAnalysis
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.network import VocoderNetwork
from espnet_cisbwe.vocoder.spectral_pitch import PitchClassifier

_HOPS_A_SHAPING_WINDOW = 4
# Before training, the log odds of harmonics against noise fall between these, from 0 Hz upwards.
_FIRST_ODDS = (5.0, -1.0)
# The odds must swing much further than the gains do, so the network's output is scaled up.
_ODDS_SCALE = 4
# Before training, the log odds of trusting the given mels.
_FIRST_TRUST = 2.0
# The formants lie in this much of the cepstrum. Beyond it lies the ripple of the harmonics.
_FORMANT_SECONDS = 0.003
# The network sees the valleys between the source's harmonics down to this magnitude.
_VALLEY_FLOOR = 0.05
# One correction changes a band's natural logarithm by at most this, which is 22 dB.
_LARGEST_CORRECTION = 2.5
# A correction carries on this share of the one before, which makes a series converge sooner.
_MOMENTUM = 0.7
# Above the mels nothing is measured, so corrections fade out there. Otherwise they leave stripes.
_FADE_HZ = 400


def harmonic_source(f0: Tensor, mel: Mel, earlier_f0: Tensor | float = 0.0) -> Tensor:
    """Sum equally strong harmonics up to half the sampling rate, to a power of about one.

    Args:
        f0: The pitch in Hz, (batch, frames).
        mel: The settings of the frames.
        earlier_f0: The sum of the pitch over all earlier frames, which sets the phase.

    Returns:
        (batch, frames * hop).
    """
    # The phase grows without bound, so it needs double precision.
    f0 = F.interpolate(f0.double()[:, None], scale_factor=mel.hop, mode="linear")[:, 0]
    cycles = (f0.cumsum(1) + earlier_f0 * mel.hop) / mel.fs
    phase = 2 * math.pi * (cycles - cycles.round()).float()
    room = mel.fs / 2 / f0.float()
    whole = room.floor() - 1
    # This is the closed form of cos(phase) + cos(2 * phase) + ... + cos(whole * phase).
    ratio = torch.sinc((whole + 0.5) * phase / math.pi) / torch.sinc(phase / (2 * math.pi))
    lower = (whole + 0.5) * ratio - 0.5
    # The top harmonic fades as it nears half the sampling rate, where it would end with a click.
    top = room.frac() * torch.cos((whole + 1) * phase)
    return (lower + top) * (2 / room).sqrt()


def _minimum_phase(log_gains: Tensor, fs: int) -> Tensor:
    """Return the phase of the causal filter with these smoothed gains. Both are (..., bins)."""
    cepstrum = torch.fft.irfft(log_gains)
    size = cepstrum.shape[-1]
    length = min(round(_FORMANT_SECONDS * fs), size // 2)
    taper = torch.hann_window(2 * length)[length:]
    return torch.fft.rfft(2 * taper * cepstrum[..., :length], size).imag


class SpectralNetwork(VocoderNetwork):
    """HiFTNet's kind of source, with a filter that is cheap to run and quick to train.

    Args:
        mel: The settings of the spectrograms.
        width: The channels of the filter's network.
        blocks: Its ConvNeXt blocks.
        bands: The number of bands in which the source is shaped.
        subframes: The number of shaping frames in a mel frame. It must divide the mel's hop.
        corrections: How often the draft's mels are measured and corrected.
        polishes: How often that is repeated on true mels.
        pitch_width: The channels of the pitch estimator.
        pitch_blocks: Its ConvNeXt blocks.
    """

    noise_channels = 1
    white_mel: Tensor
    mels_to_bands: Tensor
    mels_to_bins: Tensor
    bands_to_phase: Tensor
    first_odds: Tensor

    def __init__(
        self,
        mel: Mel,
        width: int = 192,
        blocks: int = 6,
        bands: int = 40,
        subframes: int = 2,
        corrections: int = 2,
        polishes: int = 20,
        pitch_width: int = 128,
        pitch_blocks: int = 4,
    ) -> None:
        super().__init__()
        if subframes < 1 or mel.hop % subframes:
            raise ValueError(f"subframes={subframes} must divide the mel's hop of {mel.hop}")
        if not mel.filters.any(1).all():
            raise ValueError(f"an FFT of {mel.n_fft} has too few bins for {mel.n_mels} mels")
        self.mel = mel
        self.subframes = subframes
        self.corrections = corrections
        self.polishes = polishes
        self.exactness = ExactnessDetector(mel.n_mels)
        self.pitch_classifier = PitchClassifier(mel.n_mels, pitch_width, pitch_blocks)
        # The network gives the shaping gains and odds, and the correction's offsets and trust.
        self.output_sizes = [subframes * bands, subframes * bands, mel.n_mels, mel.n_mels]
        self.stack = FrameStack(2 * mel.n_mels, sum(self.output_sizes), width, [1] * blocks)

        shaping_hop = mel.hop // subframes
        self.shaping = Framing(_HOPS_A_SHAPING_WINDOW * shaping_hop, shaping_hop)
        self.bands = widening_bands(mel.fs, self.shaping.size, bands)
        if not self.bands.triangles.any(1).all():
            raise ValueError("the shaping frames are too short; lower bands or subframes")
        self.analysis = MelAnalysis(mel)
        self._register_constants(bands)

        # The source's mels and each correction reach every frame whose window overlaps their own.
        overlapped = self.analysis.framing.hops_a_window - 1
        reach_of_windows = (1 + corrections + polishes) * overlapped + _HOPS_A_SHAPING_WINDOW
        self.context_frames = self.stack.reach + reach_of_windows

    def _register_constants(self, bands: int) -> None:
        mel = self.mel
        # The mean magnitude of a bin of unit white noise, whose distribution is Rayleigh's.
        white_bin = (math.pi / 4 * self.analysis.framing.window.square().sum()).sqrt()
        band_widths = self.analysis.filters.sum(0)
        in_shaping = bands_at(mel.fs, self.shaping.size, mel.centres)
        in_analysis = bands_at(mel.fs, mel.n_fft, mel.centres)
        fade = (1 - (in_analysis.frequencies - mel.fmax) / _FADE_HZ).clamp(0, 1)
        constants = {
            "white_mel": (white_bin * band_widths).log(),
            "mels_to_bands": self.bands.pool(in_shaping.triangles),
            "mels_to_bins": in_analysis.triangles * fade,
            "bands_to_phase": _minimum_phase(self.bands.triangles, mel.fs).contiguous(),
            "first_odds": torch.linspace(*_FIRST_ODDS, bands),
        }
        for name, tensor in constants.items():
            self.register_buffer(name, tensor, persistent=False)

    def pitch(self, mel: Tensor) -> Tensor:
        return self.pitch_classifier(mel)

    def pitch_loss(self, mel: Tensor, f0: Tensor, voiced: Tensor) -> Tensor:
        return self.pitch_classifier.loss(mel, f0, voiced)

    def exactness_loss(self, mel: Tensor, exact: Tensor) -> Tensor:
        return self.exactness.loss(mel, exact)

    def forward(
        self, mel: Tensor, f0: Tensor, noise: Tensor, earlier_f0: Tensor | float = 0.0
    ) -> Tensor:
        frames = mel.shape[1]
        if frames < self.analysis.framing.hops_a_window:
            # A transform reflects the wave at its ends, which takes more samples than there are.
            longer = [torch.cat([x, x.flip(1)], 1) for x in (mel, f0, noise)]
            return self(*longer, earlier_f0)[:, : frames * self.mel.hop]

        with full_precision(mel):
            harmonics = harmonic_source(f0, self.mel, earlier_f0)
            comb = ((self.analysis(harmonics) - self.white_mel).exp() + _VALLEY_FLOOR).log()
        outputs = self.stack(torch.cat([standardise(mel), comb], -1)).float()
        gains, odds, offsets, trust = outputs.split(self.output_sizes, -1)
        with full_precision(mel):
            draft = self._shape(mel, harmonics, noise[..., 0], gains, odds)
            trust = (trust + _FIRST_TRUST).sigmoid()
            wave = self._correct(draft, mel + offsets, trust, self.corrections)
            if self.training:
                return wave
            exactness = self.exactness(mel)
            return self._correct(wave, mel, exactness, self.polishes) if exactness.any() else wave

    def _shape(
        self, mel: Tensor, harmonics: Tensor, noise: Tensor, gains: Tensor, odds: Tensor
    ) -> Tensor:
        """Filter and mix the two sources, which like the result are (batch, samples).

        Args:
            gains: Natural logarithms, (batch, frames, subframes * bands).
            odds: The network's vote for harmonics against noise, in the same shape.
        """
        power = (2 * (mel - self.white_mel)).exp() @ self.mels_to_bands
        envelope = F.interpolate(power.log().mT / 2, scale_factor=self.subframes, mode="linear").mT
        envelope = envelope + gains.reshape(envelope.shape)
        odds = self.first_odds + _ODDS_SCALE * odds.reshape(envelope.shape)
        harmonic_gain = self.bands.spread(envelope + F.logsigmoid(odds) / 2).exp()
        noise_gain = self.bands.spread(envelope + F.logsigmoid(-odds) / 2).exp()
        # With this phase each pulse rings after it has struck, as in a vocal tract.
        phase = envelope @ self.bands_to_phase
        response = torch.complex(harmonic_gain * phase.cos(), harmonic_gain * phase.sin())
        spectra = self.shaping(harmonics) * response + self.shaping(noise) * noise_gain
        return self.shaping.inverse(spectra)

    def _correct(self, wave: Tensor, mel: Tensor, trust: Tensor, rounds: int) -> Tensor:
        """Move the mels of `wave` (batch, samples) the share `trust` of the way to `mel`."""
        carried = torch.zeros_like(mel)
        for index in range(rounds):
            spectra = self.analysis.framing(wave)
            measured = self.analysis.of_spectra(spectra)
            if index == 0:
                target = measured.lerp(mel, trust)
            change = (target - measured + carried).clamp(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)
            wave = self.analysis.framing.inverse(spectra * (change @ self.mels_to_bins).exp())
            # The first change is large and nearly right, so to carry it on would overshoot.
            if index > 0:
                carried = _MOMENTUM * change
        return wave
