"""Fourier transforms with a gradient, in frames that lie as those of `Mel` do."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.vocoder.mel import MEL_FLOOR, POWER_FLOOR, Mel


def magnitude(spectra: Tensor, floor: float) -> Tensor:
    """Return the magnitude of complex spectra, after adding `floor` to their power."""
    real, imaginary = torch.view_as_real(spectra).unbind(-1)
    return (torch.addcmul(real * real, imaginary, imaginary) + floor).sqrt()


class Framing(nn.Module):
    """An STFT with a Hann window, whose frame t is centred on sample (t + 0.5) * hop."""

    window: Tensor

    def __init__(self, size: int, hop: int) -> None:
        super().__init__()
        self.size = size
        self.hop = hop
        self.before = (size - hop) // 2
        self.after = size - hop - self.before
        self.hops_a_window = math.ceil(size / hop)
        self.register_buffer("window", torch.hann_window(size), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        """Turn (batch, frames * hop) into complex spectra, (batch, frames, size // 2 + 1)."""
        padded = F.pad(wave, (self.before, self.after), "reflect")
        return torch.fft.rfft(padded.unfold(1, self.size, self.hop) * self.window)

    def inverse(self, spectra: Tensor) -> Tensor:
        """Turn the spectra that `forward` returns back into a wave."""
        frames = torch.fft.irfft(spectra, self.size) * self.window
        weights = self.window.square().expand_as(frames[:1])
        return self._overlap_add(frames) / self._overlap_add(weights)

    def _overlap_add(self, frames: Tensor) -> Tensor:
        """Sum (batch, frames, size) into (batch, frames * hop). `F.fold` is slower on a CPU."""
        batch, count, _ = frames.shape
        hops = frames.new_zeros(batch, count + self.hops_a_window - 1, self.hop)
        for index, part in enumerate(frames.split(self.hop, -1)):
            hops[:, index : index + count, : part.shape[-1]] += part
        return hops.flatten(1)[:, self.before : self.before + count * self.hop]


class MelAnalysis(nn.Module):
    """Computes what `Mel` does, for a batch and with a gradient."""

    filters: Tensor

    def __init__(self, mel: Mel) -> None:
        super().__init__()
        self.framing = Framing(mel.n_fft, mel.hop)
        self.register_buffer("filters", torch.tensor(mel.filters.T.copy()), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        """Turn (batch, frames * hop) into log-mels, (batch, frames, n_mels)."""
        return self.of_spectra(self.framing(wave))

    def of_spectra(self, spectra: Tensor) -> Tensor:
        """Turn the spectra of `framing` into log-mels."""
        return (magnitude(spectra, POWER_FLOOR) @ self.filters).clamp(min=MEL_FLOOR).log()
