"""Comparing text that people typed, and wording the messages that they read."""

import re
import unicodedata

# Unicode's block of combining accents. Other marks, such as the vowel signs of Indian scripts,
# are as much a part of a word as its letters are.
_ACCENTS = re.compile("[\u0300-\u036f]")


def counted(count: int, noun: str) -> str:
    """Put a number before a regular noun, as in "1 utterance" and "2 utterances"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def plain_text(text: str) -> str:
    """Return the words of `text` in lower case, with their accents but without punctuation."""
    kept = []
    for character in unicodedata.normalize("NFC", text).lower():
        is_punctuation_or_symbol = unicodedata.category(character)[0] in "PS"
        kept.append(" " if is_punctuation_or_symbol else character)
    return " ".join("".join(kept).split())


def without_case_or_accents(text: str) -> str:
    """Reduce `text` so that "José", "JOSE" and "jose" become equal."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


def sentence_key(text: str) -> str:
    """Reduce a sentence so that all the usual ways of typing it become equal.

    Case, accents, punctuation, spaces and invisible characters are all removed.
    """
    folded = without_case_or_accents(plain_text(text))
    return "".join(c for c in folded if c.isprintable() and not c.isspace())
