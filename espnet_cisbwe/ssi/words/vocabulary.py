"""What a model knows about words. It is saved in the model's config, under `words`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.ssi.phones import UNLABELLED
from espnet_cisbwe.ssi.words.bigram import count_pairs
from espnet_cisbwe.ssi.words.labelling import Labelling
from espnet_cisbwe.ssi.words.lexicon import Lexicon
from espnet_cisbwe.ssi.words.states import Span, States

# Of a dictionary with more words than this, a model keeps only those of its training text.
_MOST_WORDS = 10_000
# The search lets no unit be shorter than all but this percentage of its training examples were.
_SHORTEST_PERCENTILE = 5
# This share of the frames is spread over all the states, so that a rare one gets no huge boost.
_PRIOR_SMOOTHING = 0.1


@dataclass(frozen=True)
class Vocabulary:
    """Everything but the network that the search for words needs.

    Attributes:
        kind: What the units are: `phones`, `words` or `letters`.
        lexicon: A line for each pronunciation, with the word and then its units.
        priors: Each state's share of the training frames.
        shortest: The fewest frames that each unit may last.
        pairs: A line for each pair of neighbouring words in the training text, with its count.
        grammar: The corpus's grammar, or nothing if it has none.
    """

    kind: str
    lexicon: str
    priors: list[float]
    shortest: list[int]
    pairs: str
    grammar: str


def learn_vocabulary(
    labelling: Labelling,
    states: States,
    spans: Sequence[Span],
    sentences: Iterable[Sequence[str]],
    grammar: str,
) -> Vocabulary:
    """Gather a vocabulary from the training set.

    Args:
        labelling: The corpus's units and lexicon.
        states: The network's classes.
        spans: All the units that are spoken in the training set.
        sentences: The words of each sentence that the language model may learn from.
        grammar: The text of the corpus's grammar, or nothing.
    """
    sentences = list(sentences)
    lexicon = labelling.lexicon
    if len(lexicon.entries) > _MOST_WORDS:
        used = set().union(*sentences)
        lexicon = Lexicon({word: found for word, found in lexicon.entries.items() if word in used})

    lengths = defaultdict(list)
    counts = np.zeros(len(states.classes))
    for unit, start, stop in spans:
        lengths[unit].append(stop - start)
        labels = states.labels([Span(unit, 0, stop - start)], stop - start)
        counts += np.bincount(labels[labels != UNLABELLED], minlength=len(counts))
    priors = (1 - _PRIOR_SMOOTHING) * counts / counts.sum() + _PRIOR_SMOOTHING / len(counts)
    shortest = []
    for unit in states.units:
        rarely_under = np.percentile(lengths[unit] or [0], _SHORTEST_PERCENTILE)
        shortest.append(max(states.per_unit, int(rarely_under)))
    return Vocabulary(
        kind=labelling.kind,
        lexicon=lexicon.as_text(),
        priors=[float(f"{prior:.3g}") for prior in priors],
        shortest=shortest,
        pairs=count_pairs(sentences),
        grammar=grammar,
    )
