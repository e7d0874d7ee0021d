"""HiFTNet's source and filter, in their published shape.

The source is a buzz of sine waves at the voice's pitch. The filter is a convolutional network
that upsamples the mels, mixes the source in, and ends in a short inverse Fourier transform.

Attribute names are those of the published checkpoints, and the constants are those of the
authors' code. Sequences are held as images one pixel high, (batch, channels, 1, time), with their
channels last in memory, because a CPU convolves that layout without reordering it.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.vocoder.hiftnet_pitch import PitchNetwork
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.network import VocoderNetwork

# The source has a sine wave at the pitch, and eight overtones.
HARMONICS = 9
_SINE_AMPLITUDE = 0.1
# A frame with a lower pitch than this is unvoiced, and its source is noise alone.
_LOWEST_VOICED_HZ = 10
_VOICED_NOISE = 0.003
_UNVOICED_NOISE = _SINE_AMPLITUDE / 3
# The rest is our own. A pitch error of this size costs as much as any other loss of one.
_PITCH_LOSS_HZ = 50
# Untrained, the filter gives magnitudes of about this logarithm, which are those of soft speech.
_FIRST_LOG_MAGNITUDE = -4.0
_SOURCE_DILATIONS = (1, 3, 5)


def _conv(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    """Build a convolution along time that keeps the length."""
    padding = dilation * (kernel - 1) // 2
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, padding), dilation=(1, dilation))


def _snake(x: Tensor, alpha: Tensor) -> Tensor:
    """Compute the Snake activation, x + sin(alpha * x) ** 2 / alpha."""
    alpha = alpha.to(x.dtype)
    if x.requires_grad or alpha.requires_grad:
        return torch.addcmul(x, (x * alpha).sin().square(), alpha.reciprocal())
    # With no gradient to keep them for, the steps can share one new tensor.
    ripple = (x * alpha).sin_().square_()
    return torch.addcmul(x, ripple, alpha.reciprocal(), out=ripple)


class _ResBlock(nn.Module):
    """A residual pair of convolutions for each dilation, with a Snake before each convolution."""

    def __init__(self, channels: int, kernel: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.reach = kernel // 2 * (sum(dilations) + len(dilations))
        self.convs1 = nn.ModuleList(
            _conv(channels, channels, kernel, dilation) for dilation in dilations
        )
        self.convs2 = nn.ModuleList(_conv(channels, channels, kernel) for _ in dilations)
        self.alpha1 = nn.ParameterList(torch.ones(1, channels, 1, 1) for _ in dilations)
        self.alpha2 = nn.ParameterList(torch.ones(1, channels, 1, 1) for _ in dilations)

    def forward(self, x: Tensor) -> Tensor:
        pairs = zip(self.alpha1, self.convs1, self.alpha2, self.convs2, strict=True)
        for alpha1, conv1, alpha2, conv2 in pairs:
            hidden = conv1(_snake(x, alpha1))
            x = conv2(_snake(hidden, alpha2)).add_(x)
        return x


class HiFTNetNetwork(VocoderNetwork):
    """The layers of HiFTNet, by default at their published size.

    The arguments after `mel` are the keys of the authors' config.json, except for the last.

    Args:
        upsample_rates: Their product, times `gen_istft_hop_size`, must be the mel's hop.
        pitch_channels: The widths of the pitch network's four stages.
    """

    noise_channels = HARMONICS
    window: Tensor

    def __init__(
        self,
        mel: Mel,
        upsample_rates: Sequence[int] = (8, 8),
        upsample_kernel_sizes: Sequence[int] = (16, 16),
        upsample_initial_channel: int = 512,
        resblock_kernel_sizes: Sequence[int] = (3, 7, 11),
        resblock_dilation_sizes: Sequence[Sequence[int]] = ((1, 3, 5), (1, 3, 5), (1, 3, 5)),
        gen_istft_n_fft: int = 16,
        gen_istft_hop_size: int = 4,
        pitch_channels: Sequence[int] = (64, 128, 192, 256),
    ) -> None:
        super().__init__()
        if math.prod(upsample_rates) * gen_istft_hop_size != mel.hop:
            raise ValueError(
                f"upsample_rates and gen_istft_hop_size must multiply to the mel's hop, {mel.hop}"
            )
        self.fs = mel.fs
        self.hop = mel.hop
        self.n_fft = gen_istft_n_fft
        self.stft_hop = gen_istft_hop_size
        self.register_buffer("window", torch.hann_window(self.n_fft), persistent=False)
        # A spectrum is held as the magnitudes of its bins, followed by their angles.
        bins = self.n_fft // 2 + 1
        self.spectrum_channels = 2 * bins

        width = upsample_initial_channel
        self.F0_model = PitchNetwork(mel.n_mels, pitch_channels)
        self.m_source = nn.ModuleDict({"l_linear": nn.Linear(HARMONICS, 1)})
        self.conv_pre = _conv(mel.n_mels, width, kernel=7)
        self.ups = nn.ModuleList()
        self.noise_convs = nn.ModuleList()
        self.noise_res = nn.ModuleList()
        self.resblocks = nn.ModuleList()
        shapes = list(zip(resblock_kernel_sizes, resblock_dilation_sizes, strict=True))
        # In frames. The first convolution reaches three, and the last and the transforms one.
        reach = 4.0
        steps_a_frame = 1
        for rate, kernel in zip(upsample_rates, upsample_kernel_sizes, strict=True):
            width //= 2
            steps_a_frame *= rate
            self._add_upsampling(width, rate, kernel)
            source_block = self._add_source(width, self.hop // self.stft_hop // steps_a_frame)
            blocks = [_ResBlock(width, *shape) for shape in shapes]
            self.resblocks.extend(blocks)
            longest = max(block.reach for block in blocks)
            reach += (kernel + source_block.reach + longest) / steps_a_frame
        self.context_frames = math.ceil(reach)
        self.conv_post = _conv(width, self.spectrum_channels, kernel=7)
        nn.init.constant_(self.conv_post.get_parameter("bias")[:bins], _FIRST_LOG_MAGNITUDE)

    def _add_upsampling(self, width: int, rate: int, kernel: int) -> None:
        """Add the layer that halves the channels to `width`, and multiplies the steps by `rate`."""
        if kernel < rate or (kernel - rate) % 2:
            raise ValueError("each upsampling's kernel must exceed its rate by an even number")
        self.ups.append(
            nn.ConvTranspose2d(
                2 * width, width, (1, kernel), stride=(1, rate), padding=(0, (kernel - rate) // 2)
            )
        )

    def _add_source(self, width: int, stride: int) -> _ResBlock:
        """Add the layers that bring the source's spectrum down to a stage's rate by `stride`."""
        is_last = stride == 1
        self.noise_convs.append(
            nn.Conv2d(
                self.spectrum_channels,
                width,
                kernel_size=(1, 1 if is_last else 2 * stride),
                stride=(1, stride),
                padding=(0, 0 if is_last else math.ceil(stride / 2)),
            )
        )
        block = _ResBlock(width, 11 if is_last else 7, _SOURCE_DILATIONS)
        self.noise_res.append(block)
        return block

    def pitch(self, mel: Tensor) -> Tensor:
        return self.F0_model(mel)

    def pitch_loss(self, mel: Tensor, f0: Tensor, voiced: Tensor) -> Tensor:
        return F.l1_loss(self.pitch(mel).float(), self.source_pitch(f0, voiced)) / _PITCH_LOSS_HZ

    def source_pitch(self, f0: Tensor, voiced: Tensor) -> Tensor:
        return torch.where(voiced, f0, 0)

    def forward(
        self, mel: Tensor, f0: Tensor, noise: Tensor, earlier_f0: Tensor | float = 0.0
    ) -> Tensor:
        with full_precision(mel):
            spectrum = self.source_spectrum(self.source(f0, noise, earlier_f0))
        return self.filter(mel, spectrum)

    def source(self, f0: Tensor, noise: Tensor, earlier_f0: Tensor | float = 0.0) -> Tensor:
        """Make the buzz that the filter shapes into speech, (batch, frames * hop).

        The arguments are those of `forward`.
        """
        multiples = torch.arange(1, HARMONICS + 1, device=f0.device)[:, None]
        # The phase grows without bound, so it needs double precision.
        cycles_per_sample = (multiples * f0.double()[:, None] / self.fs) % 1
        frame_cycles = (cycles_per_sample.cumsum(2) + multiples * earlier_f0 / self.fs) * self.hop
        cycles = F.interpolate(frame_cycles, scale_factor=self.hop, mode="linear")
        sines = _SINE_AMPLITUDE * (2 * math.pi * cycles.frac().float()).sin().mT

        voiced = (f0 > _LOWEST_VOICED_HZ).repeat_interleave(self.hop, 1)[..., None]
        harmonics = torch.where(voiced, sines + _VOICED_NOISE * noise, _UNVOICED_NOISE * noise)
        return self.m_source["l_linear"](harmonics).tanh()[..., 0]

    def source_spectrum(self, source: Tensor) -> Tensor:
        """Transform (batch, samples) into (batch, spectrum_channels, samples // stft_hop + 1)."""
        spectrum = torch.stft(
            source, self.n_fft, self.stft_hop, window=self.window, return_complex=True
        )
        return torch.cat([spectrum.abs(), spectrum.angle()], 1)

    def filter(self, mel: Tensor, source_spectrum: Tensor) -> Tensor:
        """Shape the source into the speech that the mels describe.

        Args:
            mel: (batch, frames, n_mels).
            source_spectrum: The result of `source_spectrum` for the same frames.

        Returns:
            (batch, frames * hop).
        """
        source_image = source_spectrum[:, :, None]
        blocks_per_stage = len(self.resblocks) // len(self.ups)
        x = self.conv_pre(mel.mT[:, :, None])
        for stage, upsample in enumerate(self.ups):
            x = upsample(F.leaky_relu_(x, negative_slope=0.1))
            if stage == len(self.ups) - 1:
                # A centred transform has one step more than it has hops. It is made by reflection.
                x = torch.cat([x[..., 1:2], x], dim=-1)
            x = x + self.noise_res[stage](self.noise_convs[stage](source_image))
            first = stage * blocks_per_stage
            blocks = self.resblocks[first : first + blocks_per_stage]
            x = sum(block(x) for block in blocks) / blocks_per_stage

        output = self.conv_post(F.leaky_relu_(x, negative_slope=0.01))[:, :, 0]
        log_magnitude, angle = output.float().chunk(2, 1)
        spectrum = torch.polar(log_magnitude.exp(), angle.sin())
        return torch.istft(spectrum, self.n_fft, self.stft_hop, window=self.window)
