"""Stage 2: converting every utterance into the form that training reads."""

import contextlib
import io
import pkgutil
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import file_name, file_state
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.records import DumpedT, Record, Rejected
from espnet_cisbwe.recipe.stage import ParallelStage

# With more utterances than this, the dump takes far longer than loading ESPnet does.
_MANY_UTTERANCES = 2000


class Listed(Protocol):
    """An utterance as a data directory lists it. Each task has a dataclass for these."""

    @property
    def id(self) -> str: ...

    @property
    def speaker(self) -> str: ...

    @property
    def text(self) -> str | None: ...


ListedT = TypeVar("ListedT", bound=Listed)


class Dump(ParallelStage[tuple[str, ListedT], DumpedT | Rejected, list[DumpedT | Rejected]]):
    """Writes one file for each utterance. The result has a record of each, usable or not.

    Attributes:
        record_type: The task's subclass of `Dumped`.
        subfolder: The folder within each set that holds the files.
        suffix: How the files' names end.
    """

    name = "dump"
    number = 2
    title = "format and dump"

    record_type: type[DumpedT]
    subfolder: str
    suffix: str

    def read_set(self, folder: Path) -> Sequence[ListedT]:
        """Return the utterances of a data directory."""
        raise NotImplementedError

    def sources(self, utterance: ListedT) -> Sequence[str]:
        """Return the files, or other `wav.scp` values, that an utterance is made from."""
        raise NotImplementedError

    def settings(self) -> object:
        """Return the options that shape the files but are not part of the folder's name."""
        raise NotImplementedError

    def convert(self, record: Record, utterance: ListedT, path: Path) -> DumpedT:
        """Write an utterance to `path`, or raise `InputError` to say why it cannot be used."""
        raise NotImplementedError

    def path(self, record: Record) -> Path:
        """Return the dumped file of an utterance."""
        return self.folder / record.set / self.subfolder / file_name(record.id, self.suffix)

    def items(self) -> Sequence[tuple[str, ListedT]]:
        return self._listed

    def inputs(self) -> object:
        listed = [(name, repr(utterance)) for name, utterance in self._listed]
        return [[listed, self._file_states], self.settings()]

    def execute(self, launcher: Launcher) -> None:
        # A current dump is left alone, because another experiment may be training on it.
        if self._is_current():
            self.announce()
        else:
            super().execute(launcher)

    def begin(self) -> None:
        if len(self.items()) > _MANY_UTTERANCES:
            self._check_config_keys()
        shutil.rmtree(self.folder, ignore_errors=True)

    def work(self, items: Sequence[tuple[str, ListedT]]) -> Iterator[DumpedT | Rejected]:
        for name, utterance in items:
            record = Record(name, utterance.id, utterance.speaker, utterance.text)
            try:
                yield self.convert(record, utterance, self.path(record))
            except InputError as error:
                yield Rejected(**vars(record), problem=str(error))

    def read_part(self, stored: Any) -> DumpedT | Rejected:
        return Rejected(**stored) if "problem" in stored else self.record_type(**stored)

    def finish(self, parts: list[DumpedT | Rejected]) -> list[DumpedT | Rejected]:
        return parts

    def read_result(self, stored: Any) -> list[DumpedT | Rejected]:
        return [self.read_part(part) for part in stored]

    @cached_property
    def _listed(self) -> list[tuple[str, ListedT]]:
        """Every utterance of the data directories, with the name of its set."""
        listed = []
        for name in self.run.sets:
            folder = self.run.data / name
            if not folder.is_dir():
                imported = (self.run.data / ".imported").exists()
                advice = "the corpus has nothing for it" if imported else "run with --stage 1"
                raise InputError(f"{folder} does not exist; {advice}")
            listed += [(name, utterance) for utterance in self.read_set(folder)]
        return listed

    @cached_property
    def _file_states(self) -> list[tuple[int, int] | None]:
        """The size and time of each source file, or None for a pipe or a missing file."""
        paths = [path for _, utterance in self._listed for path in self.sources(utterance)]
        return [file_state(Path(path)) for path in dict.fromkeys(paths) if path]

    def _is_current(self) -> bool:
        try:
            return bool(self.result) and all(self._file_states)
        except InputError:
            return False

    def _check_config_keys(self) -> None:
        """Have the trainer's parser read the config now, rather than hours later in stage 5."""
        # ESPnet prints as it loads.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            parser = pkgutil.resolve_name(self.run.task.espnet_task).get_parser()
            parser.parse_args(["--config", str(self.run.config_path), *self.run.train_args])
