"""Choosing the weights of the search on validation takes, and keeping them with the model."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import read_json, write_json
from espnet_cisbwe.io.model_files import ModelFiles
from espnet_cisbwe.ssi.words.decoder import Decoder
from espnet_cisbwe.ssi.words.search import Weights

_FILE_NAME = "search_weights.json"
_LANGUAGE_WEIGHTS = (1.5, 2.5, 4.0, 6.0, 8.0, 11.0, 15.0)
# These are multiples of the language weight, since the language model charges for each word too.
_WORD_PENALTIES = (-4.0, -3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 4.0)
# A few takes give a rough count of errors, so each count is averaged with those round it.
_SMOOTHING_STEPS = 0.8


class Trial(NamedTuple):
    """A validation take's words, and the network's log-probabilities for it, (frames, states)."""

    words: list[str]
    log_probabilities: np.ndarray


def tune(decoder: Decoder, trials: Sequence[Trial], closed: bool) -> tuple[Weights, float]:
    """Return the weights that suit some takes, and their word error rate.

    Args:
        decoder: The decoder to tune. It is not changed.
        trials: The takes, none of which may be a test sentence.
        closed: Whether the decoder's words are a list that was made for other sentences. The
            takes are then read with lists of their own words, of about the same length.
    """
    # These are slow to load, and every stage imports this module. Unlike jiwer, they need no extra.
    from scipy.ndimage import gaussian_filter
    from torchaudio.functional import edit_distance

    pairs = product(_LANGUAGE_WEIGHTS, _WORD_PENALTIES)
    grid = [Weights(language, language * penalty) for language, penalty in pairs]
    if decoder.has_grammar:
        # A grammar has no probabilities to weigh.
        grid = [decoder.default_weights]
    errors = np.zeros(len(grid))
    for words, group in _groups(decoder, trials) if closed else [(decoder.words, trials)]:
        search = decoder.search_among(words)
        for trial in group:
            found = search.words_by_weights(decoder.likelihoods(trial.log_probabilities), grid)
            errors += [edit_distance(trial.words, heard) for heard in found]
    best = 0
    if len(grid) > 1:
        table = errors.reshape(len(_LANGUAGE_WEIGHTS), len(_WORD_PENALTIES))
        smoothed = gaussian_filter(table, _SMOOTHING_STEPS, mode="nearest").ravel()
        # A count is uncertain by about its square root. Weights within that of the fewest errors
        # are taken as equally good, and the nearest to the defaults are chosen.
        is_good = smoothed <= smoothed.min() + np.sqrt(smoothed.min())
        distances = np.abs(np.subtract(grid, decoder.default_weights)).sum(1)
        best = int(np.where(is_good, distances, np.inf).argmin())
    return grid[best], errors[best] / sum(len(trial.words) for trial in trials)


def _groups(decoder: Decoder, trials: Sequence[Trial]) -> Iterator[tuple[list[str], list[Trial]]]:
    """Divide takes into groups, each with a list of its words that is as long as the decoder's."""
    size = len(decoder.words)
    groups: list[tuple[set[str], list[Trial]]] = []
    for trial in sorted(trials, key=lambda trial: trial.words):
        words = set(filter(decoder.chains, trial.words))
        if not groups or len(groups[-1][0] | words) > size:
            groups.append((set(), []))
        groups[-1][0].update(words)
        groups[-1][1].append(trial)
    for words, group in groups:
        others = [word for word in decoder.words if word not in words]
        yield sorted([*words, *others[: max(0, size - len(words))]]), group


def save_weights(experiment: Path, kind: str, weights: Weights) -> None:
    """Keep the weights for one kind of language model in an experiment, beside any others."""
    write_json(experiment / _FILE_NAME, saved_weights(experiment) | {kind: weights._asdict()})


def saved_weights(experiment: Path) -> Config:
    """Return the weights that an experiment keeps, by the kind of language model."""
    path = experiment / _FILE_NAME
    return read_json(path) if path.exists() else {}


def with_saved_weights(model: ModelFiles) -> Config:
    """Return a model's config with the weights that lie beside it. An archive has its own."""
    weights = model.require_weights()
    if weights.suffix.lower() == ".zip" or not saved_weights(weights.parent):
        return model.config
    return model.config | {"search_weights": saved_weights(weights.parent)}
