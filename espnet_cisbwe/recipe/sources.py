"""The files that an utterance is made from, and whether they have changed or gone."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from espnet_cisbwe.io.entries import is_command, is_plain_path
from espnet_cisbwe.io.files import file_state

# The size and the time of last change of each file, by its path.
FileStates = dict[str, list[int]]


def source_states(sources: Iterable[str]) -> FileStates:
    """Return the states of the files behind these `wav.scp` values, as far as they exist."""
    states = {}
    for source in filter(None, sources):
        for path in _files_behind(source):
            state = file_state(Path(path))
            if state and Path(path).is_file():
                states[path] = list(state)
    return states


def missing_source(sources: Iterable[str]) -> str | None:
    """Return the first of these `wav.scp` values whose file does not exist, if there is one."""
    for source in filter(None, sources):
        if not is_command(source) and not source_states([source]):
            return source
    return None


def _files_behind(source: str) -> list[str]:
    """Return the paths that a `wav.scp` value may read. For a command, these are its arguments."""
    if is_plain_path(source):
        return [source]
    if not is_command(source):
        archive, _, _offset = source.rpartition(":")
        return [archive]
    try:
        return shlex.split(source.removesuffix("|"))[1:]
    except ValueError:
        return []
