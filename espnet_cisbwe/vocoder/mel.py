"""The mel spectrogram that HiFTNet was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from espnet_cisbwe.dsp.spectrum import power_spectra
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.registry import call_with_conf


@dataclass(frozen=True)
class Mel:
    """Natural-log Slaney mels of magnitudes. Frame t is centred on sample (t + 0.5) * hop."""

    fs: int = 22050
    n_fft: int = 1024
    hop: int = 256
    n_mels: int = 80
    fmin: float = 0
    fmax: float = 8000

    @classmethod
    def from_config(cls, config: Config) -> "Mel":
        return call_with_conf(cls, "mel_conf", **(config.get("mel_conf") or {}))

    @property
    def frame_rate(self) -> float:
        return self.fs / self.hop

    @cached_property
    def filters(self) -> np.ndarray:
        """(n_mels, n_fft // 2 + 1)."""
        from librosa.filters import mel

        return mel(sr=self.fs, n_fft=self.n_fft, n_mels=self.n_mels, fmin=self.fmin, fmax=self.fmax)

    def __call__(self, wave: np.ndarray) -> np.ndarray:
        """(samples,) -> (samples // hop, n_mels)."""
        padded = np.pad(wave, (self.n_fft - self.hop) // 2, "reflect")
        magnitude = np.sqrt(power_spectra(padded, self.n_fft, self.hop) + 1e-9)
        return np.log((magnitude @ self.filters.T).clip(1e-5)).astype("f4")

    def __str__(self) -> str:
        return (
            f"{self.n_mels} mels of {self.fmin:g}-{self.fmax:g} Hz at {self.fs} Hz, "
            f"FFT {self.n_fft}, hop {self.hop}"
        )
