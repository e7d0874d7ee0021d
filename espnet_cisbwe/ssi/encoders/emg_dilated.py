"""An EMG encoder of mostly fixed features, which learns a small corpus in minutes on a CPU."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.encoders.base import Encoder
from espnet_cisbwe.ssi.encoders.dilated import DilatedStack, EndToEnd
from espnet_cisbwe.ssi.encoders.emg_features import (
    POWER_FLOOR,
    as_image,
    as_sequence,
    skin_movement,
)

# A step lasts 46 ms. Muscles change no faster, and shorter steps cost more than they gain.
_FRAMES_PER_STEP = 4
_SAMPLES_PER_STEP = _FRAMES_PER_STEP * SAMPLES_PER_FRAME
# Spectra are taken twice a step, in bins of 21.5 Hz. The bands begin at these bins.
_WINDOW = 32
_HOP = 16
_BAND_EDGES = (1, 3, 6, 10, 15)
# The movement of the skin is slow, so one sample in this many is kept.
_MOVEMENT_STRIDE = 4
# The learnt filters are this many samples long, and move by this many.
_FILTER_LENGTH = 16
_FILTER_STRIDE = 2


def band_features(emg: Tensor) -> Tensor:
    """Measure each channel's log power in each band, and the correlation of each pair.

    Muscles lie under several electrodes, so the correlations tell apart those that the powers
    alone cannot.

    Args:
        emg: (samples, channels), in a whole number of hops.

    Returns:
        (hops, bands, channels + pairs of channels).
    """
    channels = emg.shape[1]
    margin = (_WINDOW - _HOP) // 2
    windows = F.pad(emg, (0, 0, margin, margin)).unfold(0, _WINDOW, _HOP)
    spectra = torch.fft.rfft(windows * torch.hann_window(_WINDOW, device=emg.device))
    first, second = torch.triu_indices(channels, channels, offset=1, device=emg.device)
    bands = []
    for low, high in pairwise(_BAND_EDGES):
        parts = torch.view_as_real(spectra[:, :, low:high]).flatten(2)
        covariance = parts @ parts.mT
        power = covariance.diagonal(dim1=1, dim2=2) + POWER_FLOOR
        correlation = covariance[:, first, second] / (power[:, first] * power[:, second]).sqrt()
        bands.append(torch.cat([power.log(), correlation], dim=1))
    return torch.stack(bands, dim=1)


class EmgDilated(Encoder):
    """Band powers, correlations, movement and learnt filters, and then dilated convolutions.

    Args:
        channels: The number of EMG channels.
        width: The size of an output vector.
        hidden: The size of the vectors in the convolutions.
        filters: The number of learnt filters whose energies are features.
        dilations: For each convolution, the distance between the steps that it reads.
        dropout: The share of values that training drops.
    """

    def __init__(
        self,
        channels: int,
        width: int = 96,
        hidden: int = 192,
        filters: int = 64,
        dilations: Sequence[int] = (1, 2, 4, 1, 2),
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.width = width
        self.filters = nn.Conv2d(
            channels,
            filters,
            kernel_size=(1, _FILTER_LENGTH),
            stride=(1, _FILTER_STRIDE),
            padding=(0, (_FILTER_LENGTH - _FILTER_STRIDE) // 2),
            bias=False,
        )
        per_hop = (len(_BAND_EDGES) - 1) * channels * (channels + 1) // 2
        per_step = _SAMPLES_PER_STEP // _HOP * per_hop
        features = per_step + _SAMPLES_PER_STEP // _MOVEMENT_STRIDE * channels + filters
        self.norm = nn.BatchNorm1d(features)
        self.stack = DilatedStack(features, hidden, dilations, dropout)
        self.to_frames = nn.Linear(hidden, _FRAMES_PER_STEP * width)

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, 8 * frames, channels) as (batch, frames, width)."""
        if self.training:
            return self._encode(x, frames)
        # A frame's vector depends on where it falls in its step, so every place is tried.
        encodings = []
        for delay in range(_FRAMES_PER_STEP):
            lead = x[:, :1].expand(-1, delay * SAMPLES_PER_FRAME, -1)
            encodings.append(self._encode(torch.cat([lead, x], dim=1), frames + delay)[:, delay:])
        return torch.stack(encodings).mean(0)

    def _encode(self, x: Tensor, frames: Tensor) -> Tensor:
        takes = EndToEnd(frames, _FRAMES_PER_STEP, self.training)
        # Quiet stretches would be lost in the rounding of bfloat16.
        with torch.autocast(x.device.type, enabled=False):
            features = self._features(takes.join(x.float(), SAMPLES_PER_FRAME))
        return takes.split(self.to_frames(self.stack(self.norm(features)[None])))

    def _features(self, emg: Tensor) -> Tensor:
        """Map (1, samples, channels) to (steps, features)."""
        steps = emg.shape[1] // _SAMPLES_PER_STEP
        movement = skin_movement(emg)
        filtered = as_sequence(self.filters(as_image(emg - movement)))[0]
        energies = (filtered * filtered).unflatten(0, (steps, -1)).mean(1)
        kinds = [
            band_features(emg[0]),
            movement[0, _MOVEMENT_STRIDE // 2 :: _MOVEMENT_STRIDE].asinh(),
            (energies + POWER_FLOOR).log(),
        ]
        return torch.cat([kind.reshape(steps, -1) for kind in kinds], dim=1)
