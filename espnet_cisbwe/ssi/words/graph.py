"""Graphs of the sentences that may be said. Word lists, grammars and bigrams all become one."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

START = 0
END = 1


class Arc(NamedTuple):
    """A way from one junction to another, on which a word is said unless `word` is None."""

    source: int
    target: int
    word: str | None
    log_probability: float


class WordGraph:
    """Junctions joined by arcs. Each way from `START` to `END` is a sentence."""

    def __init__(self) -> None:
        self.junctions = 2
        self.arcs: list[Arc] = []

    @property
    def words(self) -> list[str]:
        """The distinct words on the arcs, in alphabetical order."""
        return sorted({arc.word for arc in self.arcs if arc.word})

    def add_junction(self) -> int:
        """Add a junction, and return its number."""
        self.junctions += 1
        return self.junctions - 1

    def add_arc(
        self, source: int, target: int, word: str | None = None, log_probability: float = 0.0
    ) -> None:
        """Join two junctions."""
        self.arcs.append(Arc(source, target, word, log_probability))

    def add_phrase(self, source: int, target: int, words: Sequence[str]) -> None:
        """Join two junctions by a row of words."""
        for word in words:
            after = self.add_junction()
            self.add_arc(source, after, word)
            source = after
        self.add_arc(source, target)

    def with_arc(self, source: int, target: int) -> "WordGraph":
        """Return a copy that has one more arc, with no word on it."""
        copy = WordGraph()
        copy.junctions = self.junctions
        copy.arcs = list(self.arcs)
        copy.add_arc(source, target)
        return copy


def phrase_graph(phrases: Iterable[Sequence[str]]) -> WordGraph:
    """Return the graph of exactly these phrases."""
    graph = WordGraph()
    for phrase in phrases:
        graph.add_phrase(START, END, phrase)
    return graph


def loop_graph(words: Collection[str]) -> WordGraph:
    """Return the graph of these words in any number and order, all equally likely."""
    graph = WordGraph()
    for word in words:
        graph.add_arc(START, START, word, -math.log(len(words)))
    graph.add_arc(START, END)
    return graph
