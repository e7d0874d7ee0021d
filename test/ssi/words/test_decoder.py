"""Word lists, phrases, grammars and lexicons, as users write them."""

import itertools
import re

import numpy as np
import pytest

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.ssi.words.decoder import Decoder
from espnet_cisbwe.ssi.words.grammar import parse_grammar
from espnet_cisbwe.ssi.words.graph import END, START
from espnet_cisbwe.ssi.words.language import Language
from espnet_cisbwe.ssi.words.lexicon import Lexicon, words_of
from espnet_cisbwe.ssi.words.states import States
from espnet_cisbwe.ssi.words.tuning import Trial, tune

STATES = States(["sil", "N", "OW", "G", "AA", "T"], 2)
WORDS = {
    "kind": "phones",
    "lexicon": "go G OW\nno N OW\nnot N AA T\nknow N OW\n",
    "priors": [1 / 11] * 11,
    "shortest": [2] * 6,
    "pairs": ". no 9\nno go 9\ngo . 9\n",
    "grammar": "",
}


def said(phones, sureness=20):
    """Log-probabilities in which each phone lasts six frames."""
    states = np.concatenate([STATES.spread(phone, 6) for phone in phones.split()])
    return sureness * (np.eye(11)[states] - 1)


@pytest.fixture
def decoder(tmp_path):
    def make(**contents):
        for name, text in contents.items():
            (tmp_path / name).write_text(text)
        language = Language(**{name: tmp_path / name for name in contents})
        return Decoder.of_model({"phones": STATES.classes, "words": WORDS}, language)

    return make


def test_words_come_with_their_frames_and_states(decoder):
    scores = said("sil N OW sil G OW")
    reading = decoder()(scores)
    assert reading.words == [("no", 6, 18), ("go", 24, 36)]
    assert np.array_equal(reading.states, scores.argmax(1))


def test_each_kind_of_file_limits_the_words(decoder):
    scores = said("N OW G OW")
    assert decoder(words="\ufeff# mine\r\nKnow, GO\r\n")(scores).text == "know go"
    assert decoder(phrases="Not go.\nGo, not!\n")(scores).text == "not go"
    assert decoder(grammar="public <a> = go+;")(scores).text == "go go"
    assert decoder(words="nogo", lexicon="NOGO(2)  N OW1 G OW0")(scores).text == "nogo"


def test_a_still_face_says_nothing(decoder):
    assert decoder(phrases="go")(said("sil sil sil")).text == ""
    assert decoder()(said("G")[:1]).text == ""


def test_a_long_recording_holds_many_phrases(decoder):
    scores = said("N OW G OW sil sil sil sil sil " * 100)
    assert decoder(phrases="no go\nnot")(scores).text.split() == ["no", "go"] * 100


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"words": "go stop"}, r"cannot pronounce \(stop\); give their phones"),
        ({"words": "# none\n"}, "has no words"),
        ({"words": "go", "phrases": "go"}, "either phrases or words"),
        ({"lexicon": "go G OW\nstop S T AA P"}, "line 2: 'S' in 'stop' is not one of"),
        ({"lexicon": "go,G,OW"}, "line 1: .* has no pronunciation"),
        ({"grammar": "go | no"}, "expected a rule"),
        ({"grammar": "<a> = go;"}, "no public rule"),
        ({"grammar": "public <a> = go\n<b> = no;"}, "<a> does not end in a semicolon"),
        ({"grammar": "public <a> = (go | no;"}, r"';' where '\)' should be"),
        ({"grammar": "public <a> = go | ;"}, "nothing before ';'"),
        ({"grammar": "public <a> = /2/ go;"}, "'/' where a word should be"),
        ({"grammar": "public <a> = <b>;"}, "<b>, which is not defined"),
        ({"grammar": "public <a> = go [<a>];"}, "leads back to <a>"),
    ],
)
def test_a_mistake_is_named(decoder, contents, message):
    with pytest.raises(InputError, match=message):
        decoder(**contents)


def test_a_grammar_allows_what_its_regular_expression_does():
    text = "#JSGF V1.0;\ngrammar g;\n<x> = a | b c; // note\npublic <s> = [c] <x>+ {tag} (a b)* c*;"
    graph = parse_grammar(text, "test")

    def allows(words):
        reached = {START}
        for word in [*words, "."]:
            for _ in range(8):
                reached |= {a.target for a in graph.arcs if a.source in reached and not a.word}
            if word == ".":
                return END in reached
            reached = {a.target for a in graph.arcs if a.source in reached and a.word == word}

    for words in (s for n in range(6) for s in itertools.product("abc", repeat=n)):
        assert allows(words) == bool(re.fullmatch("c?(a|bc)+(ab)*c*", "".join(words))), words


def test_words_and_dictionaries_are_read_as_people_write_them(tmp_path):
    assert words_of("DON\u2019T 'go', nin\u0303o\u200b!") == ["don't", "go", "niño"]
    (tmp_path / "a").write_text(";;; CMUdict\nA  AH0\nA(2)  EY1\nb\t0.99\t0.1\tB IY1\n<unk> spn\n")
    assert Lexicon.read(tmp_path / "a").as_text() == "a AH\na EY\nb B IY\n"


def test_tuning_finds_the_weights_that_unsure_scores_need(decoder):
    listed = decoder(words="go not no")
    trials = [Trial(["not", "go", "not"], said("N AA T G OW N AA T", sureness=0.8))]
    assert listed(trials[0].log_probabilities).text != "not go not"
    listed.weights, error_rate = tune(listed, trials, closed=True)
    assert error_rate == 0 and listed(trials[0].log_probabilities).text == "not go not"


def test_tuning_owes_nothing_to_an_earlier_tuning(decoder):
    listed = decoder(words="go not")
    trials = [Trial(["not", "go"], said("N AA T G OW"))]
    first, _ = tune(listed, trials, closed=True)
    listed.adopt({"bigram": {"language": 1.5, "word_penalty": -3.0}})
    assert tune(listed, trials, closed=True)[0] == first
