"""Choosing a corpus's units, and labelling its frames with whatever timing the corpus gives."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.ssi.phones import SILENCE
from espnet_cisbwe.ssi.words.aligner import Aligner, Sentence, with_pauses
from espnet_cisbwe.ssi.words.lexicon import Lexicon, Pronunciation, letters_of
from espnet_cisbwe.ssi.words.states import Span, States

_KINDS = ("auto", "phones", "words", "letters", "ctc")
_MOST_STATES = 12
# Whole words are the units if nearly all that is said is made of a few common ones.
_MOST_WHOLE_WORDS = 200
_COMMON_WORD_COUNT = 5
_COMMON_WORD_SHARE = 0.98
# The states of a unit in the aligner, whatever the network has.
_ALIGNER_STATES = {"phones": 3, "letters": 3, "words": 6}
# A pronunciation is learnt if it is at least this common beside the word's commonest.
_RAREST_VARIANT = 0.34


@dataclass(frozen=True)
class LabelSettings:
    """What the network's second head learns. `label_conf` sets the arguments.

    Args:
        units: `phones`, whole `words` or `letters`, which label every frame, or `auto` to choose
            among these. `ctc` learns the text with no timing, unless phones are aligned.
        states: How many equal parts each unit is cut into, each with a class of its own.
    """

    units: str = "auto"
    states: int = 1

    def __post_init__(self) -> None:
        if self.units not in _KINDS:
            raise InputError(f"label_conf: units is {self.units!r}; choose {', '.join(_KINDS)}")
        if self.states not in range(1, _MOST_STATES + 1) or not isinstance(self.states, int):
            raise InputError(f"label_conf: states is {self.states}; give 1 to {_MOST_STATES}")


@dataclass(frozen=True)
class Labelling:
    """The units of a corpus, and where they lie.

    Attributes:
        kind: `phones`, `words` or `letters`.
        units: Their names, of which the first is silence.
        lexicon: The units of each word.
        spans: The units of each sentence, by its key. One that cannot be aligned has none.
        aligned: The keys of the sentences that were aligned automatically.
    """

    kind: str
    units: list[str]
    lexicon: Lexicon
    spans: dict[str, Sequence[Span]]
    aligned: list[str]


def label_corpus(
    kind: str,
    training: Mapping[str, Sentence],
    others: Mapping[str, Sentence],
    phones: Sequence[str],
    dictionary: Lexicon | None,
) -> Labelling:
    """Find the units of every sentence, and align those that the corpus has not.

    Args:
        kind: `auto`, `phones`, `words` or `letters`.
        training: The sentences to learn from, by any key. Their `unit_spans` are phones.
        others: Sentences that are labelled too, but from which nothing is learnt.
        phones: The corpus's phones, of which the first is silence.
        dictionary: The corpus's pronunciations in those phones, if it has any.
    """
    has_phones = dictionary is not None or any(one.unit_spans for one in training.values())
    counts = Counter(word for sentence in training.values() for word in sentence.words)
    if kind == "auto":
        kind = "phones" if has_phones else _kind_without_phones(counts)
    if kind == "phones" and not has_phones:
        raise InputError("label_conf: phones need alignments, or a lexicon.txt in the data folder")

    sentences = {**training, **others}
    if kind == "phones":
        units = list(phones)
        lexicon = _phone_lexicon(list(training.values()), dictionary or Lexicon({}))
    else:
        lexicon = _word_lexicon(counts) if kind == "words" else _letter_lexicon(counts)
        units = [SILENCE, *lexicon.units]
        sentences = {key: _without_phones(one, kind) for key, one in sentences.items()}

    spans = {key: sentence.unit_spans for key, sentence in sentences.items()}
    unaligned = [key for key, one in sentences.items() if one.words and not one.unit_spans]
    late = [key for key, given in spans.items() if given and given[0].start > 0]
    if unaligned or late:
        states = States(units, _ALIGNER_STATES[kind])
        aligner = Aligner([sentences[key] for key in training], lexicon, states)
        for key in unaligned:
            _, spans[key] = aligner(sentences[key])
        for key in late:
            _, found = aligner(sentences[key])
            spans[key] = _with_opening(spans[key], found)
    return Labelling(kind, units, lexicon, spans, [key for key in unaligned if spans[key]])


def _with_opening(given: Sequence[Span], found: Sequence[Span]) -> Sequence[Span]:
    """Use the units that we found, until they fall in with a given alignment that begins late.

    If the speech began before that alignment did, its first units are squeezed, and are wrong too.
    """
    places = {(span.name, span.start): place for place, span in enumerate(found)}
    for place, span in enumerate(given):
        if (span.name, span.start) in places:
            return [*found[: places[span.name, span.start]], *given[place:]]
    return given


def _kind_without_phones(counts: Counter[str]) -> str:
    common = sum(count for count in counts.values() if count >= _COMMON_WORD_COUNT)
    is_small = len(counts) <= _MOST_WHOLE_WORDS and common >= _COMMON_WORD_SHARE * counts.total()
    return "words" if is_small else "letters"


def _word_lexicon(counts: Counter[str]) -> Lexicon:
    return Lexicon({word: [(word,)] for word in counts})


def _letter_lexicon(counts: Counter[str]) -> Lexicon:
    return Lexicon({word: [letters_of(word)] for word in counts}, spells=True)


def _without_phones(sentence: Sentence, kind: str) -> Sentence:
    """Forget a sentence's phones. If the units are words, its words take their place."""
    if kind == "words" and sentence.word_spans:
        return replace(sentence, unit_spans=with_pauses(sentence.word_spans, sentence.frames))
    return replace(sentence, unit_spans=())


def _phone_lexicon(sentences: Sequence[Sentence], dictionary: Lexicon) -> Lexicon:
    """Add to a dictionary the words that it lacks, as far as their phones are aligned."""
    teaching = [
        sentence
        for sentence in sentences
        if sentence.unit_spans and not all(map(dictionary.pronunciations, sentence.words))
    ]
    heard: dict[str, Counter[Pronunciation]] = defaultdict(Counter)
    for sentence, words in zip(teaching, _word_spans(teaching, sentences), strict=True):
        spoken = [span for span in sentence.unit_spans if span.name != SILENCE]
        for word in words:
            within = [one for one in spoken if word.start <= (one.start + one.stop) / 2 < word.stop]
            if within:
                heard[word.name][tuple(span.name for span in within)] += 1
    learnt = {}
    for spelling, variants in heard.items():
        least = _RAREST_VARIANT * max(variants.values())
        learnt[spelling] = [units for units, count in variants.most_common() if count >= least]
    return Lexicon(learnt).updated(dictionary)


def _word_spans(wanted: Sequence[Sentence], corpus: Sequence[Sentence]) -> list[Sequence[Span]]:
    """Return the words of the `wanted` sentences, aligned by their letters where need be."""
    if all(sentence.word_spans for sentence in wanted):
        return [sentence.word_spans for sentence in wanted]
    lexicon = _letter_lexicon(Counter(word for sentence in corpus for word in sentence.words))
    spelt = [_without_phones(sentence, "letters") for sentence in corpus]
    aligner = Aligner(spelt, lexicon, States([SILENCE, *lexicon.units], _ALIGNER_STATES["letters"]))
    return [sentence.word_spans or aligner(sentence)[0] for sentence in wanted]
