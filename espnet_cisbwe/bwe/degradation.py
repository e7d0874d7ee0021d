"""Ways in which wideband speech loses its upper band."""

import io
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import soundfile

from espnet_cisbwe.dsp.resample import PASSBAND, fit_length, resample, through_rate
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.registry import Registry

TELEPHONE_BAND = (300.0, 3400.0)


def band_pass(wave: np.ndarray, fs: int, low: float, high: float, order: float) -> np.ndarray:
    """A zero-phase filter, 6 dB down at both edges, falling 6 * `order` dB an octave above."""
    size = -(-len(wave) // 4096) * 4096 + 4096
    frequencies = np.fft.rfftfreq(size, 1 / fs) + 1e-6
    gain = 1 / (1 + np.exp(np.minimum(order * np.log(frequencies / high), 50)))
    gain /= 1 + (low / frequencies) ** 6
    return np.fft.irfft(np.fft.rfft(wave, size) * gain, size)[: len(wave)].astype("f4")


def g711(wave: np.ndarray, law: str) -> np.ndarray:
    """8 kHz audio after a trip through the codec; `law` is ULAW or ALAW."""
    coded = io.BytesIO()
    soundfile.write(coded, wave.clip(-1, 1), 8000, law, format="WAV")
    coded.seek(0)
    return soundfile.read(coded, dtype="float32")[0]


class Degradation(ABC):
    """Built as `cls(fs, **degradation_conf)`.

    Attributes:
        cutoffs: The lowest and highest cut-off that it makes, in Hz.
    """

    cutoffs: tuple[float, float]

    @abstractmethod
    def __call__(
        self, wave: np.ndarray, bandwidth: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Narrow `wave` (samples,), whose content ends at `bandwidth` Hz.

        Returns:
            The narrowband wave, at the same rate, and the frequency where it is 6 dB down.
        """


class FixedRate(Degradation):
    """One pair of rates, as published."""

    def __init__(self, fs: int, input_fs: int) -> None:
        if not 0 < input_fs < fs:
            raise InputError(f"input_fs is {input_fs}, but must be below fs, {fs}")
        self.fs, self.input_fs = fs, input_fs
        self.cutoffs = (PASSBAND * input_fs / 2,) * 2

    def __call__(
        self, wave: np.ndarray, bandwidth: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        return through_rate(wave, self.fs, self.input_fs), self.cutoffs[0]


class RandomChannel(Degradation):
    """Any cut-off, by a resampler, a filter of any steepness or a telephone line.

    Args:
        cutoffs: The range from which cut-offs are drawn, evenly in octaves.
        common_rates: Sampling rates whose cut-offs are drawn `common` of the time.
        telephone: How often the channel is a 300-3400 Hz band-pass and G.711.
    """

    def __init__(
        self,
        fs: int,
        cutoffs: Sequence[float],
        common_rates: Sequence[int] = (),
        common: float = 0.5,
        telephone: float = 0.1,
    ) -> None:
        if len(cutoffs) != 2 or not 0 < cutoffs[0] <= cutoffs[1] < fs / 2:
            raise InputError(f"cutoffs is {cutoffs}, but must be a range below {fs // 2} Hz")
        self.fs, self.cutoffs = fs, (cutoffs[0], cutoffs[1])
        self.common_rates, self.common, self.telephone = common_rates, common, telephone

    def __call__(
        self, wave: np.ndarray, bandwidth: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        if rng.random() < self.telephone and bandwidth > 4000:
            return self._telephone(wave, rng), TELEPHONE_BAND[1]
        cutoff = self._draw_cutoff(bandwidth, rng)
        if rng.random() < 0.6:
            narrow = through_rate(wave, self.fs, 2 * round(cutoff / PASSBAND, -1))
        else:
            low = rng.uniform(0, 200) if rng.random() < 0.3 else 0
            narrow = band_pass(wave, self.fs, low, cutoff, np.exp(rng.uniform(2.5, 5)))
        # At inference the cut-off is an estimate.
        return narrow, cutoff * rng.uniform(0.98, 1.02)

    def _draw_cutoff(self, bandwidth: float, rng: np.random.Generator) -> float:
        lowest = self.cutoffs[0]
        highest = max(lowest, min(self.cutoffs[1], 0.8 * bandwidth))
        usual = [c for fs in self.common_rates if lowest <= (c := PASSBAND * fs / 2) <= highest]
        if usual and rng.random() < self.common:
            return float(rng.choice(usual))
        return float(np.exp(rng.uniform(np.log(lowest), np.log(highest))))

    def _telephone(self, wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        line = band_pass(resample(wave, self.fs, 8000), 8000, *TELEPHONE_BAND, rng.uniform(20, 60))
        gain = rng.uniform(0.15, 0.9) / (np.abs(line).max() + 1e-3)
        line = g711(line * gain, str(rng.choice(["ULAW", "ALAW"]))) / gain
        return fit_length(resample(line, 8000, self.fs), len(wave))


DEGRADATIONS: Registry[Degradation] = Registry(
    "degradation", {"fixed_rate": FixedRate, "random_channel": RandomChannel}
)
