"""The bundled generator: the compact one, steered frame by frame by a listener."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators.bass import Bass
from espnet_cisbwe.bwe.generators.compact import CompactCISBWE
from espnet_cisbwe.bwe.generators.listener import Listener
from espnet_cisbwe.dsp.resample import PASSBAND
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.layers.stft import power, vorbis_window

_FRAMES_A_SECOND = 100
_ENVELOPE_BANDS = 80
# The added band fades out over the last 3% before a cut-off counts as full-band.
_FADE_SHARE = 0.03
# As a share of the band. It gives about the slope of soxr's filter.
_ROLL_OFF_WIDTH = 0.016


class Steering(NamedTuple):
    """What the user asks of each channel. Every field is (batch,).

    Attributes:
        cutoff: In Hz, or 0 to have the listener follow it.
        highest_cutoff: The most that the listener may find, in Hz. The input's own
            sampling rate sets this.
        full_band: A frame whose band reaches this far, in Hz, gains nothing.
        denoise: The share of the noise's amplitude to remove, from 0 to 1.
        strength: A factor on the amplitude of the added band.
    """

    cutoff: Tensor
    highest_cutoff: Tensor
    full_band: Tensor
    denoise: Tensor
    strength: Tensor


class AdaptiveCISBWE(CompactCISBWE):
    """Finds the band by itself, can remove noise, and runs at any sampling rate.

    Frames last 10 ms and bands are fixed in Hz, so weights trained at one rate load at
    another. `forward` and `step` are told the cut-off and leave the listener out, which
    is how the lattice is trained. `follow` uses both.

    Args:
        listener_width: Channels in the listener.
        listener_blocks: Its number of ConformerNeXts.
        bass: Also restore the band below 300 Hz, where a telephone has cut it off.

    The other arguments are those of `CompactCISBWE`.
    """

    top = 24000.0
    make_window = staticmethod(vorbis_window)
    any_rate = True
    roll_off: Tensor

    def __init__(
        self,
        fs: int,
        width: int = 128,
        blocks: int = 2,
        heads: int = 2,
        span: int = 32,
        future: int = 1,
        dropout: float = 0.0,
        listener_width: int = 128,
        listener_blocks: int = 2,
        bass: bool = True,
    ) -> None:
        if fs % _FRAMES_A_SECOND or not 16000 <= fs <= 2 * self.top:
            raise ValueError(f"fs={fs} must be a multiple of 100 from 16000 to 48000")
        hop = fs // _FRAMES_A_SECOND
        super().__init__(fs, hop, _ENVELOPE_BANDS, width, blocks, heads, span, future, dropout)
        self.listener = Listener(fs, hop, listener_width, listener_blocks, heads, span)
        self.bass = Bass(self.stft, 2 * width, future) if bass else None
        # Below the full rate, the added band ends as it would if it had been resampled.
        past_edge = self.bands.frequencies / (fs / 2) - PASSBAND
        roll_off = torch.erfc(past_edge / _ROLL_OFF_WIDTH) / 2
        if fs == 2 * self.top:
            roll_off = torch.ones_like(roll_off)
        self.register_buffer("roll_off", roll_off, persistent=False)
        # The two parts are trained apart. Starting at zero shows which of them has been.
        nn.init.zeros_(self._envelope_weights)

    @property
    def has_learnt_to_extend(self) -> bool:
        """Whether the lattice has had any training."""
        return bool(self._envelope_weights.any())

    @property
    def _envelope_weights(self) -> Tensor:
        return self.magnitude_out.get_parameter("1.weight")

    def quantisable(self) -> list[nn.Module]:
        return [self.lattice, self.listener.blocks]

    def missing_band(self, spectra: Tensor, cutoff: Tensor, history: History) -> Tensor:
        return super().missing_band(spectra, cutoff, history) * self.roll_off

    def follow(self, wave: Tensor, steering: Steering, history: History) -> tuple[Tensor, Tensor]:
        """Do what `step` does, but find the cut-off and remove noise as `steering` asks.

        Returns:
            The output, and what was heard in each frame, (batch, frames, 3): the cut-off
            in Hz, the power of the speech, and the power of the noise.
        """
        asked = Steering(*(value[:, None, None] for value in steering))
        hops = wave.reshape(wave.shape[0], -1, self.hop)
        with full_precision(wave):
            spectra = self.stft(hops, history.of("input"))
            bin_power = power(spectra)
        hearing = self.listener(bin_power, history.of("listener"))

        with full_precision(wave):
            found = self.listener.cutoff(hearing, asked.highest_cutoff)
            cutoff = torch.where(asked.cutoff > 0, asked.cutoff, found)
            speech_share = self.listener.bands.spread(hearing.speech.sigmoid())
            noise_share = 1 - speech_share
            removed_share = asked.denoise * noise_share
            speech_power = (bin_power * speech_share * speech_share).sum(-1, keepdim=True)
            noise_power = (bin_power * noise_share * noise_share).sum(-1, keepdim=True)
            heard = torch.cat([cutoff, speech_power, noise_power], -1)

        missing = self.missing_band(spectra * (1 - removed_share)[:, :, None], cutoff, history)
        narrowness = ((1 - cutoff / asked.full_band) / _FADE_SHARE).clamp(0, 1)
        change = missing * (asked.strength * narrowness)[:, :, None]
        change = change - self._noise(spectra, removed_share, history.of("removed"))
        return self.add_to_input(hops, change, history), heard

    def _noise(self, spectra: Tensor, share: Tensor, history: History) -> Tensor:
        """Return this share (batch, frames, bins) of the spectra, `future` frames late.

        Each frame's share is blended with its neighbours'. One that flickers sounds rough,
        and the next frame is known already, because the lattice waits for it.
        """
        shares = history.prepend("shares", share, self.future + 1)
        frames = share.shape[1]
        before = shares[:, :frames]
        present = shares[:, 1 : frames + 1]
        after = shares[:, 2 : frames + 2]
        blended = (before + 2 * present + after) / 4
        return history.delay("spectra", spectra, self.future) * blended[:, :, None]
