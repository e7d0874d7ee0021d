"""Finding when each word and each unit of a transcript is spoken, from the corpus's own audio.

This is a hidden Markov model with a flat start. It first guesses that all the units of a sentence
are equally long, and then by turns learns how each state sounds and aligns the sentences again.
It needs no pretrained model, and so works in any language.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.ssi.phones import SILENCE, UNLABELLED
from espnet_cisbwe.ssi.words.graph import phrase_graph
from espnet_cisbwe.ssi.words.lexicon import Lexicon
from espnet_cisbwe.ssi.words.search import GraphSearch, Reading, Weights
from espnet_cisbwe.ssi.words.states import SILENT_STATE, Span, States

# The usual features of speech recognition: 13 cepstra, with their slopes and their curvatures.
_CEPSTRA = 13
_ROUNDS = 12
# A few Gaussians learn no more from further sentences, and memory stays bounded.
_MOST_TEACHING_SENTENCES = 800
# Each state's variances are drawn towards those of all states, as if by this many frames.
_PRIOR_FRAMES = 50
# The first guess takes a frame for speech if it is this far from the quietest to the loudest.
_SPEECH_LEVEL = 0.7
# Pauses hold breaths and clicks. Without Gaussians of their own, these join the nearest word.
_PAUSE_GAUSSIANS = 4


@dataclass(frozen=True)
class Sentence:
    """A voiced recording, with all that the corpus says about its timing.

    Attributes:
        words: Its transcript.
        frames: Its length.
        load_mel: Returns its log-mels, (frames, n_mels).
        word_spans: The frames of its words, or nothing if they are not known.
        unit_spans: The frames of its units and pauses, or nothing if they are not known.
    """

    words: Sequence[str]
    frames: int
    load_mel: Callable[[], np.ndarray]
    word_spans: Sequence[Span] = ()
    unit_spans: Sequence[Span] = ()


class Aligner:
    """Learns how each unit sounds from some sentences, and then aligns any sentence.

    Args:
        sentences: The sentences to learn from. What timing they have is kept, and guides the rest.
        lexicon: The units of each word.
        states: The states to learn, of which each unit needs at least two.
    """

    def __init__(self, sentences: Sequence[Sentence], lexicon: Lexicon, states: States) -> None:
        self._lexicon = lexicon
        self._states = states
        usable = [one for one in sentences if one.unit_spans or self.can_align(one)]
        teaching = usable[:: len(usable) // _MOST_TEACHING_SENTENCES + 1]
        features = [_features(sentence.load_mel()) for sentence in teaching]
        labels = list(map(self._first_guess, teaching, features))
        for _ in range(_ROUNDS):
            self._learn(np.concatenate(features), np.concatenate(labels))
            for index, sentence in enumerate(teaching):
                reading = None if sentence.unit_spans else self._read(sentence, features[index])
                if reading:
                    labels[index] = reading.states

    def can_align(self, sentence: Sentence) -> bool:
        """Tell whether a sentence has words, and all of them can be pronounced."""
        return bool(sentence.words) and all(map(self._chains_of, sentence.words))

    def __call__(self, sentence: Sentence) -> tuple[list[Span], list[Span]]:
        """Return a sentence's words and its units. Both are empty if it cannot be aligned."""
        if not self.can_align(sentence):
            return [], []
        reading = self._read(sentence, _features(sentence.load_mel()))
        if reading is None:
            return [], []
        # A unit begins where the next state is not a later one of the same unit.
        units = self._states.unit_of[reading.states]
        begins = (np.diff(units) != 0) | (np.diff(reading.states) < 0)
        starts = [0, *(np.flatnonzero(begins) + 1).tolist()]
        stops = [*starts[1:], sentence.frames]
        names = [self._states.units[units[start]] for start in starts]
        return reading.words, list(map(Span, names, starts, stops))

    def _chains_of(self, word: str) -> list[np.ndarray]:
        states = self._states
        return [
            np.concatenate([states.spread(unit, states.per_unit) for unit in pronunciation])
            for pronunciation in self._lexicon.pronunciations(word)
            if all(unit in states for unit in pronunciation)
        ]

    def _stretch(self, words: Sequence[str], frames: int) -> np.ndarray:
        """Share a number of frames equally among the states of some words: (frames,)."""
        chain = np.concatenate([self._chains_of(word)[0] for word in words])
        return chain[np.arange(frames) * len(chain) // frames]

    def _first_guess(self, sentence: Sentence, features: np.ndarray) -> np.ndarray:
        """Return a state for each frame, (frames,), before anything has been learnt."""
        if sentence.unit_spans:
            return self._states.labels(sentence.unit_spans, sentence.frames)
        labels = np.full(sentence.frames, SILENT_STATE)
        for word, start, stop in sentence.word_spans:
            labels[start:stop] = self._stretch([word], stop - start)
        if not sentence.word_spans:
            level = features[:, 0]
            quietest, loudest = np.percentile(level, [5, 95])
            loud = np.flatnonzero(level >= quietest + _SPEECH_LEVEL * (loudest - quietest))
            labels[loud[0] : loud[-1] + 1] = self._stretch(sentence.words, loud[-1] + 1 - loud[0])
        return labels

    def _learn(self, features: np.ndarray, labels: np.ndarray) -> None:
        """Fit a Gaussian to each state, along axes that are uncorrelated within the states."""
        features = features[labels != UNLABELLED]
        labels = labels[labels != UNLABELLED]
        # The pauses' frames are divided by their level among Gaussians that follow the states'.
        states = len(self._states.classes)
        pauses = np.flatnonzero(labels == SILENT_STATE)
        by_level = pauses[features[pauses, 0].argsort()]
        labels[by_level] = states + np.arange(len(pauses)) * _PAUSE_GAUSSIANS // len(pauses)
        counts = np.bincount(labels, minlength=states + _PAUSE_GAUSSIANS)[:, None]

        def sum_by_state(values: np.ndarray) -> np.ndarray:
            columns = [np.bincount(labels, column, len(counts)) for column in values.T]
            return np.stack(columns, axis=1)

        means = sum_by_state(features) / np.maximum(counts, 1)
        residuals = features - means[labels]
        spreads, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
        self._whitening = axes / np.sqrt(np.maximum(spreads, 1e-6))
        self._means = means @ self._whitening
        squares = sum_by_state((residuals @ self._whitening) ** 2)
        self._precisions = (counts + _PRIOR_FRAMES) / (squares + _PRIOR_FRAMES)

    def _log_likelihoods(self, features: np.ndarray) -> np.ndarray:
        """Score each frame under each state's Gaussian: (frames, states)."""
        white = features @ self._whitening
        constant = (self._means**2 * self._precisions - np.log(self._precisions)).sum(1)
        cross = white @ (self._means * self._precisions).T
        scores = cross - 0.5 * (white**2 @ self._precisions.T + constant)
        scores[:, SILENT_STATE] = scores[:, -_PAUSE_GAUSSIANS:].max(1)
        return scores[:, :-_PAUSE_GAUSSIANS]

    def _read(self, sentence: Sentence, features: np.ndarray) -> Reading | None:
        scores = self._log_likelihoods(features)
        if not sentence.word_spans:
            return GraphSearch(phrase_graph([sentence.words]), self._chains_of)(scores, Weights())
        states = np.full(sentence.frames, SILENT_STATE)
        for word, start, stop in sentence.word_spans:
            search = GraphSearch(phrase_graph([[word]]), self._chains_of, pause=None)
            reading = search(scores[start:stop], Weights())
            states[start:stop] = reading.states if reading else self._stretch([word], stop - start)
        return Reading(list(sentence.word_spans), states)


def with_pauses(words: Sequence[Span], frames: int) -> list[Span]:
    """Fill the gaps before, between and after some words with silence."""
    spans = []
    reached = 0
    for word in words:
        spans += [Span(SILENCE, reached, word.start), word]
        reached = word.stop
    spans.append(Span(SILENCE, reached, frames))
    return [span for span in spans if span.start < span.stop]


def _features(mel: np.ndarray) -> np.ndarray:
    """Turn log-mels (frames, n_mels) into (frames, 39). The first column is the level."""
    bands = (np.arange(mel.shape[1]) + 0.5) / mel.shape[1]
    cepstra = mel @ np.cos(np.pi * np.outer(bands, np.arange(_CEPSTRA)))
    # This removes the colour of the microphone and the room, which differ between sessions.
    cepstra -= cepstra.mean(0)
    slopes = np.gradient(cepstra, axis=0)
    curvatures = np.gradient(slopes, axis=0)
    return np.hstack([cepstra, slopes, curvatures])
