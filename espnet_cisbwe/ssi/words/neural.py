"""A Hugging Face causal language model, which judges the next word of many sentences at once.

The sentences of a search share their beginnings, so they form a tree. All its tokens go through
the model as one sequence, and a mask lets each token see only its own ancestors. No token is then
computed twice, and none is padding.
"""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.special import logsumexp

from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io.hub import hub_advice, hub_id

_SENTENCE_ENDS = ".?!"
# Until a word has gone through the model, each token after its first is taken to score this.
_LATER_TOKEN_GUESS = -1.0
# How common each token is, is learnt from this many texts of the model's own, of this many tokens.
_SAMPLED_TEXTS = 32
_SAMPLED_TOKENS = 10
# A list of words is taken to have come from a text with this many times as many.
_USES_OF_A_LISTED_WORD = 1.5
# A model that reads the tree rightly agrees with itself to within this log-probability.
_TREE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Prefix:
    """The beginning of a sentence, with what the model expects after it.

    Attributes:
        places: Where its tokens lie in the sequence of the whole tree.
        log_probability: That of its words, with their bonuses for being listed.
        next_words: An estimate of what each word would add to that, (words,).
        next_tokens: The tokens of each word, in the spelling that is likelier here.
        first_tokens: What the first of those tokens would add, with the bonus, (words,).
        end: The log-probability that the sentence ends here.
        bonuses: Each word's bonus, (words,). That of a word which has been said is spent.
    """

    places: list[int]
    log_probability: float
    next_words: np.ndarray
    next_tokens: np.ndarray
    first_tokens: np.ndarray
    end: float
    bonuses: np.ndarray


class CausalModel:
    """Loads a model and its tokeniser, and runs the model on a growing tree of tokens.

    Args:
        name: A Hugging Face id, such as `gpt2`, or a folder.
        device: A torch device.
    """

    def __init__(self, name: str, device: str = "cpu") -> None:
        transformers = import_extra("transformers", "score")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        source = find_language_model(name)
        try:
            self.tokeniser = transformers.AutoTokenizer.from_pretrained(
                source, trust_remote_code=False
            )
            self._model = transformers.AutoModelForCausalLM.from_pretrained(
                source, dtype="float32", trust_remote_code=False
            ).to(device)
        except (OSError, ValueError) as error:
            raise InputError(
                f"could not load the language model {name} ({type(error).__name__}); give a "
                "Hugging Face causal model, or `bigram`, which needs no download"
            ) from None
        self._device = device
        # Newer releases of transformers have renamed this argument.
        arguments = inspect.signature(self._model.forward).parameters
        self._cache_argument = "cache" if "cache" in arguments else "past_key_values"
        self._new_cache = transformers.DynamicCache
        self.forget()
        if not self._reads_trees():
            raise InputError(f"the language model {name} takes no attention mask; try gpt2")

    def predictor(self, words: Sequence[str]) -> "WordPredictor":
        """Return this model's view of a list of words."""
        return WordPredictor(self, words)

    def encode(self, text: str) -> list[int]:
        """Return the tokens of some text that follows a word."""
        lead = self.tokeniser.encode("a", add_special_tokens=False)
        return self.tokeniser.encode(f"a{text}", add_special_tokens=False)[len(lead) :]

    def begin(self) -> tuple[list[int], np.ndarray]:
        """Begin a new tree at the start of a sentence, and return what `grow` does of a branch."""
        self.forget()
        # A full stop tells the model that a sentence begins, in the midst of some text.
        stop = self.encode(".")[:1]
        start = self.tokeniser.bos_token_id
        return self.grow([([], stop if start is None else [start, *stop])])[0]

    @cached_property
    def token_shares(self) -> np.ndarray:
        """Each token's share of the text that the model would write by itself, (all tokens,)."""
        rng = torch.Generator().manual_seed(0)
        places, scores = self.begin()
        texts = [places] * _SAMPLED_TEXTS
        chances = torch.tensor(scores[-1]).exp().expand(_SAMPLED_TEXTS, -1)
        shares = []
        for _ in range(_SAMPLED_TOKENS):
            drawn = torch.multinomial(chances, 1, generator=rng).tolist()
            grown = self.grow(list(zip(texts, drawn, strict=True)))
            texts = [places for places, _ in grown]
            chances = torch.tensor(np.concatenate([scores for _, scores in grown])).exp()
            shares.append(chances.mean(0))
        return torch.stack(shares).mean(0).double().numpy()

    def forget(self) -> None:
        """Begin a new tree."""
        self._cache = self._new_cache()
        self._length = 0

    @torch.inference_mode()
    def grow(
        self, branches: Sequence[tuple[list[int], Sequence[int]]]
    ) -> list[tuple[list[int], np.ndarray]]:
        """Add branches to the tree.

        Args:
            branches: For each, the places of the tokens that it follows, and its own tokens.

        Returns:
            For each branch, those places with its own added, and the log-probability of every
            token after each of its own, (its tokens, all tokens).
        """
        tokens = [token for _, own in branches for token in own]
        mask = torch.full((len(tokens), self._length + len(tokens)), torch.finfo().min)
        positions: list[int] = []
        paths = []
        for ancestors, own in branches:
            places = list(ancestors)
            for _ in own:
                row = len(positions)
                positions.append(len(places))
                places.append(self._length + row)
                mask[row, places] = 0
            paths.append(places)
        output = self._model(
            input_ids=torch.tensor([tokens], device=self._device),
            position_ids=torch.tensor([positions], device=self._device),
            attention_mask=mask[None, None].to(self._device),
            use_cache=True,
            **{self._cache_argument: self._cache},
        )
        self._length += len(tokens)
        scores = output.logits[0].log_softmax(1).cpu().split([len(own) for _, own in branches])
        return [(path, rows.numpy()) for path, rows in zip(paths, scores, strict=True)]

    def _reads_trees(self) -> bool:
        """Tell whether one branch leaves another unchanged, which is not so in every model."""
        first, second, third = self.encode(" one two three")[:3]
        try:
            self.grow([([], [first])])
            _, beside_another = self.grow([([0], [second]), ([0], [third])])[1]
            with torch.inference_mode():
                plain = self._model(torch.tensor([[first, third]], device=self._device))
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return False
        alone = plain.logits[0, 1].log_softmax(0).cpu().numpy()
        return np.abs(beside_another[0] - alone).max() < _TREE_TOLERANCE


