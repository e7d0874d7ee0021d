"""Turning the network's scores into words, within the language that the user allows."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.ssi.words.beam import BeamSearch
from espnet_cisbwe.ssi.words.bigram import bigram_graph
from espnet_cisbwe.ssi.words.grammar import parse_grammar, read_grammar
from espnet_cisbwe.ssi.words.graph import END, START, loop_graph, phrase_graph
from espnet_cisbwe.ssi.words.language import Language
from espnet_cisbwe.ssi.words.lexicon import Lexicon, read_phrases, read_words
from espnet_cisbwe.ssi.words.search import GraphSearch, Reading, Weights
from espnet_cisbwe.ssi.words.states import SILENT_STATE, Span, States
from espnet_cisbwe.ssi.words.vocabulary import Vocabulary
from espnet_cisbwe.wording import counted

# The language models that need no download.
BIGRAM = "bigram"
NO_MODEL = "none"
_NEURAL = "neural"
# Neighbouring frames say much the same, so their scores overstate the evidence several times.
_DEFAULT_WEIGHTS = Weights(language=6.0, word_penalty=6.0)
_DEFAULT_NEURAL_WEIGHTS = Weights(language=7.0, word_penalty=0.0)
# A recording of over 17 s is cut at its clearest pauses, so that memory stays bounded.
_LONGEST_PIECE_FRAMES = 1500
_PAUSE_FRAMES = 25
_MOST_NAMED_WORDS = 8


class Decoder:
    """Finds the likeliest words of a recording, and the state of each of its frames.

    Args:
        states: The network's classes.
        vocabulary: What the model knows about words.
        language: What may be said.
        device: The torch device of a neural language model.

    Attributes:
        words: The words that may be said.
        kind: What orders them: `grammar`, `phrases`, `none`, `bigram` or `neural`.
        weights: How the language counts beside the frames.
    """

    def __init__(
        self, states: States, vocabulary: Vocabulary, language: Language, device: str = "cpu"
    ) -> None:
        self.states = states
        self._vocabulary = vocabulary
        self._shortest = dict(zip(states.units, vocabulary.shortest, strict=True))
        self._lexicon = Lexicon.from_text(vocabulary.lexicon, vocabulary.kind == "letters")
        if language.lexicon:
            added = Lexicon.read(Path(language.lexicon), states.units)
            self._lexicon = self._lexicon.updated(added)

        self._grammar = None
        self.kind = language.language_model or BIGRAM
        self._model_name = Path(self.kind).name
        if language.phrases:
            self._grammar = phrase_graph(read_phrases(Path(language.phrases)))
            self.kind = "phrases"
        elif language.grammar:
            self._grammar = read_grammar(Path(language.grammar))
            self.kind = "grammar"
        elif vocabulary.grammar and not (language.words or language.language_model):
            self._grammar = parse_grammar(vocabulary.grammar, "the model's grammar")
            self.kind = "grammar"

        source = language.phrases or language.grammar or language.words
        if self._grammar:
            self.words = self._grammar.words
        elif language.words:
            self.words = read_words(Path(language.words))
        else:
            self.words = sorted(self._lexicon.entries)
        if source:
            self._require_pronunciations(source)
        if self.kind not in (BIGRAM, NO_MODEL) and not self._grammar:
            # This loads torch and transformers, which no other search needs.
            from espnet_cisbwe.ssi.words.neural import CausalModel

            self._causal_model = CausalModel(self.kind, device)
            self.kind = _NEURAL
        self.weights = self.default_weights
        self._search = self.search_among(self.words)

    @classmethod
    def of_model(
        cls, config: Config, language: Language | None = None, device: str = "cpu"
    ) -> "Decoder":
        """Make the decoder of a model whose config has `words`, with any weights tuned for it."""
        states = States.of_classes(config["phones"])
        decoder = cls(states, Vocabulary(**config["words"]), language or Language(), device)
        decoder.adopt(config.get("search_weights") or {})
        return decoder

    def adopt(self, tuned: Config) -> None:
        """Use the weights for this decoder's `kind`, if they are among those that were tuned."""
        if self.kind in tuned:
            self.weights = Weights(**tuned[self.kind])

    @property
    def default_weights(self) -> Weights:
        """The weights for this decoder's `kind` before any tuning."""
        return _DEFAULT_NEURAL_WEIGHTS if self.kind == _NEURAL else _DEFAULT_WEIGHTS

    @property
    def has_grammar(self) -> bool:
        """Whether a grammar or a list of phrases says which sentences are possible."""
        return self._grammar is not None

    @property
    def description(self) -> str:
        """The search's settings, for a report. It names no folder, as reports are shared."""
        words = counted(len(self.words), "word")
        if self._grammar:
            return f"{words}, ordered by the {self.kind}"
        return (
            f"{words}; language model {self._model_name}, weight {self.weights.language:g}; "
            f"word penalty {self.weights.word_penalty:g}"
        )

    def __call__(self, log_probabilities: np.ndarray) -> Reading:
        """Read a recording from the network's scores, (frames, states)."""
        pieces = list(_pieces(log_probabilities[:, SILENT_STATE]))
        search = self._search
        if self._grammar and len(pieces) > 1:
            # A long recording holds many sentences.
            repeated = self._grammar.with_arc(START, END).with_arc(END, START)
            search = GraphSearch(repeated, self.chains)

        words = []
        states = np.full(len(log_probabilities), SILENT_STATE)
        for piece in pieces:
            reading = search(self.likelihoods(log_probabilities[piece]), self.weights)
            if reading:
                states[piece] = reading.states
                for word, start, stop in reading.words:
                    words.append(Span(word, piece.start + start, piece.start + stop))
        return Reading(words, states)

    def likelihoods(self, log_probabilities: np.ndarray) -> np.ndarray:
        """Divide the network's probabilities (frames, states) by those that it has by habit."""
        return (log_probabilities - np.log(self._vocabulary.priors)).astype("f4")

    def chains(self, word: str) -> list[np.ndarray]:
        """Return a row of states for each way to say a word, with one for each frame it needs."""
        return [
            np.concatenate([self.states.spread(unit, self._shortest[unit]) for unit in units])
            for units in self._lexicon.pronunciations(word)
            if all(unit in self.states for unit in units)
        ]

    def search_among(self, words: Sequence[str]) -> GraphSearch | BeamSearch:
        """Return this decoder's kind of search for other words. A grammar keeps its own."""
        if self._grammar:
            # A recording in which nothing is said must not be given a sentence.
            return GraphSearch(self._grammar.with_arc(START, END), self.chains)
        if self.kind == NO_MODEL:
            return GraphSearch(loop_graph(words), self.chains)
        if self.kind == BIGRAM:
            return GraphSearch(bigram_graph(self._vocabulary.pairs, words), self.chains)
        return BeamSearch(words, self.chains, self._causal_model.predictor(words))

    def _require_pronunciations(self, source: str | Path) -> None:
        unknown = [word for word in self.words if not self.chains(word)]
        if not unknown:
            return
        named = " ".join(unknown[:_MOST_NAMED_WORDS])
        if len(unknown) > _MOST_NAMED_WORDS:
            named += f" and {len(unknown) - _MOST_NAMED_WORDS} more"
        advice = {
            "phones": "give their phones in a lexicon",
            "words": "it learnt whole words, and can read no others",
            "letters": "they have letters or digits that its training text lacks",
        }
        raise InputError(
            f"{source} has words that the model cannot pronounce ({named}); "
            f"{advice[self._vocabulary.kind]}"
        )


def _pieces(silence: np.ndarray) -> Iterator[slice]:
    """Cut a long recording where its log-probability of silence, (frames,), is highest."""
    smoothed = np.convolve(silence, np.ones(_PAUSE_FRAMES), mode="same")
    start = 0
    while len(silence) - start > _LONGEST_PIECE_FRAMES:
        earliest = start + _LONGEST_PIECE_FRAMES // 4
        cut = earliest + int(smoothed[earliest : start + _LONGEST_PIECE_FRAMES].argmax())
        yield slice(start, cut)
        start = cut
    yield slice(start, len(silence))
