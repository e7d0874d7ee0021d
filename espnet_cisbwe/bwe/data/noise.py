"""Sounds that are not the speaker: recorded noise, babble, hiss, buzz, tones and crackle."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from espnet_cisbwe.bwe.data.clips import Clips
from espnet_cisbwe.dsp.filters import equalise

_EQUALISER_POINTS = 8
_EQUALISER_DB = 6
_BABBLE_MEMORY = 32
_BABBLE_VOICES = (4, 10)
_MAINS_HZ = (50, 60, 100, 120)
_BUZZ_HZ = (40, 400)
_TONE_HZ = (200, 3500)
_CLICKS_A_SECOND = (2, 200)
_PERIOD_TABLE = 4096


def at_snr(noise: np.ndarray, speech_rms: float, snr: float) -> np.ndarray:
    """Scale `noise` (samples,) to lie `snr` dB below speech of this level."""
    noise_rms = np.sqrt(np.mean(np.square(noise))) + 1e-9
    return (noise * np.float32(speech_rms / 10 ** (snr / 20) / noise_rms)).astype("f4")


class NoiseMixer:
    """Adds a clip from `folder` at one of `snrs`, in dB, as the published noisy setting does."""

    def __init__(self, folder: str | None, snrs: Sequence[float], fs: int, train: bool) -> None:
        self.clips = Clips(folder, "noise", fs, train)
        self.snrs = snrs

    def __call__(
        self, wave: np.ndarray, speech_rms: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Return the noisy wave (samples,), and the SNR that was drawn."""
        noise = self.clips.draw_stretch(len(wave), rng)
        snr = float(rng.choice(self.snrs))
        return wave + at_snr(noise, speech_rms, snr), snr


class Interference:
    """Draws noise of every kind, at no particular level.

    Args:
        clips: Recorded noise and music. Without any, all noise is synthetic.
    """

    def __init__(self, clips: Clips | None, fs: int) -> None:
        self.clips = clips
        self.fs = fs
        self._voices: deque[np.ndarray] = deque(maxlen=_BABBLE_MEMORY)
        # Each kind, with how often it is drawn in relation to the others.
        self._kinds = {
            self._recorded: 10 if clips else 0,
            self._hiss: 4,
            self._babble: 2,
            self._buzz: 2,
            self._tones: 0.7,
            self._crackle: 1,
        }

    def remember(self, speech: np.ndarray) -> None:
        """Keep a crop of speech, at unit level, to make babble from."""
        self._voices.append(speech)

    def draw(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Return noise of one kind, (samples,)."""
        weights = np.array(list(self._kinds.values()))
        kind = list(self._kinds)[rng.choice(len(weights), p=weights / weights.sum())]
        return kind(samples, rng).astype("f4")

    def _coloured(self, noise: np.ndarray, rng: np.random.Generator, tilt: float = 0) -> np.ndarray:
        decibels = rng.normal(0, _EQUALISER_DB * rng.random(), _EQUALISER_POINTS)
        return equalise(noise, decibels + np.linspace(0, tilt, _EQUALISER_POINTS))

    def _recorded(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        assert self.clips
        return self._coloured(self.clips.draw_stretch(samples, rng), rng)

    def _hiss(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Return steady noise, anywhere from white to a rumble."""
        tilt = min(0, rng.uniform(-50, 20))
        return self._coloured(rng.standard_normal(samples, "f4"), rng, tilt)

    def _babble(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        if len(self._voices) < _BABBLE_VOICES[1]:
            return self._hiss(samples, rng)
        babble = np.zeros(samples, "f4")
        for index in rng.choice(len(self._voices), rng.integers(*_BABBLE_VOICES), replace=False):
            voice = self._voices[index]
            babble += np.resize(np.roll(voice, rng.integers(len(voice))), samples)
        return babble

    def _buzz(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Return a steady pitch with its harmonics: mains hum, a sawtooth, a square wave."""
        pitch = rng.choice(_MAINS_HZ) if rng.random() < 0.5 else rng.uniform(*_BUZZ_HZ)
        numbers = np.arange(1, self.fs / 2 // pitch)
        amplitudes = numbers ** -rng.uniform(0.3, 2.5)
        if rng.random() < 0.3:
            amplitudes[1::2] = 0
        phases = np.full(len(numbers), np.pi / 2)
        if rng.random() < 0.5:
            phases = rng.uniform(0, 2 * np.pi, len(numbers))
        period = np.fft.irfft(np.append(0, amplitudes * np.exp(1j * phases)), _PERIOD_TABLE)
        cycles = np.arange(samples) * pitch / self.fs % 1
        return np.interp(cycles * _PERIOD_TABLE, np.arange(_PERIOD_TABLE + 1), [*period, period[0]])

    def _tones(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """Return one or two sines, steady or beeping, as a telephone exchange makes."""
        time = np.arange(samples) / self.fs
        pitches = rng.uniform(*_TONE_HZ, rng.integers(1, 3))
        tones = np.sin(2 * np.pi * pitches[:, None] * time).sum(0)
        if rng.random() < 0.5:
            return tones
        beeps_a_second = rng.uniform(1, 5)
        return tones * np.clip(20 * np.sin(2 * np.pi * beeps_a_second * time), 0, 1)

    def _crackle(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        rate = np.exp(rng.uniform(*np.log(_CLICKS_A_SECOND)))
        count = 1 + int(rate * samples / self.fs)
        crackle = np.zeros(samples, "f4")
        crackle[rng.integers(samples, size=count)] = rng.laplace(size=count)
        return crackle
