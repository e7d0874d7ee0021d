"""Words as people type them, and the units in which each is pronounced."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text
from espnet_cisbwe.ssi.phones import SILENCE, phone_of
from espnet_cisbwe.wording import plain_text

Pronunciation = tuple[str, ...]

# An apostrophe within a word, in any of the forms that keyboards and word processors give it.
_INNER_APOSTROPHE = re.compile("(?<=\\w)['`\u2018\u2019\u00b4\u02bc](?=\\w)")
# This apostrophe is a letter to Unicode, and so survives the removal of punctuation.
_LETTER_APOSTROPHE = "\u02bc"
# CMUdict and Janus write a word's second pronunciation under "word(2)".
_VARIANT_NUMBER = re.compile(r"\(\d+\)$")
# The Montreal Forced Aligner puts probabilities between a word and its phones.
_PROBABILITY = re.compile(r"\d\.\d+|1")
_COMMENT = re.compile(r"^\s*(#|;;;).*|\s#\s.*")


def words_of(text: str) -> list[str]:
    """Split text into words in lower case, with no punctuation but the apostrophes within them."""
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    plain = plain_text(_INNER_APOSTROPHE.sub(_LETTER_APOSTROPHE, visible))
    return plain.replace(_LETTER_APOSTROPHE, "'").split()


def letters_of(word: str) -> Pronunciation:
    """Spell a word, for a corpus that has no dictionary."""
    return tuple(word.replace("'", ""))


def typed_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the number and the text of each line of a user's file, less comments and blanks."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file")
    for number, line in enumerate(read_text(path).splitlines(), 1):
        content = _COMMENT.sub("", line).strip()
        if content:
            yield number, content


def read_phrases(path: Path) -> list[list[str]]:
    """Read a file with a phrase on each line, and return the words of each."""
    phrases = [words_of(line) for _, line in typed_lines(path)]
    if not any(phrases):
        raise InputError(f"{path} has no words in it")
    return [phrase for phrase in phrases if phrase]


def read_words(path: Path) -> list[str]:
    """Read the distinct words of a file, however they are laid out."""
    return sorted({word for phrase in read_phrases(path) for word in phrase})


class Lexicon:
    """The pronunciations of words.

    Args:
        entries: Each word's pronunciations.
        spells: Whether the units are letters, so that a word with no entry can be spelt out.
    """

    def __init__(
        self, entries: Mapping[str, Iterable[Pronunciation]], spells: bool = False
    ) -> None:
        self.entries = {word: list(dict.fromkeys(found)) for word, found in entries.items()}
        self.spells = spells

    @classmethod
    def read(cls, path: Path, units: Collection[str] | None = None) -> "Lexicon":
        """Read lines that each hold a word and then its units, as Kaldi and CMUdict write them.

        Args:
            path: The file.
            units: The units that may be used. By default, any may.
        """
        entries: dict[str, list[Pronunciation]] = {}
        for number, line in typed_lines(path):
            head, *fields = line.split()
            while len(fields) > 1 and _PROBABILITY.fullmatch(fields[0]):
                fields.pop(0)
            if not fields:
                raise InputError(
                    f"{path}, line {number}: {head!r} has no pronunciation; write the word and "
                    "then its phones, with spaces between them"
                )
            words = words_of(_VARIANT_NUMBER.sub("", head))
            pronunciation = tuple(phone_of(field, units or ()) for field in fields)
            # Dictionaries also list noises, and words such as "x-ray" that we read as two.
            if len(words) != 1 or set(pronunciation) == {SILENCE}:
                continue
            for unit in pronunciation:
                if units is not None and unit not in units:
                    raise InputError(
                        f"{path}, line {number}: {unit!r} in {head!r} is not one of the units "
                        f"{' '.join(units)}"
                    )
            entries.setdefault(words[0], []).append(pronunciation)
        if not entries:
            raise InputError(f"{path} has no words in it")
        return cls(entries)

    @classmethod
    def from_text(cls, text: str, spells: bool) -> "Lexicon":
        """Rebuild a lexicon from what `as_text` returned."""
        entries: dict[str, list[Pronunciation]] = {}
        for line in text.splitlines():
            word, *units = line.split()
            entries.setdefault(word, []).append(tuple(units))
        return cls(entries, spells)

    @property
    def units(self) -> list[str]:
        """The units that the entries use, in alphabetical order and without silence."""
        pronunciations = [units for variants in self.entries.values() for units in variants]
        return sorted(set().union(*pronunciations) - {SILENCE})

    def as_text(self) -> str:
        """Return a line for each pronunciation, with the word and then its units."""
        lines = []
        for word, pronunciations in sorted(self.entries.items()):
            lines += [f"{word} {' '.join(units)}\n" for units in pronunciations]
        return "".join(lines)

    def pronunciations(self, word: str) -> list[Pronunciation]:
        """Return the ways to say a word, which are none if it is unknown."""
        if word not in self.entries and self.spells:
            return [letters_of(word)]
        return self.entries.get(word, [])

    def updated(self, other: "Lexicon") -> "Lexicon":
        """Return this lexicon with the words of another, whose pronunciations replace ours."""
        return Lexicon(self.entries | other.entries, self.spells)
