"""Reading the files of answers that listeners download."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import find_files, read_json
from espnet_cisbwe.metrics.listening.key import Key, Trial

# These are the answers that name no clip and give no rating. The page writes the same words.
NO_PREFERENCE = "same"
UNPLAYABLE = "unplayable"
_RATINGS = ("1", "2", "3", "4", "5")


@dataclass(frozen=True)
class Answers:
    """What one listener sent.

    Attributes:
        listener: The random code that the page gave them.
        saved: When they downloaded the file, in ISO 8601 and UTC.
        choices: By trial, a rating, the name of the better clip, `NO_PREFERENCE` or `UNPLAYABLE`.
    """

    path: Path
    listener: str
    saved: str
    choices: dict[str, str]


def read_listeners(paths: Sequence[Path], key: Key) -> tuple[list[Answers], list[str]]:
    """Read files of answers, and folders of them. Only each listener's latest file counts.

    Returns:
        Each listener's answers, and a sentence about each file that was left out.
    """
    files = []
    for path in paths:
        files += _answer_files(path) if path.is_dir() else [path]
    sent = [_read_answers(file, key) for file in dict.fromkeys(files)]
    latest: dict[str, Answers] = {}
    notes = []
    for answers in sorted(sent, key=lambda each: each.saved, reverse=True):
        kept = latest.setdefault(answers.listener, answers)
        if kept is not answers:
            notes.append(f"{answers.path} is left out: {kept.path} is from the same listener.")
    return [latest[listener] for listener in sorted(latest)], notes


def _answer_files(folder: Path) -> list[Path]:
    files = [path for path in find_files(folder, {".json"}) if not path.name.endswith(".key.json")]
    if not files:
        raise InputError(f"{folder} holds no answers, which are .json files")
    return files


def _read_answers(path: Path, key: Key) -> Answers:
    stored = read_json(path)
    try:
        test = stored["test"]
        choices = {trial: str(choice) for trial, choice in stored["answers"].items()}
        answers = Answers(path, str(stored["listener"]), str(stored["saved"]), choices)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} does not hold answers to a listening test") from None
    if test != key.test:
        raise InputError(f"{path} answers the test {test}, but this key is for {key.test}")
    for trial, choice in choices.items():
        if trial not in key.trials or choice not in _possible_choices(key.trials[trial]):
            raise InputError(f"{path}: {choice} is no answer to {trial}; has the file been edited?")
    return answers


def _possible_choices(trial: Trial) -> Sequence[str]:
    if len(trial.clips) == 1:
        return (*_RATINGS, UNPLAYABLE)
    return (*trial.clips, NO_PREFERENCE, UNPLAYABLE)
