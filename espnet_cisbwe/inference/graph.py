"""A generator as a function of plain tensors, which is the form that ONNX can hold."""

from typing import Any

import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators import CausalGenerator, Generator
from espnet_cisbwe.bwe.generators.adaptive import AdaptiveCISBWE, Steering
from espnet_cisbwe.layers.history import History

# Any plausible value serves for a setting that is only there to be captured.
EXAMPLE_SETTING = 2000.0


class WholeGraph(nn.Module):
    """A generator that is given a whole recording at once."""

    def __init__(self, generator: Generator, resampler: nn.Module) -> None:
        super().__init__()
        self.generator = generator
        self.resampler = resampler

    def forward(self, wave: Tensor, cutoff: Tensor) -> Tensor:
        """Extend `wave` (batch, samples) from `cutoff`, which is (batch,) or (1,)."""
        cutoff = cutoff.expand(wave.shape[0])
        extended = self.generator(self.resampler(wave), cutoff).wave
        # Adding the cut-off keeps it among the inputs of a generator that ignores it.
        return extended + 0 * cutoff[:, None]


class CausalGraph(nn.Module):
    """A causal generator, whose History travels as one flat tensor."""

    def __init__(self, generator: CausalGenerator, resampler: nn.Module, follows: bool) -> None:
        super().__init__()
        self.generator = generator
        self.resampler = resampler
        self._follows = follows
        history = History()
        settings = [torch.full((1,), EXAMPLE_SETTING) for _ in Steering._fields]
        self._step(torch.zeros(1, generator.hop), settings, history)
        self._shapes = {name: kept.shape[1:] for name, kept in history.kept.items()}
        self._sizes = [shape.numel() for shape in self._shapes.values()]
        self._state_size = sum(self._sizes)

    def forward(
        self, wave: Tensor, state: Tensor, lag: Tensor, *settings: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the output, the next state and, if the generator follows, what it heard.

        Args:
            wave: (batch, samples).
            state: (batch, size), or (1, 1) of zero at the start.
            lag: So many zeros are appended to the input, and dropped from the output's start.
            settings: The fields of `Steering`, or the cut-off alone. Each is (batch,) or (1,).
        """
        wave = self.resampler(wave)
        batch, samples = wave.shape
        parts = (state + wave.new_zeros(batch, self._state_size)).split(self._sizes, 1)
        previous = {
            name: part.reshape(-1, *shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
        history = History(previous)
        lag_samples: Any = lag.item()
        torch._check(lag_samples >= 0)
        padded = self.generator.padded(wave, lag_samples)
        late, *heard = self._step(padded, [value.expand(batch) for value in settings], history)
        next_state = torch.cat([history.kept[name].flatten(1) for name in self._shapes], 1)
        return late.index_select(1, lag + torch.arange(samples)), next_state, *heard

    def _step(self, wave: Tensor, settings: list[Tensor], history: History) -> tuple[Tensor, ...]:
        if self._follows and isinstance(self.generator, AdaptiveCISBWE):
            return self.generator.follow(wave, Steering(*settings), history)
        return (self.generator.step(wave, settings[0], history),)
