"""CIS-BWE and AP-BWE as published: both predict a whole magnitude and phase spectrum."""

from abc import abstractmethod

import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators.base import Generator, Prediction
from espnet_cisbwe.bwe.generators.lattice import (
    LAYER_SCALE,
    ConformerNeXt,
    ConvNeXt,
    Embedding,
    LatticeBlock,
)
from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.layers.stft import CentredSTFT, angle, power

# As in AP-BWE.
_MAGNITUDE_FLOOR = 1e-4
_TINY_IMAGINARY = 1e-12


def to_polar(spectra: Tensor) -> tuple[Tensor, Tensor]:
    """Turn spectra (batch, frames, 2, bins) into log-magnitude and phase (batch, frames, bins)."""
    real, imaginary = spectra.unbind(-2)
    # The first and last bins have no imaginary part. A tiny positive one fixes the phase of
    # a negative value at pi, where rounding would give pi or -pi by chance.
    imaginary = nn.functional.pad(imaginary[..., 1:-1], (1, 1), value=_TINY_IMAGINARY)
    return (power(spectra).sqrt() + _MAGNITUDE_FLOOR).log(), angle(real, imaginary)


def from_polar(log_magnitude: Tensor, phase: Tensor) -> Tensor:
    """Undo `to_polar`."""
    return log_magnitude.exp().unsqueeze(-2) * torch.stack([phase.cos(), phase.sin()], -2)


class DualStream(Generator):
    """The input layers and heads that the two models share.

    Args:
        frames_seen: How many frames to either side the body of the network can see.
    """

    def __init__(self, width: int, n_fft: int, hop: int, window: int, frames_seen: int) -> None:
        super().__init__()
        bins = n_fft // 2 + 1
        self.hop = hop
        # The input convolution sees as far as one ConvNeXt does.
        self.look_ahead = (frames_seen + ConvNeXt.REACH) * hop + window
        self.stft = CentredSTFT(n_fft, hop, window)
        self.magnitude_in = Embedding(bins, width)
        self.phase_in = Embedding(bins, width)
        self.magnitude_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, bins))
        self.phase_out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * bins))

    def set_up_layers(self, initial_deviation: float | None, norm_eps: float) -> None:
        """Finish building, once a subclass has made the body.

        Args:
            initial_deviation: If given, weights start from a truncated normal distribution of
                this deviation, and biases from zero. As in AP-BWE, the heads are left out.
            norm_eps: The epsilon of every LayerNorm.
        """
        heads = (self.magnitude_out[1], self.phase_out[1])
        for layer in self.modules():
            if isinstance(layer, nn.LayerNorm):
                layer.eps = norm_eps
            if (
                initial_deviation
                and isinstance(layer, nn.Conv1d | nn.Linear)
                and layer not in heads
            ):
                nn.init.trunc_normal_(layer.weight, std=initial_deviation)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    @abstractmethod
    def exchange(self, magnitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        """Run the body of the network on two streams of (batch, frames, width)."""

    def forward(self, wave: Tensor, cutoff: Tensor) -> Prediction:
        with full_precision(wave):
            log_magnitude, phase = to_polar(self.stft(wave))
        magnitude_stream, phase_stream = self.exchange(
            self.magnitude_in(log_magnitude), self.phase_in(phase)
        )
        with full_precision(wave):
            log_magnitude = log_magnitude + self.magnitude_out(magnitude_stream.float())
            real, imaginary = self.phase_out(phase_stream.float()).chunk(2, -1)
            phase = angle(real, imaginary)
            wave = self.stft.inverse(from_polar(log_magnitude, phase), wave.shape[1])
        return Prediction(wave, log_magnitude, phase)


class CISBWE(DualStream):
    """CIS-BWE's generator: lattice blocks of ConformerNeXts.

    Args:
        fs: Every generator is given this, but here the STFT is fixed in samples.
        span: Frames that attention sees on either side. The default covers a training crop.
        block: `conformernext`, or `convnext` to leave out attention and the feed-forward modules.
        lattice: Whether the two streams cross.

    The last two arguments are those of `set_up_layers`.
    """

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
        block: str = "conformernext",
        lattice: bool = True,
        initial_deviation: float | None = None,
        norm_eps: float = 1e-5,
    ) -> None:
        if block not in ("conformernext", "convnext"):
            raise ValueError(f"block={block!r} must be conformernext or convnext")
        # A lattice block runs two ConformerNeXts, one after the other.
        frames_seen = 2 * blocks * (span + ConvNeXt.REACH)
        super().__init__(width, n_fft, hop, window, frames_seen)

        def make_block() -> ConformerNeXt | ConvNeXt:
            if block == "convnext":
                return ConvNeXt(width, hidden=3 * width, layer_scale=LAYER_SCALE)
            return ConformerNeXt(
                width, heads, span, feed_forward=4 * width, conv_hidden=3 * width, dropout=dropout
            )

        self.lattice = nn.ModuleList()
        for _ in range(blocks):
            lattice_block = LatticeBlock(make_block)
            if not lattice:
                lattice_block.shut_gates()
            self.lattice.append(lattice_block)
        self.set_up_layers(initial_deviation, norm_eps)

    def quantisable(self) -> list[nn.Module]:
        return [self.lattice]

    def exchange(self, magnitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        for block in self.lattice:
            magnitude, phase = block(magnitude, phase)
        return magnitude, phase


def _convnext_stack(width: int, blocks: int) -> nn.ModuleList:
    return nn.ModuleList(
        ConvNeXt(width, hidden=3 * width, layer_scale=1 / blocks) for _ in range(blocks)
    )


class APBWE(DualStream):
    """The baseline: two stacks of ConvNeXts that add into each other.

    The last two arguments are those of `set_up_layers`.
    """

    def __init__(
        self,
        fs: int,
        width: int = 512,
        blocks: int = 8,
        n_fft: int = 1024,
        hop: int = 80,
        window: int = 320,
        initial_deviation: float | None = None,
        norm_eps: float = 1e-5,
    ) -> None:
        super().__init__(width, n_fft, hop, window, blocks * ConvNeXt.REACH)
        self.magnitude_blocks = _convnext_stack(width, blocks)
        self.phase_blocks = _convnext_stack(width, blocks)
        self.set_up_layers(initial_deviation, norm_eps)

    def quantisable(self) -> list[nn.Module]:
        return [self.magnitude_blocks, self.phase_blocks]

    def exchange(self, magnitude: Tensor, phase: Tensor) -> tuple[Tensor, Tensor]:
        for refine_magnitude, refine_phase in zip(
            self.magnitude_blocks, self.phase_blocks, strict=True
        ):
            magnitude = magnitude + phase
            phase = phase + magnitude
            magnitude = refine_magnitude(magnitude)
            phase = refine_phase(phase)
        return magnitude, phase