def find_language_model(name: str) -> str:
    """Return the folder or the Hugging Face id that `name` stands for."""
    source = name if Path(name).is_dir() else hub_id(name)
    # The oldest models, such as gpt2, have no owner in their id.
    if source is None and re.fullmatch(r"[\w-]+", name) and not Path(name).exists():
        source = name
    if source is None:
        raise InputError(f"the language model {name} is not a model's folder{hub_advice(name)}")
    return source


class WordPredictor:
    """Gives a causal model's probabilities of whole words, given that all are on a list.

    The model thinks a rare word unlikely, but someone has listed it because they expect it. By
    Bayes' rule, each word's probability is therefore divided by its chance of being on such a
    list. That bonus is given once a sentence, or repeating a word would pay. The results are not
    renormalised, which would hide that no listed word fits a context.

    Args:
        model: The language model.
        words: The words that may be said, in lower case.
    """

    def __init__(self, model: CausalModel, words: Sequence[str]) -> None:
        self._model = model
        # The model knows names only with a capital, so each word is tried both ways.
        self._tokens = np.empty((len(words), 2), object)
        for index, word in enumerate(words):
            self._tokens[index, 0] = model.encode(f" {word}")
            self._tokens[index, 1] = model.encode(f" {word.capitalize()}")
        self._firsts = np.array([[own[0] for own in pair] for pair in self._tokens])
        lengths = np.array([[len(own) for own in pair] for pair in self._tokens])
        self._guesses = _LATER_TOKEN_GUESS * (lengths - 1)
        self._ends = [model.encode(mark)[0] for mark in _SENTENCE_ENDS]
        shares = (model.token_shares[self._firsts] * np.exp(self._guesses)).sum(1)
        expected_uses = _USES_OF_A_LISTED_WORD * len(words) * shares
        chance_of_listing = -np.expm1(-expected_uses)
        self._bonuses = -np.log(chance_of_listing)

    def begin(self) -> Prefix:
        """Forget all earlier prefixes, and return the empty one."""
        places, scores = self._model.begin()
        return self._prefix(places, 0.0, scores[-1], self._bonuses)

    def extend(self, choices: Sequence[tuple[Prefix, int]]) -> list[Prefix]:
        """Add a word, which is given by its index, to each of some prefixes."""
        branches = [(prefix.places, prefix.next_tokens[word]) for prefix, word in choices]
        grown = self._model.grow(branches)
        longer = []
        for (prefix, word), (places, scores) in zip(choices, grown, strict=True):
            later = prefix.next_tokens[word][1:]
            own = prefix.first_tokens[word] + scores[np.arange(len(later)), later].sum()
            bonuses = prefix.bonuses.copy()
            bonuses[word] = 0
            longer.append(self._prefix(places, prefix.log_probability + own, scores[-1], bonuses))
        return longer

    def _prefix(
        self, places: list[int], log_probability: float, scores: np.ndarray, bonuses: np.ndarray
    ) -> Prefix:
        """Describe what follows a prefix, given the log-probability of every token."""
        first_tokens = scores[self._firsts] + bonuses[:, None]
        estimates = first_tokens + self._guesses
        likelier = (np.arange(len(estimates)), estimates.argmax(1))
        return Prefix(
            places,
            log_probability,
            next_words=estimates[likelier],
            next_tokens=self._tokens[likelier],
            first_tokens=first_tokens[likelier],
            end=float(logsumexp(scores[self._ends])),
            bonuses=bonuses,
        )
