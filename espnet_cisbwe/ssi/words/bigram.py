"""A bigram language model, which knows how often each word followed each other in training."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from espnet_cisbwe.ssi.words.graph import END, START, WordGraph

# Stands before the first word of a sentence, and after the last.
_BOUNDARY = "."
# Kneser and Ney take this much from each count, for the pairs that were never seen.
_DISCOUNT = 0.75


def count_pairs(sentences: Iterable[Sequence[str]]) -> str:
    """Return a line for each pair of neighbouring words, with the two words and their count."""
    counts: Counter[tuple[str, str]] = Counter()
    for words in sentences:
        counts.update(pairwise([_BOUNDARY, *words, _BOUNDARY]))
    return "".join(f"{a} {b} {count}\n" for (a, b), count in sorted(counts.items()))


def bigram_graph(pairs: str, words: Sequence[str]) -> WordGraph:
    """Return a graph with Kneser-Ney probabilities, renormalised over the words that may be said.

    Args:
        pairs: What `count_pairs` returned.
        words: The words that may be said, whether or not they were counted.
    """
    followers: dict[str, dict[str, int]] = defaultdict(dict)
    contexts: Counter[str] = Counter()
    for line in pairs.splitlines():
        first, second, written = line.split()
        followers[first][second] = int(written)
        contexts[second] += 1

    graph = WordGraph()
    # A pair that was never seen goes by way of this junction, where the first word is forgotten.
    fallback = graph.add_junction()
    before = {word: graph.add_junction() for word in words} | {_BOUNDARY: END}
    after = {word: graph.add_junction() for word in words} | {_BOUNDARY: START}
    all_contexts = sum(contexts[word] + 1 for word in contexts.keys() | before.keys())
    alone = {word: (contexts[word] + 1) / all_contexts for word in before}
    allowed_share = sum(alone.values())

    for first, junction in after.items():
        counts = followers[first]
        spare = _DISCOUNT * len(counts) or 1
        seen = {word: count - _DISCOUNT for word, count in counts.items() if word in before}
        total = sum(seen.values()) + spare * allowed_share
        for word, count in seen.items():
            probability = (count + spare * alone[word]) / total
            graph.add_arc(junction, before[word], None, math.log(probability))
        graph.add_arc(junction, fallback, None, math.log(spare * allowed_share / total))
    for word, junction in before.items():
        graph.add_arc(fallback, junction, None, math.log(alone[word] / allowed_share))
    for word in words:
        graph.add_arc(before[word], after[word], word)
    return graph
