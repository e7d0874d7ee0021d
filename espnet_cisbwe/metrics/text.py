"""Word and character errors."""

import functools
import unicodedata
from collections.abc import Callable, Sequence

from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.metrics.scores import Measurement, attempt


@functools.cache
def _english_normaliser() -> Callable[[str], str]:
    module = import_extra("transformers.models.whisper.english_normalizer", "score")
    return module.EnglishTextNormalizer({})


def normalise(text: str, language: str | None) -> str:
    """Lower case without punctuation. Accents stay; English numbers get one spelling."""
    if language == "en":
        return _english_normaliser()(text).strip()
    text = unicodedata.normalize("NFC", text).lower()
    return " ".join("".join(" " if unicodedata.category(c)[0] in "PS" else c for c in text).split())


def error_counts(
    hypothesis: str, reference: str, language: str | None
) -> dict[str, tuple[float, float]]:
    """For `wer` and `cer`: the edits needed, and the length of the reference."""
    jiwer = import_extra("jiwer", "score")
    texts = normalise(reference, language), normalise(hypothesis, language)
    if not texts[0]:
        raise InputError("no transcript")
    return {
        name: (a.substitutions + a.deletions + a.insertions, a.substitutions + a.deletions + a.hits)
        for name, a in (
            ("wer", jiwer.process_words(*texts)),
            ("cer", jiwer.process_characters(*texts)),
        )
    }


def transcript_scores(
    metrics: Sequence[str], transcribe: Callable[[], str], text: str | None, language: str | None
) -> dict[str, Measurement]:
    """Those of `wer` and `cer` that are among `metrics`."""
    names = [name for name in ("wer", "cer") if name in metrics]
    if not (names and text):
        return dict.fromkeys(names, "no transcript")
    return attempt(names, lambda: error_counts(transcribe(), text, language))
