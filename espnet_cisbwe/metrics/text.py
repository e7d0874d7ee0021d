"""Word and character error rates of a transcript against its reference."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.metrics.recognisers import DEFAULT_RECOGNISER
from espnet_cisbwe.metrics.scores import Measurement, attempt
from espnet_cisbwe.metrics.spellings import american_spellings
from espnet_cisbwe.wording import plain_text


@functools.cache
def _english_normaliser(recogniser: str) -> Callable[[str], str]:
    module = import_extra("transformers.models.whisper.english_normalizer", "score")
    return module.EnglishTextNormalizer(american_spellings(recogniser))


def normalise(text: str, language: str | None, recogniser: str = DEFAULT_RECOGNISER) -> str:
    """Return `text` in lower case, with its accents but without punctuation.

    English goes through Whisper's normaliser instead, with the spelling map of `recogniser`.
    That also gives numbers, contractions and British and American words one form each.
    """
    if language == "en":
        return _english_normaliser(recogniser)(text).strip()
    return plain_text(text)


def _edits_and_length(alignment: Any) -> tuple[int, int]:
    """Count the edits in one of jiwer's alignments, and the units in its reference."""
    wrong = alignment.substitutions + alignment.deletions
    return wrong + alignment.insertions, wrong + alignment.hits


def error_counts(
    hypothesis: str, reference: str, language: str | None, recogniser: str = DEFAULT_RECOGNISER
) -> dict[str, tuple[int, int]]:
    """Return, for `wer` and for `cer`, the number of edits and the length of the reference."""
    jiwer = import_extra("jiwer", "score")
    reference = normalise(reference, language, recogniser)
    hypothesis = normalise(hypothesis, language, recogniser)
    if not reference:
        raise InputError("no transcript")
    return {
        "wer": _edits_and_length(jiwer.process_words(reference, hypothesis)),
        "cer": _edits_and_length(jiwer.process_characters(reference, hypothesis)),
    }


def transcript_scores(
    metrics: Sequence[str],
    transcribe: Callable[[], str],
    text: str | None,
    language: str | None,
    recogniser: str = DEFAULT_RECOGNISER,
) -> dict[str, Measurement]:
    """Measure those of `wer` and `cer` that are among `metrics`.

    Args:
        metrics: The metrics that were asked for.
        transcribe: Returns the words that were heard. It is called only if they are needed.
        text: The words that were said, if they are known.
        language: A code such as "en", or None.
        recogniser: The name of the recogniser whose spelling map English should use.
    """
    names = [name for name in ("wer", "cer") if name in metrics]
    if not (names and text):
        return dict.fromkeys(names, "no transcript")
    return attempt(names, lambda: error_counts(transcribe(), text, language, recogniser))
