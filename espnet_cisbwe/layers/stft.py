"""Short-time Fourier transforms.

Spectra are real tensors of shape (batch, frames, 2, bins), with the real part before the
imaginary one, because ONNX has no complex numbers.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.layers.dft import RealDFT
from espnet_cisbwe.layers.history import History


def power(spectra: Tensor) -> Tensor:
    """Return the squared magnitude: (..., 2, bins) -> (..., bins)."""
    real, imaginary = (spectra * spectra).unbind(-2)
    return real + imaginary


def angle(real: Tensor, imaginary: Tensor) -> Tensor:
    """Return atan2, with a gradient that stays finite at the origin."""
    at_origin = real * real + imaginary * imaginary < 1e-20
    return torch.atan2(imaginary.masked_fill(at_origin, 0.0), real.masked_fill(at_origin, 1.0))


def frame_power(wave: Tensor, window: Tensor) -> Tensor:
    """Return the power spectra of half-overlapping frames, for losses and critics.

    Args:
        wave: (batch, samples). A last partial frame is dropped.
        window: (size,).

    Returns:
        (batch, frames, size // 2 + 1), divided by the size so as not to depend on it.
    """
    size = len(window)
    frames = wave.unfold(1, size, size // 2) * window
    real, imaginary = torch.view_as_real(torch.fft.rfft(frames)).unbind(-1)
    return torch.addcmul(real * real, imaginary, imaginary) / size


def vorbis_window(size: int) -> Tensor:
    """Return the window of the Vorbis codec, which resolves harmonics better than Hann's."""
    return torch.sin(math.pi / 2 * torch.hann_window(size))


class CentredSTFT(nn.Module):
    """`torch.stft` and `torch.istft` with a Hann window, in operations that export to ONNX."""

    window: Tensor

    def __init__(self, n_fft: int, hop: int, window: int) -> None:
        super().__init__()
        if window % (2 * hop) or window > n_fft:
            raise ValueError(f"window={window} must be an even multiple of hop, at most n_fft")
        self.hop = hop
        self.overlap = window // hop
        self.margin = (n_fft - window) // 2
        self.dft = RealDFT(n_fft)
        self.register_buffer("window", torch.hann_window(window), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        """Turn (batch, samples) into samples // hop + 1 spectra. The ends see zeros."""
        half = len(self.window) // 2
        frames = wave.shape[1] // self.hop + 1
        padded = F.pad(wave, (half, half))[:, : (frames + self.overlap - 1) * self.hop]
        hops = padded.reshape(wave.shape[0], -1, self.hop)
        windows = torch.cat([hops[:, i : i + frames] for i in range(self.overlap)], -1)
        return self.dft(F.pad(windows * self.window, (self.margin, self.margin)))

    def inverse(self, spectra: Tensor, samples: int) -> Tensor:
        """Turn spectra back into a wave of (batch, samples)."""
        half = len(self.window) // 2
        windows = self.dft.inverse(spectra)[..., self.margin : self.margin + 2 * half]
        wave = self._overlap_add(windows * self.window)
        weight = self._overlap_add(self.window.square().expand_as(windows[:1]))
        return wave[:, half : half + samples] / weight[:, half : half + samples]

    def _overlap_add(self, windows: Tensor) -> Tensor:
        shifted = [
            F.pad(part, (0, 0, i, self.overlap - 1 - i))
            for i, part in enumerate(windows.split(self.hop, -1))
        ]
        return sum(shifted[1:], shifted[0]).flatten(1)


class StreamingSTFT(nn.Module):
    """Half-overlapping frames of a stream. A trip there and back lags by one hop.

    Args:
        window: The analysis window, (2 * hop,).
    """

    analysis: Tensor
    synthesis: Tensor

    def __init__(self, window: Tensor) -> None:
        super().__init__()
        self.hop = len(window) // 2
        self.dft = RealDFT(len(window))
        synthesis = window / (window**2 + window.roll(self.hop) ** 2)
        self.register_buffer("analysis", window, persistent=False)
        self.register_buffer("synthesis", synthesis, persistent=False)

    def forward(self, hops: Tensor, history: History) -> Tensor:
        """Turn (batch, frames, hop) into spectra, each of which ends with its own hop."""
        frames = torch.cat([history.delay("last_hop", hops, 1), hops], -1)
        return self.dft(frames * self.analysis)

    def inverse(self, spectra: Tensor, history: History) -> Tensor:
        """Turn spectra into (batch, frames, hop)."""
        head, tail = (self.dft.inverse(spectra) * self.synthesis).split(self.hop, -1)
        return head + history.delay("last_tail", tail, 1)
