"""The search for the sentence of a word graph that best fits the scores of the frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.ssi.words.graph import END, START, Arc, WordGraph
from espnet_cisbwe.ssi.words.states import SILENT_STATE, Span
from espnet_cisbwe.ssi.words.viterbi import NO_CHAIN, align_chain, through_graph

# Gives the row of states of each of a word's pronunciations.
ChainsOf = Callable[[str], Sequence[np.ndarray]]

# A pause lasts at least three frames, as a phone does.
PAUSE = np.full(3, SILENT_STATE)


class Weights(NamedTuple):
    """How the language counts beside the frames' scores.

    Attributes:
        language: A factor on the language model's log-probabilities.
        word_penalty: What each word costs. More of it gives fewer and longer words.
    """

    language: float = 1.0
    word_penalty: float = 0.0


@dataclass(frozen=True)
class Reading:
    """The words that were found in a recording.

    Attributes:
        words: Each word, with its frames.
        states: The state of each frame, (frames,).
    """

    words: list[Span]
    states: np.ndarray

    @property
    def text(self) -> str:
        """The words, with spaces between them."""
        return " ".join(word.name for word in self.words)


class GraphSearch:
    """Finds the best sentence of a graph exactly. A pause may come before and after any word.

    Args:
        graph: The sentences that may be said.
        chains_of: Gives the states of each word.
        pause: The states of a pause, or None if there may be none.
    """

    def __init__(
        self, graph: WordGraph, chains_of: ChainsOf, pause: np.ndarray | None = PAUSE
    ) -> None:
        self._junctions = graph.junctions
        self._arcs = []
        self._chains = []
        for arc in graph.arcs:
            for chain in chains_of(arc.word) if arc.word else []:
                self._arcs.append(arc)
                self._chains.append(chain)
        if pause is not None:
            for junction in sorted({START, *(arc.target for arc in self._arcs)}):
                self._arcs.append(Arc(junction, junction, None, 0.0))
                self._chains.append(pause)
        self._is_word = np.array([arc.word is not None for arc in self._arcs], "f4")
        self._chain_columns = _columns(self._arcs)
        self._skip_columns = _columns([arc for arc in graph.arcs if not arc.word])
        self._states = np.concatenate(self._chains).astype("i4")
        self._stops = np.cumsum([len(chain) for chain in self._chains])

    def __call__(self, scores: np.ndarray, weights: Weights) -> Reading | None:
        """Read the log-likelihoods (frames, states). None means that every sentence is too long."""
        scores = np.ascontiguousarray(scores, "f4")
        best, last_chain, entered = self.tables(scores, weights)
        if best[-1, END] == -np.inf:
            return None
        words = []
        states = np.empty(len(scores), int)
        stop = len(scores)
        junction = END
        while last_chain[stop, junction] != NO_CHAIN:
            chain = last_chain[stop, junction]
            start = int(entered[stop, junction])
            states[start:stop] = align_chain(scores[start:stop], self._chains[chain])
            arc = self._arcs[chain]
            if arc.word:
                words.append(Span(arc.word, start, stop))
            junction = arc.source
            stop = start
        return Reading(words[::-1], states)

    def words_by_weights(self, scores: np.ndarray, grid: Sequence[Weights]) -> list[list[str]]:
        """Return the words that each of many weights reads."""
        readings = [self(scores, weights) for weights in grid]
        return [reading.text.split() if reading else [] for reading in readings]

    def tables(
        self, scores: np.ndarray, weights: Weights
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the tables of `through_graph` for the log-likelihoods (frames, states)."""
        sources, targets, log_probabilities = self._chain_columns
        added = weights.language * log_probabilities - weights.word_penalty * self._is_word
        chains = (sources, targets, added.astype("f4"), self._states, self._stops)
        sources, targets, log_probabilities = self._skip_columns
        skips = (sources, targets, np.minimum(weights.language * log_probabilities, 0).astype("f4"))
        scores = np.ascontiguousarray(scores, "f4")
        return through_graph(scores, START, self._junctions, chains, skips)


def _columns(arcs: Sequence[Arc]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sources, the targets and the log-probabilities of the arcs."""
    return (
        np.array([arc.source for arc in arcs], "i4"),
        np.array([arc.target for arc in arcs], "i4"),
        np.array([arc.log_probability for arc in arcs], "f4"),
    )
