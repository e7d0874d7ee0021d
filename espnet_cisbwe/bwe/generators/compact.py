"""A small, causal CIS-BWE that keeps the observed band and adds the missing one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.bands import Bands
from espnet_cisbwe.bwe.generators.base import CausalGenerator
from espnet_cisbwe.bwe.generators.excitation import (
    TINY_POWER,
    PitchComb,
    Whitener,
    wandering_formants,
    white_noise,
)
from espnet_cisbwe.bwe.history import History
from espnet_cisbwe.bwe.lattice import ConformerNeXt, Embedding, LatticeBlock
from espnet_cisbwe.bwe.precision import full_precision
from espnet_cisbwe.bwe.stft import StreamingSTFT, power

_TRUSTED = 0.97  # Of the cut-off. Above this the input's filter has begun to bite.
_PEAK_FRAMES = 64


class CompactCISBWE(CausalGenerator):
    """The magnitude stream predicts the missing envelope, the phase stream its texture.

    Phase is not predicted from nothing. Rectifying the whitened input gives an
    excitation with the speaker's harmonics and pitch pulses; band by band, the phase
    stream mixes it with noise and sets how far its peaks stand out. Every feature is
    relative to the input's level, so scaling the input scales the output alike.

    Args:
        hop: Samples a frame; about 10 ms.
        span: Past frames that attention sees.
        future: Frames of look-ahead for the network, at least 2.
        formants: Lay random formants over the envelope, to a depth that is learnt. Real
            speech has them high up, where the observed band cannot foretell their place.
    """

    keeps_band = True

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
        if future < 2:
            raise ValueError(f"future={future} must be at least 2")
        self.hop, self.future, self.look_ahead = hop, future, (future + 1) * hop
        self.stft = StreamingSTFT(hop)
        self.bands = Bands(fs, 2 * hop, bands)
        self.texture_bands = Bands(fs, 2 * hop, 24)
        self.whitener, self.comb = Whitener(fs, hop), PitchComb(fs, hop)
        self.noise, self.formants = white_noise(hop), wandering_formants(bands)

        self.magnitude_in = Embedding(bands + 2, width, future + 3)
        self.phase_in = Embedding(self.comb.seen, width, future + 3)
        self.cutoff_in = nn.Linear(bands, width)
        self.lattice = nn.ModuleList(
            LatticeBlock(lambda: ConformerNeXt(width, heads, span, 2 * width, 3 * width, dropout))
            for _ in range(blocks)
        )
        self.magnitude_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, bands))
        self.phase_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * 24))
        self.formant_depth = nn.Linear(width, bands) if formants else None

    def step(self, wave: Tensor, cutoff: Tensor, history: History) -> Tensor:
        hops = wave.reshape(wave.shape[0], -1, self.hop)
        with full_precision(wave):
            edge = _TRUSTED * cutoff[:, None, None]
            observed = ((edge - self.bands.frequencies) / self.bands.frequencies[1]).clamp(0, 1)
            spectra = self.stft(hops, history)
            bin_power = power(spectra)
            seen_power = bin_power * observed
            shape, coverage, anchor = self._describe(seen_power, observed, edge, history)
            whitening = self.whitener(seen_power, observed) * observed
            ripple = self._ripple(bin_power, whitening, observed)
            harmonics = self._harmonics(spectra * whitening[:, :, None], history)

        magnitude = self.magnitude_in(shape, history) + self.cutoff_in(coverage)
        phase = self.phase_in(ripple, history)
        for block in self.lattice:
            magnitude, phase = block(magnitude, phase, history)

        with full_precision(wave):
            # The network's outputs describe the frame `future` steps back.
            anchor, ripple, bin_power = (
                history.delay(x, self.future) for x in (anchor, ripple, bin_power)
            )
            envelope = anchor + 2 * self.magnitude_out(magnitude.float()) - 1
            if self.formant_depth:
                depth = 2 * self.formant_depth(phase.float()).sigmoid()
                envelope = envelope + depth * self.formants(envelope, history)
            gain = self._missing(self.bands.spread(envelope).exp(), bin_power) * (1 - observed)
            texture = self._texture(self.phase_out(phase.float()), harmonics, ripple, gain, history)
            added = self.stft.inverse(texture, history)
        return (history.delay(hops, self.future + 1) + added).flatten(1)

    def _describe(
        self, seen_power: Tensor, observed: Tensor, edge: Tensor, history: History
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The observed envelope.

        Returns:
            Level-free features (batch, frames, bands + 2); how much of each band is
            observed (batch, 1, bands); and the log energy of the octave below the
            cut-off (batch, frames, 1), from which the missing envelope is measured.
        """
        coverage = self.bands.pool(observed)
        energy = self.bands.pool(seen_power) / (coverage + 1e-3)
        total = energy.mean(-1, keepdim=True) + TINY_POWER
        log_energy = (energy + 1e-9 * total).log()
        top_octave = coverage * (self.bands.centres > edge / 2)
        anchor = (log_energy * top_octave).sum(-1, keepdim=True) / top_octave.sum(-1, keepdim=True)
        recent = history.prepend(total, _PEAK_FRAMES - 1).transpose(1, 2)
        peak = F.max_pool1d(recent, _PEAK_FRAMES, 1).transpose(1, 2).log()
        levels = torch.cat([anchor - peak + 5, total.log() - peak + 2], -1).clamp(min=-15)
        return torch.cat([(log_energy - anchor) * coverage / 2, levels], -1) / 2, coverage, anchor

    def _ripple(self, bin_power: Tensor, whitening: Tensor, observed: Tensor) -> Tensor:
        """The lowest bins about their envelope, where pitch shows: (batch, frames, seen)."""
        seen = self.comb.seen
        flat = (bin_power[..., :seen] * whitening[..., :seen] ** 2 + 0.02).log()
        weight = observed[..., :seen]
        mean = (flat * weight).sum(-1, keepdim=True) / weight.sum(-1, keepdim=True)
        return (flat - mean) * weight / 2

    def _harmonics(self, whitened: Tensor, history: History) -> Tensor:
        """White spectra of the rectified input, in step with the network's outputs."""
        spectra = self.stft(self.stft.inverse(whitened, history).abs(), history)
        spectra = spectra * self.whitener(power(spectra))[:, :, None]
        return history.delay(spectra, self.future - 1)

    @staticmethod
    def _missing(wanted_power: Tensor, bin_power: Tensor) -> Tensor:
        """The amplitude to add. Counting what the input's filter let through leaves
        neither a hole nor a ridge at the cut-off, whatever the slope of that filter."""
        padded = F.pad(bin_power, (1, 1))
        present = (padded[..., :-2] + bin_power + padded[..., 2:]) / 3
        sounding = bin_power.amax(-1, keepdim=True) > 0
        return wanted_power * (wanted_power + 2 * present + TINY_POWER**2).rsqrt() * sounding

    def _texture(
        self, controls: Tensor, harmonics: Tensor, ripple: Tensor, gain: Tensor, history: History
    ) -> Tensor:
        """The spectra to add: excitation and noise mixed, sharpened and scaled by `gain`."""
        mix, contrast, comb_depth = controls.split(24, -1)
        voiced = self.texture_bands.spread(mix.sigmoid())
        noise = self.noise(harmonics, history)
        excitation = noise + voiced[:, :, None] * (harmonics - noise)

        drawn = self.comb.drawn
        comb = self.comb(ripple) * (comb_depth @ self.texture_bands.triangles[:, :drawn])
        sharpen = self.texture_bands.spread(contrast.sigmoid() - 0.4)
        shaping = sharpen * (power(excitation) + 1e-3).log() + F.pad(
            comb, (0, self.hop + 1 - drawn)
        )
        return excitation * (gain * shaping.exp())[:, :, None]
