"""Working out, from the inputs that were named, what a run will read and write."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from espnet_cisbwe.command.conversions import (
    Conversion,
    conversions_of_paths,
    conversions_of_table,
    outside_output,
    without_results,
)
from espnet_cisbwe.command.options import FileOptions
from espnet_cisbwe.command.overwriting import (
    files_read,
    identity,
    refuse_replacing,
    refuse_writing_to_inputs,
)
from espnet_cisbwe.command.report import is_our_report
from espnet_cisbwe.command.tables import OutputTables
from espnet_cisbwe.command.transcripts import is_our_transcript
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES
from espnet_cisbwe.io.audio_output import output_format
from espnet_cisbwe.io.entries import is_command
from espnet_cisbwe.io.files import find_files, visible_files
from espnet_cisbwe.io.kaldi import read_scp
from espnet_cisbwe.io.marks import is_our_output
from espnet_cisbwe.wording import counted

# Any of these beside a wav.scp shows that the folder is a Kaldi data directory.
_DATA_DIR_TABLES = ("utt2spk", "spk2utt", "segments", "text")


@dataclass
class Plan:
    """What a run will do.

    Attributes:
        tables: The tables to write at the end, if the inputs came from a table.
        other_inputs: Files and `wav.scp` values that must be kept safe, besides the sources.
        notes: What the user should be told before the work starts.
        passed_over: How many files of the input folders will not be read, by suffix.
        writes_text: Whether the words go in a text file beside each output.
    """

    conversions: Sequence[Conversion]
    tables: OutputTables | None = None
    other_inputs: list[Path | str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    writes_text: bool = False

    def check(self, options: FileOptions) -> None:
        """Raise `InputError` unless every output can be written without destroying anything."""
        for example in {each.output.suffix: each.output for each in self.conversions}.values():
            output_format(example, options.subtype)
        sources: dict[Path, Path | str] = {}
        for each in self.conversions:
            if each.output in sources:
                first = sources[each.output]
                raise InputError(f"{first} and {each.source} would both be {each.output}")
            sources[each.output] = each.source

        marked = list(sources)
        if options.plot:
            marked += [conversion.plot for conversion in self.conversions]
        tables = self.tables.paths if self.tables else []
        audio_of = {each.transcript: each.output for each in self.conversions if self.writes_text}
        reports = [options.report] if options.report else []
        outputs = [*marked, *tables, *audio_of, *reports]
        refuse_writing_to_inputs(outputs, [*sources.values(), *self.other_inputs])
        refuse_replacing(reports, is_our_report, options.overwrite)
        refuse_replacing(marked, is_our_output, options.overwrite)
        refuse_replacing(
            audio_of, lambda text: is_our_transcript(text, audio_of[text]), options.overwrite
        )
        if self.tables:
            refuse_replacing(tables, self.tables.is_ours, options.overwrite)


def plan_table(scp: Path, options: FileOptions, data_dir: Path | None = None) -> Plan:
    """Plan for the rows of a table, which may be the `wav.scp` of a data directory."""
    conversions = conversions_of_table(scp, options)
    tables = OutputTables(options.output, data_dir)
    # The rows that --key_file leaves out are still someone's inputs.
    other_inputs: list[Path | str] = [scp, *read_scp(scp).values(), *tables.sources]
    plan = Plan(conversions, tables, other_inputs)
    if options.key_file:
        plan.other_inputs.append(options.key_file)
    return plan


def plan_audio(options: FileOptions) -> Plan:
    """Plan for audio files and folders, or for one table or data directory."""
    with_tables = [path for path in options.inputs if (path / "wav.scp").is_file()]
    data_dirs = [folder for folder in with_tables if _is_data_dir(folder, options.output)]
    scps = list(options.tables.values())
    scps += [path for path in options.inputs if path.suffix.lower() == ".scp"]
    scps += [folder / "wav.scp" for folder in data_dirs]
    if not scps:
        find = partial(find_files, suffixes=AUDIO_SUFFIXES)
        plan = Plan(conversions_of_paths(options.inputs, options, find))
        plan.passed_over = count_passed_over(options, [Path(c.source) for c in plan.conversions])
        for folder in with_tables:
            plan.notes.append(
                f"{folder} has no utt2spk, so it is searched for audio; "
                f"to use its table instead, name {folder / 'wav.scp'}"
            )
        return plan

    if len(options.inputs) + len(options.tables) > 1:
        raise InputError(f"{scps[0]} must be the only input")
    data_dir = data_dirs[0] if data_dirs else None
    plan = plan_table(scps[0], options, data_dir)
    commands = sum(is_command(str(conversion.source)) for conversion in plan.conversions)
    if commands:
        plan.notes.append(f"running {counted(commands, 'command')} from {scps[0]}")
    if data_dir:
        audio = without_results(find_files(data_dir, AUDIO_SUFFIXES), data_dir, options.output)
        unlisted = _unlisted(audio, read_scp(scps[0]).values())
        plan.passed_over = Counter(path.suffix.lower() for path in unlisted)
    return plan


def count_passed_over(options: FileOptions, read: Iterable[Path]) -> Counter[str]:
    """Count, by suffix, the files in the input folders that are not among those `read`.

    An output folder that lies in an input folder is never read, so the user's own files in it
    are counted too.
    """
    read = set(read)
    passed_over: Counter[str] = Counter()
    for folder in set(filter(Path.is_dir, options.inputs)):
        unread = [path for path in visible_files(folder) if path not in read]
        for path in without_results(unread, folder, options.output):
            passed_over[path.suffix.lower()] += 1
    return passed_over


def _is_data_dir(folder: Path, output: Path) -> bool:
    """Tell whether the user who named a folder with a `wav.scp` meant that table.

    A folder of recordings may hold a stray one. Without Kaldi's other tables beside it, it is
    followed only if that runs no command and hides none of the folder's audio.
    """
    if any((folder / name).is_file() for name in _DATA_DIR_TABLES):
        return True
    scp = folder / "wav.scp"
    audio = _audio_in(folder, output)
    try:
        entries = read_scp(scp).values()
    except InputError:
        if audio:
            return False
        raise
    if not any(is_command(entry) for entry in entries):
        return not _unlisted(audio, entries)
    if not audio:
        raise InputError(
            f"{folder} has no utt2spk, so it is not taken for a data directory; "
            f"to run the commands in its table, name {scp}"
        )
    return False


def _audio_in(folder: Path, output: Path) -> list[Path]:
    """List the audio below a folder, leaving out the results of an earlier run."""
    return outside_output(find_files(folder, AUDIO_SUFFIXES), folder, output)


def _unlisted(files: Sequence[Path], entries: Iterable[str]) -> list[Path]:
    """Pick out the files that no value of a `wav.scp` mentions."""
    if not files:
        return []
    listed = {identity(path) for entry in entries for path in files_read(entry)}
    return [file for file in files if identity(file) not in listed]
