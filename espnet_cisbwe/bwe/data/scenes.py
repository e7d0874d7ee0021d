"""All that happens to speech between a clean microphone and a user's file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.bwe.data.clips import Clips
from espnet_cisbwe.bwe.data.codecs import check_codecs, through_codec
from espnet_cisbwe.bwe.data.noise import Interference, at_snr
from espnet_cisbwe.bwe.degradation import Degradation
from espnet_cisbwe.dsp.filters import convolve

_LONGEST_ROOM_SECONDS = 0.4
_REVERBERATION_DB = (-20, 0)
# This share of noise is picked up by the microphone, and so loses the same band as the
# speech. The rest comes from the line or the recorder, and fills the whole band.
_NOISE_BEFORE_CHANNEL = 0.7
_SECOND_NOISE = 0.25
_CLIPPED_SHARES = (0.0005, 0.03)
# Half of the examples are rounded to 16 bits, with the speech at one of these levels.
_ROUNDED = 0.5
_FILE_LEVELS_DB = (-40, -15)


@dataclass(frozen=True)
class SceneOdds:
    """A config's `scene_conf`: how often, from 0 to 1, each thing happens to an example.

    Attributes:
        reverberation: The speaker is in one of the rooms of `room_dir`.
        noise: There is noise.
        recorded_noise: Whether half of that comes from `noise_dir`, or all is synthetic.
        snrs: The range of that noise's distance below the speech, in dB.
        no_speech: There is nothing but noise.
        codec: The signal passes through one of `codecs`.
        clipping: Its peaks are clipped.
        full_band: It loses no band.
        change: It switches to another channel part of the way through.
    """

    reverberation: float = 0.0
    noise: float = 0.0
    recorded_noise: bool = False
    snrs: tuple[float, float] = (0, 35)
    no_speech: float = 0.0
    codec: float = 0.0
    codecs: Sequence[str] = ("gsm", "g726", "opus", "mp3", "aac")
    clipping: float = 0.0
    full_band: float = 0.0
    change: float = 0.0


@dataclass
class Recording:
    """A simulated recording, with what a model should make of it. All are (samples,).

    Attributes:
        narrow: What the user has.
        wide: That, with the band which the speech lost. The noise's band is not put back.
        quiet: That, without its noise.
        cutoffs: Where the speech's band ends at each sample, in Hz.
    """

    narrow: np.ndarray
    wide: np.ndarray
    quiet: np.ndarray
    cutoffs: np.ndarray


class Scene:
    """Makes a `Recording` of clean speech, with `degradation` as its channel."""

    def __init__(
        self,
        odds: SceneOdds,
        degradation: Degradation,
        noises: Clips | None,
        rooms: Clips | None,
        fs: int,
    ) -> None:
        if odds.codec:
            check_codecs(odds.codecs)
        self.odds = odds
        self.degradation = degradation
        self.interference = Interference(noises, fs)
        self.rooms = rooms
        self.fs = fs

    def __call__(
        self, speech: np.ndarray, rms: float, bandwidth: float, rng: np.random.Generator
    ) -> Recording:
        """Record `speech` (samples,), which is cut from an utterance of this `rms`."""
        original = speech
        if self.rooms and rng.random() < self.odds.reverberation:
            speech = self._reverberate(speech, self.rooms.draw(rng), rng)
        noisy = rng.random() < self.odds.noise
        if rng.random() < self.odds.no_speech:
            speech = np.zeros_like(speech)
            noisy = True

        if rng.random() < self.odds.change:
            switch = rng.integers(len(speech) // 4, 3 * len(speech) // 4)
            first = self._transmit(speech[:switch], rms, bandwidth, noisy, rng)
            second = self._transmit(speech[switch:], rms, bandwidth, noisy, rng)
            pairs = zip(vars(first).values(), vars(second).values(), strict=True)
            recording = Recording(*map(np.concatenate, pairs))
        else:
            recording = self._transmit(speech, rms, bandwidth, noisy, rng)
        self.interference.remember(original / np.float32(rms))
        return recording

    def _reverberate(
        self, speech: np.ndarray, room: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        direct = np.abs(room).argmax()
        response = room[direct : direct + round(_LONGEST_ROOM_SECONDS * self.fs)]
        echoes = at_snr(convolve(speech, response), speech.std(), -rng.uniform(*_REVERBERATION_DB))
        return at_snr(speech + echoes, speech.std(), 0)

    def _transmit(
        self,
        speech: np.ndarray,
        rms: float,
        bandwidth: float,
        noisy: bool,
        rng: np.random.Generator,
    ) -> Recording:
        full_band = rng.random() < self.odds.full_band
        channel_seed = rng.integers(1 << 31)

        def channel(wave: np.ndarray) -> tuple[np.ndarray, float]:
            if full_band:
                return wave, self.fs / 2
            # The same seed gives the speech and the noise the same filter.
            return self.degradation(wave, bandwidth, np.random.default_rng(channel_seed))

        kept, cutoff = channel(speech)
        noise_before = np.zeros_like(speech)
        noise_after = np.zeros_like(speech)
        noises = 2 if rng.random() < _SECOND_NOISE else 1
        for _ in range(noises if noisy else 0):
            noise = self.interference.draw(len(speech), rng)
            noise = at_snr(noise, rms, rng.uniform(*self.odds.snrs))
            if rng.random() < _NOISE_BEFORE_CHANNEL:
                noise_before += channel(noise)[0]
            else:
                noise_after += noise

        narrow = kept + noise_before
        if rng.random() < self.odds.codec:
            narrow = through_codec(narrow, self.fs, cutoff, self.odds.codecs, rng)
        narrow = self._store(narrow + noise_after, rms, rng)
        return Recording(
            narrow=narrow,
            wide=narrow + (speech - kept),
            quiet=kept if noisy else narrow,
            cutoffs=np.full(len(speech), cutoff, "f4"),
        )

    def _store(self, wave: np.ndarray, rms: float, rng: np.random.Generator) -> np.ndarray:
        """Clip and round a wave as saving it to a file may."""
        if rng.random() < self.odds.clipping:
            clipped_share = np.exp(rng.uniform(*np.log(_CLIPPED_SHARES)))
            limit = np.float32(np.quantile(np.abs(wave), 1 - clipped_share))
            wave = wave.clip(-limit, limit)
        if rng.random() < _ROUNDED:
            step = np.float32(rms / 10 ** (rng.uniform(*_FILE_LEVELS_DB) / 20) / 32768)
            wave = np.round(wave / step) * step
        return wave
