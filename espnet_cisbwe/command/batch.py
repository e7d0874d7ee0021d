"""From the inputs named on a command line to a list of files to write."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from espnet_cisbwe.command.conversions import (
    Conversion,
    Finder,
    find_audio,
    refuse_overwriting,
    targets_of_paths,
    targets_of_table,
)
from espnet_cisbwe.command.extension import (
    Extension,
    Outcome,
    Progress,
    start_extending,
    write_extension,
)
from espnet_cisbwe.command.grouping import Groups
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.engine import available_threads
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.io.audio_output import output_format
from espnet_cisbwe.io.files import read_text, write_text
from espnet_cisbwe.io.kaldi import read_data_dir, read_scp, read_table, write_speakers, write_table
from espnet_cisbwe.io.model_files import ModelFiles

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


@dataclass
class Batch:
    """`process` writes one target; `finish` is told of those that were written."""

    targets: Sequence[Conversion]
    output: Path
    fs: int
    process: Callable[[Conversion, Progress], Outcome]
    finish: Callable[[Sequence[Conversion]], None]
    workers: int = 1


def named_tables(args: Namespace) -> dict[str, Path]:
    """ESPnet's `path,name,type` triples, as name -> path."""
    triples = [triple.rsplit(",", 2) for triple in args.data_path_and_name_and_type]
    if any(len(triple) != 3 for triple in triples):
        raise InputError("--data_path_and_name_and_type takes the form wav.scp,speech,sound")
    return {name: Path(path) for path, name, _ in triples}


def plan(args: Namespace, scp: Path | None, find: Finder = find_audio) -> list[Conversion]:
    """Targets for the entries of `scp` or, without one, for `args.inputs`."""
    suffix = f".{args.format.lstrip('.')}"
    if scp is None:
        targets = targets_of_paths(args.inputs, args.output, suffix, find)
    else:
        table = read_scp(scp)
        keys = read_table(args.key_file) if args.key_file else table
        if absent := [key for key in keys if key not in table]:
            raise InputError(f"{args.key_file} lists {absent[0]}, which is not in {scp}")
        if not keys:
            raise InputError(f"{args.key_file} is empty")
        if args.output.resolve() == scp.parent.resolve():
            raise InputError(f"{args.output} holds the input {scp.name}; name another folder")
        targets = targets_of_table({key: table[key] for key in keys}, args.output, suffix)
    output_format(targets[0].output, args.subtype)
    refuse_overwriting(targets)
    return targets


def write_scp(output: Path, written: Sequence[Conversion]) -> None:
    if written[0].key:
        write_table(output / "wav.scp", {t.key: t.output.absolute() for t in written})


def _write_data_dir(source: Path, output: Path, written: Sequence[Conversion]) -> None:
    """Copy the tables, less the rows of any recording that was skipped."""
    utterances, done = read_data_dir(source), {target.key for target in written}
    kept = [u for u in utterances if (u.segment[0] if u.segment else u.id) in done]
    skipped = {
        *read_scp(source / "wav.scp"),
        *(u.id for u in utterances),
        *(u.speaker for u in utterances),
    }
    skipped -= {*done, *(u.id for u in kept), *(u.speaker for u in kept)}
    for pattern in _KEPT_TABLES:
        for stale in output.glob(pattern):
            stale.unlink()
        for table in source.glob(pattern):
            lines = read_text(table).splitlines(keepends=True)
            rows = (line for line in lines if not skipped.intersection(line.split()[:1]))
            write_text(output / table.name, "".join(rows))
    if skipped:
        write_speakers(output, {u.id: u.speaker for u in kept})
    write_scp(output, written)


def extension_batch(model: ModelFiles, args: Namespace) -> Batch:
    if args.video or args.extend or any(path.suffix.lower() == ".npy" for path in args.inputs):
        raise InputError("EMG, --video and --extend need a silent speech --model")
    tables = list(named_tables(args).values())
    tables += [path for path in args.inputs if path.suffix.lower() == ".scp"]
    data_dirs = [path for path in args.inputs if (path / "wav.scp").is_file()]
    tables += [path / "wav.scp" for path in data_dirs]
    if tables and len(args.inputs or tables) > 1:
        raise InputError(f"{tables[0]} must be the only input")
    finish = partial(write_scp, args.output)
    if data_dirs:
        read_data_dir(data_dirs[0])  # Its faults should show before the work, not after.
        finish = partial(_write_data_dir, data_dirs[0], args.output)
    targets = plan(args, tables[0] if tables else None)

    # Whole files side by side use the cores better than threads within one file do.
    cores = available_threads()
    workers = min(cores, len(targets)) if model.graph else min(2, len(targets))
    extender = BandwidthExtender.from_pretrained(
        model, args.device, args.fs, min(cores // workers, 4) or 1
    )
    start: Callable[[Conversion], Extension] = partial(
        start_extending, extender, cutoff=args.cutoff
    )
    if extender.engine.likes_batches:
        start = Groups(extender, targets, args.cutoff)

    def process(target: Conversion, progress: Progress) -> Outcome:
        return write_extension(extender, target, start(target), progress, args.subtype)

    return Batch(targets, args.output, extender.fs, process, finish, workers)
