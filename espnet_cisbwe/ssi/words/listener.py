"""Making a CTC recogniser of English letters, such as wav2vec 2.0, choose within a grammar."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.ssi.words.graph import WordGraph
from espnet_cisbwe.ssi.words.search import GraphSearch, Weights

# A recogniser that has learnt from books writes the name of a letter as it sounds.
_ENGLISH_LETTER_NAMES = {
    "a": "ay",
    "b": "be bee",
    "c": "see sea",
    "d": "dee de",
    "e": "ee",
    "f": "ef eff",
    "g": "gee jee",
    "h": "aitch",
    "i": "eye",
    "j": "jay",
    "k": "kay",
    "l": "el ell",
    "m": "em",
    "n": "en",
    "o": "oh",
    "p": "pee pea",
    "q": "cue queue",
    "r": "are ar",
    "s": "es ess",
    "t": "tea tee",
    "u": "you",
    "v": "vee ve",
    "w": "doubleyou",
    "x": "ex",
    "y": "why",
    "z": "zed zee",
}
# The column of the scores in which no letter is heard.
_NO_LETTER = 0


class GrammarListener:
    """Finds the sentence of a grammar that has the likeliest CTC path.

    Args:
        grammar: The sentences that may be said.
        letters: The column of each lower-case letter in the scores. Column 0 is for no letter.
        language: A code such as "en", in which a word of one letter may be spelt as it sounds.
    """

    def __init__(
        self, grammar: WordGraph, letters: Mapping[str, int], language: str | None
    ) -> None:
        self._letters = letters
        self._letter_names = _ENGLISH_LETTER_NAMES if language == "en" else {}
        # The search is for letters, between any two of which CTC lets blanks come.
        self._graph = WordGraph()
        self._graph.junctions = grammar.junctions
        self._chains: dict[str, list[np.ndarray]] = {}
        self._words_begun: dict[str, str] = {}
        for arc in grammar.arcs:
            if arc.word:
                for spelling in self._spellings(arc.word):
                    self._add_word(arc.source, arc.target, arc.word, spelling)
            else:
                self._graph.add_arc(arc.source, arc.target)
        self._search = GraphSearch(self._graph, self._chains.__getitem__, np.array([_NO_LETTER]))

    def __call__(self, scores: np.ndarray) -> str:
        """Return the words, given the log-probabilities (frames, columns)."""
        reading = self._search(scores, Weights())
        names = [letter.name for letter in reading.words] if reading else []
        return " ".join(self._words_begun[name] for name in names if name in self._words_begun)

    def _spellings(self, word: str) -> list[str]:
        spellings = [word, *self._letter_names.get(word, "").split()]
        known = [spelling for spelling in spellings if set(spelling) <= set(self._letters)]
        if not known:
            raise InputError(f"the recogniser has no letters for {word!r}")
        return known

    def _add_word(self, source: int, target: int, word: str, spelling: str) -> None:
        self._words_begun[f"{word} {spelling} 0"] = word
        for place, (previous, letter) in enumerate(pairwise(f" {spelling}")):
            name = f"{word} {spelling} {place}"
            # A doubled letter is heard twice only if a blank comes between.
            blank = [_NO_LETTER] if letter == previous else []
            self._chains[name] = [np.array([*blank, self._letters[letter]])]
            after = self._graph.add_junction()
            self._graph.add_arc(source, after, name)
            source = after
        self._graph.add_arc(source, target)
