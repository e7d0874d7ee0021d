"""The sum of the losses that a config names."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators import Generator, Prediction
from espnet_cisbwe.bwe.generators.published import DualStream
from espnet_cisbwe.bwe.losses.bands import BandLosses
from espnet_cisbwe.bwe.losses.base import Errors, Target
from espnet_cisbwe.bwe.losses.spectrum import spectrum_losses
from espnet_cisbwe.errors import InputError

# A number, or a number for each of some frequencies in Hz, with straight lines between.
Weight = float | Mapping[float, float]


def _curve(name: str, weight: Weight) -> tuple[np.ndarray, np.ndarray]:
    """Return rising frequencies and the weight at each, both (points,)."""
    points = weight.items() if isinstance(weight, Mapping) else [(0, weight)]
    try:
        table = np.array(sorted((float(hertz), float(value)) for hertz, value in points))
        return table[:, 0], table[:, 1]
    except (TypeError, ValueError, IndexError):
        raise InputError(
            f"losses: {name} is {weight!r}; give a number, or weights by frequency in Hz, "
            "as {2000: 4, 8000: 1}"
        ) from None


def _share_of_each_column(errors: Errors, bandwidth: Tensor) -> Tensor:
    """Average over frames and examples, counting only columns within each one's bandwidth.

    Returns:
        (columns,), which sum to the mean error.
    """
    # One more hertz, so that rounding never drops the last column.
    counted = errors.frequencies <= bandwidth[:, None] + 1
    return (errors.values.mean(1) * counted / counted.sum(1, keepdim=True)).mean(0)


class ReconstructionLoss(nn.Module):
    """The weighted sum of the losses that `weights` names."""

    ON_SPECTRUM = ("magnitude", "phase", "complex", "consistency")
    ON_BANDS = BandLosses.NAMES

    def __init__(self, weights: Mapping[str, Weight], generator: Generator, fs: int) -> None:
        super().__init__()
        self.stft = generator.stft if isinstance(generator, DualStream) else None
        known = self.ON_BANDS + (self.ON_SPECTRUM if self.stft else ())
        advice = f"give weights for some of {', '.join(known)}"
        if not (weights and isinstance(weights, Mapping)):
            raise InputError(f"losses: {weights}; {advice}")
        for name in weights:
            if name not in known:
                raise InputError(f"losses: this generator has no loss {name!r}; {advice}")
        self.fs = fs
        self.curves = {name: _curve(name, weight) for name, weight in weights.items()}
        self.band_losses = BandLosses(fs) if set(weights) & set(self.ON_BANDS) else None
        self._column_weights: dict[tuple[str, int], Tensor] = {}

    def forward(self, prediction: Prediction, target: Target) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the total, and each loss without its weight."""
        terms = self.band_losses(prediction.wave, target) if self.band_losses else {}
        if self.stft and set(self.curves) & set(self.ON_SPECTRUM):
            terms |= spectrum_losses(prediction, target, self.stft, self.fs)
        weighted = []
        parts: dict[str, Tensor] = {}
        for name in self.curves:
            for index, errors in enumerate(terms[name]):
                shares = _share_of_each_column(errors, target.bandwidth)
                weighted.append((shares * self._weights(name, index, errors.frequencies)).sum())
                parts[name] = parts.get(name, 0) + shares.sum()
        return torch.stack(weighted).sum(), parts

    def _weights(self, name: str, index: int, frequencies: Tensor) -> Tensor:
        """Return the weight of each column of a loss's term, which is worked out only once."""
        if (name, index) not in self._column_weights:
            weights = np.interp(frequencies.cpu(), *self.curves[name])
            self._column_weights[name, index] = frequencies.new_tensor(weights)
        return self._column_weights[name, index]
