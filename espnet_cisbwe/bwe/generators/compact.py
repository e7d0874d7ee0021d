"""A small, causal CIS-BWE that keeps the observed band and adds the missing one."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.generators.base import CausalGenerator
from espnet_cisbwe.bwe.generators.bass import Bass, restored_bass
from espnet_cisbwe.bwe.generators.excitation import (
    PitchComb,
    Whitener,
    wandering_formants,
    white_noise,
)
from espnet_cisbwe.bwe.generators.features import harmonic_ripple, observed_envelope
from espnet_cisbwe.bwe.generators.lattice import ConformerNeXt, Embedding, LatticeBlock
from espnet_cisbwe.layers.bands import low_pass, widening_bands
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.layers.stft import StreamingSTFT, power

# Above this share of the cut-off, the input's filter has begun to bite.
_TRUSTED_SHARE = 0.97
# Below this share of the cut-off, training does not ask for any change to the input.
_KEPT_SHARE = 0.8
# Texture is set, and spectra are whitened, in bands wide enough to hold several harmonics.
_TEXTURE_BANDS = 24
# The input layers see the frame that is being predicted, its future, and two frames before it.
_FRAMES_UP_TO_THE_PRESENT = 3
# These make an untrained network add a band a little quieter than the octave below it.
_ENVELOPE_SCALE = 2
_ENVELOPE_OFFSET = -1
# The excitation's amplitude is multiplied by its power raised to between -0.4 and 0.6, which
# ranges from nearly flat to twice as peaked. The floor keeps that finite in its deepest valleys.
_FLATTEST_EXPONENT = -0.4
_VALLEY_FLOOR = 1e-3
_DEEPEST_FORMANTS = 2
# The smallest power whose inverse root still has a finite gradient in float32.
_SMALLEST_POWER = 1e-24


class CompactCISBWE(CausalGenerator):
    """The magnitude stream predicts the missing envelope, and the phase stream its texture.

    Phase is not predicted from nothing. Rectifying the whitened input gives an
    excitation with the speaker's harmonics and pitch pulses. Band by band, the phase
    stream mixes that with noise and sets how far its peaks stand out. Every feature is
    relative to the input's level, so scaling the input scales the output alike.

    Args:
        hop: Samples in a frame, about 10 ms.
        bands: How many bands the envelope has.
        width: Channels in each of the two streams.
        blocks: How many lattice blocks there are.
        span: Past frames that attention sees.
        future: Frames that the network looks ahead, at least 1.
        formants: Lay random formants over the envelope, to a learnt depth. This adds
            nothing that can be measured, but the weights of release 0.2.0 include it.
    """

    # The centre of the highest band in Hz, or None for half of the sampling rate.
    top: float | None = None
    make_window: Callable[[int], Tensor] = staticmethod(torch.hann_window)

    def __init__(
        self,
        fs: int,
        hop: int = 512,
        bands: int = 80,
        width: int = 96,
        blocks: int = 2,
        heads: int = 2,
        span: int = 32,
        future: int = 5,
        dropout: float = 0.0,
        formants: bool = False,
    ) -> None:
        super().__init__()
        if future < 1:
            raise ValueError(f"future={future} must be at least 1")
        self.fs = fs
        self.hop = hop
        self.future = future
        self.look_ahead = (future + 1) * hop
        self.stft = StreamingSTFT(self.make_window(2 * hop))
        self.bands = widening_bands(fs, 2 * hop, bands, self.top)
        self.texture_bands = widening_bands(fs, 2 * hop, _TEXTURE_BANDS, self.top)
        self.whitener = Whitener(self.texture_bands)
        self.comb = PitchComb(fs, hop)
        self.noise = white_noise(self.stft)
        self.formants = wandering_formants(bands)

        kernel = _FRAMES_UP_TO_THE_PRESENT + future
        self.magnitude_in = Embedding(bands + 2, width, kernel)
        self.phase_in = Embedding(self.comb.seen, width, kernel)
        self.cutoff_in = nn.Linear(bands, width)
        self.lattice = nn.ModuleList(
            LatticeBlock(lambda: ConformerNeXt(width, heads, span, 2 * width, 3 * width, dropout))
            for _ in range(blocks)
        )
        self.magnitude_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, bands))
        self.phase_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * _TEXTURE_BANDS))
        self.formant_depth = nn.Linear(width, bands) if formants else None
        self.bass: Bass | None = None

    def quantisable(self) -> list[nn.Module]:
        return [self.lattice]

    def kept_band(self, wave: Tensor, cutoff: Tensor) -> Tensor:
        kept = low_pass(wave, _KEPT_SHARE * cutoff, self.fs)
        if self.bass is None:
            return kept
        return kept - restored_bass(wave, cutoff, self.fs)

    def step(self, wave: Tensor, cutoff: Tensor, history: History) -> Tensor:
        hops = wave.reshape(wave.shape[0], -1, self.hop)
        with full_precision(wave):
            spectra = self.stft(hops, history.of("input"))
        added = self.missing_band(spectra, cutoff[:, None, None], history)
        return self.add_to_input(hops, added, history)

    def add_to_input(self, hops: Tensor, added: Tensor, history: History) -> Tensor:
        """Add spectra that are `future` frames late to the input (batch, frames, hop).

        The input itself passes through no transform, so it is kept exactly.

        Returns:
            (batch, samples), `look_ahead` samples late.
        """
        with full_precision(hops):
            added_hops = self.stft.inverse(added, history.of("output"))
        return (history.delay("hops", hops, self.future + 1) + added_hops).flatten(1)

    def missing_band(self, spectra: Tensor, cutoff: Tensor, history: History) -> Tensor:
        """Predict the spectra of what the input lacks, `future` frames late.

        Args:
            spectra: Of the input, (batch, frames, 2, bins).
            cutoff: In Hz, (batch, 1, 1) or, if it changes, (batch, frames, 1).
        """
        with full_precision(spectra):
            edge = _TRUSTED_SHARE * cutoff
            bin_width = self.bands.frequencies[1]
            observed = ((edge - self.bands.frequencies) / bin_width).clamp(0, 1)
            bin_power = power(spectra)
            seen_power = bin_power * observed
            seen = observed_envelope(self.bands, seen_power, observed, edge, history.of("envelope"))
            whitened = spectra * (self.whitener(seen_power, observed) * observed)[:, :, None]
            lowest = self.comb.seen
            ripple = harmonic_ripple(power(whitened[..., :lowest]), observed[..., :lowest])
            rectified = self._rectified(whitened, history.of("harmonics"))
            harmonics = rectified * self.whitener(power(rectified))[:, :, None]

        magnitude = self.magnitude_in(seen.features, history.of("magnitude_in"))
        magnitude = magnitude + self.cutoff_in(seen.coverage)
        phase = self.phase_in(ripple, history.of("phase_in"))
        for index, block in enumerate(self.lattice):
            magnitude, phase = block(magnitude, phase, history.of(f"lattice{index}"))

        with full_precision(spectra):
            # The network's outputs describe the frame `future` steps back.
            anchor = history.delay("anchor", seen.anchor, self.future)
            ripple = history.delay("ripple", ripple, self.future)
            bin_power = history.delay("power", bin_power, self.future)

            envelope = anchor + self._relative_envelope(magnitude.float(), phase.float(), history)
            gain = _amplitude_to_add(self.bands.spread(envelope).exp(), bin_power) * (1 - observed)
            treble = self._texture(self.phase_out(phase.float()), harmonics, ripple, gain, history)
            if self.bass is None:
                return treble
            both = torch.cat([magnitude, phase], -1).float()
            return treble + self.bass(both, spectra, rectified, cutoff, history.of("bass"))

    def _relative_envelope(self, magnitude: Tensor, phase: Tensor, history: History) -> Tensor:
        """Return the log energy of each band over the anchor's, (batch, frames, bands)."""
        envelope = _ENVELOPE_SCALE * self.magnitude_out(magnitude) + _ENVELOPE_OFFSET
        if self.formant_depth is None:
            return envelope
        depth = _DEEPEST_FORMANTS * self.formant_depth(phase).sigmoid()
        return envelope + depth * self.formants(envelope, history.of("formants"))

    def _rectified(self, whitened: Tensor, history: History) -> Tensor:
        """Return the spectra of the rectified input, `future` frames late."""
        rectified = self.stft.inverse(whitened, history).abs()
        spectra = self.stft(rectified, history)
        # The trip through the waveform has already taken one frame.
        return history.delay("spectra", spectra, self.future - 1)

    def _texture(
        self, controls: Tensor, harmonics: Tensor, ripple: Tensor, gain: Tensor, history: History
    ) -> Tensor:
        """Mix the harmonics with noise, sharpen their peaks, and scale them by `gain`.

        Args:
            controls: The phase stream's three settings for each texture band.
            gain: (batch, frames, bins).
        """
        mix, contrast, comb_depth = controls.split(_TEXTURE_BANDS, -1)
        voiced = self.texture_bands.spread(mix.sigmoid())
        noise = self.noise(harmonics, history.of("noise"))
        excitation = noise + voiced[:, :, None] * (harmonics - noise)

        drawn = self.comb.drawn
        comb = self.comb(ripple) * (comb_depth @ self.texture_bands.triangles[:, :drawn])
        comb = F.pad(comb, (0, self.hop + 1 - drawn))
        exponent = self.texture_bands.spread(contrast.sigmoid() + _FLATTEST_EXPONENT)
        sharpening = exponent * (power(excitation) + _VALLEY_FLOOR).log()
        return excitation * (gain * (sharpening + comb).exp())[:, :, None]


def _amplitude_to_add(wanted_power: Tensor, bin_power: Tensor) -> Tensor:
    """Return the amplitude that brings each bin (batch, frames, bins) to the wanted power.

    Counting what the input's filter let through leaves neither a hole nor a ridge at the
    cut-off, whatever the slope of that filter. Digital silence gains nothing.
    """
    padded = F.pad(bin_power, (1, 1))
    present = (padded[..., :-2] + bin_power + padded[..., 2:]) / 3
    sounding = bin_power.amax(-1, keepdim=True) > 0
    # Squared, this is close to `wanted - present`, but it falls smoothly and stays positive.
    return wanted_power * (wanted_power + 2 * present + _SMALLEST_POWER).rsqrt() * sounding
