"""Finding the audio of the systems that a listening test compares."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.metrics.listening.blinding import LONGEST_CLIP_SECONDS, Waves

# A system's files, by the id of their utterance.
Files = Mapping[str, Path]


def find_systems(arguments: Sequence[str], test_set: str | None) -> dict[str, Files]:
    """List each system's files, by the system's name.

    Args:
        arguments: Each is `FOLDER` or `NAME=FOLDER`: an experiment, or any folder of audio.
        test_set: Which of an experiment's test sets to take, if it has several.
    """
    given = [_name_and_folder(argument) for argument in arguments]
    names = [name for name, _ in given]
    systems = {}
    for argument, (name, folder) in zip(arguments, given, strict=True):
        unique_name = name if names.count(name) == 1 else argument
        if unique_name in systems:
            raise InputError(f"{argument} is given twice; tell them apart as NAME={folder}")
        systems[unique_name] = _files_by_utterance(_audio_folder(folder, test_set))
    return systems


def shared_utterances(systems: Mapping[str, Files]) -> list[str]:
    """Return, in order, the ids of the utterances that every system has."""
    first, *others = systems.values()
    shared = sorted(set(first).intersection(*others))
    if not shared:
        examples = ", ".join(f"{name} has {min(files)}" for name, files in systems.items())
        raise InputError(f"no utterance has the same name in all the systems: {examples}")
    return shared


def spread(utterances: Sequence[str], count: int) -> list[str]:
    """Take up to `count` utterances at even steps, which spreads them over the speakers."""
    count = min(count, len(utterances))
    return [utterances[index * len(utterances) // count] for index in range(count)]


def read_waves(systems: Mapping[str, Files], utterances: Sequence[str]) -> tuple[Waves, int]:
    """Read the utterances in mono, and return them with their rate: the highest that any has."""
    recordings = {
        utterance: {name: open_audio(files[utterance]) for name, files in systems.items()}
        for utterance in utterances
    }
    fs = max(audio.fs for versions in recordings.values() for audio in versions.values())
    waves: dict[str, dict] = {utterance: {} for utterance in utterances}
    for utterance, versions in recordings.items():
        for name, audio in versions.items():
            beginning = audio.mono()[: LONGEST_CLIP_SECONDS * audio.fs]
            waves[utterance][name] = resample(beginning, audio.fs, fs)
    return waves, fs


def _name_and_folder(argument: str) -> tuple[str, Path]:
    name, _, folder = argument.partition("=")
    if name and folder and not Path(argument).exists():
        return name, Path(folder)
    return Path(argument).absolute().name, Path(argument)


def _audio_folder(folder: Path, test_set: str | None) -> Path:
    """Return the folder of an experiment's outputs, or any other folder as it is."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name an experiment, or a folder of audio")
    decoded = {path.parent.name: path for path in sorted(folder.glob("decode/*/output"))}
    if not decoded:
        return folder
    if test_set is None and len(decoded) == 1:
        return next(iter(decoded.values()))
    if test_set not in decoded:
        raise InputError(f"{folder} was tested on {', '.join(decoded)}; choose with --test_set")
    return decoded[test_set]


def _files_by_utterance(folder: Path) -> Files:
    files: dict[str, Path] = {}
    for path in find_files(folder, AUDIO_SUFFIXES):
        utterance = path.relative_to(folder).with_suffix("").as_posix()
        if utterance in files:
            raise InputError(f"{files[utterance]} and {path} are both {utterance}; remove one")
        files[utterance] = path
    if not files:
        raise InputError(f"{folder} holds no audio; if it is an experiment, run stage 6 for it")
    return files
