"""Comparing scored experiments, and saying where their data differ."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_json, read_text, write_text
from espnet_cisbwe.metrics.report import comparison_table
from espnet_cisbwe.metrics.scores import Scores
from espnet_cisbwe.wording import counted

_TRAINING_LIST = "trained_on.txt"


@dataclass(frozen=True)
class Experiment:
    """What a scored experiment's folder says about it.

    Attributes:
        scores: By test set and then by utterance.
        notes: The sentences at the head of its RESULTS.md.
        trained_on: The ids of its training utterances, or None if it has no list of them.
    """

    scores: Mapping[str, Mapping[str, Scores]]
    notes: Sequence[str]
    trained_on: Collection[str] | None


def write_training_list(folder: Path, utterances: Iterable[str]) -> None:
    """Note in an experiment's folder the ids of the utterances that it is trained on."""
    write_text(folder / _TRAINING_LIST, "".join(f"{key}\n" for key in sorted(utterances)))


def read_training_list(folder: Path) -> list[str] | None:
    """Return the ids that `write_training_list` noted, or None if the folder has no list."""
    listing = folder / _TRAINING_LIST
    return read_text(listing).split() if listing.exists() else None


def copy_training_list(source: Path, folder: Path) -> None:
    """Give `folder` the list of the model in the folder `source`, or none if that has none."""
    trained_on = read_training_list(source)
    if trained_on is None:
        (folder / _TRAINING_LIST).unlink(missing_ok=True)
    else:
        write_training_list(folder, trained_on)


def read_experiment(folder: Path) -> Experiment:
    """Read what stages 5 and 7 left in an experiment's folder."""
    if not (folder / "scores.json").exists():
        raise InputError(f"{folder} has no scores; run stage 7 for it")
    head = read_text(folder / "RESULTS.md").split("\n## ")[0]
    notes = [line.removeprefix("- ") for line in head.split("\n") if line.startswith("- ")]
    return Experiment(read_json(folder / "scores.json"), notes, read_training_list(folder))


def compare(experiments: Mapping[str, Experiment]) -> str:
    """Return Markdown that compares the outputs of experiments, which are keyed by name.

    Each test set has a table of the utterances that all the experiments were tested on.
    """
    notes = notes_on(experiments)
    sections = []
    set_names = dict.fromkeys(name for found in experiments.values() for name in found.scores)
    for set_name in set_names:
        tested = {name: found.scores.get(set_name, {}) for name, found in experiments.items()}
        shared = shared_utterances(tested)
        if not shared:
            notes.append(f"{set_name} is left out: it has {_sizes(tested)}, and none is shared.")
            continue
        outputs = {name: [tested[name][key]["output"] for key in shared] for name in tested}
        first_outputs = next(iter(outputs.values()))
        section = f"\n## {set_name}: {counted(len(shared), 'utterance')}\n\n"
        if any(len(utterances) != len(shared) for utterances in tested.values()):
            section += (
                f"These experiments were tested on different utterances: {_sizes(tested)}. "
                "The table covers only what they share.\n\n"
            )
        sections.append(section + comparison_table(outputs, list(first_outputs[0])))
    if not sections:
        raise InputError("these experiments share no test utterances")
    return "".join(f"- {note}\n" for note in notes) + "".join(sections)


def notes_on(experiments: Mapping[str, Experiment]) -> list[str]:
    """Return the experiments' own notes, and any on how their training data differ."""
    return [*_merged_notes(experiments), *_training_notes(experiments)]


def shared_utterances(utterances: Mapping[str, Collection[str]]) -> list[str]:
    """Return the ids that every experiment has, in the first one's order."""
    first, *others = utterances.values()
    in_all = set(first).intersection(*others)
    return [key for key in first if key in in_all]


def _sizes(utterances: Mapping[str, Collection[str]]) -> str:
    return ", ".join(f"{len(found)} in {name}" for name, found in utterances.items())


def _merged_notes(experiments: Mapping[str, Experiment]) -> list[str]:
    """Return each note once. A note that only some experiments have begins with their names."""
    merged = []
    for note in dict.fromkeys(note for found in experiments.values() for note in found.notes):
        names = [name for name, found in experiments.items() if note in found.notes]
        merged.append(note if len(names) == len(experiments) else f"{', '.join(names)}: {note}")
    return merged


def _training_notes(experiments: Mapping[str, Experiment]) -> list[str]:
    """Say so if the experiments were trained on different utterances, or if that is unknown."""
    trained = {name: found.trained_on for name, found in experiments.items() if found.trained_on}
    notes = []
    if len({frozenset(utterances) for utterances in trained.values()}) > 1:
        notes.append(
            f"These experiments were trained on different utterances: {_sizes(trained)}, "
            f"with {len(shared_utterances(trained))} in common."
        )
    unknown = [name for name in experiments if name not in trained]
    if unknown and len(experiments) > 1:
        notes.append(f"There is no list of the training utterances of {', '.join(unknown)}.")
    return notes
