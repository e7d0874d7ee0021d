"""The classes that the network tells apart: silence, and the states of each unit of speech."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.ssi.phones import SILENCE, UNLABELLED

SILENT_STATE = 0


class Span(NamedTuple):
    """A word or a unit, with its first frame and the frame after its last."""

    name: str
    start: int
    stop: int


class States:
    """Numbers the states. Silence has one, and each other unit has `per_unit` in a row.

    Args:
        units: The names of the units, of which the first is silence.
        per_unit: How many equal parts a unit is cut into.

    Attributes:
        classes: The name of each state, such as "AA/2", or "AA" if a unit has only one.
        unit_of: The index in `units` of each state's unit, (states,).
    """

    def __init__(self, units: Sequence[str], per_unit: int) -> None:
        self.units = list(units)
        self.per_unit = per_unit
        self.classes = [SILENCE]
        self._first_states = {SILENCE: SILENT_STATE}
        for unit in self.units[1:]:
            self._first_states[unit] = len(self.classes)
            if per_unit == 1:
                self.classes.append(unit)
            else:
                self.classes += [f"{unit}/{part + 1}" for part in range(per_unit)]
        self.unit_of = np.array([0, *np.arange(1, len(units)).repeat(per_unit)])

    @classmethod
    def of_classes(cls, classes: Sequence[str]) -> "States":
        """Rebuild the states from their names, which a model's config lists under `phones`."""
        _, slash, last_part = classes[-1].rpartition("/")
        if not (slash and last_part.isdigit()):
            return cls(classes, 1)
        per_unit = int(last_part)
        units = [name.removesuffix("/1") for name in classes[1::per_unit]]
        return cls([SILENCE, *units], per_unit)

    def __contains__(self, unit: str) -> bool:
        return unit in self._first_states

    def spread(self, unit: str, frames: int) -> np.ndarray:
        """Share a number of frames equally among a unit's states: (frames,)."""
        if unit == SILENCE:
            return np.full(frames, SILENT_STATE)
        parts = (np.arange(frames) + 0.5) * self.per_unit / frames
        return self._first_states[unit] + parts.astype(int)

    def labels(self, spans: Iterable[Span], frames: int) -> np.ndarray:
        """Return the state of each frame, (frames,). One in no known unit is `UNLABELLED`."""
        labels = np.full(frames, UNLABELLED)
        for unit, start, stop in spans:
            if unit in self and start < stop:
                labels[start:stop] = self.spread(unit, stop - start)
        return labels

    def likeliest_units(self, log_probabilities: np.ndarray) -> np.ndarray:
        """Turn the states' scores (frames, states) into indices into `units`, (frames,)."""
        first_states = list(self._first_states.values())
        return np.add.reduceat(np.exp(log_probabilities), first_states, axis=1).argmax(1)


def runs(labels: np.ndarray, names: Sequence[str]) -> list[Span]:
    """Return a span for each run of equal labels (frames,), except those that are `UNLABELLED`."""
    starts = [0, *(np.flatnonzero(np.diff(labels)) + 1).tolist()]
    stops = [*starts[1:], len(labels)]
    return [
        Span(names[labels[start]], start, stop)
        for start, stop in zip(starts, stops, strict=True)
        if labels[start] != UNLABELLED
    ]
