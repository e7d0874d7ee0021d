"""Short-time Fourier transforms. Spectra are (batch, frames, 2, bins): real, imaginary."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.dft import RealDFT
from espnet_cisbwe.bwe.history import History


def power(spectra: Tensor) -> Tensor:
    """(..., 2, bins) -> (..., bins)."""
    real, imaginary = (spectra * spectra).unbind(-2)
    return real + imaginary


def angle(real: Tensor, imaginary: Tensor) -> Tensor:
    """atan2, with a finite gradient at the origin."""
    at_origin = real * real + imaginary * imaginary < 1e-20
    return torch.atan2(imaginary.masked_fill(at_origin, 0.0), real.masked_fill(at_origin, 1.0))


class CentredSTFT(nn.Module):
    """torch.stft and torch.istft with a Hann window, in operations that export."""

    window: Tensor

    def __init__(self, n_fft: int, hop: int, window: int) -> None:
        super().__init__()
        if window % (2 * hop) or window > n_fft:
            raise ValueError(f"window={window} must be an even multiple of hop, at most n_fft")
        self.hop, self.overlap = hop, window // hop
        self.margin = (n_fft - window) // 2
        self.dft = RealDFT(n_fft)
        self.register_buffer("window", torch.hann_window(window), False)

    def forward(self, wave: Tensor) -> Tensor:
        """(batch, samples) -> spectra of samples // hop + 1 frames; the ends see zeros."""
        half, frames = len(self.window) // 2, wave.shape[1] // self.hop + 1
        hops = F.pad(wave, (half, half))[:, : (frames + self.overlap - 1) * self.hop]
        hops = hops.reshape(wave.shape[0], -1, self.hop)
        windows = torch.cat([hops[:, i : i + frames] for i in range(self.overlap)], -1)
        return self.dft(F.pad(windows * self.window, (self.margin, self.margin)))

    def inverse(self, spectra: Tensor, samples: int) -> Tensor:
        half = len(self.window) // 2
        windows = self.dft.inverse(spectra)[..., self.margin : self.margin + 2 * half]
        wave, weight = (
            self._overlap_add(x * self.window)[:, half : half + samples]
            for x in (windows, self.window.expand_as(windows[:1]))
        )
        return wave / weight

    def _overlap_add(self, windows: Tensor) -> Tensor:
        shifted = [
            F.pad(part, (0, 0, i, self.overlap - 1 - i))
            for i, part in enumerate(windows.split(self.hop, -1))
        ]
        return sum(shifted[1:], shifted[0]).flatten(1)


class StreamingSTFT(nn.Module):
    """Half-overlapping Hann frames of a stream. There and back lags by one hop."""

    analysis: Tensor
    synthesis: Tensor

    def __init__(self, hop: int) -> None:
        super().__init__()
        self.hop = hop
        self.dft = RealDFT(2 * hop)
        window = torch.hann_window(2 * hop)
        self.register_buffer("analysis", window, False)
        self.register_buffer("synthesis", window / (window**2 + window.roll(hop) ** 2), False)

    def forward(self, hops: Tensor, history: History) -> Tensor:
        """(batch, frames, hop) -> spectra, each ending with its hop."""
        return self.dft(torch.cat([history.delay(hops, 1), hops], -1) * self.analysis)

    def inverse(self, spectra: Tensor, history: History) -> Tensor:
        """Spectra -> (batch, frames, hop)."""
        head, tail = (self.dft.inverse(spectra) * self.synthesis).split(self.hop, -1)
        return head + history.delay(tail, 1)
