"""Ways in which wideband speech loses its upper band."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from espnet_cisbwe.bwe.data.codecs import through_libsndfile
from espnet_cisbwe.dsp.filters import band_pass
from espnet_cisbwe.dsp.resample import PASSBAND, fit_length, leaky_resample, resample, through_rate
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.registry import Registry

RESAMPLERS = ("soxr", "torchaudio")
TELEPHONE_FS = 8000
TELEPHONE_CUTOFF = 3400.0
# The standard puts a line's lower edge at 300 Hz, but handsets and networks differ.
_TELEPHONE_LOW_EDGES = (200, 380)

# A filter of order n falls by 6n dB an octave.
_TELEPHONE_ORDERS = (20, 60)
_TELEPHONE_LOW_ORDERS = (2.5, 30)
_STEEP_ORDERS = (12, 148)
_GENTLE_ORDERS = (2, 12)
# Higher up, a gentle slope cannot be told from a dull voice or microphone.
_HIGHEST_GENTLE_CUTOFF = 6000
_RESAMPLER_SHARE = 0.6
# A cut-off stays below this share of the recording's own band, so that something is missing.
_MOST_OF_THE_BAND = 0.8
# At inference the cut-off is an estimate, so training states it with this much error.
_ESTIMATE_ERROR = 0.02


class Degradation(ABC):
    """A channel that narrows speech. A config builds it as `cls(fs, **degradation_conf)`.

    Attributes:
        cutoffs: The lowest and highest cut-off that it makes, in Hz.
        leaky: Whether it comes back to the full rate through torchaudio's resampler.
    """

    cutoffs: tuple[float, float]
    leaky = False

    @abstractmethod
    def __call__(
        self, wave: np.ndarray, bandwidth: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Narrow `wave` (samples,), whose content ends at `bandwidth` Hz.

        Returns:
            The narrowband wave, at the same rate, and the frequency where it is 6 dB down.
        """


class FixedRate(Degradation):
    """Resamples down to `input_fs` and back, as the published experiments do.

    Args:
        resampler: `soxr` leaves nothing above the cut-off. `torchaudio`, which the literature
            uses, leaks well past it, and so makes the task easier.
    """

    def __init__(self, fs: int, input_fs: int, resampler: str = "soxr") -> None:
        if resampler not in RESAMPLERS:
            raise InputError(f"unknown resampler {resampler!r}; choose {' or '.join(RESAMPLERS)}")
        if not 0 < input_fs < fs:
            raise InputError(f"input_fs is {input_fs}, but must be below fs, {fs}")
        self.fs = fs
        self.input_fs = input_fs
        self.resampler = resampler
        self.leaky = resampler == "torchaudio"
        # Both state soxr's cut-off, so that their levels are measured in the same octave.
        self.cutoff = PASSBAND * input_fs / 2
        self.cutoffs = (self.cutoff, self.cutoff)

    def __call__(
        self, wave: np.ndarray, bandwidth: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        if not self.leaky:
            return through_rate(wave, self.fs, self.input_fs), self.cutoff
        low = leaky_resample(wave, self.fs, self.input_fs)
        return fit_length(leaky_resample(low, self.input_fs, self.fs), len(wave)), self.cutoff


def _evenly_in_octaves(rng: np.random.Generator, lowest: float, highest: float) -> float:
    return float(np.exp(rng.uniform(np.log(lowest), np.log(highest))))


class RandomChannel(Degradation):
    """Makes any cut-off, by a resampler, a filter of any steepness or a telephone line.

    Args:
        cutoffs: The range from which cut-offs are drawn, evenly in octaves.
        common_rates: Sampling rates whose cut-offs are drawn `common` of the time.
        telephone: How often the channel is a band-pass of about 300-3400 Hz and G.711.
        gentle: How often it muffles the speech, falling by only 12 to 72 dB an octave.
    """

    def __init__(
        self,
        fs: int,
        cutoffs: Sequence[float],
        common_rates: Sequence[int] = (),
        common: float = 0.5,
        telephone: float = 0.1,
        gentle: float = 0.0,
    ) -> None:
        if len(cutoffs) != 2 or not 0 < cutoffs[0] <= cutoffs[1] < fs / 2:
            raise InputError(f"cutoffs is {cutoffs}, but must be a range below {fs // 2} Hz")
        self.fs = fs
        self.cutoffs = (cutoffs[0], cutoffs[1])
        self.common_cutoffs = [PASSBAND * rate / 2 for rate in common_rates]
        self.common = common
        self.telephone = telephone
        self.gentle = gentle

    def __call__(
        self, wave: np.ndarray, bandwidth: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        kind = rng.random()
        if kind < self.telephone and bandwidth > TELEPHONE_FS / 2:
            return self._telephone(wave, rng), TELEPHONE_CUTOFF
        if kind > 1 - self.gentle:
            cutoff = self._draw_cutoff(min(bandwidth, _HIGHEST_GENTLE_CUTOFF), rng)
            narrow = self._filter(wave, cutoff, _GENTLE_ORDERS, rng)
        else:
            cutoff = self._draw_cutoff(bandwidth, rng)
            if rng.random() < _RESAMPLER_SHARE:
                narrow = through_rate(wave, self.fs, 2 * round(cutoff / PASSBAND, -1))
            else:
                narrow = self._filter(wave, cutoff, _STEEP_ORDERS, rng)
        return narrow, cutoff * rng.uniform(1 - _ESTIMATE_ERROR, 1 + _ESTIMATE_ERROR)

    def _draw_cutoff(self, bandwidth: float, rng: np.random.Generator) -> float:
        lowest = self.cutoffs[0]
        highest = max(lowest, min(self.cutoffs[1], _MOST_OF_THE_BAND * bandwidth))
        usual = [cutoff for cutoff in self.common_cutoffs if lowest <= cutoff <= highest]
        if usual and rng.random() < self.common:
            return float(rng.choice(usual))
        return _evenly_in_octaves(rng, lowest, highest)

    def _filter(
        self, wave: np.ndarray, cutoff: float, orders: tuple[int, int], rng: np.random.Generator
    ) -> np.ndarray:
        return band_pass(wave, self.fs, 0, cutoff, _evenly_in_octaves(rng, *orders))

    def _telephone(self, wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        line = resample(wave, self.fs, TELEPHONE_FS)
        order = rng.uniform(*_TELEPHONE_ORDERS)
        low_edge = rng.uniform(*_TELEPHONE_LOW_EDGES)
        low_order = _evenly_in_octaves(rng, *_TELEPHONE_LOW_ORDERS)
        line = band_pass(line, TELEPHONE_FS, low_edge, TELEPHONE_CUTOFF, order, low_order)
        peak = rng.uniform(0.15, 0.9)
        gain = np.float32(peak / (np.abs(line).max() + 1e-3))
        law = str(rng.choice(["ULAW", "ALAW"]))
        line = through_libsndfile(law, line * gain, TELEPHONE_FS) / gain
        return fit_length(resample(line, TELEPHONE_FS, self.fs), len(wave))


DEGRADATIONS: Registry[Degradation] = Registry(
    "degradation", {"fixed_rate": FixedRate, "random_channel": RandomChannel}
)
