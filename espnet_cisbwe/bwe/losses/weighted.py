"""The sum of the losses that a config names."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators import Generator, Prediction
from espnet_cisbwe.bwe.generators.published import DualStream
from espnet_cisbwe.bwe.losses.bands import BandLosses
from espnet_cisbwe.bwe.losses.base import Target
from espnet_cisbwe.bwe.losses.spectrum import spectrum_losses
from espnet_cisbwe.errors import InputError

# A number, or a number for each of some frequencies in Hz, with straight lines between.
Weight = float | Mapping[float, float]


def _curve(name: str, weight: Weight) -> np.ndarray:
    """Rising frequencies and their weights, (2, points)."""
    points = weight.items() if isinstance(weight, Mapping) else [(0, weight)]
    try:
        return np.array(sorted((float(hertz), float(w)) for hertz, w in points)).T[[0, 1]]
    except (TypeError, ValueError, IndexError):
        raise InputError(
            f"losses: {name} is {weight!r}; give a number, or weights by frequency in Hz, "
            "as {2000: 4, 8000: 1}"
        ) from None


class ReconstructionLoss(nn.Module):
    """The weighted sum of the losses that `weights` names, and each one unweighted."""

    ON_SPECTRUM = ("magnitude", "phase", "complex", "consistency")
    ON_BANDS = ("envelope", "overshoot", "peaks", "contrast", "formants", "stripes", "bins")

    def __init__(self, weights: Mapping[str, Weight], generator: Generator, fs: int) -> None:
        super().__init__()
        self.stft = generator.stft if isinstance(generator, DualStream) else None
        known = self.ON_BANDS + (self.ON_SPECTRUM if self.stft else ())
        if not (weights and isinstance(weights, Mapping) and set(weights) <= set(known)):
            raise InputError(f"losses: {weights}; give weights for some of {', '.join(known)}")
        self.curves, self.fs = {name: _curve(name, w) for name, w in weights.items()}, fs
        self.band_losses = BandLosses(fs) if set(weights) & set(self.ON_BANDS) else None
        self._weights: dict[tuple[str, int], Tensor] = {}

    def forward(self, prediction: Prediction, target: Target) -> tuple[Tensor, dict[str, Tensor]]:
        terms = self.band_losses(prediction.wave, target) if self.band_losses else {}
        if self.stft and set(self.curves) & set(self.ON_SPECTRUM):
            terms |= spectrum_losses(prediction, target, self.stft, self.fs)
        weighted = []
        parts: dict[str, Tensor] = {}
        for name, curve in self.curves.items():
            for index, (values, frequencies) in enumerate(terms[name]):
                if (name, index) not in self._weights:
                    weights = np.interp(frequencies.cpu(), *curve)
                    self._weights[name, index] = frequencies.new_tensor(weights)
                counted = frequencies <= target.bandwidth[:, None] + 1
                shares = (values.mean(1) * counted / counted.sum(1, keepdim=True)).mean(0)
                weighted.append((shares * self._weights[name, index]).sum())
                parts[name] = parts.get(name, 0) + shares.sum()
        return torch.stack(weighted).sum(), parts
