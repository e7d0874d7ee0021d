"""HiFTNet's source and filter, for inference only.

The source is a buzz of sine waves at the voice's pitch. The filter is a convolutional network
that upsamples the mels, mixes the source in, and ends in a short inverse Fourier transform.

Attribute names are those of the published checkpoints, and the constants are those of the
authors' code. Sequences are held as images one pixel high, (1, channels, 1, time), with their
channels last in memory, because a CPU convolves that layout without reordering it.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.vocoder.hiftnet_pitch import PitchNetwork

# The source has a sine wave at the pitch, and eight overtones.
HARMONICS = 9
_SINE_AMPLITUDE = 0.1
# A frame with a lower pitch than this is unvoiced, and its source is noise alone.
_LOWEST_VOICED_HZ = 10
_VOICED_NOISE = 0.003
_UNVOICED_NOISE = _SINE_AMPLITUDE / 3


def _conv(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    """Build a convolution along time that keeps the length."""
    padding = dilation * (kernel - 1) // 2
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, padding), dilation=(1, dilation))


def _snake(x: Tensor, alpha: Tensor) -> Tensor:
    """Compute the Snake activation, x + sin(alpha * x) ** 2 / alpha, with one new tensor."""
    alpha = alpha.to(x.dtype)
    ripple = (x * alpha).sin_().square_()
    return torch.addcmul(x, ripple, alpha.reciprocal(), out=ripple)


class _ResBlock(nn.Module):
    """A residual pair of convolutions for each dilation, with a Snake before each convolution."""

    def __init__(self, channels: int, kernel: int, dilations: Sequence[int] = (1, 3, 5)) -> None:
        super().__init__()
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


class HiFTNetNetwork(nn.Module):
    """The layers of HiFTNet. `HiFTNet` calls its parts in turn, so it has no `forward`.

    Args:
        config: The contents of the authors' config.json.
    """

    window: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.fs = config["sampling_rate"]
        self.hop = config["hop_size"]
        self.n_fft = config["gen_istft_n_fft"]
        self.stft_hop = config["gen_istft_hop_size"]
        self.register_buffer("window", torch.hann_window(self.n_fft), persistent=False)
        # A spectrum is held as the magnitudes of its bins, followed by their angles.
        self.spectrum_channels = 2 * (self.n_fft // 2 + 1)

        width = config["upsample_initial_channel"]
        self.F0_model = PitchNetwork()
        self.m_source = nn.ModuleDict({"l_linear": nn.Linear(HARMONICS, 1)})
        self.conv_pre = _conv(config["num_mels"], width, kernel=7)
        self.ups = nn.ModuleList()
        self.noise_convs = nn.ModuleList()
        self.noise_res = nn.ModuleList()
        self.resblocks = nn.ModuleList()
        for stage in range(len(config["upsample_rates"])):
            width //= 2
            self._add_stage(config, stage, width)
        self.conv_post = _conv(width, self.spectrum_channels, kernel=7)

    def _add_stage(self, config: Config, stage: int, width: int) -> None:
        """Add the layers of one upsampling, whose output has `width` channels."""
        rate = config["upsample_rates"][stage]
        kernel = config["upsample_kernel_sizes"][stage]
        self.ups.append(
            nn.ConvTranspose2d(
                2 * width, width, (1, kernel), stride=(1, rate), padding=(0, (kernel - rate) // 2)
            )
        )

        # The source's spectrum is at the last stage's rate, and strides down to this stage's.
        stride = math.prod(config["upsample_rates"][stage + 1 :])
        is_last = stride == 1
        self.noise_convs.append(
            nn.Conv2d(
                self.spectrum_channels,
                width,
                kernel_size=(1, 1 if is_last else 2 * stride),
                stride=(1, stride),
                padding=(0, stride // 2),
            )
        )
        self.noise_res.append(_ResBlock(width, kernel=11 if is_last else 7))

        shapes = zip(
            config["resblock_kernel_sizes"], config["resblock_dilation_sizes"], strict=True
        )
        for block_kernel, dilations in shapes:
            self.resblocks.append(_ResBlock(width, block_kernel, dilations))

    def source(self, f0: Tensor, noise: Tensor, earlier_f0: Tensor | float = 0.0) -> Tensor:
        """Make the buzz that the filter shapes into speech.

        Args:
            f0: The pitch in Hz, (frames,).
            noise: Standard normal noise, (frames * hop, HARMONICS).
            earlier_f0: The sum of the pitch over all earlier frames, which sets the phase.

        Returns:
            (frames * hop,).
        """
        multiples = torch.arange(1, HARMONICS + 1, device=f0.device)[:, None]
        # The phase grows without bound, so it needs double precision.
        cycles_per_sample = (multiples * f0.double() / self.fs) % 1
        frame_cycles = (cycles_per_sample.cumsum(1) + multiples * earlier_f0 / self.fs) * self.hop
        cycles = F.interpolate(frame_cycles[None], scale_factor=self.hop, mode="linear")[0]
        sines = _SINE_AMPLITUDE * (2 * math.pi * cycles.frac().float()).sin().T

        voiced = (f0 > _LOWEST_VOICED_HZ).repeat_interleave(self.hop)[:, None]
        harmonics = torch.where(voiced, sines + _VOICED_NOISE * noise, _UNVOICED_NOISE * noise)
        return self.m_source["l_linear"](harmonics).tanh()[:, 0]

    def source_spectrum(self, source: Tensor) -> Tensor:
        """Transform (samples,) into (spectrum_channels, samples // stft_hop + 1)."""
        spectrum = torch.stft(
            source, self.n_fft, self.stft_hop, window=self.window, return_complex=True
        )
        return torch.cat([spectrum.abs(), spectrum.angle()])

    def filter(self, mel: Tensor, source_spectrum: Tensor) -> Tensor:
        """Shape the source into the speech that the mels describe.

        Args:
            mel: (frames, n_mels).
            source_spectrum: The result of `source_spectrum` for the same frames.

        Returns:
            (frames * hop,).
        """
        source_image = source_spectrum[None, :, None]
        blocks_per_stage = len(self.resblocks) // len(self.ups)
        x = self.conv_pre(mel.T[None, :, None])
        for stage, upsample in enumerate(self.ups):
            x = upsample(F.leaky_relu_(x, negative_slope=0.1))
            if stage == len(self.ups) - 1:
                # A centred transform has one step more than it has hops. It is made by reflection.
                x = torch.cat([x[..., 1:2], x], dim=-1)
            x = x + self.noise_res[stage](self.noise_convs[stage](source_image))
            first = stage * blocks_per_stage
            blocks = self.resblocks[first : first + blocks_per_stage]
            x = sum(block(x) for block in blocks) / blocks_per_stage

        output = self.conv_post(F.leaky_relu_(x, negative_slope=0.01))[0, :, 0]
        log_magnitude, angle = output.float().chunk(2)
        spectrum = torch.polar(log_magnitude.exp(), angle.sin())
        return torch.istft(spectrum, self.n_fft, self.stft_hop, window=self.window)
