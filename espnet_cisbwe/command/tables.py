"""The Kaldi tables that go with the outputs of a `wav.scp` or a data directory."""

from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.io.files import read_text, write_text
from espnet_cisbwe.io.kaldi import read_data_dir, read_scp, write_speakers, write_table

# The tables of a data directory that stay true when its audio changes rate.
_KEPT_TABLES = (
    "text",
    "text.*",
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


class OutputTables:
    """Lists the outputs in a `wav.scp`, and copies the other tables of a data directory."""

    def __init__(self, folder: Path, data_dir: Path | None = None) -> None:
        self._folder = folder
        self._data_dir = data_dir
        # Read now, so that a fault in the directory shows before the work and not after it.
        self._utterances = read_data_dir(data_dir) if data_dir else []

    def write(self, written: Sequence[Conversion]) -> None:
        """Write the tables, without the rows of any recording that was skipped."""
        if self._data_dir:
            self._copy(self._data_dir, {conversion.key for conversion in written})
        write_table(self._folder / "wav.scp", {c.key: c.output.absolute() for c in written})

    def _copy(self, source: Path, done: set[str]) -> None:
        utterances = self._utterances
        kept = [u for u in utterances if (u.segment[0] if u.segment else u.id) in done]
        skipped = {*read_scp(source / "wav.scp")}
        skipped |= {u.id for u in utterances} | {u.speaker for u in utterances}
        skipped -= {*done, *(u.id for u in kept), *(u.speaker for u in kept)}
        for pattern in _KEPT_TABLES:
            for stale in self._folder.glob(pattern):
                stale.unlink()
            for table in source.glob(pattern):
                lines = read_text(table).splitlines(keepends=True)
                rows = (line for line in lines if not skipped.intersection(line.split()[:1]))
                write_text(self._folder / table.name, "".join(rows))
        if skipped:
            write_speakers(self._folder, {u.id: u.speaker for u in kept})
