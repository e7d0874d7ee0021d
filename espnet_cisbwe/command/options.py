"""What the user has asked the command to read and write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class FileOptions:
    """The inputs and outputs of one run, whichever kind of model it uses.

    Attributes:
        output: A file, or a folder to fill.
        inputs: Files and folders, or one table or data directory.
        tables: Tables of inputs by the name of what they list, given instead of `inputs`.
        key_file: A list of the only ids to take from a table.
        suffix: The suffix of the outputs in a folder, which decides their format.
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
    suffix: str = ".wav"
    subtype: str | None = None
    plot: bool = False
    overwrite: bool = False
    input_fs: int | None = None
    report: Path | None = None
