"""The searches, against trying every sentence with every timing."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from espnet_cisbwe.ssi.words.beam import BeamSearch
from espnet_cisbwe.ssi.words.bigram import bigram_graph, count_pairs
from espnet_cisbwe.ssi.words.graph import END, START, loop_graph, phrase_graph
from espnet_cisbwe.ssi.words.listener import GrammarListener
from espnet_cisbwe.ssi.words.search import GraphSearch, Weights

CHAINS = {"a": [np.array([1, 2])], "b": [np.array([3, 1]), np.array([2, 2, 3])]}
FRAMES = 8


def slow_fit(scores, words):
    """The best score of some words over every pronunciation, pause and timing."""
    best = -math.inf
    pause = [[], [0, 0, 0]]
    choices = [pause] + [part for word in words for part in (CHAINS[word], pause)]
    for parts in itertools.product(*choices):
        chain = [state for part in parts for state in part]
        if chain:
            for cuts in itertools.combinations(range(1, FRAMES), len(chain) - 1):
                states = np.repeat(chain, np.diff([0, *cuts, FRAMES]))
                best = max(best, scores[np.arange(FRAMES), states].sum())
    return best


def slow_search(scores, added):
    sentences = [s for length in range(5) for s in itertools.product(CHAINS, repeat=length)]
    return list(max(sentences, key=lambda words: slow_fit(scores, words) + added(words)))


def random_scores(seed):
    return np.random.default_rng(seed).normal(0, 2, (FRAMES, 4)).astype("f4")


@pytest.mark.parametrize("seed", range(8))
def test_the_graph_search_finds_the_best_sentence_and_timing(seed):
    scores = random_scores(seed)
    reading = GraphSearch(loop_graph(CHAINS), CHAINS.get)(scores, Weights(2, 0.5))
    expected = slow_search(scores, lambda words: -len(words) * (2 * math.log(2) + 0.5))
    assert reading.text.split() == expected
    fit = scores[np.arange(FRAMES), reading.states].sum()
    assert fit == pytest.approx(slow_fit(scores, expected), abs=1e-4)


def test_a_sentence_that_is_too_long_for_the_frames_is_not_read():
    assert GraphSearch(phrase_graph(["aaaaa"]), CHAINS.get)(random_scores(0), Weights()) is None


class Parity:
    """A language model whose every choice depends on the first word, as no bigram's can."""

    def prefix(self, words):
        def chances(said):
            return np.log([0.7, 0.1, 0.2] if said[:1] == ["b"] else [0.1, 0.6, 0.3])

        total = sum(chances(words[:i])["ab".index(word)] for i, word in enumerate(words))
        *next_words, end = chances(words)
        return SimpleNamespace(
            words=words, log_probability=total, next_words=np.array(next_words), end=end
        )

    def begin(self):
        return self.prefix([])

    def extend(self, choices):
        return [self.prefix([*prefix.words, "ab"[word]]) for prefix, word in choices]


@pytest.mark.parametrize("seed", range(8))
def test_the_beam_search_finds_the_best_sentence(seed):
    def added(words):
        prefix = Parity().prefix(list(words))
        return 2 * (prefix.log_probability + prefix.end) + len(words)

    scores = random_scores(seed)
    reading = BeamSearch(["a", "b"], CHAINS.get, Parity())(scores, Weights(2, -1))
    assert reading.text.split() == slow_search(scores, added)


def test_the_bigram_sums_to_one_over_a_word_list():
    pairs = count_pairs([["the", "cat", "sat"], ["the", "dog", "sat"], ["the", "cat", "ran"]])
    graph = bigram_graph(pairs, ["cat", "sat", "the", "zebra"])
    skips = {(a.source, a.target): math.exp(a.log_probability) for a in graph.arcs if not a.word}
    before = {arc.word: arc.source for arc in graph.arcs if arc.word} | {".": END}
    after = {arc.word: arc.target for arc in graph.arcs if arc.word} | {".": START}

    def chance(first, second):
        by_fallback = skips[after[first], 2] * skips[2, before[second]]
        return skips.get((after[first], before[second]), by_fallback)

    for first in after:
        assert sum(chance(first, second) for second in before) == pytest.approx(1)
    assert chance("the", "cat") > 3 * chance("the", "zebra") > 0


def test_a_ctc_recogniser_keeps_to_the_grammar():
    letters = {letter: column for column, letter in enumerate("abcdefghijklmnopqrstuvwxyz", 1)}
    listen = GrammarListener(phrase_graph([["to", "c"], ["too", "c"], ["to", "b"]]), letters, "en")

    def hear(frames):
        return listen(5 * np.eye(27)[[letters.get(letter, 0) for letter in frames]])

    assert hear("_too__seea_") == "to c"
    assert hear("_do_o_c____") == "too c"


def test_the_tree_of_tokens_scores_as_whole_sentences_do(tmp_path):
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers

    from espnet_cisbwe.ssi.words.neural import CausalModel

    symbols = ["<s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    letters = Tokenizer(models.BPE({symbol: i for i, symbol in enumerate(symbols)}, []))
    letters.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokeniser = transformers.PreTrainedTokenizerFast(tokenizer_object=letters, bos_token="<s>")
    tokeniser.save_pretrained(tmp_path)
    sizes = {"n_embd": 8, "n_layer": 2, "n_head": 2, "initializer_range": 0.5}
    config = transformers.GPT2Config(vocab_size=len(symbols), **sizes)
    network = transformers.GPT2LMHeadModel(config).eval()
    network.save_pretrained(tmp_path)

    model = CausalModel(str(tmp_path))
    predictor = model.predictor(["no", "yes"])
    start = predictor.begin()
    no, yes = predictor.extend([(start, 0), (start, 1)])
    no_no, no_yes, yes_no = predictor.extend([(no, 0), (no, 1), (yes, 0)])

    def whole(sentence):
        tokens = tokeniser.encode(f"<s>. {sentence}")
        scores = network(torch.tensor([tokens])).logits[0].detach().log_softmax(1)
        return sum(float(scores[place, token]) for place, token in enumerate(tokens[2:], 1))

    # A word has the same bonus for being listed wherever it stands, and a rarer word has more.
    bonus_of_no = no.log_probability - whole("no")
    bonus_of_yes = yes.log_probability - whole("yes")
    assert 0 < bonus_of_no < bonus_of_yes
    bonuses = bonus_of_no + bonus_of_yes
    assert no_yes.log_probability == pytest.approx(whole("no yes") + bonuses, abs=1e-3)
    assert yes_no.log_probability == pytest.approx(whole("yes no") + bonuses, abs=1e-3)
    assert no_no.log_probability == pytest.approx(whole("no no") + bonus_of_no, abs=1e-3)
    assert model.token_shares.sum() == pytest.approx(1, abs=1e-4)
