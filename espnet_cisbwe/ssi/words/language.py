"""The user's choice of what may be said, and the options by which it is made."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError

_OPTIONS = {
    "words": "a file of the words that may be said",
    "phrases": "a file with one whole phrase on each line",
    "grammar": "a file of JSGF rules",
    "language_model": "bigram (the default), none, or a Hugging Face causal model such as gpt2",
    "lexicon": "a file of pronunciations to add to the model's",
}


@dataclass(frozen=True)
class Language:
    """What may be said. With no arguments, it is the corpus's grammar, or else any known word.

    Args:
        words: A file of the words that may be said, in any order.
        phrases: A file with one whole phrase on each line.
        grammar: A file of rules in the Java Speech Grammar Format.
        language_model: What judges the order of the words: `bigram`, which the training text
            gave; `none`; or the Hugging Face id or the folder of a causal model such as `gpt2`.
        lexicon: A file of pronunciations to add to the model's.

    Example:
        Language(words="ward.txt", language_model="gpt2")
    """

    words: str | Path | None = None
    phrases: str | Path | None = None
    grammar: str | Path | None = None
    language_model: str | None = None
    lexicon: str | Path | None = None

    def __post_init__(self) -> None:
        given = self.given
        for fixed in ("phrases", "grammar"):
            others = [name for name in given if name not in (fixed, "lexicon")]
            if fixed in given and others:
                raise InputError(f"give either {fixed} or {others[0]}, but not both")

    @property
    def given(self) -> list[str]:
        """The names of the arguments that were given."""
        return [name for name in _OPTIONS if getattr(self, name)]

    @property
    def files(self) -> list[Path]:
        """The files that were given."""
        return [Path(getattr(self, name)) for name in self.given if name != "language_model"]

    @classmethod
    def from_options(cls, options: argparse.Namespace) -> "Language":
        """Gather the values of the options that `add_language_options` declared."""
        return cls(**{name: getattr(options, name) for name in _OPTIONS})


def add_language_options(parser: argparse.ArgumentParser) -> None:
    """Declare an option for each argument of `Language`."""
    group = parser.add_argument_group("the words of silent speech")
    for name, meaning in _OPTIONS.items():
        group.add_argument(f"--{name}", help=meaning)
