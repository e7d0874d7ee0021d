"""What the user has asked the command to read and write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from espnet_cisbwe.io.audio_output import OUTPUT_SUFFIXES
from espnet_cisbwe.io.containers import VIDEO_FILE_SUFFIXES


@dataclass(frozen=True)
class FileOptions:
    """The inputs and outputs of one run, whichever kind of model it uses.

    Attributes:
        output: A file, or a folder to fill.
        inputs: Files and folders, or one table or data directory.
        tables: Tables of inputs by the name of what they list, given instead of `inputs`.
        key_file: A list of the only ids to take from a table.
        suffix: The suffix of the outputs in a folder, which decides their format. None stands
            for each input's own.
        subtype: libsndfile's name for the encoding, if it is not the format's default.
        plot: Whether to save spectrograms beside each output.
        overwrite: Whether to replace files that we did not write, and those that are up to date.
        input_fs: The sampling rate of any input that has no header.
        report: A table to write, with a row for each input.
    """

    output: Path
    inputs: Sequence[Path] = ()
    tables: Mapping[str, Path] = field(default_factory=dict)
    key_file: Path | None = None
    suffix: str | None = ".wav"
    subtype: str | None = None
    plot: bool = False
    overwrite: bool = False
    input_fs: int | None = None
    report: Path | None = None

    def suffix_for(self, source: Path) -> str:
        """Return the suffix of an input's output in a folder."""
        if self.suffix:
            return self.suffix
        suffix = source.suffix.lower()
        if suffix in OUTPUT_SUFFIXES:
            return source.suffix
        if suffix in (".3gp", ".3g2"):  # Their picture is often H.263, which MKV does not take.
            return ".mov"
        return ".mkv" if suffix in VIDEO_FILE_SUFFIXES else ".wav"
