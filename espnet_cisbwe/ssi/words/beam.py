"""A search that a neural language model guides, word by word.

A first pass runs backwards with no language model. It finds, for each word and each time, how
well the rest of the recording can be explained if that word begins then. The second pass grows
sentences from the start, and uses those scores to compare sentences that have reached different
times. This is the tree-trellis search of Soong and Huang, with a beam.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from espnet_cisbwe.ssi.words.graph import START, WordGraph, phrase_graph
from espnet_cisbwe.ssi.words.search import PAUSE, ChainsOf, GraphSearch, Reading, Weights
from espnet_cisbwe.ssi.words.viterbi import through_chain

if TYPE_CHECKING:
    from espnet_cisbwe.ssi.words.neural import Prefix, WordPredictor

# The sentences that are kept after each word. The time taken is in proportion to this.
_BEAM_SIZE = 32
# Of those that end in the same two words only this many are kept, which leaves room for variety.
_MOST_ALIKE = 2
# A sentence is dropped once it is this far behind, in the language model's log-probability.
_BEAM_WIDTH = 10.0
# A word yet to come is expected to cost this share of what it would with no language model.
_EXPECTED_COST_SHARE = 0.45
# A beam that trusts the language model more than this, or is paid for each word, fills up with
# fluent sentences that ignore the frames. Such weights only choose among the finished sentences.
_BOLDEST_WEIGHTS = Weights(language=5.0, word_penalty=0.0)


class _Sentence(NamedTuple):
    """A whole sentence, with the scores that the frames and the language model give it."""

    words: list[str]
    fit: float
    log_probability: float

    def score(self, weights: Weights) -> float:
        penalty = weights.word_penalty * len(self.words)
        return self.fit + weights.language * self.log_probability - penalty


@dataclass(frozen=True)
class _Beginning:
    """The first words of a sentence. `fits` is their score if they end at each time."""

    words: list[str]
    fits: np.ndarray
    prefix: "Prefix"

    def finished(self) -> _Sentence:
        return _Sentence(self.words, self.fits[-1], self.prefix.log_probability + self.prefix.end)


class BeamSearch:
    """Finds a likely sentence under a neural language model.

    Args:
        words: The words that may be said.
        chains_of: Gives the states of each word.
        predictor: The language model, for the same words.
    """

    def __init__(
        self, words: Sequence[str], chains_of: ChainsOf, predictor: "WordPredictor"
    ) -> None:
        self._words = list(words)
        self._chains_of = chains_of
        self._predictor = predictor
        # With time reversed, each word leads to a junction of its own, which records its score.
        graph = WordGraph()
        self._junctions = [graph.add_junction() for _ in words]
        expected = -_EXPECTED_COST_SHARE * math.log(len(words))
        for word, junction in zip(words, self._junctions, strict=True):
            graph.add_arc(START, junction, word)
            graph.add_arc(junction, START, None, expected)
        self._backwards = GraphSearch(graph, lambda word: [row[::-1] for row in chains_of(word)])

    def __call__(self, scores: np.ndarray, weights: Weights) -> Reading | None:
        """Read the log-likelihoods (frames, states). None means that they are too few."""
        cautious = Weights(
            min(weights.language, _BOLDEST_WEIGHTS.language),
            max(weights.word_penalty, _BOLDEST_WEIGHTS.word_penalty),
        )
        best = max(self._sentences(scores, cautious), key=lambda one: one.score(weights))
        return GraphSearch(phrase_graph([best.words]), self._chains_of)(scores, weights)

    def words_by_weights(self, scores: np.ndarray, grid: Sequence[Weights]) -> list[list[str]]:
        """Return about what each of many weights would read, at the cost of one search."""
        found = self._sentences(scores, _BOLDEST_WEIGHTS)
        return [max(found, key=lambda one: one.score(weights)).words for weights in grid]

    def _sentences(self, scores: np.ndarray, weights: Weights) -> list[_Sentence]:
        """Return every sentence that the search comes upon."""
        backwards, _, _ = self._backwards.tables(scores[::-1], weights)
        ahead = np.ascontiguousarray(backwards[::-1, self._junctions].T)
        at_start = np.full(len(scores) + 1, -np.inf)
        at_start[0] = 0
        beam = [_Beginning([], _with_pause(scores, at_start), self._predictor.begin())]
        sentences = []
        while True:
            sentences += [beginning.finished() for beginning in beam]
            best = max(sentence.score(weights) for sentence in sentences)
            promise = np.array([_promise(beginning, ahead, weights) for beginning in beam])
            choices = self._choose(beam, promise, best, weights)
            if not choices:
                return sentences
            prefixes = self._predictor.extend([(one.prefix, word) for one, word in choices])
            beam = [
                self._extend(scores, beginning, self._words[word], prefix)
                for (beginning, word), prefix in zip(choices, prefixes, strict=True)
            ]

    def _choose(
        self, beam: Sequence[_Beginning], promise: np.ndarray, to_beat: float, weights: Weights
    ) -> list[tuple[_Beginning, int]]:
        """Choose which words to add to which beginnings, given their `promise` (beam, words)."""
        least = max(promise.max(), to_beat) - _BEAM_WIDTH * weights.language
        endings: Counter[tuple] = Counter()
        choices: list[tuple[_Beginning, int]] = []
        for index in np.argsort(-promise, axis=None):
            row, word = divmod(int(index), len(self._words))
            if promise[row, word] <= least or len(choices) == _BEAM_SIZE:
                break
            ending = (*beam[row].words[-1:], word)
            endings[ending] += 1
            if endings[ending] <= _MOST_ALIKE:
                choices.append((beam[row], word))
        return choices

    def _extend(
        self, scores: np.ndarray, beginning: _Beginning, word: str, prefix: "Prefix"
    ) -> _Beginning:
        exits = [through_chain(scores, row, beginning.fits)[:, -1] for row in self._chains_of(word)]
        fits = _with_pause(scores, np.max(exits, axis=0))
        return _Beginning([*beginning.words, word], fits, prefix)


def _with_pause(scores: np.ndarray, fits: np.ndarray) -> np.ndarray:
    """Let a pause follow whatever ends with these scores, (frames + 1,)."""
    return np.maximum(fits, through_chain(scores, PAUSE, fits)[:, -1])


def _promise(beginning: _Beginning, ahead: np.ndarray, weights: Weights) -> np.ndarray:
    """Estimate the score of the best sentence that goes on with each word: (words,).

    Args:
        ahead: The score of the rest of the recording if a word begins then, (words, frames + 1).
    """
    fit = (ahead + beginning.fits.astype("f4")).max(1)
    language = beginning.prefix.log_probability + beginning.prefix.next_words
    return fit + weights.language * language - weights.word_penalty * len(beginning.words)
