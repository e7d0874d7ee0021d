"""The mel spectrogram that the silent speech network predicts and a vocoder reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from espnet_cisbwe.dsp.spectrum import power_spectra
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf

# HiFTNet was trained with these floors, on the power of a bin and on a mel's magnitude.
POWER_FLOOR = 1e-9
MEL_FLOOR = 1e-5


@dataclass(frozen=True)
class Mel:
    """The settings of `mel_conf`, which are HiFTNet's by default. Calling it makes the mels.

    The values are natural logarithms of magnitudes, on Slaney's mel scale. Frame t is centred
    on sample (t + 0.5) * hop.

    Attributes:
        fs: The sampling rate of the audio.
        n_fft: The samples in a window.
        hop: The samples from one frame to the next.
        n_mels: The number of bands.
        fmin: The bottom of the lowest band, in Hz.
        fmax: The top of the highest band, in Hz.
    """

    fs: int = 22050
    n_fft: int = 1024
    hop: int = 256
    n_mels: int = 80
    fmin: float = 0
    fmax: float = 8000

    @classmethod
    def from_config(cls, config: Config) -> "Mel":
        """Read the settings from a config's `mel_conf`."""
        return call_with_conf(cls, "mel_conf", **(config.get("mel_conf") or {}))

    @property
    def frame_rate(self) -> float:
        """The number of frames in a second."""
        return self.fs / self.hop

    @cached_property
    def filters(self) -> np.ndarray:
        """The weight of each frequency bin in each band, (n_mels, n_fft // 2 + 1)."""
        # librosa is slow to import, and most stages need only the settings.
        from librosa.filters import mel

        return mel(sr=self.fs, n_fft=self.n_fft, n_mels=self.n_mels, fmin=self.fmin, fmax=self.fmax)

    @cached_property
    def centres(self) -> np.ndarray:
        """The frequency at which each band peaks, in Hz, (n_mels,)."""
        from librosa import mel_frequencies

        return mel_frequencies(self.n_mels + 2, fmin=self.fmin, fmax=self.fmax)[1:-1]

    def __call__(self, wave: np.ndarray) -> np.ndarray:
        """Turn audio at `fs`, (samples,), into log-mels, (samples // hop, n_mels)."""
        overlap = self.n_fft - self.hop
        padded = np.pad(wave, (overlap // 2, overlap - overlap // 2), "reflect")
        magnitude = np.sqrt(power_spectra(padded, self.n_fft, self.hop) + POWER_FLOOR)
        return np.log((magnitude @ self.filters.T).clip(MEL_FLOOR)).astype(np.float32)

    def __str__(self) -> str:
        return (
            f"{self.n_mels} mels of {self.fmin:g}-{self.fmax:g} Hz at {self.fs} Hz, "
            f"FFT {self.n_fft}, hop {self.hop}"
        )
