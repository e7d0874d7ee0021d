"""HiFTNet's source and filter. Attribute names are those of the published checkpoints.

Sequences are images one pixel high, (1, channels, 1, time), so that they can be held
channels-last: oneDNN then convolves them without reordering.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.vocoder.hiftnet_pitch import PitchNetwork

HARMONICS = 9


def _conv(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    padding = dilation * (kernel - 1) // 2
    return nn.Conv2d(inputs, outputs, (1, kernel), 1, (0, padding), (1, dilation))


def _snake(x: Tensor, alpha: Tensor) -> Tensor:
    """x + sin(alpha * x) ** 2 / alpha, through one temporary."""
    alpha = alpha.to(x.dtype)
    wave = (x * alpha).sin_().square_()
    return torch.addcmul(x, wave, alpha.reciprocal(), out=wave)


class _ResBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dilations: Sequence[int] = (1, 3, 5)) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(_conv(channels, channels, kernel, d) for d in dilations)
        self.convs2 = nn.ModuleList(_conv(channels, channels, kernel) for _ in dilations)
        self.alpha1, self.alpha2 = (
            nn.ParameterList(torch.ones(1, channels, 1, 1) for _ in dilations) for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        rounds = zip(self.alpha1, self.convs1, self.alpha2, self.convs2, strict=True)
        for alpha1, conv1, alpha2, conv2 in rounds:
            x = conv2(_snake(conv1(_snake(x, alpha1)), alpha2)).add_(x)
        return x


class HiFTNetNetwork(nn.Module):
    """For inference only. `config` is the authors' config.json."""

    window: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.fs, self.hop = config["sampling_rate"], config["hop_size"]
        self.n_fft, self.stft_hop = config["gen_istft_n_fft"], config["gen_istft_hop_size"]
        self.register_buffer("window", torch.hann_window(self.n_fft), False)
        rates, width = config["upsample_rates"], config["upsample_initial_channel"]
        self.F0_model = PitchNetwork()
        self.m_source = nn.ModuleDict({"l_linear": nn.Linear(HARMONICS, 1)})
        self.conv_pre = _conv(config["num_mels"], width, 7)
        self.ups, self.noise_convs, self.noise_res, self.resblocks = (
            nn.ModuleList() for _ in range(4)
        )
        for i, (rate, kernel) in enumerate(
            zip(rates, config["upsample_kernel_sizes"], strict=True)
        ):
            width, stride = width // 2, math.prod(rates[i + 1 :])
            padding = (0, (kernel - rate) // 2)
            self.ups.append(nn.ConvTranspose2d(2 * width, width, (1, kernel), (1, rate), padding))
            size = 2 * stride if stride > 1 else 1
            self.noise_convs.append(
                nn.Conv2d(self.n_fft + 2, width, (1, size), (1, stride), (0, stride // 2))
            )
            self.noise_res.append(_ResBlock(width, 7 if stride > 1 else 11))
            shapes = zip(
                config["resblock_kernel_sizes"], config["resblock_dilation_sizes"], strict=True
            )
            self.resblocks.extend(_ResBlock(width, *shape) for shape in shapes)
        self.conv_post = _conv(width, self.n_fft + 2, 7)

    def source(self, f0: Tensor, noise: Tensor, start: Tensor | float = 0.0) -> Tensor:
        """The harmonic excitation.

        Args:
            f0: (frames,) in Hz.
            noise: Standard normal, (frames * hop, HARMONICS).
            start: The sum of F0 over all earlier frames, which sets the phase.

        Returns:
            (frames * hop,).
        """
        overtones = torch.arange(1, HARMONICS + 1, device=f0.device)[:, None]
        # Double precision, because the phase grows without bound.
        cycles = ((overtones * f0.double() / self.fs) % 1).cumsum(1) + overtones * start / self.fs
        cycles = F.interpolate(cycles[None] * self.hop, scale_factor=self.hop, mode="linear")[0]
        sines = 0.1 * (2 * math.pi * cycles.frac().float()).sin().T
        voiced = (f0 > 10).repeat_interleave(self.hop)[:, None]
        mixed = torch.where(voiced, sines + 0.003 * noise, 0.1 / 3 * noise)
        return self.m_source["l_linear"](mixed).tanh()[:, 0]

    def source_spectrum(self, source: Tensor) -> Tensor:
        """(samples,) -> magnitudes, then angles: (n_fft + 2, samples // stft_hop + 1)."""
        spectrum = torch.stft(
            source, self.n_fft, self.stft_hop, window=self.window, return_complex=True
        )
        return torch.cat([spectrum.abs(), spectrum.angle()])

    def filter(self, mel: Tensor, source_spectrum: Tensor) -> Tensor:
        """Mel (frames, n_mels) and the source's spectrum -> (frames * hop,)."""
        x = self.conv_pre(mel.T[None, :, None])
        blocks = len(self.resblocks) // len(self.ups)
        for i, upsample in enumerate(self.ups):
            x = upsample(F.leaky_relu_(x, 0.1))
            if i == len(self.ups) - 1:
                x = torch.cat([x[..., 1:2], x], -1)
            x = x + self.noise_res[i](self.noise_convs[i](source_spectrum[None, :, None]))
            x = sum(self.resblocks[i * blocks + j](x) for j in range(blocks)) / blocks
        log_magnitude, angle = self.conv_post(F.leaky_relu_(x, 0.01))[0, :, 0].float().chunk(2)
        spectrum = torch.polar(log_magnitude.exp(), angle.sin())
        return torch.istft(spectrum, self.n_fft, self.stft_hop, window=self.window)
