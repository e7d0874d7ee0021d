"""CIS-BWE and AP-BWE as published: both predict a whole magnitude and phase spectrum."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators.base import Generator, Prediction
from espnet_cisbwe.bwe.lattice import ConformerNeXt, ConvNeXt, Embedding, LatticeBlock
from espnet_cisbwe.bwe.precision import full_precision
from espnet_cisbwe.bwe.stft import CentredSTFT, angle, power


def to_polar(spectra: Tensor) -> tuple[Tensor, Tensor]:
    """(batch, frames, 2, bins) -> log-magnitude and phase, (batch, frames, bins)."""
    real, imaginary = spectra.unbind(-2)
    # The outer bins are real. Left to rounding, a negative one's angle is pi or -pi by chance.
    imaginary = nn.functional.pad(imaginary[..., 1:-1], (1, 1), value=1e-12)
    return (power(spectra).sqrt() + 1e-4).log(), angle(real, imaginary)


def from_polar(log_magnitude: Tensor, phase: Tensor) -> Tensor:
    return log_magnitude.exp().unsqueeze(-2) * torch.stack([phase.cos(), phase.sin()], -2)


class DualStream(Generator):
    """The input layers and heads that the two models share."""

    def __init__(self, width: int, n_fft: int, hop: int, window: int, frames_seen: int) -> None:
        super().__init__()
        bins = n_fft // 2 + 1
        self.hop = hop
        self.look_ahead = (frames_seen + ConvNeXt.REACH) * hop + window
        self.stft = CentredSTFT(n_fft, hop, window)
        self.magnitude_in, self.phase_in = Embedding(bins, width), Embedding(bins, width)
        self.magnitude_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, bins))
        self.phase_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * bins))

    @abstractmethod
    def exchange(self, magnitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        """The body of the network, on two streams of (batch, frames, width)."""

    def forward(self, wave: Tensor, cutoff: Tensor) -> Prediction:
        with full_precision(wave):
            log_magnitude, phase = to_polar(self.stft(wave))
        magnitude, phase = self.exchange(self.magnitude_in(log_magnitude), self.phase_in(phase))
        with full_precision(wave):
            log_magnitude = log_magnitude + self.magnitude_out(magnitude.float())
            phase = angle(*self.phase_out(phase.float()).chunk(2, -1))
            wave = self.stft.inverse(from_polar(log_magnitude, phase), wave.shape[1])
        return Prediction(wave, log_magnitude, phase)


class CISBWE(DualStream):
    """Lattice blocks of ConformerNeXts. The default span covers a training crop."""

    def __init__(
        self,
        fs: int,
        width: int = 512,
        blocks: int = 2,
        heads: int = 8,
        span: int = 100,
        dropout: float = 0.1,
        n_fft: int = 1024,
        hop: int = 80,
        window: int = 320,
    ) -> None:
        super().__init__(width, n_fft, hop, window, 2 * blocks * (span + ConvNeXt.REACH))
        self.lattice = nn.ModuleList(
            LatticeBlock(lambda: ConformerNeXt(width, heads, span, 4 * width, 3 * width, dropout))
            for _ in range(blocks)
        )

    def exchange(self, magnitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        for block in self.lattice:
            magnitude, phase = block(magnitude, phase)
        return magnitude, phase


class APBWE(DualStream):
    """The baseline: two stacks of ConvNeXts that add into each other."""

    def __init__(
        self,
        fs: int,
        width: int = 512,
        blocks: int = 8,
        n_fft: int = 1024,
        hop: int = 80,
        window: int = 320,
    ) -> None:
        super().__init__(width, n_fft, hop, window, blocks * ConvNeXt.REACH)
        self.magnitude_blocks, self.phase_blocks = (
            nn.ModuleList(ConvNeXt(width, 3 * width, 1 / blocks) for _ in range(blocks))
            for _ in range(2)
        )

    def exchange(self, magnitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        for refine_magnitude, refine_phase in zip(
            self.magnitude_blocks, self.phase_blocks, strict=True
        ):
            magnitude = magnitude + phase
            phase = phase + magnitude
            magnitude, phase = refine_magnitude(magnitude), refine_phase(phase)
        return magnitude, phase
