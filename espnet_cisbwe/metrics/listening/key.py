"""The key of a listening test, which says what each trial played. Listeners never see it."""

from dataclasses import asdict, dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_json, write_json


@dataclass(frozen=True)
class Trial:
    """One question: a rating of one clip, or a choice between two.

    Attributes:
        utterance: The id of what is said.
        clips: The system that made each clip, by the clip's name in the page.
    """

    utterance: str
    clips: dict[str, str]


@dataclass(frozen=True)
class Key:
    """All that is needed to read the answers to a test.

    Attributes:
        test: The test's id, which each file of answers repeats.
        systems: The names of all the systems.
        pairs: The systems that are compared, each as a baseline and its rival.
        trials: The trials, by their names in the page.
    """

    test: str
    systems: list[str]
    pairs: list[tuple[str, str]]
    trials: dict[str, Trial]


def key_path(page: Path) -> Path:
    """Return where the key of the test in `page` is kept."""
    return page.with_suffix(".key.json")


def write_key(path: Path, key: Key) -> None:
    """Write a key as JSON."""
    write_json(path, asdict(key))


def read_key(path: Path) -> Key:
    """Read what `write_key` wrote."""
    if path.suffix.lower() in (".html", ".htm"):
        raise InputError(f"{path} is the test itself; name its key, {key_path(path)}")
    stored = read_json(path)
    try:
        pairs = [(baseline, rival) for baseline, rival in stored["pairs"]]
        trials = {name: Trial(**trial) for name, trial in stored["trials"].items()}
        return Key(stored["test"], stored["systems"], pairs, trials)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is not the key of a test, which ends in .key.json") from None
