"""Labels for corpora that give more or less of their timing."""

from dataclasses import replace

import numpy as np
import pytest

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.alignments import read_ctm, read_phones, read_word_tier, write_phones
from espnet_cisbwe.ssi.words.aligner import Sentence
from espnet_cisbwe.ssi.words.labelling import label_corpus
from espnet_cisbwe.ssi.words.lexicon import Lexicon
from espnet_cisbwe.ssi.words.states import Span, States

PHONES = ["sil", *"ABCDEF"]
WORDS = {word: [tuple(word.upper())] for word in ("bad", "fed", "cab", "ace", "deaf")}


@pytest.fixture(scope="module")
def corpus():
    """Simulated sentences, in which each phone has a spectrum of its own."""
    rng = np.random.default_rng(0)
    spectra = dict(zip(PHONES, [np.full(20, -8), *rng.normal(0, 2, (6, 20))], strict=True))
    sentences = {}
    for number in range(40):
        words = list(map(str, rng.choice(list(WORDS), 3, replace=False)))
        units = [Span("sil", 0, 10)]
        spans = []
        for word in words:
            start = units[-1].stop
            for phone in word.upper():
                units.append(Span(phone, units[-1].stop, units[-1].stop + rng.integers(6, 14)))
            spans.append(Span(word, start, units[-1].stop))
        frames = units[-1].stop + 10
        units.append(Span("sil", units[-1].stop, frames))
        mel = np.array([spectra[name] for name, start, stop in units for _ in range(start, stop)])
        mel = mel + rng.normal(0, 1, mel.shape)
        sentences[str(number)] = Sentence(words, frames, mel.copy, spans, units)
    return sentences


def without(corpus, *fields):
    return {key: replace(one, **dict.fromkeys(fields, ())) for key, one in corpus.items()}


def agreement(labelling, corpus, truth):
    same = []
    for key, sentence in corpus.items():
        found = {t: s.name.lower() for s in labelling.spans[key] for t in range(s.start, s.stop)}
        for name, start, stop in getattr(sentence, truth):
            same += [found[frame] == name.lower() for frame in range(start, stop)]
    return np.mean(same)


@pytest.mark.parametrize(
    ("kind", "dictionary", "chosen", "truth"),
    [
        ("auto", Lexicon(WORDS), "phones", "unit_spans"),
        ("auto", None, "words", "word_spans"),
        ("letters", None, "letters", "unit_spans"),
    ],
)
def test_audio_is_aligned_from_its_text_alone(corpus, kind, dictionary, chosen, truth):
    bare = without(corpus, "word_spans", "unit_spans")
    labelling = label_corpus(kind, bare, {}, PHONES, dictionary)
    assert labelling.kind == chosen and len(labelling.aligned) == len(corpus)
    assert agreement(labelling, corpus, truth) > 0.85


def test_given_words_are_kept(corpus):
    timed = without(corpus, "unit_spans")
    assert agreement(label_corpus("words", timed, {}, PHONES, None), corpus, "word_spans") == 1
    letters = label_corpus("letters", timed, {}, PHONES, None)
    for key, sentence in corpus.items():
        starts = {span.start for span in letters.spans[key]}
        assert all(word.start in starts for word in sentence.word_spans)


@pytest.mark.parametrize("hidden", [[], ["word_spans"]])
def test_aligned_phones_teach_the_lexicon_and_align_the_rest(corpus, hidden):
    known = replace(corpus["0"], word_spans=(), unit_spans=())
    others = {"known": known, "unknown": replace(known, words=["zoo"])}
    labelling = label_corpus("auto", without(corpus, *hidden), others, PHONES, None)
    assert labelling.lexicon.entries == WORDS
    assert labelling.spans["0"] == corpus["0"].unit_spans
    assert labelling.aligned == ["known"] and not labelling.spans["unknown"]


def test_an_alignment_that_begins_late_gets_its_opening(corpus):
    whole = corpus["0"]
    _, first, second, *rest = whole.unit_spans
    # The first phone was over before the alignment began, and has been squeezed into the second.
    squeezed = first._replace(start=second.start, stop=second.start + 3)
    late = replace(whole, unit_spans=[squeezed, second._replace(start=squeezed.stop), *rest])
    labelling = label_corpus("auto", corpus | {"0": late}, {}, PHONES, Lexicon(WORDS))
    assert agreement(labelling, {"0": whole}, "unit_spans") > 0.97
    assert labelling.spans["0"][-4:] == rest[-4:]


def test_many_rare_words_are_spelt(corpus):
    few = without(dict(list(corpus.items())[:3]), "unit_spans")
    assert label_corpus("auto", few, {}, PHONES, None).kind == "letters"


def test_units_are_cut_into_equal_states():
    states = States.of_classes(States(["sil", "a", "b"], 3).classes)
    spans = [Span("sil", 0, 2), Span("b", 2, 8), Span("a", 9, 10)]
    assert states.labels(spans, 10).tolist() == [0, 0, 4, 4, 5, 5, 6, 6, -1, 2]
    assert states.likeliest_units(np.log([[0.3, 0.2, 0.2, 0.2, 0.08, 0.01, 0.01]])) == [1]


def test_words_come_from_textgrids_and_tables(tmp_path):
    path = tmp_path / "a"
    write_phones(path, [(0.5, 1, "a")])
    assert read_phones(path) == [(0.5, 1, "a")]
    write_phones(path, [(0, 1, "hola")])
    assert read_word_tier(path) == []
    path.write_text(path.read_text().replace('"phones"', '"Palabras"'))
    assert read_word_tier(path) == [(0, 1, "hola")] and read_phones(path) == []
    path.write_text(";; mine\nu 1 1.5 0.5 b 0.9\nu 1 0 1 a\n")
    assert read_ctm(path) == {"u": [(0, 1, "a"), (1.5, 2, "b")]}
    path.write_text("u 1 0,5 1 a\n")
    with pytest.raises(InputError, match="line 1: expected an id"):
        read_ctm(path)
