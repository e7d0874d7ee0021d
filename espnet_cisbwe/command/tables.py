"""The Kaldi tables that go with the outputs of a `wav.scp` or a data directory."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_json, read_text, write_json, write_text
from espnet_cisbwe.io.kaldi import read_data_dir, read_scp

# The tables of a data directory that stay true when its audio changes rate. So do the
# variants of `text`, such as `text.en`.
_KEPT_TABLES = (
    "text",
    "segments",
    "utt2spk",
    "spk2utt",
    "spk2gender",
    "utt2lang",
    "utt2dur",
    "reco2dur",
    "reco2file_and_channel",
    "stm",
    "glm",
)
# A table has no place for a mark. This file beside it holds the mark, and the digests by
# which we know the tables that we wrote.
_RECORD = ".cisbwe.json"


class OutputTables:
    """Lists the outputs in a `wav.scp`, and copies the other tables of a data directory.

    Attributes:
        sources: The tables that are copied.
        paths: The tables that will be written, or removed because the input has none like them.
    """

    def __init__(self, folder: Path, data_dir: Path | None = None) -> None:
        self._folder = folder
        self._data_dir = data_dir
        self._digests = _read_digests(folder / _RECORD)
        # Python holds the bytes of a name that is not UTF-8 as surrogates.
        if re.search("[\r\n\ud800-\udfff]", str(folder.absolute())):
            raise InputError(f"a wav.scp cannot hold the name {str(folder)!r}; choose another")

        self.sources: list[Path] = []
        self.paths = [folder / "wav.scp"]
        if data_dir is None:
            return
        candidates = [data_dir / name for name in _KEPT_TABLES] + sorted(data_dir.glob("text.*"))
        self.sources = [path for path in candidates if path.is_file()]
        # Read now, so that a fault in the directory shows before the work and not after it.
        self._texts = {path.name: read_text(path) for path in self.sources}
        self._utterances = read_data_dir(data_dir)
        self._recordings = set(read_scp(data_dir / "wav.scp"))
        # Another corpus's `segments` would change what the folder means, but a `text.bak`
        # of the user's does no harm.
        names = {*_KEPT_TABLES, *self._texts}
        names.update(path.name for path in folder.glob("text.*") if self.is_ours(path))
        self.paths += [folder / name for name in sorted(names)]

    def is_ours(self, path: Path) -> bool:
        """Tell whether a table is as an earlier run wrote it."""
        if path.name not in self._digests or not path.is_file():
            return False
        return _digest(path.read_bytes()) in self._digests[path.name]

    def write(self, written: Sequence[Conversion], mark: str) -> None:
        """Write the tables, without the rows of any recording that was skipped."""
        texts = {}
        if self._data_dir:
            texts = self._copies({conversion.key for conversion in written})
        # This one is written last, so that a folder which has it is whole.
        texts["wav.scp"] = _table_text({each.key: each.output.absolute() for each in written})

        # The record comes first and vouches for the old tables too, in case we are stopped.
        digests = dict(self._digests)
        for name, text in texts.items():
            old = self._folder / name
            digests[name] = [_digest(text.encode())]
            if self.is_ours(old):
                digests[name].append(_digest(old.read_bytes()))
        write_json(self._folder / _RECORD, {"mark": mark, "tables": digests})

        for path in self.paths:
            if path.name not in texts:
                path.unlink(missing_ok=True)
        for name, text in texts.items():
            write_text(self._folder / name, text)

    def _copies(self, done: set[str]) -> dict[str, str]:
        """Give the text of each copied table, cut down to the recordings that are done."""
        kept = []
        for utterance in self._utterances:
            recording = utterance.segment[0] if utterance.segment else utterance.id
            if recording in done:
                kept.append(utterance)

        # A row begins with the id of a recording, of an utterance or of a speaker.
        skipped = set(self._recordings)
        for utterance in self._utterances:
            skipped.update((utterance.id, utterance.speaker))
        skipped -= done
        for utterance in kept:
            skipped.difference_update((utterance.id, utterance.speaker))

        texts = {name: _without_rows(text, skipped) for name, text in self._texts.items()}
        if skipped and "spk2utt" in texts:
            # Its rows list utterances, so a speaker who has lost only some needs a new row.
            by_speaker: dict[str, list[str]] = {}
            for utterance in kept:
                by_speaker.setdefault(utterance.speaker, []).append(utterance.id)
            texts["spk2utt"] = _table_text({s: " ".join(ids) for s, ids in by_speaker.items()})
        return texts


def _read_digests(record: Path) -> dict[str, list[str]]:
    """Read the digests that each table of ours may have, by the table's name."""
    if not record.exists():
        return {}
    content = read_json(record)
    if not isinstance(content, dict) or not isinstance(content.get("tables"), dict):
        raise InputError(f"{record} is damaged; remove it, and pass --overwrite")
    return content["tables"]


def _table_text(table: Mapping[str, object]) -> str:
    return "".join(f"{key} {table[key]}\n" for key in sorted(table))


def _without_rows(text: str, keys: set[str]) -> str:
    """Drop the lines whose first word is one of `keys`."""
    lines = text.split("\n")
    return "\n".join(line for line in lines if keys.isdisjoint(line.split()[:1]))


def _digest(content: bytes) -> str:
    # Windows writes a line break as two characters.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
