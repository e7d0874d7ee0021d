"""Whisper's map from British to American spellings, which comes with each Whisper model."""

import functools
from pathlib import Path

from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.io.hub import hub_id
from espnet_cisbwe.metrics.recognisers import DEFAULT_RECOGNISER

_FILE_NAME = "normalizer.json"


@functools.cache
def american_spellings(recogniser: str) -> dict[str, str]:
    """Return the American spelling of each British word, or nothing if no map can be had.

    A recogniser that has no map of its own, such as an ESPnet experiment, borrows the default
    recogniser's. Only that one small file is downloaded.
    """
    path = _find_map(recogniser) or _find_map(DEFAULT_RECOGNISER)
    if path is None:
        return {}
    # The published map has a stray HTML tag after "archeology".
    return {british: word.removesuffix("</span>") for british, word in read_json(path).items()}


def spelling_note(recogniser: str) -> str:
    """Return a sentence for a report, which says how English spellings were treated."""
    if american_spellings(recogniser):
        return "British and American spellings count as the same word."
    return (
        "British and American spellings count as errors, because no spelling map could be "
        f"fetched. Copy {_FILE_NAME} from {DEFAULT_RECOGNISER} into the recogniser's folder."
    )


def _find_map(recogniser: str) -> Path | None:
    """Look in the recogniser's folder or, for a Hugging Face id, in the cache and then online."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    repository = hub_id(recogniser)
    if repository is None:
        path = Path(recogniser, _FILE_NAME)
        return path if path.is_file() else None
    try:
        cached = try_to_load_from_cache(repository, _FILE_NAME)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, _FILE_NAME))
    except (EntryNotFoundError, OSError, ValueError):
        return None
